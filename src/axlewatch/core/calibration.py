"""From a detector's score to a probability and a threshold, as in Shukla and Bhatnagar's RCC-DG."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from axlewatch.core.compiled import Array

FALSE_RATE = 0.005  # of attack-free windows that may pass the threshold
_TEMPERATURES = np.geomspace(0.5, 5, 200)
_BINS = 15


@dataclass(frozen=True)
class Calibration:
    """Scores are log-odds of an attack, as far as the detector knows."""

    temperature: float = 1.0
    threshold: float = 0.0

    @classmethod
    def fit(cls, scores: Array, attack: Array, clean_scores: Array, false_rate: float = FALSE_RATE) -> "Calibration":
        return cls(fit_temperature(scores, attack), alarm_threshold(clean_scores, false_rate))

    def probability(self, scores: Any) -> Any:
        return 0.5 + 0.5 * np.tanh(scores / (2 * self.temperature))


def attack_score(logits: Array) -> Array:
    """From one logit for each class, the benign first."""
    return np.asarray(np.logaddexp.reduce(logits[..., 1:], axis=-1) - logits[..., 0])


def fit_temperature(scores: Array, attack: Array) -> float:
    against = np.where(attack, -scores, scores)
    return float(min(_TEMPERATURES, key=lambda temperature: np.logaddexp(0, against / temperature).sum()))


def conformal_rank(count: int, false_rate: float = FALSE_RATE) -> int:
    return math.ceil((count + 1) * (1 - false_rate) - 1e-9)


def conformal_threshold(clean_scores: Array, false_rate: float = FALSE_RATE) -> float:
    """With too few scores for that rate, the largest: the rate is then one in as many as there are."""
    return float(np.sort(clean_scores)[min(conformal_rank(len(clean_scores), false_rate), len(clean_scores)) - 1])


def alarm_threshold(clean_scores: Array, false_rate: float = FALSE_RATE) -> float:
    """However quiet the attack-free traffic was, an attack must also be likelier than not."""
    return max(0.0, conformal_threshold(clean_scores, false_rate))


def calibration_error(probabilities: Array, attack: Array) -> float:
    """Expected calibration error over equal bins."""
    bins = np.minimum((probabilities * _BINS).astype(np.int64), _BINS - 1)
    return float(abs(np.bincount(bins, probabilities - attack)).sum() / len(bins))
