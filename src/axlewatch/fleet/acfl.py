"""ACFL on recorded runs: each receiver is a vehicle, each cluster trains on what it heard, and regions pass that up."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from axlewatch.core.compiled import Array, Table
from axlewatch.fleet.car import Car
from axlewatch.fleet.clusters import EVERY, Cluster, ClusterManager, regions_of
from axlewatch.fleet.defences.defence import Defence
from axlewatch.fleet.learner import Learner
from axlewatch.fleet.privacy import NO_PRIVACY, Privacy
from axlewatch.fleet.rounds import Federation, Report, Tier, chosen
from axlewatch.fleet.simulation import Hack, SimulatedCars
from axlewatch.fleet.wire import task_in
from axlewatch.pipeline.v2x.training import held_out, samples_of
from axlewatch.v2x.messages import Log
from axlewatch.v2x.simulator.traffic import STATE

_MEMORY = 40.0  # seconds of beacons that a cluster shares and trains on


@dataclass
class Run:
    logs: Sequence[tuple[Log, Array]]  # one for each vehicle
    manager: ClusterManager = field(default_factory=ClusterManager)

    def __post_init__(self) -> None:
        self.logs = [(log, labels) for log, labels in self.logs if np.isfinite(log.messages["own_x"]).any()]
        times = [log.messages["time"][[0, -1]] for log, _ in self.logs] or [0]
        self.start, self.end = np.min(times), np.max(times)

    def states(self, now: float) -> Table:
        """Each vehicle's own, from its fixes of the last seconds."""
        states = []
        for vehicle, (log, _) in enumerate(self.logs):
            own = log.messages[slice(*log.messages["time"].searchsorted([now - EVERY, now]))]
            if len(own := own[np.isfinite(own["own_x"] + own["own_y"])]):
                first, last, seconds = own[0], own[-1], max(own["time"][-1] - own["time"][0], 0.1)
                speeds = ((last[axis] - first[axis]) / seconds for axis in ("own_x", "own_y"))
                states.append((vehicle, now, last["own_x"], last["own_y"], *speeds))
        return np.array(states, STATE)

    def clusters(self, now: float, grouping: str) -> dict[int, Cluster]:
        """`grouping` is adaptive, static, or none for clusters of one vehicle."""
        if grouping == "static" and self.manager.clusters:
            return self.manager.clusters
        states = self.states(now)
        if grouping == "none":
            return {vehicle: Cluster((vehicle,), vehicle) for vehicle in states["vehicle"].tolist()}
        return self.manager.regroup(states)

    def heard_by(self, members: Iterable[int], now: float) -> list[tuple[Log, Array]]:
        parts = []
        for log, labels in map(self.logs.__getitem__, members):
            rows = slice(*log.messages["time"].searchsorted([now - _MEMORY, now]))
            if rows.stop > rows.start:
                parts.append((Log(log.name, log.format, log.messages[rows], log.receivers), labels[rows]))
        return parts


def runs_of(logs: Iterable[tuple[Log, Array]]) -> list[Run]:
    by_run = defaultdict(list)
    for log, labels in logs:
        by_run[log.run].append((log, labels))
    return [run for run in map(Run, by_run.values()) if run.logs]


@dataclass
class Hierarchy:
    """The `ask` of a centre whose updates come from regions. Each region asks its own clusters."""

    learner: Learner
    defence: Callable[[], Defence]
    hack: Hack = field(default_factory=Hack)
    regions: Mapping[str, Mapping[str, Car]] = field(default_factory=dict)
    reports: list[Report] = field(default_factory=list)
    _tiers: dict[str, Tier] = field(default_factory=dict)

    def __call__(self, names: Sequence[str], data: bytes) -> dict[str, bytes]:
        replies: dict[str, bytes] = {}
        for name in names:
            tier, cars = self._tiers.setdefault(name, Tier(self.defence())), self.regions[name]
            update, report = tier.relay(*task_in(data), list(cars), SimulatedCars(self.learner, cars, tier, self.hack))
            replies |= {name: update} if update else {}
            self.reports.append(report)
        return replies


def regions_at(
    runs: Sequence[Run],
    federation: Federation,
    per_round: int,
    grouping: str = "adaptive",
    privacy: Privacy = NO_PRIVACY,
) -> dict[str, dict[str, Car]]:
    """The clusters that train in the federation's next round, by region. The runs play in a loop, side by side."""
    course, regions = federation.course, defaultdict[str, dict[str, Car]](dict)
    present: dict[str, tuple[Run, Cluster, float]] = {}
    for place, run in enumerate(runs):
        now = (
            run.start + 2 * EVERY + EVERY * (federation.round + 3 * place) % max(run.end - run.start - 2 * EVERY, EVERY)
        )
        present |= {f"{place}/{number}": (run, cluster, now) for number, cluster in run.clusters(now, grouping).items()}
    region = dict(zip(present, regions_of([cluster for _, cluster, _ in present.values()]), strict=True))
    for name in chosen(list(present), per_round, (course.seed, federation.round)):
        run, cluster, now = present[name]
        if logs := run.heard_by(cluster.members, now):
            samples = samples_of(logs, course.pooled).as_two_classes()
            if len(samples := samples[~held_out(samples)]):
                regions[region[name]][name] = Car(name, samples, privacy)
    return regions
