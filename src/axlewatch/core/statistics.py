"""Figures that evaluations report."""

import math
from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array


def poisson_upper_bound(events: int, confidence: float = 0.95) -> float:
    """The largest mean that gives `events` or fewer with probability 1 - confidence (exact, one-sided)."""
    low, high = float(events), events + 10 * math.sqrt(events + 1) + 10
    for _ in range(60):
        mean = (low + high) / 2
        at_most = sum(math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(events + 1))
        low, high = (mean, high) if at_most > 1 - confidence else (low, mean)
    return high


@dataclass(frozen=True)
class FrameScores:
    precision: float
    recall: float
    f1: float


def frame_scores(flagged: Array, attack: Array) -> FrameScores:
    hits, blamed, attacks = (int(np.count_nonzero(mask)) for mask in (flagged & attack, flagged, attack))
    return FrameScores(hits / max(blamed, 1), hits / max(attacks, 1), 2 * hits / max(blamed + attacks, 1))
