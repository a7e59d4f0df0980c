"""What a network is trained on: runs of consecutive frames, so that neighbouring verdicts share their windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.nets.catalogue import NODES, Design
from axlewatch.nets.features import BYTES, NODE, SHARE, WIDTH, network_inputs

RUN = 800  # frames
_DISGUISED_SHARE = 0.5


@dataclass(frozen=True)
class Runs:
    rows: Array  # [run, frame, feature]
    labels: Array  # [run, frame]: a class; 0 is benign

    @classmethod
    def at(cls, rows: Array, labels: Array, starts: Array, length: int = RUN) -> Runs:
        chosen = np.asarray(starts, np.int64)[:, None] + np.arange(length)
        return cls(rows[chosen], labels[chosen].astype(np.int8))

    @classmethod
    def join(cls, parts: Sequence[Runs]) -> Runs:
        parts = [part for part in parts if len(part)] or [
            cls(np.zeros((0, RUN, WIDTH), np.float32), np.zeros((0, RUN), np.int8))
        ]
        return cls(np.concatenate([part.rows for part in parts]), np.concatenate([part.labels for part in parts]))

    def cut(self, length: int) -> Runs:
        """Each into as many shorter ones as it holds."""
        whole = self.labels.shape[1] // length * length
        return Runs(self.rows[:, :whole].reshape(-1, length, WIDTH), self.labels[:, :whole].reshape(-1, length))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, chosen: Array | slice) -> Runs:
        return replace(self, rows=self.rows[chosen], labels=self.labels[chosen])


@dataclass(frozen=True)
class Examples:
    """Runs as one design reads them."""

    runs: Runs
    design: Design
    disguise: bool = False
    co_occurrence: bool = False

    def __len__(self) -> int:
        return len(self.runs)

    @cached_property
    def classes(self) -> Array:
        """Of each verdict's window, in the order of the network's verdicts."""
        windowing = self.design.windowing
        return np.asarray(windowing.cut(self.runs.labels, 1)[:, windowing.context - 1 :].max(axis=2).ravel())

    @property
    def loads(self) -> Array | None:
        """Of each verdict's window, where windows are timed."""
        return self.runs.rows[:, NODES - 1 :: NODES, SHARE].ravel() if self.design.timed else None

    def batch(self, chosen: Array, random: np.random.Generator | None = None) -> list[Array]:
        """The labels, then the network's inputs. With `random` the batch is for training."""
        runs, windowing = self.runs[chosen], self.design.windowing
        rows = _disguised(runs.rows, random) if random and self.disguise else runs.rows
        windows = windowing.cut(rows, 1).reshape(-1, windowing.width, WIDTH)
        inputs = network_inputs(self.design, windows, self.co_occurrence)
        return [windowing.cut(runs.labels, 1).astype(np.int64), *inputs]


def _disguised(rows: Array, random: np.random.Generator) -> Array:
    """Other byte values for each ID. A short capture shows few of a car's states, and a new one is no attack."""
    for run in rows:
        if random.random() < _DISGUISED_SHARE:
            nodes = run[:, NODE].astype(np.int64)
            shifts = random.random((nodes.max() + 1, 8)) * (random.random((nodes.max() + 1, 8)) < random.random())
            run[:, BYTES] = (run[:, BYTES] + shifts[nodes]) % 1.004
    return rows
