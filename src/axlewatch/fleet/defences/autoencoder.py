"""GraMa's (Zome, "How GraMa works"): squeeze the updates into two numbers each, and keep the largest cluster."""

import numpy as np
import torch
from hdbscan import HDBSCAN  # scikit-learn's fails with a selection epsilon under NumPy 2.4
from torch import nn

from axlewatch.core.compiled import Array
from axlewatch.fleet.defences.defence import Decision, Memory, Updates, outliers
from axlewatch.nets.training import seeded

_HIDDEN, _CODE, _STEPS, _RATE, _EPSILON = 32, 2, 200, 0.01, 2.0


def autoencoder(updates: Updates, memory: Memory) -> Decision:
    return _largest_cluster(updates, _encoded(_coordinates(updates.deltas), updates.seed))


def principal_components(updates: Updates, memory: Memory) -> Decision:
    return _largest_cluster(updates, _coordinates(updates.deltas)[:, :_CODE])


def _coordinates(deltas: Array) -> Array:
    """In the few directions that the updates span, the widest first. No distance is lost, and it is far quicker."""
    centred = (deltas - deltas.mean(axis=0)).astype(np.float64)
    spreads, directions = np.linalg.eigh(centred @ centred.T)
    coordinates = (directions * np.sqrt(spreads.clip(min=0)))[:, ::-1]
    return np.asarray(coordinates / max(np.median(np.linalg.norm(centred, axis=1)) / np.sqrt(len(deltas)), 1e-12))


def _encoded(points: Array, seed: tuple[int, ...]) -> Array:
    def layers(first: int, last: int) -> nn.Module:
        return nn.Sequential(nn.Linear(first, _HIDDEN), nn.ReLU(), nn.Linear(_HIDDEN, last))

    inputs, width = torch.tensor(points, dtype=torch.float32), points.shape[1]
    network = seeded(hash(seed) % 2**62, lambda: nn.Sequential(layers(width, _CODE), layers(_CODE, width)))
    optimiser = torch.optim.Adam(network.parameters(), _RATE, fused=True)
    for _ in range(_STEPS):
        optimiser.zero_grad()
        torch.autograd.backward(nn.functional.mse_loss(network(inputs), inputs))
        optimiser.step()
    return np.asarray(network[0](inputs).detach().numpy(), np.float64)


def _largest_cluster(updates: Updates, codes: Array) -> Decision:
    codes = codes / max(np.median(np.linalg.norm(codes - np.median(codes, axis=0), axis=1)), 1e-12)
    found = HDBSCAN(
        3, min_samples=1, core_dist_n_jobs=1, cluster_selection_epsilon=_EPSILON, allow_single_cluster=True
    ).fit(codes)
    kept = found.labels_ == np.bincount(found.labels_[found.labels_ >= 0], minlength=1).argmax()
    shares = np.nan_to_num(found.probabilities_, nan=1.0) * kept + 1e-9 * kept
    return Decision(lambda: (shares / shares.sum()) @ updates.deltas, outliers(kept))
