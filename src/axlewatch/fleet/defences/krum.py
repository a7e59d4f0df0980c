"""Multi-Krum (Blanchard et al., 2017): average the updates that lie closest to their neighbours."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from axlewatch.fleet.defences.defence import Decision, Memory, Updates, outliers


def multi_krum(updates: Updates, memory: Memory) -> Decision:
    count = len(updates.deltas)
    assumed = max(0, min(int(0.4 * count), (count - 3) // 2))
    scores = np.sort(euclidean_distances(updates.deltas, squared=True), axis=1)[:, 1 : count - assumed - 1].sum(axis=1)
    kept = np.isin(np.arange(count), np.argsort(scores, kind="stable")[: count - assumed])
    return Decision(lambda: updates.deltas[kept].mean(axis=0), outliers(kept))
