"""Each frame's surprise against the baseline, from 0 to 1 and from the past alone. It means the same on every car."""

import math
from collections.abc import Sequence

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import integers, per_slot
from axlewatch.can.culprit import WILD, step_cost
from axlewatch.can.traffic import FIRST, MISSED, NO_DATA, RESUMED, UNSETTLED
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.evidence import Family, Reason
from axlewatch.core.units import MILLISECOND, SECOND

VERSION = 1  # a trained network records it, so any change to a column's meaning needs a new one
VIEWS = {
    "timing": ("early", "late", "off beat", "uneven", "rate", "hurry", "timing finding"),
    "payload": ("step", "stray", "zigzag", "new bits", "integrity finding", "signal finding"),
    "topology": ("unknown", "young", "latecomer", "protocol finding"),
    "verdict": ("unsettled", "hindsight", "score", "proof"),
}
COLUMNS = tuple(name for names in VIEWS.values() for name in names)
_EARLY, _LATE, _OFF_BEAT, _UNEVEN, _RATE, _HURRY, _TIMING = range(7)
_STEP, _STRAY, _ZIGZAG, _NEW_BITS, _INTEGRITY, SIGNAL = range(7, 13)
_UNKNOWN, _YOUNG, _LATECOMER, _PROTOCOL, _UNSETTLED, HINDSIGHT, SCORE, PROOF = range(13, len(COLUMNS))
PROOF_SCORE = 0.4995  # a half, less what rounding can take
_START = 2 * SECOND  # what is there within this of the bus's first frame was there all along
_CYCLES = 8  # over which a rate is taken
_OF_KIND = {"fabrication": _TIMING, "flood": _TIMING, "masquerade": SIGNAL}
_OF_KIND |= dict.fromkeys(("counter", "checksum", "wrong-length"), _INTEGRITY)


@helper
def _timing(state: Record, period: int, jitter: int, gap: int, out: Array) -> None:
    if not period:
        out[_HURRY] = min(1.0, max(0.0, math.log(100 * MILLISECOND / max(gap, 1)) / 5))
        return
    cycles = gap / period
    state.rate = state.rate * math.exp(-cycles / _CYCLES) + 1
    out[_EARLY], out[_LATE] = max(0.0, 1 - cycles), min(1.0, math.log2(max(cycles, 1.0)) / 4)
    # The sender's own frame comes a cycle after its last, whatever came between them.
    miss = min(abs(gap - period), abs(gap + state.gap - period), abs(gap + state.gap + state.older_gap - period))
    out[_OFF_BEAT] = miss / (miss + 4 * jitter + period / 50)
    out[_UNEVEN] = min(1.0, 3 * abs(gap - state.gap) / max(gap + state.gap, 1))  # a sender at a new rate stays even
    state.gap, state.older_gap = gap, state.gap
    out[_RATE] = min(1.0, max(0.0, state.rate / (_CYCLES + 0.5) - 1))


@helper
def _payload(state: Record, stream: Record, costs: Array, word: int, out: Array) -> None:
    step = step_cost(costs, state.word, word)
    onward = step_cost(costs, state.older, word)
    out[_STEP], out[_STRAY] = step / (step + WILD), min(step, onward) / (min(step, onward) + WILD)
    # A forged frame is a detour: the sender carries on from its own last payload.
    out[_ZIGZAG] = min(1.0, max(0.0, step - onward) / WILD)
    out[_NEW_BITS] = stream.length <= 8 and (word ^ state.word) & ~stream.moved[0] != 0


@kernel
def _measure(
    frames: Table, findings: Table, columns: Array, streams: Table, costs: Array, states: Table, timed: bool, out: Array
) -> None:
    for at in range(len(frames)):
        frame, row = frames[at], out[at]
        state, known = states[frame.slot], frame.slot < len(streams)
        if frame.marks & FIRST:
            state.gap = state.older_gap = 0
            state.born = frame.now
            state.seen, state.rate, state.word, state.older = 0, _CYCLES, frame.word, frame.word
        elif timed and not frame.marks & RESUMED:
            period = streams[frame.slot].period if known and streams[frame.slot].cyclic else 0
            _timing(state, period, streams[frame.slot].jitter if period else 0, frame.now - state.time, row)
        if known and not frame.marks & NO_DATA:
            _payload(state, streams[frame.slot], costs[frame.slot], frame.word, row)
            state.older, state.word = state.word, frame.word
        state.time, state.seen = frame.now, state.seen + 1
        row[_UNKNOWN], row[_YOUNG] = not known, (not known) / state.seen
        row[_LATECOMER] = (not known) * min(1.0, state.born / _START)
        row[_UNSETTLED] = frame.marks & (UNSETTLED | MISSED) != 0 or frame.now - frame.upheaval < SECOND
        row[SCORE], row[PROOF] = frame.score, frame.score >= PROOF_SCORE
    for index in range(len(findings)):
        finding = findings[index]
        column = columns[finding.reason]
        if column >= 0 and finding.weight >= 0:
            column = column if finding.frame == frames[finding.at].number else HINDSIGHT
            out[finding.at, column] = max(out[finding.at, column], 0.25 + 0.75 * min(finding.weight, 1.0))


class Evidence:
    def __init__(self, baseline: Baseline, reasons: Sequence[Reason]) -> None:
        elsewhere = Family.NOVELTY, Family.SILENCE  # not about the frame at which they are found
        self._columns = np.array([-1 if r.family in elsewhere else _OF_KIND.get(r.kind, _PROTOCOL) for r in reasons])
        self._baseline = baseline
        self._states = per_slot(baseline, [*integers("time gap older_gap word older seen born"), ("rate", "f8")])

    def of(self, frames: Table, findings: Table, timed: bool) -> Array:
        """For a step's frames, once its findings have been weighed."""
        out = np.zeros((len(frames), len(COLUMNS)), np.float32)
        streams, costs = self._baseline.streams, self._baseline.step_costs
        _measure(frames, findings, self._columns, streams, costs, self._states, timed, out)
        return out
