"""One file's scan, as a value that any process can run."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from axlewatch.can.baseline import Baseline
from axlewatch.can.formats.options import Reading
from axlewatch.can.formats.reader import OpenLog
from axlewatch.core.errors import InputError, NotALogError
from axlewatch.core.packing import STANDARD_INPUT, files_in
from axlewatch.pipeline.learning import MAX_FRAMES, Capture, learn_captures
from axlewatch.pipeline.scanner import Car
from axlewatch.pipeline.scanning import Observer, ScanResult, scan_capture, split_off_start
from axlewatch.pipeline.sources import Log, Sources
from axlewatch.response.ecus import Ecu


@dataclass(frozen=True)
class Job:
    log: Log
    model: Path | Baseline | None  # None: learn from the start of each capture
    vehicle: str | None = None
    enclosed: bool = False  # found in a folder, where other things than logs may lie too

    @property
    def is_file(self) -> bool:
        return isinstance(self.log, Path) and self.log != STANDARD_INPUT and self.log.is_file()


@dataclass(frozen=True)
class Settings:
    reading: Reading
    learn_first: float | None
    bitrate: int | None
    illustrate: bool
    ecus: tuple[Ecu, ...] = ()


def one_for_each_file(jobs: Iterable[Job]) -> Iterator[Job]:
    for job in jobs:
        files = files_in(job.log) if isinstance(job.log, Path) else []
        yield from [replace(job, log=file, enclosed=job.enclosed or file != job.log) for file in files] or [job]


def run_job(job: Job, settings: Settings, observe: Observer | None = None) -> ScanResult:
    """Never raises for a bad log: the result says why it failed, and keeps what was found before that."""
    result, notices = ScanResult(), []
    try:
        sources = Sources(job.log, settings.reading)
        notices = sources.notices
        car = None if job.model is None else car_of(job.model, job.vehicle, settings.bitrate)
        for source in sources:
            try:
                result.add(_scan_source(source, car, job, settings, observe))
            except InputError as error:
                result.failures.append(str(error))
    except InputError as error:
        if job.enclosed and isinstance(error, NotALogError):
            notices.append(f"skipped {error}")
        else:
            result.failures.append(str(error))
    result.notices[:0] = notices
    return result


def car_of(model: Path | Baseline, vehicle: str | None, bitrate: int | None) -> Car:
    if isinstance(model, Baseline) or not model.is_file():
        return Car.of(model, vehicle, bitrate)
    car = _loaded(model, model.resolve(), model.stat().st_mtime_ns, model.stat().st_size, bitrate)
    return replace(car, vehicle=vehicle or car.vehicle)


@lru_cache(maxsize=8)
def _loaded(model: Path, place: Path, changed: int, size: int, bitrate: int | None) -> Car:
    return Car.of(model, None, bitrate)


def _scan_source(
    source: OpenLog, car: Car | None, job: Job, settings: Settings, observe: Observer | None
) -> ScanResult:
    batches, learned_frames, notices = source.batches, 0, []
    if car is None:
        start, batches = split_off_start(source.name, batches, settings.learn_first or 0, MAX_FRAMES)
        learned = learn_captures([Capture(source.name, start)])
        car, learned_frames = Car.of(learned.model, job.vehicle, settings.bitrate), len(start)
        for stretch in learned.excluded:
            notices.append(f"{source.name}: not learned from {stretch.start:.3f} on: {stretch.explanation}")
    car = replace(car, ecus=settings.ecus)
    result = scan_capture(source.name, batches, car, observe, learned_frames, settings.illustrate)
    result.notices[:0] = notices
    return result
