"""FLAME (Nguyen et al., 2022): keep the majority's direction, clip it, and add a little noise."""

import numpy as np
from sklearn.cluster import HDBSCAN
from sklearn.metrics.pairwise import cosine_distances

from axlewatch.core.compiled import Array
from axlewatch.fleet.defences.defence import Decision, Memory, Updates, outliers

_NOISE = 0.001  # of the median norm


def flame(updates: Updates, memory: Memory) -> Decision:
    majority = len(updates.deltas) // 2 + 1
    clustering = HDBSCAN(majority, min_samples=1, metric="precomputed", allow_single_cluster=True, copy=True)
    kept = clustering.fit_predict(cosine_distances(updates.deltas.astype(np.float64))) >= 0

    def combine() -> Array:
        spread = _NOISE * np.median(np.linalg.norm(updates.deltas, axis=1))
        noise = np.random.default_rng(updates.seed).normal(0, spread, len(updates.weights))
        return np.asarray(updates.clipped()[kept].mean(axis=0) + noise)

    return Decision(combine, outliers(kept))
