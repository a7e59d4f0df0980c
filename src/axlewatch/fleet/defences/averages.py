"""These reject nobody: FedAvg (McMahan et al.), median and trimmed mean (Yin et al.), clipping (Sun et al.)."""

import numpy as np

from axlewatch.fleet.defences.defence import Decision, Memory, Updates

_TRIMMED = 0.2  # at each end


def fedavg(updates: Updates, memory: Memory) -> Decision:
    return Decision(lambda: (updates.samples / updates.samples.sum()).astype(np.float32) @ updates.deltas)


def median(updates: Updates, memory: Memory) -> Decision:
    return Decision(lambda: np.median(updates.deltas, axis=0))


def trimmed_mean(updates: Updates, memory: Memory) -> Decision:
    cut = int(_TRIMMED * len(updates.deltas))
    return Decision(lambda: np.sort(updates.deltas, axis=0)[cut : len(updates.deltas) - cut].mean(axis=0))


def clipping(updates: Updates, memory: Memory) -> Decision:
    return Decision(lambda: updates.clipped().mean(axis=0))
