"""A capture as the rows that a network reads."""

from dataclasses import dataclass

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.context import contexts_of
from axlewatch.can.detector import Detector
from axlewatch.can.frames import Frames
from axlewatch.core.compiled import Array, Table
from axlewatch.core.evidence import FINDING
from axlewatch.nets.catalogue import NODES
from axlewatch.nets.digest import Digest, seen_in
from axlewatch.nets.examples import RUN, Runs
from axlewatch.nets.features import EVIDENCE, ROAD, feature_rows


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
    owners: Array = baseline.streams["bus"].astype(np.int64) << 32 | baseline.streams["key"]
    return np.sort(owners)


@dataclass(frozen=True)
class Lens:
    """How one bus's frames become runs: a row for each, or with `links` GTT-RGF's rows for each window."""

    model: Baseline
    links: Array | None = None
    run: int = RUN  # rows

    def seen(self, frames: Frames, judge: Baseline) -> tuple[Array, Table]:
        frames = frames.checked()
        evidence, rows = witnessed(frames, judge, retimes=False)  # a network must also learn to let other cycles pass
        return feature_rows(frames, frames.bus, evidence, vocabulary_of(self.model)), rows

    def focused(self, frames: Frames, features: Array, rows: Table, labels: Array) -> tuple[Array, Array]:
        if self.links is None:
            return features, labels
        (seen := seen_in(rows, features[:, EVIDENCE]))["label"] = labels
        features, seen = Digest(self.links).push(features, seen)
        features[NODES - 1 :: NODES, ROAD] = contexts_of(frames, self.model)[1][seen["at"][::NODES]]
        return features, seen["label"]

    def rows(self, frames: Frames, judge: Baseline, labels: Array) -> tuple[Array, Array]:
        return self.focused(frames, *self.seen(frames, judge), labels)

    def runs(self, rows: Array, labels: Array, starts: Array) -> Runs:
        step = 1 if self.links is None else NODES
        starts = np.asarray(starts).clip(0, len(rows) - self.run)[: len(starts) * (len(rows) >= self.run)]
        return Runs.at(rows, labels, starts // step * step, self.run)
