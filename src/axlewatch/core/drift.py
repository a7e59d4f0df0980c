"""Has traffic moved away from what a model was made on? The drift measure of Shukla and Bhatnagar's RCC-DG."""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.core.windows import Windowing, WindowStream

BLOCK, BLOCKS_TO_TRIGGER = 500, 3
_COMPONENTS, _BINS, _BINS_A_DEVIATION = 8, 20, 2
_REMEMBERED_BLOCKS = 20_000  # eleven days of a CAN bus
_LEAST_LIMIT = 0.25  # one drive's blocks are more alike than two drives will be


def distance(one: Array, other: Array) -> float:
    """Between two sets of histograms: 0 if they are the same, and 2 if they are disjoint."""
    shares = [counts / counts.sum(axis=1, keepdims=True) for counts in (one, other)]
    return float(abs(shares[0] - shares[1]).sum(axis=1).mean())


@dataclass(frozen=True, eq=False)
class Reference:
    centre: Array
    axes: Array  # principal components, scaled so that a unit is a bin
    counts: Array  # [component, bin]
    limit: float

    @classmethod
    def fit(cls, rows: Array, finest: float) -> Reference | None:
        """None for fewer than two blocks. No bin is narrower than `finest`, however steady the rows were."""
        if len(rows) < 2 * BLOCK:
            return None
        variances, axes = np.linalg.eigh(np.cov(rows.T))
        widths = np.maximum(np.sqrt(abs(variances)) / _BINS_A_DEVIATION, finest)
        centre, axes = np.median(rows, axis=0), np.ascontiguousarray((axes / widths)[:, -_COMPONENTS:])
        whole = _histograms(rows, centre, axes)
        starts = np.unique(np.linspace(0, len(rows) - BLOCK, 200).astype(np.int64))
        blocks = (_histograms(rows[start : start + BLOCK], centre, axes) for start in starts)
        limit = np.quantile([distance(block, whole - block) for block in blocks], 0.99)
        return cls(centre, axes, whole, max(float(limit), _LEAST_LIMIT))

    def distance_of(self, rows: Array) -> float:
        return distance(_histograms(rows, self.centre, self.axes), self.counts)

    def arrays(self, folder: str) -> dict[str, Array]:
        return {f"{folder}/{name}": np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def stored_in(cls, arrays: Mapping[str, Array], folder: str, width: int) -> Reference | None:
        if f"{folder}/limit" not in arrays:
            return None
        shapes = {"centre": (width,), "axes": (width, _COMPONENTS), "counts": (_COMPONENTS, _BINS), "limit": ()}
        parts = [arrays[f"{folder}/{name}"] for name in shapes]
        if [part.shape for part in parts] != list(shapes.values()) or not all(np.isfinite(p).all() for p in parts):
            raise ValueError("impossible drift reference")
        return cls(parts[0], parts[1], parts[2], float(parts[3]))


def _histograms(rows: Array, centre: Array, axes: Array) -> Array:
    bins = (np.rint((rows - centre) @ axes) + _BINS // 2).clip(0, _BINS - 1).astype(np.int64)
    return np.bincount((bins + _BINS * np.arange(_COMPONENTS)).ravel(), minlength=_COMPONENTS * _BINS).reshape(
        -1, _BINS
    )


class Monitor:
    def __init__(self, reference: Reference) -> None:
        self.reference, self._blocks = reference, WindowStream(Windowing(BLOCK, BLOCK))
        self._in_a_row = 0
        self.distances = deque[float](maxlen=_REMEMBERED_BLOCKS)
        self.triggered_by: float | None = None  # the distance of the block that did it

    def push(self, rows: Array) -> None:
        for block in self._blocks.push(rows)[0]:
            self.distances.append(far := self.reference.distance_of(block))
            self._in_a_row = self._in_a_row + 1 if far > self.reference.limit else 0
            if self._in_a_row >= BLOCKS_TO_TRIGGER and self.triggered_by is None:
                self.triggered_by = far
