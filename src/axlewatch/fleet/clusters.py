"""ACFL's cluster manager: group vehicles that drive together and hear the same neighbours, and follow them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import DBSCAN, KMeans

from axlewatch.core.compiled import Array, Table

EVERY = 5.0
_REGION_METRES, _CLUSTERS_A_REGION = 1000.0, 6
_NEAR, _ALIKE, _FEWEST, _MOST, _REACH, _CLOSER = 300.0, 10.0, 3, 30, 3.0, 0.8


def distances(states: Table) -> Array:
    place, velocity = (np.stack([states[x], states[y]], axis=1) for x, y in (("x", "y"), ("vx", "vy")))
    heading, apart = np.arctan2(states["vy"], states["vx"]), cdist(place, place)
    hears = (apart <= _NEAR).astype(np.float32)
    shared = hears @ hears.T
    unlike = 1 - shared / (hears.sum(axis=1)[:, None] + hears.sum(axis=1) - shared)
    squares = (apart / _NEAR) ** 2 + cdist(velocity, velocity, "sqeuclidean") / _ALIKE**2
    return np.asarray(np.sqrt(squares + 1 - np.cos(heading[:, None] - heading) + unlike))


@dataclass(frozen=True)
class Cluster:
    members: tuple[int, ...]
    head: int
    place: tuple[float, float] = (0.0, 0.0)  # of the head


@dataclass
class ClusterManager:
    clusters: dict[int, Cluster] = field(default_factory=dict)  # by a number that lasts as long as the cluster does
    moves: int = 0  # of a vehicle from one cluster to another
    stays: int = 0
    _numbered: int = 0

    def regroup(self, states: Table) -> dict[int, Cluster]:
        """`states` has a row for each vehicle that is there now."""
        vehicles, apart = states["vehicle"], distances(states)
        was = {member: number for number, cluster in self.clusters.items() for member in cluster.members}
        before = np.array([was.get(vehicle, -1) for vehicle in vehicles.tolist()], np.int64)
        numbers = self._continued(_groups(apart) if len(states) else [], before)
        heads = {number: _medoid(np.flatnonzero(numbers == number), apart) for number in np.unique(numbers).tolist()}
        for row in np.flatnonzero((before != numbers) & np.isin(before, list(heads))).tolist():
            stays = apart[row, heads[numbers[row]]] > _CLOSER * apart[row, heads[before[row]]]
            numbers[row] = before[row] if stays and (numbers == before[row]).sum() < _MOST else numbers[row]
        self.moves += int(((before >= 0) & (before != numbers)).sum())
        self.stays += int((before == numbers).sum())
        self.clusters = {}
        for number in np.unique(numbers).tolist():
            head = states[_medoid(rows := np.flatnonzero(numbers == number), apart)]
            place = float(head["x"]), float(head["y"])
            self.clusters[number] = Cluster(tuple(vehicles[rows].tolist()), int(head["vehicle"]), place)
        return self.clusters

    def _continued(self, groups: list[Array], before: Array) -> Array:
        """Each group takes the number of the cluster with which it shares most, the largest overlaps first."""
        overlaps = [
            (int(count), place, int(number))
            for place, rows in enumerate(groups)
            for number, count in zip(*np.unique(before[rows], return_counts=True), strict=True)
            if number >= 0
        ]
        named, numbers = dict[int, int](), np.empty(len(before), np.int64)
        for _, place, number in sorted(overlaps, reverse=True):
            if place not in named and number not in named.values():
                named[place] = number
        for place, rows in enumerate(groups):
            self._numbered += place not in named
            numbers[rows] = named.get(place, self._numbered - 1)
        return numbers


def regions_of(clusters: Sequence[Cluster]) -> list[str]:
    """Squares of a kilometre, doubled where traffic is too sparse for a region to compare updates or save bytes."""
    places, side = np.array([cluster.place for cluster in clusters], np.float64).reshape(-1, 2), _REGION_METRES
    places -= places.min(axis=0, initial=0) // side * side
    while len(np.unique(places // side, axis=0)) > max(1, len(places) // _CLUSTERS_A_REGION):
        side *= 2
    return [f"{east:.0f} {north:.0f} of {side:.0f} m" for east, north in places // side]


def _medoid(rows: Array, apart: Array) -> int:
    return int(rows[apart[np.ix_(rows, rows)].sum(axis=1).argmin()])


def _groups(apart: Array) -> list[Array]:
    radius = np.clip(np.median(np.sort(apart, axis=1)[:, min(_FEWEST, len(apart) - 1)]), 0.5, 2)
    labels = DBSCAN(float(radius), min_samples=_FEWEST, metric="precomputed").fit_predict(apart)
    clustered = np.flatnonzero(labels >= 0)
    for row in np.flatnonzero(labels < 0):
        nearest = clustered[apart[row, clustered].argmin()] if len(clustered) else None
        labels[row] = labels[nearest] if nearest is not None and apart[row, nearest] <= _REACH else len(labels) + row
    return [part for label in np.unique(labels) for part in _bisected(np.flatnonzero(labels == label), apart)]


def _bisected(rows: Array, apart: Array) -> list[Array]:
    if len(rows) <= _MOST:
        return [rows]
    own = apart[np.ix_(rows, rows)]
    side = (
        KMeans(2, n_init=1, random_state=0).fit_predict(own) > 0 if own.max() > 1e-3 else np.arange(len(rows)) % 2 > 0
    )
    return _bisected(rows[side], apart) + _bisected(rows[~side], apart)
