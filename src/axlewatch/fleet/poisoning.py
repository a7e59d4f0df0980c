"""What hacked cars send: the five attacks of "How GraMa works"."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.fleet.learner import Relabel

ATTACKS = ("label-flip", "targeted-flip", "magnitude", "alie", "adaptive")
_BOOST, _BISECTIONS = 10.0, 7


def relabelling(attack: str, classes: int) -> Relabel | None:
    """How an attacker changes its labels before it trains."""
    if attack == "label-flip":
        return lambda labels: (labels + 1) % classes
    return np.zeros_like if attack in ("targeted-flip", "adaptive") else None


def alie_deviations(updates: int, attackers: int) -> float:
    """Baruch et al., "A Little Is Enough": how far from the mean a majority can still be won."""
    needed = updates // 2 + 1 - attackers
    return max(0.0, NormalDist().inv_cdf(min((updates - needed) / updates, 1 - 0.5 / updates)))


def probes(admits: Callable[[float], bool]) -> list[tuple[float, bool]]:
    """Each boost that the adaptive attacker tries on its copy of the defence, and whether that let it through."""
    tried = [(_BOOST, admits(_BOOST))]
    if not tried[0][1]:
        tried.append((1.0, admits(1.0)))
        low, high = (1.0, _BOOST) if tried[1][1] else (0.0, 1.0)
        for _ in range(_BISECTIONS):
            tried.append((middle := (low + high) / 2, admits(middle)))
            low, high = (middle, high) if tried[-1][1] else (low, middle)
    return tried


def poisoned(attack: str, deltas: Array, hacked: Array, admits: Callable[[Array], bool], disguise: Array) -> Array:
    """`deltas` are as each car trained them. `disguise` is added, in units of their norm, to what would be copies."""

    def sending(delta: Array) -> Array:
        sent = deltas.copy()
        sent[hacked] = delta + disguise * np.linalg.norm(delta)
        return sent

    if attack == "alie":
        return sending(deltas.mean(axis=0) - alie_deviations(len(deltas), int(hacked.sum())) * deltas.std(axis=0))
    if attack == "adaptive":
        honest = deltas[~hacked].mean(axis=0) if not hacked.all() else np.zeros_like(deltas[0])
        away = deltas[hacked].mean(axis=0) - honest
        tried = probes(lambda boost: admits(sending(honest + boost * away)))
        return sending(honest + max((boost for boost, admitted in tried if admitted), default=0.0) * away)
    return np.where(hacked[:, None] & (attack == "magnitude"), _BOOST * deltas, deltas)
