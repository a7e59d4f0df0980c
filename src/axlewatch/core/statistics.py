"""Figures that evaluations report."""

import math
from collections.abc import Sequence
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


def ranking_scores(scores: Array, attack: Array) -> tuple[float, float] | None:
    """AUROC and PR-AUC (average precision), with equal scores as one threshold; None without both classes."""
    if attack.all() or not attack.any():
        return None
    levels = np.unique(-scores, return_inverse=True)[1]
    hits, misses = np.bincount(levels, attack), np.bincount(levels, ~attack)
    found, false = np.cumsum(hits), np.cumsum(misses)
    auroc = misses @ (found - hits / 2) / (found[-1] * false[-1])
    return float(auroc), float(hits @ (found / (found + false)) / found[-1])


def macro_f1(said: Array, truth: Array) -> float:
    return float(np.mean([frame_scores(said == each, truth == each).f1 for each in np.unique(truth)]))


def mean_and_margin(values: Sequence[float]) -> tuple[float, float]:
    """With half the width of Student's 95% interval."""
    from scipy import stats  # only experiments get here, and their extra brings it

    return float(np.mean(values)), float(stats.t.ppf(0.975, len(values) - 1) * stats.sem(values))


def clopper_pearson(hits: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """The exact lower and upper bound of a share, each one-sided."""
    from scipy import stats

    lower = stats.beta.ppf(1 - confidence, hits, trials - hits + 1) if hits else 0.0
    return float(lower), float(stats.beta.ppf(confidence, hits + 1, trials - hits)) if hits < trials else 1.0


def anova(groups: Sequence[Sequence[float]]) -> dict[str, float | None]:
    """One-way. Groups that do not vary have no F."""
    from scipy import stats

    test = stats.f_oneway(*groups) if any(map(np.ptp, groups)) else None
    return {"f": float(test.statistic), "p": float(test.pvalue)} if test else {"f": None, "p": None}


def paired_test(differences: Sequence[float]) -> dict[str, float | None]:
    """Student's, two-sided. Differences that do not vary have no t."""
    from scipy import stats

    difference, margin = mean_and_margin(differences)
    test = stats.ttest_1samp(differences, 0) if np.ptp(differences) else None
    t, p = (float(test.statistic), float(test.pvalue)) if test else (None, None)
    return {"difference": difference, "margin": margin, "t": t, "p": p}
