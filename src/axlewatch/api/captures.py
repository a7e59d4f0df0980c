"""Functions from one capture to a description or another capture."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from axlewatch.api.arguments import naming_of
from axlewatch.can.attacks.injection import Injected, Injection, inject_attack, on_top
from axlewatch.can.baseline import Baseline
from axlewatch.can.fitting.streams import fit_baseline
from axlewatch.can.formats.options import EVERYTHING, Reading
from axlewatch.can.formats.reader import OpenLog
from axlewatch.can.frames import Frames
from axlewatch.can.load import DEFAULT_DATA_BITRATE
from axlewatch.can.signals.dbc import dbc_text
from axlewatch.can.signals.naming import Naming
from axlewatch.core.errors import require_positive
from axlewatch.core.files import PathLike, refuse_overwrite, replacing
from axlewatch.pipeline.coverage import dbc_fit
from axlewatch.pipeline.inspecting import Inspection, draft_messages, summarise_bus
from axlewatch.pipeline.learning import hold
from axlewatch.pipeline.sources import Log, Sources


@dataclass(frozen=True)
class Conversion:
    format: str  # of the input
    frames: int
    notices: list[str]


def convert(log: Log, output: PathLike, *, reading: Reading = EVERYTHING) -> Conversion:
    """Write candump, CSV or Parquet, as `output` ends. The logs of a folder or archive are joined."""
    from axlewatch.can.formats.writers import writer_for

    sources, write, counts = Sources(log, reading), writer_for(Path(output)), []
    refuse_overwrite(output, sources.files)
    source = sources.as_one()

    def batches() -> Iterator[Frames]:
        for batch in source.batches:
            counts.append(len(batch))
            yield batch

    with replacing(Path(output)) as stream:
        write(batches(), stream)
    return Conversion(source.format, sum(counts), sources.notices)


def inspect(
    log: Log,
    *,
    dbc: PathLike | None = None,
    encoding: str = "utf-8-sig",
    export_dbc: PathLike | None = None,
    bitrate: int | None = None,
    data_bitrate: int = DEFAULT_DATA_BITRATE,
    reading: Reading = EVERYTHING,
) -> Inspection:
    """Describe each bus, ID and signal of a capture. With `bitrate`, also the bus load."""
    require_positive(bitrate=bitrate, data_bitrate=data_bitrate)
    sources, naming = Sources(log, reading), naming_of(dbc, encoding)
    refuse_overwrite(export_dbc, [dbc, *sources.files])
    source = sources.as_one()
    frames, baseline, notices = _study(source, naming)
    parts = ((bus, frames[frames.bus == bus]) for bus in range(len(frames.buses)))
    buses = [summarise_bus(part, baseline, bus, bitrate, data_bitrate) for bus, part in parts if len(part)]
    if export_dbc is not None:
        with replacing(Path(export_dbc)) as stream:
            stream.write(dbc_text(draft_messages(baseline)).encode())
    return Inspection(source.name, source.format, buses, sources.notices + notices)


def inject(
    log: Log,
    output: PathLike | None = None,
    *,
    attack: str,
    start: float | None = None,
    duration: float | None = None,
    ids: Sequence[int] = (),
    signal: str | None = None,
    rate: float | None = None,
    repair: bool = True,
    dbc: PathLike | None = None,
    encoding: str = "utf-8-sig",
    bitrate: int | None = None,
    seed: int = 0,
    reading: Reading = EVERYTHING,
) -> Injected:
    """Put one attack into a capture. `output` is written as by `convert`; `output` + ".labels.csv" gets labels."""
    from axlewatch.can.formats.writers import write_candump, writer_for
    from axlewatch.evaluation.benchmark import load_recordings
    from axlewatch.evaluation.labels import SIDECAR
    from axlewatch.outputs.labels_csv import write_labels

    require_positive(bitrate=bitrate)
    sources, naming = Sources(log, reading), naming_of(dbc, encoding)
    outputs = [] if output is None else [Path(output), Path(os.fspath(output) + SIDECAR)]
    for path in outputs:
        refuse_overwrite(path, [dbc, *sources.files])
    frames, baseline, notices = _study(sources.as_one(), naming)
    knowledge = replace(baseline, bitrate=bitrate)
    injection, earlier = (
        Injection(attack, start, duration, ids, signal, rate, repair, seed),
        np.zeros(len(frames), np.bool_),
    )
    if not isinstance(log, Frames) and Path(os.fspath(log) + SIDECAR).exists():
        earlier = load_recordings([Path(log)], [], reading, published=False)[0].attack
    injected = on_top(earlier, frames, lambda marked: inject_attack(marked, knowledge, injection))
    if outputs:
        with replacing(outputs[0]) as capture, replacing(outputs[1]) as labels:
            writer_for(outputs[0], write_candump)([injected.frames], capture)
            write_labels(injected, labels)
    return replace(injected, notices=sources.notices + notices)


def _study(source: OpenLog, naming: Naming) -> tuple[Frames, Baseline, list[str]]:
    """A whole capture, a baseline fitted to it as it is, and the notices about both."""
    frames = hold(source.name, source.batches).frames
    baseline = fit_baseline([frames], frames.buses, naming, busiest_only=True)
    return frames, baseline, dbc_fit(baseline, naming)
