"""All that a watch decides. It has no threads and reads no clock, so tests can drive it step by step."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.buses import SAMPLE_FRAMES
from axlewatch.can.detector import Progress
from axlewatch.can.frames import MAX_BUSES, Frames
from axlewatch.can.live.source import Delivery, Source
from axlewatch.core.errors import InputError
from axlewatch.core.events import Event, Status
from axlewatch.core.incident import Incident
from axlewatch.core.units import MILLISECOND, SECOND
from axlewatch.pipeline.identity import require_same_car
from axlewatch.pipeline.live.health import Health
from axlewatch.pipeline.live.ongoing import Ongoing, Stage
from axlewatch.pipeline.scanner import Car, Scanner, Triage
from axlewatch.pipeline.views.clips import Footage, Recorder

_GREETING, _LONGEST_GREETING = 300 * MILLISECOND, 3 * SECOND  # of a bus's first frames, to tell which bus it is
_REVIEW_CAR_AFTER = 5  # seconds of traffic


@dataclass(frozen=True)
class Hooks:
    """These are called in the middle of detection, so they must not wait for anything."""

    event: Callable[[Event], None]
    notice: Callable[[str], None]
    footage: Callable[[Footage, bool], None] | None = None  # and whether it is the last of its incident


class LiveScan:
    def __init__(
        self, car: Car, sources: Sequence[Source], hooks: Hooks, triage: Triage, log: tuple[str, Frames] | None = None
    ) -> None:
        """A replayed `log` gives its name and first frames, so that it is judged just as a scan would."""
        self.car, self._sources, self._hooks = car, sources, hooks
        self.health = {bus: Health(bus, source.clock()) for source in sources for bus in source.buses}
        self.incidents = Ongoing(triage, self._announce, own_clock=log is not None)
        self.scanner: Scanner | None = None
        self.recorder: Recorder | None = None
        self.wrong_model = False
        self.reached: set[str] = set()  # the buses that were connected at some time
        self._drifted: set[str] = set()
        self._source_of = {bus: source for source in sources for bus in source.buses}
        self._buses: tuple[str, ...] = ()  # in the order in which the scanner got to know them
        self._greetings: dict[str, list[tuple[int, Delivery]]] = {}
        self._opened, self._overflows = 0, np.zeros(MAX_BUSES, np.int64)
        if log:
            self._start(Scanner(log[0], car, log[1]))

    def connect(self, source: Source, notices: Sequence[str]) -> None:
        for bus in source.buses:
            if bus not in self.reached:
                self._hooks.notice("; ".join([f"listening on {bus}", *notices]))
            self.reached.add(bus)
            self.tell(self.health[bus].connect(source.clock()))

    def disconnect(self, source: Source, cause: str) -> None:
        for bus in source.buses:
            self.tell(self.health[bus].disconnect(cause))
            if self.scanner and bus in self._buses:
                self.scanner.detector.note_loss(self._number(bus))

    def deliver(self, source: Source, delivery: Delivery) -> None:
        now, frames = source.clock(), delivery.frames
        if not source.buses:
            return self._deliver_log(source, frames)
        [bus] = source.buses
        if delivery.lost or delivery.late:
            self.health[bus].miss(now, delivery.lost, len(frames) * delivery.late)
        if len(frames):
            self.tell(self.health[bus].hear(now, len(frames)))
        if bus in self._buses:
            self._feed_bus(bus, delivery)
        elif len(frames):
            self._greetings.setdefault(bus, []).append((now, delivery))
        return None

    def review(self) -> None:
        """Act on the time that has passed, whether or not frames came."""
        for bus in list(self._greetings):
            self._greet(bus, self._source_of[bus].clock() - self._greetings[bus][0][0])
        quiet = np.zeros(MAX_BUSES, np.int64)
        for bus, health in self.health.items():
            now, gap, asleep = self._source_of[bus].clock(), 0, False
            if self.scanner and bus in self._buses:
                detector, number = self.scanner.detector, self._number(bus)
                clock, quiet[number] = detector.traffic.clocks[number], now - health.heard_at
                gap, asleep = int(clock["gap_limit"]), detector.is_powering_down(number)
                if overflows := int(clock["overflows"] - self._overflows[number]):
                    health.miss(now, overflows, 0)
                    self._overflows[number] += overflows
            self.tell(health.review(now, gap, asleep))
        if self.scanner:
            self._settle(self.scanner, self.scanner.detector.wait(quiet))

    def refresh(self) -> None:
        """The dearer part of a review: how the open incidents have grown, and whether the model still fits."""
        if not self.scanner:
            return
        for incident in self.scanner.detector.ongoing():
            if judged := self.incidents.see(self.scanner.stamped(incident)):
                self._film(judged, last=False)
        if self.scanner.seconds >= _REVIEW_CAR_AFTER:
            try:
                require_same_car(self.scanner.detector, self.car.vehicle)
                self.wrong_model = False
            except InputError as error:
                self.tell([Status("wrong-model", "high", str(error))] * (not self.wrong_model))
                self.wrong_model = True
            self._tell_drift(self.scanner)

    def finish(self) -> None:
        for bus in list(self._greetings):
            self._greet(bus, _LONGEST_GREETING)
        if self.scanner:
            self._settle(self.scanner, self.scanner.detector.finish(), Frames.zeros(0))
            self._tell_drift(self.scanner)

    def beat(self) -> None:
        counts = self.counts
        states = ", ".join(f"{bus} {health.state}" for bus, health in self.health.items())
        status = Status("heartbeat", "info", f"{states}; {counts['frames']:,} frames", counts=counts)
        self._hooks.event(Event("heartbeat", status, self.car.vehicle, self.car.digest))

    def tell(self, statuses: Iterable[Status]) -> None:
        for status in statuses:
            self._hooks.event(Event("sensor", status, self.car.vehicle, self.car.digest))

    @property
    def counts(self) -> dict[str, int]:
        heard = {name: sum(each.counts[name] for each in self.health.values()) for name in ("frames", "lost", "late")}
        incidents = self.incidents
        return heard | {
            "incidents": incidents.counts.total(),
            "open": len(incidents.open),
            "suppressed": incidents.suppressed,
        }

    def _tell_drift(self, scanner: Scanner) -> None:
        for drift in () if self.wrong_model else scanner.detector.drifts():
            if drift.bus not in self._drifted:
                self._drifted.add(drift.bus)
                self.tell([Status("drift", "low", drift.explanation, drift.bus)])

    def _start(self, scanner: Scanner) -> None:
        self.scanner = scanner
        scanner.detector.claim_memory()
        self.recorder = Recorder(scanner, rolling=True) if self._hooks.footage else None
        for notice in scanner.clock_notices():
            self._hooks.notice(notice)

    def _deliver_log(self, source: Source, frames: Frames) -> None:
        for number, count in enumerate(np.bincount(frames.bus).tolist()):
            if count:
                bus = frames.buses[number]
                if bus not in self.health:
                    self.health[bus], self._source_of[bus] = Health(bus, source.clock(), connected=True), source
                    self.reached.add(bus)
                self.tell(self.health[bus].hear(source.clock(), count))
        if self.scanner and len(frames):
            self._buses = frames.buses
            self._settle(self.scanner, self.scanner.feed(frames), frames)

    def _greet(self, bus: str, waited: int) -> None:
        """Start judging a bus once its IDs have told which of the model's it is."""
        if waited < _GREETING:
            return
        deliveries, buses = [delivery for _, delivery in self._greetings[bus]], (*self._buses, bus)
        timed = [delivery for delivery in deliveries if not delivery.late]
        if not timed and waited < _LONGEST_GREETING:
            return
        sample = _on(Frames.join([delivery.frames for delivery in timed or deliveries])[:SAMPLE_FRAMES], buses, bus)
        lag = max(source.lag for source in self._sources)
        if not self.scanner:
            self._start(Scanner("", self.car, sample, lag=lag, complete=len(self._sources) == 1))
        assert self.scanner
        if not self.scanner.matcher.match(sample):
            if waited < _LONGEST_GREETING:
                return
            self._hooks.notice(f"the model has no bus like {bus}, so few checks run there")
        self._buses = buses
        del self._greetings[bus]
        for delivery in deliveries:
            self._feed_bus(bus, delivery)

    def _feed_bus(self, bus: str, delivery: Delivery) -> None:
        assert self.scanner
        detector, frames = self.scanner.detector, _on(delivery.frames, self._buses, bus)
        # A full queue drops the newest frames and an overrun the oldest, so the loss may lie on either side.
        losing = [self._number(bus)] if delivery.lost or delivery.late else []
        for number in losing:
            detector.note_loss(number)
        if len(frames):
            trusted, detector.trusts_times = detector.trusts_times, detector.trusts_times and not delivery.late
            progress = self.scanner.feed(frames)
            detector.trusts_times = trusted
            self._settle(self.scanner, progress, frames)
        for number in losing:
            detector.note_loss(number)

    def _settle(self, scanner: Scanner, progress: Progress, frames: Frames | None = None) -> None:
        if self.recorder and frames is not None:
            self.recorder.add(frames, progress.flagged)
        for incident in map(scanner.stamped, progress.incidents):
            if judged := self.incidents.close(incident):
                self._film(judged, last=True)
            if self.recorder:
                self.recorder.forget(incident)
        new, self._opened = scanner.detector.opened - self._opened, scanner.detector.opened
        for incident in scanner.detector.ongoing(new) if new else ():
            self.incidents.see(scanner.stamped(incident))

    def _film(self, incident: Incident, last: bool) -> None:
        if self.recorder and self._hooks.footage:
            self._hooks.footage(self.recorder.footage(incident), last)

    def _announce(self, stage: Stage, incident: Incident) -> None:
        self._hooks.event(Event(stage, incident, self.car.vehicle, self.car.digest))

    def _number(self, bus: str) -> int:
        assert self.scanner
        return int(self.scanner.matcher.numbers(self._buses)[self._buses.index(bus)])


def _on(frames: Frames, buses: tuple[str, ...], bus: str) -> Frames:
    if frames.buses == buses:
        return frames
    return replace(frames, bus=np.full(len(frames), buses.index(bus), np.uint8), buses=buses)
