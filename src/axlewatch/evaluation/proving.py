"""Put GTT-RGF and its rivals through the threat-graph paper's attacks, on trips that they have not seen."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from axlewatch.assurance.bench import ATTACK, LEAD_IN, Alarms, Bench, alarms_of, quiet_stretches
from axlewatch.assurance.blind_spots import partners_of, protection_of
from axlewatch.assurance.hardening import hardened
from axlewatch.assurance.verdicts import window_verdicts
from axlewatch.can.attacks.injection import Injected, Injection, inject_attack
from axlewatch.can.attacks.lies import GOAL, STYLES, Lie, data_signals, told
from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.core.calibration import calibration_error
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.statistics import frame_scores
from axlewatch.core.units import SECOND, to_seconds
from axlewatch.evaluation.window_baselines import Classifier
from axlewatch.nets.catalogue import NODES, STRIDE
from axlewatch.nets.detector import Detector
from axlewatch.pipeline.learning import on_its_buses
from axlewatch.pipeline.training.attacks import pieces_of, stretch_of
from axlewatch.pipeline.training.rows import TimedLens

type Said = tuple[Array, Array, Array]  # for each window: whether it holds an attack, its flag, its probability
FAMILIES = ("flood", "coordinated spoofing", "replay", "payload-fuzzing")
_WINDOWS_OF_AN_ALARM = 4  # as many as it takes GTT-RGF


@dataclass(frozen=True)
class Contestant:
    windows: Callable[[Frames, Array], Said]
    alarms: Alarms

    @classmethod
    def of(cls, model: Baseline) -> Contestant:
        def windows(frames: Frames, attack: Array) -> Said:
            verdicts = window_verdicts(model, frames)
            return verdicts.hold(attack), verdicts.flagged, verdicts.probability

        return cls(windows, alarms_of(model))

    @classmethod
    def around(cls, classifier: Classifier, checks: Baseline) -> Contestant:
        lens = TimedLens(replace(checks, context={}))

        def windows(frames: Frames, attack: Array) -> Said:
            frames = on_its_buses(frames, checks)
            parts = [
                lens.rows(frames[own], checks, attack[own])
                for bus in np.unique(frames.bus)
                for own in [frames.bus == bus]
            ]
            rows, labels = map(np.concatenate, zip(*parts, strict=True))
            scores, calibration = classifier.scores(rows), classifier.calibration
            return (
                np.asarray(labels.reshape(-1, NODES).any(axis=1)),
                calibration.flags(scores),
                calibration.probability(scores),
            )

        def alarms(frames: Frames) -> list[float]:
            runs = np.convolve(windows(frames, np.zeros(len(frames), np.bool_))[1], np.ones(_WINDOWS_OF_AN_ALARM))
            opening = np.flatnonzero(np.diff(runs >= _WINDOWS_OF_AN_ALARM, prepend=False))[::2]
            return [to_seconds(frames.time[0] + (window + 1) * STRIDE) for window in opening.tolist()]

        return cls(windows, alarms)

    def said_of(self, cases: Sequence[tuple[Frames, Array]]) -> Said:
        truth, flagged, probability = map(np.concatenate, zip(*(self.windows(*case) for case in cases), strict=True))
        return truth, flagged, probability


def linked_signals(model: Baseline) -> list[tuple[int, ...]]:
    return [
        (one, other) for one in np.unique(model.signals.pairs["signal"]).tolist() for other in partners_of(model, one)
    ]


def attacked_stretches(
    trips: Sequence[Frames], knowledge: Baseline, count: int, seed: int
) -> list[tuple[Frames, Array]]:
    """Nine seconds each, with the four families in turn for four of them."""
    random, pieces = np.random.default_rng(seed), list(pieces_of(trips))
    sizes = np.array([len(piece) for piece in pieces])
    stretches = (
        stretch_of(pieces[number], random) for number in random.choice(len(pieces), count, p=sizes / sizes.sum())
    )
    found = (
        _attacked(each, FAMILIES[number % len(FAMILIES)], knowledge, random) for number, each in enumerate(stretches)
    )
    return [(each.frames, each.labels) for each in found if each]


def _attacked(stretch: Frames, family: str, knowledge: Baseline, random: np.random.Generator) -> Injected | None:
    if family == "coordinated spoofing":
        pairs, start = (
            linked_signals(knowledge) or [(each,) for each in data_signals(knowledge)],
            int(stretch.time[0]) + LEAD_IN,
        )
        lie = Lie(pairs[int(random.integers(len(pairs)))], GOAL, "added", start, start + ATTACK, random.uniform(5, 20))
        return told(lie, stretch, knowledge, random)
    rate = random.uniform(200, 4000) if family == "flood" else None
    try:
        return inject_attack(
            stretch,
            knowledge,
            Injection(family, LEAD_IN / SECOND, ATTACK / SECOND, rate=rate, seed=int(random.integers(2**31))),
        )
    except InputError:
        return None


def audited(model: Baseline, trips: Sequence[Frames]) -> Baseline:
    """As `audit --harden` leaves the signals that have partners. Only what one ID can do alone is fed back."""
    bench = Bench.of(model, with_network=False)
    stretches = quiet_stretches(trips, bench.alarms, 3)
    found = [protection_of(signal, [bench], stretches) for signal in sorted({one for one, _ in linked_signals(model)})]
    return hardened(model, [each.number for each in found if each.is_weak], trips)


def robustness(
    contestants: Mapping[str, Contestant],
    trips: Sequence[Frames],
    knowledge: Baseline,
    count: int,
    seed: int,
    size: float,
) -> Iterator[tuple[str, str, bool]]:
    """Whether each contestant catches two IDs that tell the same lie, of that `size`, in each style."""
    random, pairs = np.random.default_rng(seed), linked_signals(knowledge)
    stretches = quiet_stretches(trips, lambda frames: (), count)
    for bus, own in stretches.items():
        there = [pair for pair in pairs if knowledge.streams["bus"][knowledge.signals.rows["stream"][pair[0]]] == bus]
        for stretch in own if there else ():
            pair = there[int(random.integers(len(there)))]
            for style in STYLES:
                for name, contestant in contestants.items():
                    if (delay := Bench(knowledge, contestant.alarms).delay(stretch, pair, size, style)) is not None:
                        yield name, style, delay < math.inf


def f1_of(said: Said) -> float:
    return frame_scores(said[1], said[0]).f1


def errors_of(said: Said) -> dict[str, float]:
    return {
        "ece": calibration_error(said[2], said[0]),
        "balanced_ece": calibration_error(said[2], said[0], balanced=True),
    }


def speed_of(model: Baseline, trip: Frames) -> dict[str, float]:
    """From frames to verdicts, on one core."""
    cuts = trip.time.searchsorted(np.arange(trip.time[0], trip.time[-1], STRIDE))
    batches = [trip[start:end] for start, end in pairwise(cuts)]
    detector, seconds = Detector(model), []
    for batch in batches:
        began = time.perf_counter()
        detector.feed(batch)
        seconds.append(time.perf_counter() - began)
    began = time.perf_counter()
    Detector(model).feed(trip)
    rate, (usual, slow) = len(batches) / (time.perf_counter() - began), 1000 * np.quantile(seconds, (0.5, 0.99))
    return {"ms at batch 1": float(usual), "ms at 99%": float(slow), "windows a second": rate}
