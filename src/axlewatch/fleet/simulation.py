"""A fleet in one process, some of it hacked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.fleet.car import Car
from axlewatch.fleet.defences.defence import Updates
from axlewatch.fleet.learner import Learner
from axlewatch.fleet.poisoning import poisoned, relabelling
from axlewatch.fleet.rounds import Report, Tier
from axlewatch.fleet.wire import task_in


def skewed(classes: Array, cars: int, alpha: float, random: np.random.Generator) -> list[Array]:
    """Each class's examples, dealt out in shares drawn from a Dirichlet distribution. No car is left without any."""
    owners = np.empty(len(classes), np.int64)
    for each in np.unique(classes):
        owners[classes == each] = random.choice(cars, (classes == each).sum(), p=random.dirichlet([alpha] * cars))
    for car in np.setdiff1d(np.arange(cars), owners):
        owners[random.choice(np.flatnonzero(owners == np.bincount(owners).argmax()))] = car
    return [np.flatnonzero(owners == car) for car in range(cars)]


@dataclass(frozen=True)
class Hack:
    attack: str = ""
    names: frozenset[str] = frozenset()
    disguise: float = 0.0  # noise that each adds to an update that they share, as a part of its norm


@dataclass
class SimulatedCars:
    """Their `ask` for a tier, of which the adaptive attacker has a true copy: its defence, memory and seed."""

    learner: Learner
    cars: Mapping[str, Car]
    tier: Tier
    hack: Hack = field(default_factory=Hack)

    def __call__(self, names: Sequence[str], data: bytes) -> dict[str, bytes]:
        (task, weights), hack = task_in(data), self.hack
        if not names:
            return {}
        cars, hacked = [self.cars[name] for name in names], np.array([name in hack.names for name in names])
        relabel, random = (
            relabelling(hack.attack, self.learner.classes),
            np.random.default_rng([task.course.seed, task.round, 1]),
        )
        deltas = np.array(
            [car.train(self.learner, task, weights, relabel if car.name in hack.names else None) for car in cars]
        )

        def admits(sent: Array) -> bool:
            updates = Updates(
                names, sent, np.array([car.samples for car in cars]), weights, (task.course.seed, task.round)
            )
            return not hacked[list(self.tier.defence(updates, dict(self.tier.memory)).rejected)].any()

        if hacked.any():
            noise = random.normal(0, hack.disguise / np.sqrt(len(weights)), (hacked.sum(), len(weights)))
            deltas = poisoned(hack.attack, deltas, hacked, admits, noise)
        return {car.name: car.reply(task, delta, random) for car, delta in zip(cars, deltas, strict=True)}


def rejected_shares(reports: Sequence[Report], hacked: frozenset[str]) -> tuple[float, float]:
    """Of the honest cars' updates, and of the hacked ones'."""
    fates = np.array(
        [(name in hacked, name in report.rejected) for report in reports for name in report.asked], np.bool_
    ).reshape(-1, 2)
    honest, attacking = (float(fates[side, 1].mean()) if side.any() else 0.0 for side in (~fates[:, 0], fates[:, 0]))
    return honest, attacking
