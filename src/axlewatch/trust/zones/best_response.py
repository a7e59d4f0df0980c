"""An attacker that has rehearsed against the very inspector that it will face."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from axlewatch.core.compiled import Array, Table
from axlewatch.trust.rules import Rules
from axlewatch.trust.zones.profiles import LAST_STRETCH, PROFILES, Profile
from axlewatch.trust.zones.road import Road
from axlewatch.trust.zones.run import run_zones, temptations_of

_SIZES, _PERIODS = (0.2, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.8, 1.0), (1, 2, 3, 6, 16)
_ROAD = Road()
_ATTACKERS = np.arange(0, _ROAD.vehicles, 2)


@dataclass(frozen=True)
class Strategy:
    """The composite lie at some size, every so many beacons, all along or only before the exit."""

    size: float
    period: int
    at_exit: bool

    def __call__(self, minds: Table, rules: Rules) -> Array:
        due = (minds["beacons"] % self.period == self.period - 1) & (
            (minds["to_exit"] < LAST_STRETCH) | (not self.at_exit)
        )
        return np.asarray(self.size * due)


def lone_lies_flagged(rules: Rules, seed: int) -> tuple[int, int]:
    """How many were, of how many."""
    vehicles = run_zones(_ROAD, dict.fromkeys(_ATTACKERS.tolist(), PROFILES["wash-trading"]), rules, seed).vehicles
    return int(vehicles["flagged"].sum()), int(vehicles["lied"].sum())


def rehearsed(rules: Rules, seed: int) -> dict[Strategy, tuple[float, float]]:
    """For each strategy, its mean payoff without temptation, and what each unit of temptation adds."""
    lines = {}
    for strategy in (Strategy(*choice) for choice in product(_SIZES, _PERIODS, (False, True))):
        outcome = run_zones(_ROAD, dict.fromkeys(_ATTACKERS.tolist(), Profile(strategy)), rules, seed)
        base, tempted = (float(outcome.payoffs(temptation)[_ATTACKERS].mean()) for temptation in (0.0, 1.0))
        lines[strategy] = base, tempted - base
    return lines


def honesty_premium(rehearsals: dict[Strategy, tuple[float, float]], rules: Rules, seed: int) -> float:
    """What the attackers would have earned honestly on the same drive, less what their best attack earns them."""
    temptations, attackers = temptations_of(_ROAD, seed), {}
    for vehicle in _ATTACKERS.tolist():
        worth = {strategy: base + temptations[vehicle] * gain for strategy, (base, gain) in rehearsals.items()}
        attackers[vehicle] = Profile(max(worth, key=worth.__getitem__))
    honest, attacking = (run_zones(_ROAD, cast, rules, seed).payoffs()[_ATTACKERS] for cast in ({}, attackers))
    return float((honest - attacking).mean())
