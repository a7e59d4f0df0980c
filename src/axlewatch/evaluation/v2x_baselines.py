"""The classifiers that ACFL is compared with, on the means, deviations, maxima and newest values of MTNN's input."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from axlewatch.core.compiled import Array
from axlewatch.v2x.features import PRESENT

_FEATURES, _CLUSTERS, _NEIGHBOURS, _HSIC_SAMPLES, _ITERATIONS = 8, 8, 5, 1000, 40


def summaries(sequences: Array) -> Array:
    present = sequences[..., PRESENT : PRESENT + 1]
    mean = sequences.sum(axis=1) / present.sum(axis=1)
    deviation = np.sqrt(((sequences - mean[:, None]) ** 2 * present).sum(axis=1) / present.sum(axis=1))
    return np.hstack([mean, deviation, np.where(present > 0, sequences, -np.inf).max(axis=1), sequences[:, -1]])


class KnnKfsc:
    """Features chosen by HSIC, fuzzy c-means, then the nearest neighbours within a query's strongest cluster."""

    def fit(self, rows: Array, attack: Array) -> KnnKfsc:
        label = attack[:_HSIC_SAMPLES] - attack[:_HSIC_SAMPLES].mean()
        self._scaler = StandardScaler().fit(rows)
        columns = self._scaler.transform(rows[:_HSIC_SAMPLES]).T
        self._kept = np.argsort(
            [-label @ np.exp(-(np.subtract.outer(each, each) ** 2) / 2) @ label for each in columns]
        )[:_FEATURES]
        points = self._scaler.transform(rows)[:, self._kept]
        self._centres = points[np.linspace(0, len(points) - 1, _CLUSTERS).astype(np.int64)]
        for _ in range(_ITERATIONS):
            weights = self._memberships(points) ** 2
            self._centres = weights.T @ points / weights.sum(axis=0)[:, None]
        clusters, self._neighbours = self._memberships(points).argmax(axis=1), []
        for number in range(_CLUSTERS):
            own = clusters == number if (clusters == number).sum() >= _NEIGHBOURS else slice(None)
            self._neighbours.append(KNeighborsClassifier(_NEIGHBOURS, weights="distance").fit(points[own], attack[own]))
        return self

    def predict(self, rows: Array) -> Array:
        points, said = self._scaler.transform(rows)[:, self._kept], np.zeros(len(rows), np.bool_)
        clusters = self._memberships(points).argmax(axis=1)
        for number in np.unique(clusters):
            said[clusters == number] = self._neighbours[number].predict(points[clusters == number])
        return said

    def _memberships(self, points: Array) -> Array:
        closeness = 1 / (((points[:, None] - self._centres) ** 2).sum(axis=2) + 1e-9)
        return np.asarray(closeness / closeness.sum(axis=1, keepdims=True))


# Each with the most samples that it is fitted on, since some take time that grows with the square.
BASELINES: dict[str, tuple[Callable[[int], Any], int]] = {
    "knn": (lambda seed: make_pipeline(StandardScaler(), KNeighborsClassifier(_NEIGHBOURS)), 10_000),
    "knn-kfsc": (lambda seed: KnnKfsc(), 30_000),
    "svm": (lambda seed: make_pipeline(StandardScaler(), SVC()), 8000),
    "random forest": (lambda seed: RandomForestClassifier(200, max_samples=5000, random_state=seed), 100_000),
    "logistic regression": (lambda seed: make_pipeline(StandardScaler(), LogisticRegression(max_iter=300)), 30_000),
    "gradient boosting": (lambda seed: HistGradientBoostingClassifier(random_state=seed), 60_000),
}
