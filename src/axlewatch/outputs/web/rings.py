"""A graph laid out on a ring, with its edges as curves through the middle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

RADIUS = 190


@dataclass(frozen=True)
class Spot:
    name: str
    kind: str
    x: float
    y: float
    degrees: float
    radius: float


@dataclass(frozen=True)
class Chord:
    source: Spot
    target: Spot
    strength: float  # from 0 to 1


@dataclass(frozen=True)
class Ring:
    spots: list[Spot]
    chords: list[Chord]


def ring_of(nodes: Sequence[tuple[str, str, float]], edges: Sequence[tuple[str, str, float]], most_edges: int) -> Ring:
    """Nodes have a name, a kind and a weight; edges two names and a weight, the heaviest first."""
    spots, heaviest = {}, max((weight for _, _, weight in nodes), default=0) or 1
    for place, (name, kind, weight) in enumerate(nodes):
        angle = math.tau * place / len(nodes) - math.pi / 2
        x, y, size = RADIUS * math.cos(angle), RADIUS * math.sin(angle), 4 + 7 * math.sqrt(weight / heaviest)
        spots[name] = Spot(name, kind, round(x, 1), round(y, 1), round(math.degrees(angle), 1), round(size, 1))
    drawn = [edge for edge in edges if edge[0] in spots and edge[1] in spots][:most_edges]
    chords = [
        Chord(spots[one], spots[other], round(math.sqrt(weight / drawn[0][2]), 2)) for one, other, weight in drawn
    ]
    return Ring(list(spots.values()), chords[::-1])
