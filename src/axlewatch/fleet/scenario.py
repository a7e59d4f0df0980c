"""Whole trainings of simulated fleets."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.progress import tracked
from axlewatch.fleet.acfl import Hierarchy, Run, regions_at
from axlewatch.fleet.car import Car
from axlewatch.fleet.defences import DEFAULT, defence_named, require_defence
from axlewatch.fleet.learner import Labelled, Learner
from axlewatch.fleet.poisoning import ATTACKS
from axlewatch.fleet.privacy import NO_PRIVACY, Privacy
from axlewatch.fleet.rounds import Federation, Report, Tier
from axlewatch.fleet.simulation import Hack, SimulatedCars, rejected_shares, skewed
from axlewatch.fleet.trusted_sets import trusted_set
from axlewatch.nets.examples import Runs


@dataclass(frozen=True)
class Scenario:
    cars: int = 20
    per_round: int = 10
    skew: float = 0.5  # Dirichlet's alpha
    defence: str = DEFAULT
    attack: str | None = None
    malicious: float = 0.4  # the share of the cars, if there is an attack
    disguise: float = 0.0
    privacy: Privacy = NO_PRIVACY

    def __post_init__(self) -> None:
        require_defence(self.defence)
        if self.attack not in (None, *ATTACKS):
            raise InputError(f"no attack is called {self.attack!r}; choose from {', '.join(ATTACKS)}")
        if not (self.cars > 0 and self.per_round > 0 and 1e-3 <= self.skew <= 1e6 and 0 <= self.malicious <= 1):
            raise InputError("--cars and --per-round are above zero, --skew is from 0.001, and --malicious from 0 to 1")


@dataclass(frozen=True)
class Training:
    weights: Array
    reports: list[Report]  # of the centre
    honest_rejected: float  # as shares of their updates
    hacked_rejected: float


def dealt(runs: Runs, scenario: Scenario, random: np.random.Generator) -> list[Runs]:
    if len(runs) < scenario.cars:
        raise InputError(f"{len(runs):,} stretches of traffic cannot be dealt to {scenario.cars:,} cars")
    return [runs[part] for part in skewed(runs.labels.max(axis=1), scenario.cars, scenario.skew, random)]


def federate(
    learner: Learner, parts: Sequence[Labelled], trusted: Callable[[], Labelled], scenario: Scenario
) -> Training:
    """One car for each part, all under one centre."""
    cars = {(name := f"car {number}"): Car(name, part, scenario.privacy) for number, part in enumerate(parts)}
    hacked = frozenset(list(cars)[: round(scenario.malicious * len(cars))] if scenario.attack else ())
    federation = Federation(
        learner.course, learner.first_weights, Tier(defence_named(scenario.defence, learner, trusted))
    )
    ask = SimulatedCars(learner, cars, federation.centre, Hack(scenario.attack or "", hacked, scenario.disguise))
    rounds = tracked("training", range(learner.course.rounds))
    reports = [federation.step(list(cars), scenario.per_round, ask) for _ in rounds]
    return Training(federation.weights, reports, *rejected_shares(reports, hacked))


def federate_clusters(
    learner: Learner, runs: Sequence[Run], scenario: Scenario, grouping: str = "adaptive"
) -> Training:
    """ACFL, with the defence at each tier. Without clusters, the vehicles report straight to the centre."""
    defence = partial(defence_named, scenario.defence, learner, cache(lambda: trusted_set(learner.course)))
    federation = Federation(learner.course, learner.first_weights, Tier(defence()))
    hierarchy, reports, hacked = Hierarchy(learner, partial(defence, is_centre=False)), [], frozenset[str]()
    for _ in tracked("training", range(learner.course.rounds)):
        regions = hierarchy.regions = regions_at(runs, federation, scenario.per_round, grouping, scenario.privacy)
        cars = {name: car for region in regions.values() for name, car in region.items()}
        hacked |= {name for name in cars if scenario.attack and zlib.crc32(name.encode()) < scenario.malicious * 2**32}
        hierarchy.hack = Hack(scenario.attack or "", hacked, scenario.disguise)
        if grouping == "none":
            ask = SimulatedCars(learner, cars, federation.centre, hierarchy.hack)
            reports.append(federation.step(list(cars), len(cars), ask))
        else:
            reports.append(federation.step(list(regions), len(regions), hierarchy))
    return Training(federation.weights, reports, *rejected_shares(hierarchy.reports or reports, hacked))


def alone(learner: Learner, examples: Labelled, times: int) -> Array:
    """Without a fleet, and with so many `times` the steps that one car takes in all its rounds."""
    weights = learner.first_weights
    for turn in range(times * learner.course.rounds):
        weights = weights + learner.update(weights, examples, turn // times, turn)
    return weights
