"""An audit: what threatens a vehicle most, what its model would miss, and whether the model still fits."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from axlewatch.assurance.appraisal import Appraisal, appraise
from axlewatch.assurance.bench import Alarms, Bench, quiet_stretches
from axlewatch.assurance.blind_spots import Protection, protection_of
from axlewatch.assurance.v2x_blind_spots import V2xProtection
from axlewatch.can.attacks.lies import data_signals
from axlewatch.can.baseline import Baseline
from axlewatch.can.detector import Detector
from axlewatch.can.frames import Frames
from axlewatch.can.witness import LABELLED
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.progress import tracked
from axlewatch.core.units import SECOND, counted, to_seconds
from axlewatch.pipeline.identity import require_same_car
from axlewatch.pipeline.learning import Capture, on_common_buses
from axlewatch.pipeline.training.attacks import attacks_on
from axlewatch.pipeline.training.survey import Survey, drilled_scenes, scene_of, survey
from axlewatch.threats.intervals import Interval
from axlewatch.threats.scene import Scene

_MOMENTS, _MARGIN, _THREADS = 3, 2.0, 2


@dataclass(frozen=True)
class BusDrift:
    log: str
    bus: str
    limit: float | None  # None: the model has seen too little to measure against
    distances: list[float]  # one for each 50 s
    notice: str | None


@dataclass(frozen=True)
class Findings:
    seconds: float  # of attack-free traffic
    labels: str  # where the ranked attacks came from: recorded or injected
    threats: Survey
    appraisal: Appraisal | None
    signals: list[Protection]
    drift: list[BusDrift]
    notices: list[str]
    clean: list[Frames] = field(repr=False)
    v2x: Sequence[V2xProtection] = ()


def examine(
    model: Baseline,
    captures: Sequence[Capture],
    labels: Sequence[Array],
    intervals: Sequence[Interval] = (),
    beacons: Sequence[Scene] = (),
    seed: int = 0,
    alarms: Alarms | None = None,
) -> Findings:
    """`beacons` join the threat graph. With `alarms`, the blind spots are that detector's."""
    parts, clean, drift, notices = on_common_buses(captures, model)[1], [], [], []
    for each in intervals:
        if not any(
            each.start <= to_seconds(own.time.max()) and each.end >= to_seconds(own.time.min()) for own in parts
        ):
            raise InputError(f"{each.origin}: no frame lies in this interval; times are on the capture's own clock")
    for capture, frames, attack in zip(captures, parts, labels, strict=True):
        if not frames.timed:
            raise InputError(f"{capture.name}: an audit needs timestamps")
        spans, measured = _scanned(model, Capture(capture.name, frames))
        notices += [f"{capture.name}: {counted(len(spans), 'incident')} left out of the trials"] * bool(spans)
        clean += _outside(frames, attack, [*spans, *((each.start, each.end) for each in intervals)])
        drift += measured
    attacks, recorded = attacks_on(clean, model, seed), bool(intervals) or any(map(np.any, labels))
    scenes = recorded_scenes(model, parts, labels, intervals, beacons) if recorded or beacons else []
    threats = survey(scenes if recorded else scenes + drilled_scenes(attacks, model), seed)
    seconds = sum(each.active_seconds for each in clean)
    facts = threats, appraise(model, attacks), blind_spots(model, clean, alarms), drift, notices, clean
    return Findings(seconds, "recorded" if recorded else "injected", *facts)


def blind_spots(model: Baseline, clean: Sequence[Frames], alarms: Alarms | None = None) -> list[Protection]:
    benches = [Bench(model, alarms)] if alarms else [Bench.of(model, False), *[Bench.of(model)] * bool(model.network)]
    judge = partial(protection_of, benches=benches, stretches=quiet_stretches(clean, benches[-1].alarms, _MOMENTS))
    with ThreadPoolExecutor(1 if alarms else _THREADS) as threads:
        try:
            return [
                each.result() for each in tracked("searching", [threads.submit(judge, n) for n in data_signals(model)])
            ]
        finally:
            threads.shutdown(cancel_futures=True)


def _scanned(model: Baseline, capture: Capture) -> tuple[list[tuple[float, float]], list[BusDrift]]:
    """When its incidents were, and how far it has drifted."""
    detector = Detector(model)
    incidents = detector.feed(capture.frames).incidents + detector.finish().incidents
    require_same_car(detector, capture.name)
    notices = {each.bus: each.explanation for each in detector.drifts()}
    limits = {number: own.limit for number, own in model.paces.items()}
    drift = [
        BusDrift(capture.name, name, limits.get(bus), detector.distances(bus), notices.get(name))
        for bus in np.unique(capture.frames.bus).tolist()
        if bus < len(model.buses)
        for name in [model.buses[bus].name]
    ]
    return [(each.start, each.end) for each in incidents], drift


def _outside(frames: Frames, attack: Array, spans: Sequence[tuple[float, float]]) -> list[Frames]:
    forged = np.unique(frames.time[attack] // SECOND)
    starts, ends = np.array([*spans, *zip(forged, forged + 1, strict=True)], np.float64).reshape(-1, 2).T
    seconds = frames.time / SECOND
    inside = np.sort(starts - _MARGIN).searchsorted(seconds) > np.sort(ends + _MARGIN).searchsorted(seconds)
    cuts = np.flatnonzero(np.diff(inside)) + 1
    return [frames[start:end] for start, end in zip([0, *cuts], [*cuts, len(frames)], strict=True) if not inside[start]]


def recorded_scenes(
    model: Baseline,
    parts: Sequence[Frames],
    labels: Sequence[Array],
    intervals: Sequence[Interval],
    beacons: Sequence[Scene],
) -> list[Scene]:
    """V2X traffic shares a scene with the first capture that was recorded at the same time."""
    scenes, apart = [], list(beacons)
    for frames, attack in zip(parts, labels, strict=True):
        scene = scene_of(frames, replace(model, network=None)).labelled(attack, LABELLED)
        for other in [each for each in apart if each.overlaps(scene)][:1]:
            scene, apart = scene.beside(other), [each for each in apart if each is not other]
        scenes.append(scene.within(intervals))
    return scenes + apart
