"""The labels of an injected capture. They live beside it, so that the capture itself gives nothing away."""

from typing import BinaryIO

import polars as pl

from axlewatch.can.attacks.injection import Injected
from axlewatch.outputs.frames_csv import frame_columns


def write_labels(injected: Injected, stream: BinaryIO) -> None:
    table = pl.DataFrame({**frame_columns(injected.frames), "label": injected.labels.astype("u1")})
    table.write_csv(stream, float_precision=6)
