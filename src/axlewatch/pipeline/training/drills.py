"""Labelled runs out of attack-free traffic."""

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.evidence import PROOF, SCORE, SIGNAL
from axlewatch.can.frames import Frames
from axlewatch.can.witness import FAMILIES
from axlewatch.core.compiled import Array
from axlewatch.nets.examples import Runs
from axlewatch.nets.features import EVIDENCE
from axlewatch.pipeline.training.attacks import Menu, attacked, stretch_of
from axlewatch.pipeline.training.novelties import with_novelties
from axlewatch.pipeline.training.rows import Lens

_ATTACKED_RUNS, _PROVEN_SHARE = 2, 0.7


def drill(
    piece: Frames, judge: Baseline, lens: Lens, menu: Menu, random: np.random.Generator, for_training: bool
) -> Runs:
    """`judge` gives the evidence and must not have learned the piece. One bus only."""
    stretch, judge = with_novelties(stretch_of(piece, random), judge, random, lens.sees_the_whole_bus)
    if not (attack := attacked(stretch, lens.model, random, menu)):
        return Runs.join([])
    (features, seen), labels = lens.seen(attack.frames, judge), attack.labels
    if attack.family == "masquerade":
        if for_training and random.random() < _PROVEN_SHARE:
            forged = np.flatnonzero(labels)
            _as_if_proven(features[:, EVIDENCE], forged[random.integers(len(forged) // 4 + 1) :], random)
        labels = lens.visible(labels, features[:, EVIDENCE])
    lens.doubt(features[:, EVIDENCE], np.isin(seen["key"], seen["key"][attack.labels]))
    rows, labels = lens.focused(attack.frames, features, seen, labels * (1 + FAMILIES.index(attack.family)))
    if not len(forged := np.flatnonzero(labels)):
        return Runs.join([])
    moments = [*random.choice(forged, _ATTACKED_RUNS), forged[-1] + lens.run // 3, *random.integers(len(rows), size=2)]
    starts = np.array(moments) - random.integers(lens.run // 3, lens.run, len(moments))
    return lens.runs(rows, labels, starts[:: lens.thinning])


def quiet_rows(piece: Frames, judge: Baseline, lens: Lens) -> tuple[Array, Array]:
    (features, seen), labels = lens.seen(piece, judge), np.zeros(len(piece), np.bool_)
    lens.doubt(features[:, EVIDENCE], labels)
    return lens.focused(piece, features, seen, labels)


def _as_if_proven(evidence: Array, forged: Array, random: np.random.Generator) -> None:
    """Half a short capture proves few masquerades. The whole baseline will prove more, and that must be believed."""
    evidence[forged, SIGNAL] = evidence[forged, PROOF] = 1
    evidence[forged, SCORE] = random.choice([0.5, 2 / 3], p=[0.2, 0.8])
