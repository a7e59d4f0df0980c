"""The five detectors, and how their scores add up. A measurement that is NaN scores nothing."""

import math

from axlewatch.core.compiled import Array, helper

SPEED, TIMESTAMP, HEADING, FREEZE, HISTORY = range(5)
PROOF, CIRCUMSTANCE, SCORES = 5, 6, 7  # ours: from the V2X checks
SPEED_LIMIT, LATE, WARNING = 28.0, 0.3, 0.15
TELLING = 0.3  # a lower score does not count on its own
ALLOWANCE, ENOUGH = 0.05, 3.0


@helper
def speed_score(excess: float) -> float:
    return 0.1 + 0.6 * math.tanh(excess / 2) if excess > 0 else 0.0


@helper
def timestamp_score(lateness: float) -> float:
    return 0.4 + 0.6 * math.tanh((lateness - LATE) / LATE) if lateness > LATE else 0.0


@helper
def heading_score(variance: float) -> float:
    return 0.55 if variance < 0.01 else 0.0


@helper
def freeze_score(progress: float) -> float:
    """`progress` is the distance covered, over the distance that the claimed speed would have covered."""
    return 0.8 if progress < 0.05 else 0.6 * (1 - progress / 0.3) if progress < 0.3 else 0.0


@helper
def history_score(mean_lateness: float, mean_excess: float, progress: float) -> float:
    late = 0.35 if mean_lateness > 0.285 else 0.2 if mean_lateness > 0.21 else 0.0
    fast = min(0.25, 0.25 * mean_excess / 2) if mean_excess > 0 else 0.0
    return late + fast + (0.3 * (0.6 - progress) / 0.55 if 0.05 <= progress < 0.6 else 0.0)


@helper
def ensemble_score(scores: Array, weights: Array, safe_wins: float) -> float:
    raw = 0.0
    for detector in range(len(weights)):
        raw += weights[detector] * scores[detector]
    discount = min(0.1, 0.005 * safe_wins) * (1.0 if raw < WARNING else 0.35 if raw < 0.3 else 0.0)
    return max(0.0, raw - discount)


@helper
def accumulated(evidence: float, score: float, share: float = 1.0, allowance: float = ALLOWANCE) -> float:
    return max(0.0, evidence + share * (score - allowance))
