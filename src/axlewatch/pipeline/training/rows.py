"""A capture as the rows that a network reads."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, override

import numpy as np

from axlewatch.can.baseline import Baseline, owners_of
from axlewatch.can.context import contexts_of
from axlewatch.can.detector import Detector
from axlewatch.can.evidence import HINDSIGHT, PROOF, SCORE, SIGNAL
from axlewatch.can.frames import Frames
from axlewatch.core.compiled import Array, Table
from axlewatch.core.evidence import FINDING
from axlewatch.core.network import Edge
from axlewatch.nets.catalogue import NODES
from axlewatch.nets.digest import Digest, links_in, seen_in
from axlewatch.nets.examples import RUN, Runs
from axlewatch.nets.features import EVIDENCE, ROAD, feature_rows

_DOUBT, _BELATED_DOUBT = 0.45, 0.9


class _Scribe:
    def __init__(self) -> None:
        self.evidence: list[Array] = []
        self.rows: list[Table] = []

    def testify(self, rows: Table, frames: Frames, evidence: Array) -> Table:
        self.evidence.append(evidence)
        self.rows.append(rows[["number", "now", "key"]].copy())
        return np.zeros(0, FINDING)


def witnessed(frames: Frames, baseline: Baseline, retimes: bool = True) -> tuple[Array, Table]:
    """Each frame's evidence, and its number, key and time as the detector has them."""
    Detector(baseline, witness=(scribe := _Scribe()), retimes=retimes).feed(frames)
    return np.concatenate(scribe.evidence), np.concatenate(scribe.rows)


def rows_of(frames: Frames, baseline: Baseline, vocabulary: Array) -> Array:
    """The frames' buses are numbered as in the baseline and the vocabulary."""
    frames = frames.checked()
    return feature_rows(frames, frames.bus, witnessed(frames, baseline)[0], vocabulary)


def vocabulary_of(baseline: Baseline) -> Array:
    return np.sort(owners_of(baseline.streams))


@dataclass(frozen=True)
class Lens:
    """How one bus's frames become runs, of a row for each."""

    model: Baseline
    run: int = RUN  # rows

    step: ClassVar[int] = 1  # a run starts at a multiple of so many rows
    thinning: ClassVar[int] = 1  # of so many runs that a drill offers, one is taken
    sees_the_whole_bus: ClassVar[bool] = False

    def seen(self, frames: Frames, judge: Baseline, retimes: bool = False) -> tuple[Array, Table]:
        """A scan `retimes`. Training does not, since a network must also learn to let other cycles pass."""
        frames = frames.checked()
        evidence, rows = witnessed(frames, judge, retimes)
        return feature_rows(frames, frames.bus, evidence, vocabulary_of(self.model)), rows

    def visible(self, masquerade: Array, evidence: Array) -> Array:
        """The frames of a masquerade that a network should be asked to find."""
        return masquerade

    def doubt(self, evidence: Array, of_attacked_id: Array) -> None:
        """Weaken, in place, the evidence that a network should not learn from."""

    def focused(self, frames: Frames, features: Array, rows: Table, labels: Array) -> tuple[Array, Array]:
        return features, labels

    def rows(self, frames: Frames, judge: Baseline, labels: Array, retimes: bool = False) -> tuple[Array, Array]:
        return self.focused(frames, *self.seen(frames, judge, retimes), labels)

    def runs(self, rows: Array, labels: Array, starts: Array) -> Runs:
        starts = np.asarray(starts).clip(0, len(rows) - self.run)[: len(starts) * (len(rows) >= self.run)]
        return Runs.at(rows, labels, starts // self.step * self.step, self.run)


@dataclass(frozen=True)
class TimedLens(Lens):
    """GTT-RGF's: rows for each window of time."""

    edges: tuple[Edge, ...] = ()

    step = NODES
    thinning = 2
    sees_the_whole_bus = True

    @cached_property
    def _links(self) -> Array:
        return links_in(self.edges, vocabulary_of(self.model).tolist())

    @override
    def visible(self, masquerade: Array, evidence: Array) -> Array:
        """What leaves no evidence would only raise every benign window's probability."""
        return np.asarray(masquerade & (evidence[:, SIGNAL] > 0))

    @override
    def doubt(self, evidence: Array, of_attacked_id: Array) -> None:
        """Half a short capture also proves what is not so. A network that learned that would doubt a true proof."""
        evidence[~of_attacked_id, PROOF] = 0
        for column, most in ((SCORE, _DOUBT), (HINDSIGHT, _BELATED_DOUBT)):
            evidence[~of_attacked_id, column] = evidence[~of_attacked_id, column].clip(max=most)

    @override
    def focused(self, frames: Frames, features: Array, rows: Table, labels: Array) -> tuple[Array, Array]:
        (seen := seen_in(rows, features[:, EVIDENCE]))["label"] = labels
        features, seen = Digest(self._links).push(features, seen)
        features[NODES - 1 :: NODES, ROAD] = contexts_of(frames, self.model)[1][seen["at"][::NODES]]
        return features, seen["label"]
