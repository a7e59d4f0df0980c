"""The contract of a defence: which updates it rejects, and what it makes of the rest."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from axlewatch.core.compiled import Array


@dataclass(frozen=True)
class Updates:
    names: Sequence[str]
    deltas: Array  # [update, weight]
    samples: Array
    weights: Array  # from which they all started
    seed: tuple[int, ...]

    def clipped(self, bound: float | None = None) -> Array:
        """To the median norm, unless another `bound` is given."""
        norms = np.linalg.norm(self.deltas, axis=1)
        shares = np.minimum(1, (np.median(norms) if bound is None else bound) / np.maximum(norms, 1e-12))
        return np.asarray(self.deltas * shares[:, None].astype(np.float32))


@dataclass(frozen=True)
class Decision:
    combine: Callable[[], Array]  # left for later, since an attacker that probes a copy needs only `rejected`
    rejected: dict[int, str] = field(default_factory=dict)  # with the reason, by place


type Memory = dict[str, float]  # what a defence keeps about each sender from round to round
type Defence = Callable[[Updates, Memory], Decision]


def outliers(kept: Array) -> dict[int, str]:
    return dict.fromkeys(np.flatnonzero(~kept).tolist(), "outlier")
