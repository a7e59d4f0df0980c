"""From a detector's score to a probability and a threshold, as in Shukla and Bhatnagar's RCC-DG."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from axlewatch.core.compiled import Array

FALSE_RATE = 0.005  # of attack-free windows that may pass the threshold
_TEMPERATURES = np.geomspace(0.5, 5, 200)
_BINS, _NARROWEST_BAND = 15, 0.1


@dataclass(frozen=True)
class Calibration:
    """Scores are log-odds of an attack, as far as the detector knows."""

    temperature: float = 1.0
    threshold: float = 0.0
    error: float | None = None  # the expected calibration error on the windows that it was fitted to
    bands: tuple[tuple[float, float], ...] = ()  # from each load upwards, a threshold in that one's place

    @classmethod
    def fit(
        cls,
        scores: Array,
        attack: Array,
        clean_scores: Array,
        false_rate: float = FALSE_RATE,
        loads: Array | None = None,
        trust: float = 1.0,
    ) -> Calibration:
        """`loads` are those of the clean windows. With less `trust`, the temperature stays that much nearer to 1."""
        temperature = fit_temperature(scores, attack) ** trust
        error = calibration_error(cls(temperature).probability(scores), attack)
        bands = () if loads is None else _bands(clean_scores, loads, false_rate)
        return cls(temperature, alarm_threshold(clean_scores, false_rate), error, bands)

    @classmethod
    def stored_in(cls, fields: Mapping[str, Any]) -> Calibration:
        bands = tuple((float(load), float(threshold)) for load, threshold in fields.get("bands", ()))
        error = None if fields.get("error") is None else float(fields["error"])
        stored = cls(float(fields["temperature"]), float(fields["threshold"]), error, bands)
        if not (0.01 < stored.temperature < 100 and abs(stored.threshold) < 1e6 and 0 <= (error or 0) <= 1):
            raise ValueError("impossible calibration")
        return stored

    def threshold_at(self, loads: Array | None) -> Array | float:
        if loads is None or not self.bands:
            return self.threshold
        starts, thresholds = np.array(self.bands).T
        return np.asarray(thresholds[starts[1:].searchsorted(loads, "right")])

    def flags(self, scores: Array, loads: Array | None = None) -> Array:
        return scores > self.threshold_at(loads)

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


def _bands(clean_scores: Array, loads: Array, false_rate: float) -> tuple[tuple[float, float], ...]:
    """Tertiles of the load, if they differ and each has enough windows for that rate."""
    starts = np.quantile(loads, (0, 1 / 3, 2 / 3))
    members = [clean_scores[starts[1:].searchsorted(loads, "right") == band] for band in range(3)]
    if starts[2] < (1 + _NARROWEST_BAND) * starts[1] or min(map(len, members)) < 1 / false_rate:
        return ()
    return tuple((float(start), alarm_threshold(own, false_rate)) for start, own in zip(starts, members, strict=True))


def operational_risk(probability: float, impact: float, error: float | None) -> dict[str, float | None]:
    """The paper's score falls as calibration worsens, so it comes with the product that does not."""
    harm = probability * impact
    return {"ors": None if error is None else round(harm * (1 - error), 4), "expected_impact": round(harm, 4)}


def reliability_diagram(probabilities: Array, attack: Array) -> list[dict[str, float]]:
    """For each bin that holds a window: how many, their mean probability, and the share that held an attack."""
    bins = _bins(probabilities)
    columns = (np.bincount(bins, weights).tolist() for weights in (None, probabilities, attack))
    return [
        {"windows": n, "probability": said / n, "attacks": true / n}
        for n, said, true in zip(*columns, strict=True)
        if n
    ]


def _bins(probabilities: Array) -> Array:
    return np.asarray(np.minimum((probabilities * _BINS).astype(np.int64), _BINS - 1))


def calibration_error(probabilities: Array, attack: Array, balanced: bool = False) -> float:
    """Expected calibration error over equal bins. If `balanced`, the two classes weigh the same."""
    weights = 1 / np.where(attack, attack.sum(), (~attack).sum()) if balanced else np.ones(len(attack))
    return float(abs(np.bincount(_bins(probabilities), weights * (probabilities - attack))).sum() / weights.sum())
