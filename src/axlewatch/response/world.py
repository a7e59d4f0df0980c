"""The response problem, for many episodes at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.response import risk
from axlewatch.response.risk import ATTACKS, ISOLATE, SAFE_MODE, STOP, TOP_SPEED
from axlewatch.response.situation import LATCH_STEPS, STEP_SECONDS, Situation

type Chooser = Callable[[Situation], Any]

EPISODE_STEPS, CRASH_COST, DRAWS = 200, 100.0, 5
_STARTS, _ENDS, _ENDS_ISOLATED, _PERSISTENT, _CHANGE_COST = 0.02, 0.02, 0.10, 0.1, 0.02
_CRITICALITIES = np.unique(list(risk.CRITICALITY.values()))
_ACCELERATION = np.array([1.5, 1.5, 1.5, -2, -6]) * 3.6 * STEP_SECONDS / TOP_SPEED
_SLOWEST_CRUISE = _SAFE_SPEED = 30 / TOP_SPEED
_HARMLESS_SPEED = 0.1


class DetectorErrors:
    """What a detector said on steps of each true class: the benign, then those of ATTACKS."""

    def __init__(self, probabilities: Sequence[Array], suspected: Sequence[Array]) -> None:
        self._sizes = np.array([len(pool) for pool in probabilities])
        self._starts = self._sizes.cumsum() - self._sizes
        self._probability, self._suspected = np.concatenate(probabilities), np.concatenate(suspected)

    @classmethod
    def assumed(cls, seed: int = 0, count: int = 4000) -> DetectorErrors:
        """One attack step in ten is missed, one family in seven is mistaken, and one benign step in 100 alarms."""
        random, probabilities, suspected = np.random.default_rng(seed), [], []
        for truth in range(1 + len(ATTACKS)):
            alarms = random.random(count) < (0.9 if truth else 0.01)
            high = random.beta(5, 0.4 if truth else 2, count)
            low = random.beta(1.5 if truth else 0.7, 6, count)
            probabilities.append(np.where(alarms, high, low))
            right = alarms & (random.random(count) < 6 / 7) & bool(truth)
            suspected.append(np.where(right, truth - 1, random.integers(len(ATTACKS), size=count)))
        return cls(probabilities, suspected)

    def draw(self, truth: Array, chance: Array) -> tuple[Array, Array]:
        chosen = self._starts[truth] + (chance * self._sizes[truth]).astype(np.int64)
        return self._probability[chosen], self._suspected[chosen]


@dataclass
class World(Situation):
    attacked: Array
    attack: Array
    persistent: Array
    cruise: Array

    @classmethod
    def start(cls, count: int, errors: DetectorErrors, random: np.random.Generator) -> World:
        cruise = random.uniform(_SLOWEST_CRUISE, 1, count)
        criticality = random.choice(_CRITICALITIES, count)
        zero, none, no = np.zeros(count), np.zeros(count, np.int64), np.zeros(count, np.bool_)
        world = cls(zero, zero, none, none, criticality, cruise, zero, none, none, no, none, no, cruise)
        world.perceive(*errors.draw(none, random.random(count)))
        return world

    def __getitem__(self, chosen: Array) -> World:
        return World(*(column[chosen] for column in vars(self).values()))

    def step(self, action: Array, errors: DetectorErrors, draws: Array) -> tuple[World, Array, Array, Array]:
        """The next state, the cost, the damage within it, and whether it crashed. `draws` has DRAWS rows."""
        action = np.where(self.latch > 0, STOP, action)
        damage = self.attacked * risk.damage(action, self.attack, self.criticality, self.speed, self.persistent)
        hazard = risk.next_hazard(self.hazard, damage)
        crashed = (hazard >= 1) & (self.speed > _HARMLESS_SPEED)
        cost = damage + risk.intervention(action, self.criticality, self.speed)
        cost += _CHANGE_COST * (action != self.previous) + CRASH_COST * crashed
        slowest = np.where(action == SAFE_MODE, np.minimum(self.speed, _SAFE_SPEED), 0)
        begins = ~self.attacked & (draws[0] < _STARTS)
        ends = draws[0] < np.where((action == ISOLATE) & ~self.persistent, _ENDS_ISOLATED, _ENDS)
        after = replace(
            self,
            speed=np.minimum(np.maximum(self.speed + _ACCELERATION[action], slowest), self.cruise),
            hazard=hazard,
            previous=action,
            latch=np.where(self.latch > 0, self.latch - 1, (action == STOP) * (LATCH_STEPS - 1)),
            attacked=begins | (self.attacked & ~ends),
            attack=np.where(begins, (draws[1] * len(ATTACKS)).astype(np.int64), self.attack),
            criticality=np.where(begins, _CRITICALITIES[(draws[2] * 4).astype(np.int64)], self.criticality),
            persistent=np.where(begins, draws[3] < _PERSISTENT, self.persistent),
        )
        after.perceive(*errors.draw(after.attacked * (1 + after.attack), draws[4]))
        return after, cost, damage, crashed


@dataclass(frozen=True)
class Outcome:
    cost: float  # of an episode
    damage: float  # of a step
    crashes: float  # share of the episodes
    benign_interventions: float  # share of the steps without an attack


def play(choose: Chooser, errors: DetectorErrors, episodes: int, seed: int) -> Outcome:
    """With one seed, every policy meets the same chances."""
    random = np.random.default_rng(seed)
    world, running = World.start(episodes, errors, random), np.ones(episodes, np.bool_)
    total = harm = steps = benign = needless = 0.0
    for _ in range(EPISODE_STEPS):
        calm = running & ~world.attacked
        world, cost, damage, crashed = world.step(choose(world), errors, random.random((DRAWS, episodes)))
        total, harm, steps = total + cost @ running, harm + damage @ running, steps + running.sum()
        benign, needless = benign + calm.sum(), needless + np.count_nonzero(calm & (world.previous > 0))
        running &= ~crashed
    return Outcome(float(total / episodes), float(harm / steps), float(1 - running.mean()), float(needless / benign))
