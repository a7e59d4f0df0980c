"""The public functions. Each command is a thin layer over the one of the same name; bad input raises InputError."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from axlewatch.can.baseline import Baseline
from axlewatch.can.formats.reader import LogReader
from axlewatch.can.frames import Frames
from axlewatch.can.load import DEFAULT_DATA_BITRATE
from axlewatch.can.storage import load_model, save_model
from axlewatch.core.errors import InputError
from axlewatch.core.files import PathLike, refuse_overwrite, replacing
from axlewatch.core.prefetch import prefetched
from axlewatch.pipeline.inspecting import Inspection, summarise
from axlewatch.pipeline.learning import MAX_FRAMES, Capture, LearnResult, hold, learn_captures
from axlewatch.pipeline.scanning import Observer, ScanResult, scan_capture, split_off_start

Log: TypeAlias = PathLike | Frames
Logs: TypeAlias = Log | Sequence[Log]


@dataclass(frozen=True)
class DemoResult:
    learned: LearnResult
    scanned: ScanResult


def learn(
    logs: Logs,
    output: PathLike | None = None,
    *,
    extend: PathLike | Baseline | None = None,
    bitrate: int | None = None,
    keep_all: bool = False,
) -> LearnResult:
    """Learn a car from attack-free captures, and write the model to `output` if one is given.

    `extend` starts from an older model. `keep_all` also learns stretches that break the laws of the bus.
    """
    sources = _sources(logs)
    _require_positive(bitrate=bitrate)
    if output is not None:
        refuse_overwrite(Path(output), _paths(sources))
    old = None if extend is None else _model(extend)
    captures: list[Capture] = []
    for source in sources:
        captures.append(hold(source.name, source.batches(), MAX_FRAMES - sum(len(held.frames) for held in captures)))
    result = learn_captures(captures, old, bitrate, keep_all)
    if output is not None:
        save_model(result.model, output)
    return replace(result, notices=[notice for source in sources for notice in source.notices])


def scan(
    logs: Logs,
    model: PathLike | Baseline | None = None,
    *,
    learn_first: float | None = None,
    frames: PathLike | None = None,
    bitrate: int | None = None,
) -> ScanResult:
    """Find attacks in captures, with a model or by learning the first `learn_first` seconds of each.

    `frames` names a CSV file that gets a score and a flag for every frame.
    """
    if (model is None) == (learn_first is None):
        raise InputError("give either a model (-m) or a number of seconds to learn first (--learn-first)")
    _require_positive(learn_first=learn_first, bitrate=bitrate)
    sources, total = _sources(logs), ScanResult()
    baseline = None if model is None else _model(model)
    with ExitStack() as stack:
        observe: Observer | None = None
        if frames is not None:
            from axlewatch.outputs.frames_csv import FramesCsv  # Polars takes 0.15 s to import

            refuse_overwrite(
                Path(frames), _paths(sources) + ([Path(model)] if isinstance(model, str | os.PathLike) else [])
            )
            observe = FramesCsv(stack.enter_context(replacing(Path(frames))))
        for source in sources:
            total.add(_scan_source(source, baseline, learn_first or 0, bitrate, observe))
    return total


def inspect(log: Log, *, bitrate: int | None = None, data_bitrate: int = DEFAULT_DATA_BITRATE) -> Inspection:
    """Describe each bus and ID of a capture. With `bitrate`, also the bus load."""
    _require_positive(bitrate=bitrate, data_bitrate=data_bitrate)
    source = _Source(log)
    buses = summarise(hold(source.name, source.batches()).frames, bitrate, data_bitrate)
    return Inspection(source.name, source.format, buses, source.notices)


def demo(directory: PathLike | None = None, *, seed: int = 0) -> DemoResult:
    """Simulate a car, learn it, attack it and scan. The files stay in `directory` if one is given."""
    from axlewatch.can.simulator import BITRATE
    from axlewatch.pipeline.demo import write_captures

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(directory or scratch)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot make this folder: {error.strerror}") from error
        clean, attacked = write_captures(folder, seed)
        learned = learn(clean, folder / "demo-car.axle", bitrate=BITRATE)
        return DemoResult(learned, scan(attacked, folder / "demo-car.axle"))


class _Source:
    """A log file, or frames that the caller already holds."""

    def __init__(self, log: Log) -> None:
        self.log = log if isinstance(log, Frames) else LogReader(log)
        self.name = "frames" if isinstance(self.log, Frames) else str(self.log.path)

    @property
    def format(self) -> str:
        return "frames in memory" if isinstance(self.log, Frames) else self.log.format

    @property
    def notices(self) -> list[str]:
        return [] if isinstance(self.log, Frames) else self.log.notices

    def batches(self) -> Iterator[Frames]:
        if isinstance(self.log, LogReader):
            return prefetched(iter(self.log))
        if not len(self.log) or self.log.bus.max() >= len(self.log.buses):
            raise InputError("the frames are empty, or are on a bus that has no name")
        return iter([self.log.checked()])


def _scan_source(
    source: _Source, baseline: Baseline | None, learn_first: float, bitrate: int | None, observe: Observer | None
) -> ScanResult:
    batches, learned_frames, notices = source.batches(), 0, []
    if baseline is None:
        start, batches = split_off_start(source.name, batches, learn_first, MAX_FRAMES)
        learned = learn_captures([Capture(source.name, start)])
        baseline, learned_frames = learned.model, len(start)
        for stretch in learned.excluded:
            notices.append(f"{source.name}: not learned from {stretch.start:.3f} on: {stretch.explanation}")
    baseline = replace(baseline, bitrate=bitrate or baseline.bitrate)
    result = scan_capture(source.name, batches, baseline, observe, learned_frames)
    result.notices[:0] = source.notices + notices
    return result


def _sources(logs: Logs) -> list[_Source]:
    sources = [_Source(log) for log in ([logs] if isinstance(logs, str | os.PathLike | Frames) else logs)]
    if not sources:
        raise InputError("no log was given")
    for path in _paths(sources):
        if not path.exists():  # before hours go into the logs ahead of it
            raise InputError(f"{path}: no such file")
    return sources


def _paths(sources: Sequence[_Source]) -> list[Path]:
    return [source.log.path for source in sources if isinstance(source.log, LogReader)]


def _model(model: PathLike | Baseline) -> Baseline:
    return model if isinstance(model, Baseline) else load_model(model)


def _require_positive(**options: float | None) -> None:
    for name, value in options.items():
        if value is not None and not value > 0:
            raise InputError(f"--{name.replace('_', '-')} must be more than zero, not {value}")
