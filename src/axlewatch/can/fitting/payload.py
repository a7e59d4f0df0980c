"""Which bits of a payload move, which bytes are opaque, and how each byte tends to change."""

import numpy as np

from axlewatch.can.fitting.trace import Trace, thinned
from axlewatch.can.frames import CODE_OF_LENGTH, FD_BYTES
from axlewatch.core.compiled import Array, Record
from axlewatch.core.units import SECOND

_MIN_PAIRS_FOR_OPAQUE = 60
_SHORTEST_MAC = 3
_TRUSTED_PAIRS = 2000  # a longer baseline does not make an unseen change any more impossible
_CHANGE = np.arange(256)
_SIZE = np.minimum(_CHANGE, 256 - _CHANGE)
_SIZE_CLASS = np.ceil(np.log2(_SIZE + 1)).astype(np.int64)
_SMALL_CHANGES_FIRST = 1 / (1 + _SIZE) ** 1.3 / (1 / (1 + _SIZE) ** 1.3).sum()


def fit_bits(trace: Trace, stream: Record) -> None:
    stream["length"] = trace.usual_length
    stream["lengths"] = np.bitwise_or.reduce(1 << CODE_OF_LENGTH[trace.length].astype(np.int64))
    words = trace.payload.view(np.int64)
    moved = np.bitwise_or.reduce(words ^ words[0], axis=0)
    stream["moved"][: len(moved)], stream["resting"][: len(moved)] = moved, words[0] & ~moved
    flips = thinned((words[1:, 0] ^ words[:-1, 0])[trace.linked], 100_000)
    shares = np.unpackbits(flips.view(np.uint8)).reshape(-1, 64).sum(axis=0) / max(len(flips), 1)
    minutes = max(1.0, trace.gaps.sum() / (60 * SECOND))
    stream["calm"] = np.packbits(shares * len(trace) <= minutes).view(np.int64)[0]


def fit_opaque(before: Array, after: Array, stream: Record) -> None:
    """Three or more neighbouring bytes that are each as good as random. A lone one is more likely a checksum."""
    if len(before) < _MIN_PAIRS_FOR_OPAQUE:
        return
    rows = thinned(np.arange(len(before)), 2000)
    flips = np.unpackbits(np.asarray(before[rows] ^ after[rows], np.uint8), axis=1).mean(axis=0).reshape(-1, 8)
    fair = (abs(flips - 0.5) < 2.25 / len(rows) ** 0.5).all(axis=1)
    expected = 256 * (1 - np.exp(-len(rows) / 256))
    fair &= np.array([len(np.unique(changes)) for changes in (after[rows] - before[rows]).T]) > 0.8 * expected
    starts = np.convolve(fair, np.ones(_SHORTEST_MAC), "valid") == _SHORTEST_MAC
    opaque = np.convolve(starts, np.ones(_SHORTEST_MAC)) > 0
    stream["opaque"] = np.pad(opaque.astype(np.uint8) * 255, (0, FD_BYTES - len(opaque))).view(np.int64)
    stream["moved"] |= stream["opaque"]
    stream["resting"] &= ~stream["opaque"]


def step_costs(before: Array, after: Array, stream: Record) -> Array:
    """[byte, change]: surprise in quarter nats, over the payload folded to 8 bytes as `traffic.fold` does it."""
    clear = ~stream["opaque"].view(np.uint8)[: before.shape[1]]
    changes = ((after & clear) - (before & clear)).reshape(len(before), before.shape[1] // 8, 8).sum(1, dtype=np.uint8)
    costs = np.empty((8, 256), np.uint8)
    trust = min(len(before), _TRUSTED_PAIRS)
    for byte in range(8):
        seen = np.bincount(changes[:, byte], minlength=256) / max(len(before), 1)
        similar = (np.bincount(_SIZE_CLASS, seen) / np.bincount(_SIZE_CLASS))[_SIZE_CLASS]
        likelihood = trust * (0.8 * seen + 0.2 * similar) + 2 * _SMALL_CHANGES_FIRST
        costs[byte] = np.round(4 * np.log(likelihood.max() / likelihood))
    return costs
