"""The classifiers that GTT-RGF is compared with. They get its training windows, and the same kind of threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from axlewatch.core.calibration import Calibration
from axlewatch.core.compiled import Array
from axlewatch.nets.catalogue import NODES
from axlewatch.nets.examples import Runs
from axlewatch.nets.features import EVIDENCE, WIDTH
from axlewatch.nets.fitting import Material

_TUNED = {"learning_rate": [0.05, 0.1, 0.2], "max_leaf_nodes": [15, 31, 63], "l2_regularization": [0, 1, 10]}
# How each is made from a seed, and the most windows that it is fitted on.
BASELINES: dict[str, tuple[Callable[[int], Any], int]] = {
    "random forest": (lambda seed: RandomForestClassifier(60, min_samples_leaf=2, random_state=seed), 20_000),
    "tuned boosting": (
        lambda seed: RandomizedSearchCV(
            HistGradientBoostingClassifier(random_state=seed), _TUNED, n_iter=3, cv=2, random_state=seed
        ),
        30_000,
    ),
    "RBF SVM": (lambda seed: make_pipeline(StandardScaler(), SVC()), 5_000),
}


def summaries(rows: Array) -> Array:
    """The evidence of each window's loudest ID, the highest among its IDs, and the bus's mean."""
    evidence = rows.reshape(-1, NODES, WIDTH)[..., EVIDENCE]
    return np.hstack([evidence[:, 0], evidence.max(axis=1), evidence[:, -1]])


def _classes(runs: Runs) -> Array:
    return np.asarray(runs.labels.reshape(-1, NODES).any(axis=1))


@dataclass(frozen=True)
class Classifier:
    estimator: Any
    calibration: Calibration

    @classmethod
    def fit(cls, name: str, material: Material, seed: int) -> Classifier:
        (make, most), attack = BASELINES[name], _classes(material.training)
        chosen = np.random.default_rng(seed).permutation(len(attack))[:most]
        raw = cls(make(seed).fit(summaries(material.training.rows)[chosen], attack[chosen]), Calibration())
        scores = raw.scores(material.validation.rows), _classes(material.validation), raw.scores(material.clean.rows)
        return cls(raw.estimator, Calibration.fit(*scores))

    def scores(self, rows: Array) -> Array:
        # Clipped probabilities tie at the top, and nothing passes a threshold that lies there.
        if hasattr(self.estimator, "decision_function"):
            return np.asarray(self.estimator.decision_function(summaries(rows)))
        return np.asarray(logit(self.estimator.predict_proba(summaries(rows))[:, 1].clip(1e-4, 1 - 1e-4)))
