"""A calibrator's advice, the bounds on it, and the calibrator that needs no language model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from axlewatch.trust.bridge import Batch
from axlewatch.trust.rules import DETECTORS, Rules

type Failure = Literal["ollama_busy", "bad_json", "empty_batch", "ollama_bad_json", "ollama_unavailable"]
ATTACKS = ("replay", "freeze", "speed", "heading", "composite")
LARGEST_STEP, THRESHOLD_STEPS, THRESHOLDS, _LEAST_WEIGHT = 0.04, (-0.03, 0.02), (0.1, 0.6), 0.05


@dataclass(frozen=True)
class Advice:
    attack: str
    confidence: float
    weight_deltas: tuple[float, ...]
    threshold_delta: float
    reason: str


type Calibrator = Callable[[Batch, Rules], Advice | Failure]


def advised(rules: Rules, advice: Advice) -> Rules:
    weights = np.maximum(_LEAST_WEIGHT, rules.weights + np.clip(advice.weight_deltas, 0, LARGEST_STEP))
    threshold = np.clip(rules.threshold + np.clip(advice.threshold_delta, *THRESHOLD_STEPS), *THRESHOLDS)
    return replace(rules, weights=tuple((weights / weights.sum()).tolist()), threshold=float(threshold))


def by_separability(batch: Batch, rules: Rules) -> Advice:
    """The control: each detector gains in proportion to how well its feature tells suspects from the rest."""
    scores = [batch.features[name]["separability"] if name in batch.features else 0.0 for name in DETECTORS]
    best = DETECTORS[int(np.argmax(scores))]
    deltas = tuple(LARGEST_STEP * score / max(*scores, 1e-9) for score in scores)
    return Advice(best.replace("timestamp", "replay"), 1.0, deltas, 0.0, f"{best} separates the suspects best")
