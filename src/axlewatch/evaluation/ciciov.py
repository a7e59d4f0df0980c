"""CICIoV2024's decimal edition: rows without times, and attack files that hold attack rows only."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from axlewatch.can.formats.packing import unpacked_pieces
from axlewatch.can.frames import Frames
from axlewatch.core.errors import InputError
from axlewatch.core.units import MILLISECOND
from axlewatch.evaluation.labels import stem_of
from axlewatch.evaluation.recording import Recording
from axlewatch.evaluation.trials import LEARNED_SHARE, Trial, episodes_of

CAVEAT = (
    "CICIoV2024 has no timestamps, so timing is not judged. Its rows repeat, so test rows also occur in training "
    "however it is split."
)
_SPACING = 10 * MILLISECOND


def is_ciciov(path: Path) -> bool:
    return next(unpacked_pieces(path), b"").lstrip().upper().startswith(b"ID,DATA_0,")


def ciciov_trials(paths: Sequence[Path]) -> Iterator[Trial]:
    recordings = [_read(path) for path in paths]
    benign = next((recording for recording in recordings if not recording.attack.any()), None)
    if benign is None:
        raise InputError(f"{paths[0].parent}: CICIoV2024's benign file is missing")
    start, rest = benign.split(LEARNED_SHARE * benign.seconds)
    for recording in recordings:
        if recording.attack.any():
            frames = Frames.join([rest.frames, recording.frames])
            frames = replace(frames, time=np.arange(len(frames)) * _SPACING)
            test = Recording(recording.name, frames, np.append(rest.attack, recording.attack))
            yield Trial(recording.name, (start,), test, episodes_of(test), timed=False)


def _read(path: Path) -> Recording:
    try:
        table = pl.read_csv(b"".join(unpacked_pieces(path))).rename(str.strip)
        frames = Frames.zeros(len(table))
        frames.id[:], frames.payload[:] = table["ID"], table[:, 1:9].cast(pl.UInt8).to_numpy()
        attack = (table["label"] != "BENIGN").to_numpy()
    except (pl.exceptions.PolarsError, ValueError) as error:
        raise InputError(f"{path}: not CICIoV2024's decimal edition: {str(error).splitlines()[0]}") from error
    frames.time[:], frames.length[:] = np.arange(len(frames)) * _SPACING, 8
    return Recording(stem_of(path), frames, attack)
