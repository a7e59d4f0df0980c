"""The threat graph: streams, ECUs, protocol states and symptoms, with an edge where one foretells another."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.core.network import Edge, Node
from axlewatch.core.units import MILLISECOND
from axlewatch.threats.dependence import DEVIANT, NORMAL, SILENT, significant_pairs
from axlewatch.threats.scene import Scene

BIN, FEWEST_BINS = 50 * MILLISECOND, 400
MOST_NODES, _MOST_BINS = 900, 12_000
_LONGEST_PAUSE, _DAMPING = 20, 0.85
_LOAD = Node("state", "heavy load")


@dataclass(frozen=True)
class ThreatGraph:
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]  # the strongest first

    @property
    def density(self) -> float:
        return len(self.edges) / max(len(self.nodes) * (len(self.nodes) - 1), 1)

    def strongest(self, most: int) -> tuple[Edge, ...]:
        """Those that are among the `most` strongest of a node at either end."""
        counts, kept = Counter[Node](), []
        for edge in self.edges:
            counts.update((edge.source, edge.target))
            kept += [edge] * (min(counts[edge.source], counts[edge.target]) <= most)
        return tuple(kept)

    def centrality(self) -> dict[Node, float]:
        """PageRank, along edges weighted by their information."""
        count, place = len(self.nodes), {node: number for number, node in enumerate(self.nodes)}
        links = np.zeros((count, count))
        for edge in self.edges:
            links[place[edge.source], place[edge.target]] = edge.bits
        links[~links.any(axis=1)] = 1
        steps = _DAMPING * (links / links.sum(axis=1, keepdims=True)).T
        ranks = np.linalg.solve(np.eye(count) - steps, np.full(count, (1 - _DAMPING) / count))
        return dict(zip(self.nodes, ranks.tolist(), strict=True))


def mine(scenes: Sequence[Scene], seed: int = 0) -> ThreatGraph | None:
    """None for under 20 s of traffic. It reads the busiest nodes, and at most ten minutes from the scenes' starts."""
    busy = Counter[Node]({_LOAD: 1 << 62})
    for scene in scenes:
        busy.update(dict.fromkeys(scene.marks, 1 << 50))
        counts = np.bincount(scene.events["stream"], minlength=len(scene.streams)).tolist()
        for stream, ecu, count in zip(scene.streams, scene.ecus, counts, strict=True):
            busy.update(dict.fromkeys(filter(None, (stream, ecu)), count))
    nodes = tuple(sorted(node for node, count in busy.most_common(MOST_NODES) if count))
    place, parts, bins = {node: number for number, node in enumerate(nodes)}, [], 0
    for scene in scenes:
        if len(scene.events) and bins < _MOST_BINS:
            parts.append(_binned(scene, place, min(_MOST_BINS - bins, _MOST_BINS // min(len(scenes), 2))))
            bins += len(parts[-1][1])
    if bins < FEWEST_BINS:
        return None
    states, speeds, loads = (np.concatenate(columns, axis=-1) for columns in zip(*parts, strict=True))
    states[place[_LOAD]] = np.where(loads > 1.3 * np.median(loads), DEVIANT, NORMAL)
    pairs, bits, lags = significant_pairs(states, contexts_in(speeds, loads), np.random.default_rng(seed))
    rows = zip(pairs.tolist(), bits.round(5).tolist(), (lags * BIN // MILLISECOND).tolist(), strict=True)
    return ThreatGraph(nodes, tuple(Edge(nodes[one], nodes[other], *facts) for (one, other), *facts in rows))


def contexts_in(speeds: Array, loads: Array) -> Array:
    """Tertiles of each, as one number below 12. An unknown speed is a class of its own."""

    def tertiles(values: Array) -> Array:
        known = values[~np.isnan(values)]
        return np.where(
            np.isnan(values), 3, np.quantile(known, (1 / 3, 2 / 3)).searchsorted(values) if len(known) else 3
        )

    return np.asarray(3 * tertiles(speeds) + tertiles(loads))


def _binned(scene: Scene, place: dict[Node, int], most: int) -> tuple[Array, Array, Array]:
    """Each node's state, the speed and the number of events, for each bin. Pauses are cut short."""
    steps = np.diff(np.maximum.accumulate(scene.events["time"]) // BIN, prepend=scene.events["time"][0] // BIN)
    bins = steps.clip(max=_LONGEST_PAUSE).cumsum()
    events, bins = scene.events[bins < most], bins[bins < most]
    states, deviant = (
        np.full((len(place) + 1, bins[-1] + 1), NORMAL, np.uint8),
        events["marks"] > 0,
    )  # a last row for the rest
    owners = [np.array([place.get(node, -1) if node else -1 for node in own]) for own in (scene.streams, scene.ecus)]
    for stream, overdue in _overdue(events["stream"], bins):
        for rows in owners:
            states[rows[stream], overdue] = SILENT
    for rows in owners:
        states[rows[events["stream"][deviant]], bins[deviant]] = DEVIANT
    for bit, node in enumerate(scene.marks):
        states[place[node], bins[events["marks"] >> bit & 1 > 0]] = DEVIANT
    loads = np.bincount(bins)
    # A second's load, or the rhythm of the IDs themselves would pass for context.
    smooth = np.convolve(np.pad(loads, (10, 9), "reflect" if len(loads) > 1 else "edge"), np.ones(20) / 20, "valid")
    return states[:-1], events["speed"][bins.searchsorted(np.arange(len(loads)))], smooth


def _overdue(streams: Array, bins: Array) -> Iterator[tuple[int, Array]]:
    """Only a pause counts as silence, or any two streams with a cycle, or of one scene, would foretell each other."""
    order = np.argsort(streams, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(streams[order])) + 1):
        if len(own := bins[rows]) > 1:
            patience, lifetime = 2.5 * np.median(np.diff(own)) + 1, np.arange(own[0], own[-1])
            yield int(streams[rows[0]]), lifetime[lifetime - own[own.searchsorted(lifetime, "right") - 1] > patience]
