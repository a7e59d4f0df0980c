"""Short attack-free stretches to try attacks on, and how soon a detector notices one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from axlewatch.can.attacks.lies import Lie, Style, told
from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.core.units import SECOND, to_seconds
from axlewatch.nets.detector import Detector
from axlewatch.pipeline.training.attacks import pieces_of

type Alarms = Callable[[Frames], Sequence[float]]  # any detector: when each of its alarms went off
LEAD_IN, ATTACK = 3 * SECOND, 4 * SECOND
_STRANGERS = 512  # plenty for a quiet stretch, and a detector then starts in a third of the time


def alarms_of(model: Baseline) -> Alarms:
    def alarms(frames: Frames) -> list[float]:
        detector = Detector(model)
        return [each.detected_at for step in (detector.feed(frames), detector.finish()) for each in step.incidents]

    return alarms


def delay_of(alarms: Alarms, frames: Frames, start: float) -> float:
    return min((moment - start for moment in alarms(frames) if moment >= start), default=math.inf)


def quiet_stretches(captures: Sequence[Frames], alarms: Alarms, count: int) -> dict[int, list[Frames]]:
    """For each bus, up to `count` without an alarm, spread evenly. Each ends as its attack will."""
    places, length = dict[int, list[tuple[Frames, slice]]](), LEAD_IN + ATTACK
    for piece in pieces_of(captures, 100):
        breaks = np.flatnonzero(np.diff(piece.time) > SECOND) + 1
        for first, end in zip([0, *breaks], [*breaks, len(piece)], strict=True):
            cuts = piece.time.searchsorted(np.arange(piece.time[first], piece.time[end - 1], length))
            places.setdefault(int(piece.bus[0]), []).extend((piece, slice(*ends)) for ends in pairwise(cuts))
    stretches = {}
    for bus, own in places.items():
        groups = np.array_split(np.arange(len(own)), count)
        tried = ((own[at][0][own[at][1]] for at in np.roll(group, len(group) // 2)[:3]) for group in groups)
        stretches[bus] = [
            found for group in tried if (found := next((each for each in group if not alarms(each)), None))
        ]
    return stretches


@dataclass(frozen=True)
class Bench:
    model: Baseline  # the attacker's knowledge
    alarms: Alarms

    @classmethod
    def of(cls, model: Baseline, with_network: bool = True) -> Bench:
        return cls(
            model, alarms_of(replace(model, network=model.network if with_network else None, strangers=_STRANGERS))
        )

    def delay(self, stretch: Frames, signals: tuple[int, ...], size: float, style: Style) -> float | None:
        start = int(stretch.time[0]) + LEAD_IN
        injected = told(Lie(signals, size, style, start, start + ATTACK), stretch, self.model, np.random.default_rng(0))
        return delay_of(self.alarms, injected.frames, to_seconds(start)) if injected else None
