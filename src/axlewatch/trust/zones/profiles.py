"""How each kind of attacker lies, and when. What it leaves alone keeps its honest noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array, Table
from axlewatch.trust.game import attack_utility, trust_credit
from axlewatch.trust.rules import Rules

LAST_STRETCH = 200.0  # metres
# What an attacker knows as it is about to send. `suspicion` and `flag_rate` are noisy.
MIND = np.dtype(
    [
        *((name, "i8") for name in ("vehicle", "beacons", "rested_until")),
        *((name, "f8") for name in ("time", "to_exit", "suspicion", "flag_rate", "temptation", "safe_wins", "balance")),
    ]
)
type Plan = Callable[[Table, Rules], Array | float]  # how much of the lie each one tells now, from 0 to 1


@dataclass(frozen=True)
class Profile:
    plan: Plan = lambda minds, rules: 1.0
    backdating: float = 0.5  # seconds
    speed: float | None = 22.0
    creep: float | None = 0.0  # m/s at which its claimed position moves; None if that is true
    heading: float | None = 0.0  # degrees by which its claimed heading wavers around north; None if that is true
    withholds: float = 0.0  # the share of its beacons that it never sends
    cover: float = 0.0  # seconds by which it backdates all its other beacons

    def forge(self, messages: Table, sizes: Array, last_places: Array, random: np.random.Generator) -> None:
        messages["sent"] -= np.where(sizes > 0, sizes * self.backdating, self.cover)
        speed, heading = np.hypot(messages["vx"], messages["vy"]), np.arctan2(messages["vx"], messages["vy"])
        if self.speed is not None:
            speed = speed + sizes * (self.speed - speed)
        if self.heading is not None:
            heading = heading + sizes * (np.radians(random.uniform(-1, 1, len(sizes)) * self.heading) - heading)
        messages["vx"], messages["vy"] = speed * np.sin(heading), speed * np.cos(heading)
        if self.creep is not None:
            for axis, held in (("x", last_places[:, 0]), ("y", last_places[:, 1] + self.creep / 2)):
                messages[axis] = np.where(np.isnan(held), messages[axis], (1 - sizes) * messages[axis] + sizes * held)


def every(period: int) -> Plan:
    return lambda minds, rules: minds["beacons"] % period == period - 1


def _wary(minds: Table, limits: tuple[float, float, float], rest: int) -> Array:
    """Every second, fourth or eighth beacon as suspicion grows, and then a rest."""
    level = np.searchsorted(limits, minds["suspicion"], "right")
    awake = minds["beacons"] >= minds["rested_until"]
    minds["rested_until"] = np.where(awake & (level == 3), minds["beacons"] + rest, minds["rested_until"])
    return np.asarray(awake & (level < 3) & (minds["beacons"] % (2 << level) == 0))


def _optimal(minds: Table, rules: Rules) -> Array:
    return np.asarray(_wary(minds, (0.15, 0.30, 0.40), 15) * np.clip(1 - 2.5 * minds["suspicion"], 0.2, 1))


def _rational(minds: Table, rules: Rules) -> Array:
    credit = np.array([trust_credit(wins) for wins in minds["safe_wins"]])
    at_stake = rules.false_ban_cost * (1 - credit) + minds["balance"].clip(min=0) * rules.clawback
    pays = attack_utility(minds["temptation"], minds["flag_rate"], at_stake) > rules.trust_reward
    return np.asarray((minds["safe_wins"] >= 20) & pays)


def _in_turn(minds: Table, rules: Rules) -> Array:
    """Two seconds in twelve each, while the others shift the zone's idea of the usual delay."""
    return np.asarray((minds["time"] // 2 + minds["vehicle"]) % 6 == 0)


PROFILES = {
    "composite": Profile(),
    "timestamp only": Profile(speed=None, creep=None, heading=None),
    "position only": Profile(backdating=0, speed=None, heading=None),
    "speed only": Profile(backdating=0, creep=None),
    "stealthy": Profile(backdating=0.32, speed=21, creep=0.4, heading=0.5),
    "adaptive": Profile(every(3)),
    "rational": Profile(_rational),
    "intermittent": Profile(lambda minds, rules: _wary(minds, (0.10, 0.20, 0.35), 10), 0.3, 21.2, heading=None),
    "optimal": Profile(_optimal),
    "zone exit": Profile(lambda minds, rules: minds["to_exit"] < LAST_STRETCH),
    "wash-trading": Profile(every(6)),
    "packet drop": Profile(withholds=0.5),
    "colluding": Profile(_in_turn, cover=0.25),
}
