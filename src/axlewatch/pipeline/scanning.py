"""Scan one capture, batch by batch."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from axlewatch.can.buses import SAMPLE_FRAMES
from axlewatch.can.detector import Progress
from axlewatch.can.drift import Drift
from axlewatch.can.formats.options import Reading
from axlewatch.can.formats.selection import among
from axlewatch.can.frames import Frames
from axlewatch.core.errors import InputError
from axlewatch.core.events import Event
from axlewatch.core.incident import Incident, Novelty
from axlewatch.core.units import SECOND
from axlewatch.pipeline.identity import require_same_car
from axlewatch.pipeline.scanner import Car, Scanner, Triage
from axlewatch.pipeline.views.illustrator import Illustrator
from axlewatch.pipeline.views.shapes import View

type Observer = Callable[[Frames, Progress], None]


@dataclass
class ScanResult:
    incidents: list[Incident] = field(default_factory=list)
    novelties: list[Novelty] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    frames: int = 0
    seconds: float = 0.0  # of traffic, not counting gaps
    suppressed: list[Incident] = field(default_factory=list)  # by the rules file
    drifts: list[Drift] = field(default_factory=list)  # each is among the notices too
    failures: list[str] = field(default_factory=list)  # why each log that could not be scanned was not
    views: list[View] = field(default_factory=list, repr=False)  # for the report

    @property
    def events(self) -> list[Event]:
        return [Event("incident", incident, incident.vehicle, incident.model) for incident in self.incidents]

    def add(self, other: ScanResult) -> None:
        for name, value in vars(other).items():
            vars(self)[name] += value

    def narrowed(self, reading: Reading) -> ScanResult:
        """Only what names one of the chosen IDs."""

        def is_chosen(found: Incident | Novelty) -> bool:
            return not reading.ids or bool(among(np.array([int(name, 16) for name in found.ids]), reading).any())

        incidents = list(filter(is_chosen, self.incidents))
        novelties = list(filter(is_chosen, self.novelties))
        return replace(self, incidents=incidents, novelties=novelties)

    def triaged(self, triage: Triage) -> ScanResult:
        verdicts = [(incident, triage(incident)) for incident in self.incidents]
        kept, suppressed = [new for _, new in verdicts if new], [old for old, new in verdicts if not new]
        return replace(self, incidents=kept, suppressed=suppressed)


def scan_capture(
    name: str,
    batches: Iterable[Frames],
    car: Car,
    observe: Observer | None = None,
    judge_from: int = 0,
    illustrate: bool = False,
) -> ScanResult:
    """`observe` gets every batch with what it settled, and last of all an empty batch."""
    sample, batches = peek(iter(batches))
    scanner, incidents = Scanner(name, car, sample, judge_from), []
    illustrator = Illustrator(scanner) if illustrate else None
    for batch in chain(filter(len, batches), [sample[:0]]):
        progress = scanner.feed(batch) if len(batch) else scanner.detector.finish()
        closed = [scanner.stamped(incident) for incident in progress.incidents]
        incidents += closed
        if illustrator:
            illustrator.follow(batch, progress.flagged, closed)
        if observe:
            observe(batch, progress)
    require_same_car(scanner.detector, name)
    incidents.sort(key=lambda incident: (incident.start, incident.detected_at, incident.bus, incident.kind))
    drifts = scanner.detector.drifts()
    notices = chain(scanner.clock_notices(), scanner.notices(), (drift.explanation for drift in drifts))
    return ScanResult(
        incidents,
        scanner.novelties(),
        [f"{name}: {notice}" for notice in notices],
        [name],
        scanner.detector.traffic.count,
        scanner.seconds,
        drifts=drifts,
        views=[illustrator.view()] if illustrator else [],
    )


def split_off_start(name: str, batches: Iterator[Frames], seconds: float, room: int) -> tuple[Frames, Iterator[Frames]]:
    """The frames of the first `seconds`, and all the batches again."""
    held: list[Frames] = []
    for batch in batches:
        held.append(batch)
        later = np.flatnonzero(batch.time - held[0].time[0] >= min(seconds * SECOND, 2**62))
        if len(later):
            return Frames.join([*held[:-1], batch[: later[0]]]), chain(held, batches)
        if (room := room - len(batch)) < 0:
            raise InputError(f"{name}: the first {seconds:g} s hold too many frames to learn at once")
    raise InputError(f"{name}: the capture ends within {seconds:g} s, so nothing would be left to scan")


def peek(batches: Iterator[Frames], most: int = SAMPLE_FRAMES) -> tuple[Frames, Iterator[Frames]]:
    head, count = [], 0
    for batch in batches:
        head.append(batch)
        if (count := count + len(batch)) >= most:
            break
    sample = Frames.join([batch[:most] for batch in head])[:most]
    return sample, chain(head, batches)
