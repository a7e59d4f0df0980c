"""How a network takes part in detection: it sees each step's evidence, and its findings are weighed like a check's."""

from typing import Protocol

import numpy as np

from axlewatch.can.baseline import owners_of
from axlewatch.can.frames import Frames
from axlewatch.core.compiled import Array, Table
from axlewatch.core.evidence import NO_FRAME, Facts, Family, Reason
from axlewatch.core.network import VIEWS
from axlewatch.core.units import MILLISECOND, counted, spoken

BENIGN, LABELLED = "benign", "labelled"
# A class of attack, and the kind of incident that it leads to where no check has a better name.
KIND_OF_FAMILY = {name: name for name in ("flood", "fuzzing", "fabrication")}
KIND_OF_FAMILY |= {"replay": "fabrication", "masquerade": "masquerade", LABELLED: "anomaly"}
FAMILIES = tuple(KIND_OF_FAMILY)
PARTS = 10**6  # a finding's `observed` is its probability in so many parts


class Witness(Protocol):
    def testify(self, rows: Table, frames: Frames, evidence: Array) -> Table:
        """Findings, with reasons numbered as in FAMILIES. Any batching must give the same."""


def is_about_novelty(findings: Table, streams: Table) -> Array:
    """Those on a new ID, without proof or the user's labels. A car that wakes up looks like a flood of such IDs."""
    is_unproven = (findings["frame"] != NO_FRAME) & (findings["reason"] != FAMILIES.index(LABELLED))
    return np.asarray(is_unproven & ~np.isin(owners_of(findings), owners_of(streams)))


def packed(reliabilities: Array) -> Array:
    """Into a finding's `value`: a byte for each view, with its percentage plus one."""
    percentages = np.rint(100 * np.nan_to_num(reliabilities).clip(0, 1)).astype(np.int64)
    return np.asarray((percentages + 1) @ (1 << 8 * np.arange(len(VIEWS))))


def unpacked(value: int) -> dict[str, float]:
    return {view: ((value >> 8 * place & 0xFF) - 1) / 100 for place, view in enumerate(VIEWS)}


def _reason(family: str) -> Reason:
    def explain(facts: Facts) -> str:
        what = "the labelled attacks" if family == LABELLED else family
        when = f"{counted(facts.total.count, 'window')} within {spoken(facts.total.last - facts.total.first)}"
        return f"{facts.model.network.name} took {when} for {what}, attending most to {facts.name}; no check had proof"

    kind = KIND_OF_FAMILY[family]
    return Reason(
        f"network-{family}", kind, Family.INJECTION, explain, memory=500 * MILLISECOND, replays=family == "replay"
    )


WITNESS_REASONS = tuple(map(_reason, FAMILIES))
