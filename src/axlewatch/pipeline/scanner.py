"""One capture or one live session on its way through the detector. Files and buses both take this path."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from axlewatch.can.baseline import Baseline
from axlewatch.can.buses import BusMatcher
from axlewatch.can.detector import Progress
from axlewatch.can.frames import Frames
from axlewatch.can.storage import load_model, model_digest
from axlewatch.can.ticks import USELESS_TICK, allowing_for, tick_of
from axlewatch.core.events import utc_text
from axlewatch.core.files import PathLike
from axlewatch.core.incident import Incident, Novelty, stable_id
from axlewatch.core.units import counted, is_calendar, spoken, to_seconds
from axlewatch.nets.detector import Detector
from axlewatch.response.advice import advised
from axlewatch.response.ecus import Criticality, Ecu

type Triage = Callable[[Incident], Incident | None]  # None suppresses it

_FINGERPRINT_FRAMES = 16


@dataclass(frozen=True)
class Car:
    """A model, and what results call it and its vehicle."""

    baseline: Baseline
    vehicle: str = ""
    digest: str = ""
    ecus: tuple[Ecu, ...] = ()  # from a vehicle file

    @classmethod
    def of(cls, model: PathLike | Baseline, vehicle: str | None = None, bitrate: int | None = None) -> Car:
        baseline, name = (model, "unnamed") if isinstance(model, Baseline) else (load_model(model), Path(model).stem)
        return cls(replace(baseline, bitrate=bitrate or baseline.bitrate), vehicle or name, model_digest(model))


class Scanner:
    def __init__(
        self, name: str, car: Car, sample: Frames, judge_from: int = 0, lag: int = 0, complete: bool = True
    ) -> None:
        """`sample` holds the first frames, which are still to be fed. Their stamps may be up to `lag` late."""
        self.name, self.car = name, car
        self.matcher = BusMatcher.for_baseline(car.baseline, sample, complete)
        self._tick = tick_of(sample)
        self.detector = Detector(allowing_for(max(self._tick, lag), car.baseline), judge_from=judge_from)
        self.detector.trusts_times = self._tick < USELESS_TICK
        self._criticality = Criticality(car.baseline, car.ecus, car.vehicle)
        head = sample[:_FINGERPRINT_FRAMES]
        self._fingerprint = head.time.tolist(), head.payload[:, :8].tobytes()
        self._buses: tuple[str, ...] = ()

    def feed(self, batch: Frames) -> Progress:
        numbers = self.matcher.numbers(batch.buses)
        if batch.buses != self._buses:
            self._buses, count = batch.buses, len(self.matcher.names)
            self.detector.bus_names = [self.matcher.name_in_capture(bus, batch.buses) for bus in range(count)]
        return self.detector.feed(batch, numbers)

    def stamped(self, incident: Incident) -> Incident:
        """With what only this level knows about one of the detector's incidents."""
        vehicle, model = self.car.vehicle, self.car.digest
        utc = utc_text(incident.detected_at) if is_calendar(incident.detected_at) else None
        identity = stable_id(vehicle, model, self._fingerprint, incident.id)
        return replace(
            advised(incident, self._criticality), id=identity, file=self.name, vehicle=vehicle, model=model, utc=utc
        )

    def novelties(self) -> list[Novelty]:
        return [replace(novelty, file=self.name) for novelty in self.detector.novelties()]

    @property
    def seconds(self) -> float:
        """Of traffic, not counting gaps."""
        return to_seconds(self.detector.traffic.clocks["active"].max())

    def clock_notices(self) -> Iterator[str]:
        if self._tick:
            effect = "allow for that" if self.detector.trusts_times else "are off"
            yield f"its timestamps move in steps of {spoken(self._tick)} or more, so timing checks {effect}"

    def notices(self) -> Iterator[str]:
        detector = self.detector
        streams, traffic = detector.baseline.streams, detector.traffic
        unseen = streams["cyclic"] & (streams["patience"] > 0) & (traffic.slots["frames"][: len(streams)] == 0)
        for bus, name in enumerate(detector.bus_names):
            clock = traffic.clocks[bus]
            if bus >= len(detector.baseline.buses):
                yield f"the model has no bus like {name}, so only floods, fuzzing, errors and diagnostics show there"
            if not clock["frames"]:
                yield f"the model's bus {name} is not in this capture"
            elif absent := int((unseen & (streams["bus"] == bus) & (streams["patience"] < clock["active"])).sum()):
                yield f"{counted(absent, 'cyclic ID')} of the model never appeared on {name}"
            if clock["gaps"]:
                longest = f"{spoken(clock['longest_gap'])} at {to_seconds(clock['longest_gap_at']):.3f}"
                yield f"time jumps forward or {name} is quiet {counted(clock['gaps'], 'time')}; longest {longest}"
            if clock["reversals"]:
                first = to_seconds(clock["first_reversal_at"])
                yield f"time runs backwards on {name} {counted(clock['reversals'], 'time')}, first after {first:.3f}"
            if clock["reordered"]:
                yield f"time runs backwards by under 2 ms for {counted(clock['reordered'], 'frame')} on {name}"
            if clock["overflows"]:
                yield f"the controller on {name} lost frames {counted(clock['overflows'], 'time')}"
