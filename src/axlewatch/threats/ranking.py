"""Which family of attack dominates: the one that is most varied, and that touches the most central nodes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axlewatch.can.context import ROADS
from axlewatch.core.compiled import Table
from axlewatch.core.network import Node
from axlewatch.threats.graph import ThreatGraph
from axlewatch.threats.scene import Scene

EVERYWHERE = "all"
_ALPHA, _BINS, _GAPS = 0.6, 16, (-4.0, 1.0)  # log10 of seconds
_FEWEST_EVENTS, _TYPICAL = 30, 0.2


@dataclass(frozen=True)
class Threat:
    family: str
    entropy: float
    centrality: float
    dominance: float  # the paper's TDS
    priority: float  # its TPV: the share of all the families' dominance
    nodes: tuple[str, ...]  # the most central of those that it touched


def dominance(entropy: float, centrality: float) -> float:
    return _ALPHA * entropy + (1 - _ALPHA) * centrality


def entropy_of(events: Table) -> float:
    """Of gap and payload change together, as a share of the most that their histogram could have."""
    gaps = np.log10(np.nan_to_num(events["gap"], nan=10).clip(*10.0 ** np.array(_GAPS))).clip(*_GAPS)
    counts = np.histogram2d(gaps, events["change"], _BINS, (_GAPS, (0, 1)))[0]
    shares = counts[counts > 0] / counts.sum()
    return float(abs(shares @ np.log(shares)) / np.log(_BINS**2))


def rank(graph: ThreatGraph, scenes: Sequence[Scene]) -> dict[str, list[Threat]]:
    """For all the traffic and for each road type, the first threat first. A family seldom seen there is left out."""
    ranks, ranking = graph.centrality(), {}
    for road in (EVERYWHERE, *ROADS):
        events, nodes = defaultdict[str, list[Table]](list), defaultdict[str, set[Node]](set)
        for scene in scenes:
            there = scene.events[
                (scene.events["family"] > 0) & (road == EVERYWHERE or scene.events["road"] == ROADS.index(road))
            ]
            for number in np.unique(there["family"]).tolist():
                events[family := scene.families[number - 1]].append(own := there[there["family"] == number])
                nodes[family] |= _touched(scene, own) & ranks.keys()
        seen = {family: np.concatenate(parts) for family, parts in events.items()}
        masses = {
            name: sum(map(ranks.__getitem__, sorted(nodes[name]))) for name in seen if len(seen[name]) >= _FEWEST_EVENTS
        }
        figures = {name: (entropy_of(seen[name]), mass / max(*masses.values(), 1e-12)) for name, mass in masses.items()}
        scores = Counter({name: dominance(*pair) for name, pair in figures.items()})
        ranking[road] = [
            Threat(name, *figures[name], score, score / (scores.total() or 1), _most_central(nodes[name], ranks))
            for name, score in scores.most_common()
        ]
    return ranking


def priorities_of(threats: Sequence[Threat], families: Sequence[str]) -> list[float]:
    known = {threat.family: threat.priority for threat in threats}
    return [known.get(family, 0.0) for family in families]


def _touched(scene: Scene, events: Table) -> set[Node]:
    streams = np.unique(events["stream"]).tolist()
    marks = [node for bit, node in enumerate(scene.marks) if (events["marks"] >> bit & 1).mean() >= _TYPICAL]
    return {node for stream in streams for node in (scene.streams[stream], scene.ecus[stream]) if node} | set(marks)


def _most_central(nodes: set[Node], ranks: dict[Node, float]) -> tuple[str, ...]:
    return tuple(node.name for node in sorted(nodes, key=lambda node: (-ranks[node], node))[:5])
