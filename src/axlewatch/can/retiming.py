"""New firmware may send an ID on another cycle. Follow that, so that its frames are not taken for surplus.

A cycle is adopted only if the ID keeps it evenly from the moment the bus wakes. Where a second sender could be hiding
between the genuine frames, it holds only while the payloads run on as one sender's do. The model is never changed.
"""

from collections.abc import Iterator

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import integers, per_stream
from axlewatch.can.culprit import step_cost
from axlewatch.can.traffic import FIRST, NO_DATA, RESUMED
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.units import LONG_AGO, MILLISECOND, SECOND

OTHER_PACE = 0.12  # of a cycle; less is a clock's or a logger's doing
_EVEN_GAPS, _EVEN_SLOW_GAPS, _SLOW, _TRIAL_FRAMES = 5, 3, 150 * MILLISECOND, 48
_MOST_TIMES, _FASTEST = 5.5, 4 * MILLISECOND
ROOM_FOR_TWO = 1.7  # times the learned rate
_DETOUR, _DOUBT_OF_A_DETOUR, _TOO_MUCH_DOUBT = 6.0, 4, 12  # nats; each frame without a detour takes 1 away
_SCALED = ("period", "margin")


@helper
def _detours(state: Record, costs: Array, word: int) -> bool:
    """Whether the frame before this one lay off the way between its neighbours."""
    there, back = step_cost(costs, state.older, state.word), step_cost(costs, state.word, word)
    return bool(min(there, back) - step_cost(costs, state.older, word) >= _DETOUR)


@helper
def _judged(state: Record, stream: Record, costs: Array, gap: int, word: int) -> int:
    """The cycle to go by from now on; 0 for the learned."""
    pace = state.total // max(state.even, 1)
    room = ROOM_FOR_TWO * pace < stream.period
    even = abs(gap - pace) < min(pace // 6 + 3 * stream.jitter, pace // 3 if room else pace)
    state.even, state.total = (state.even + 1, state.total + gap) if even else (1, gap)
    if even:
        shared = pace < stream.period and _detours(state, costs, word)
        state.doubt = min(state.doubt + _DOUBT_OF_A_DETOUR, 2 * _TOO_MUCH_DOUBT) if shared else max(state.doubt - 1, 0)
    if state.cycle:
        return 0 if state.doubt >= _TOO_MUCH_DOUBT else int(state.cycle)
    state.trial -= state.doubt == 0 or not state.adopted
    if state.even < (_EVEN_SLOW_GAPS if stream.period > _SLOW else _EVEN_GAPS) or state.doubt:
        return 0
    pace = state.total // state.even
    possible = max(_FASTEST, stream.period / _MOST_TIMES) < pace < stream.period * _MOST_TIMES
    off, error = abs(pace - stream.period), 6 * stream.jitter / state.even
    if possible and off - error > OTHER_PACE * stream.period:
        state.trial, state.adopted = _TRIAL_FRAMES, True
        return int(pace)
    state.trial *= off + error > OTHER_PACE * stream.period
    return 0


@kernel
def _follow(frames: Table, learned: Table, costs: Array, states: Table) -> int:
    """Stops at the first frame that changes its stream's cycle, and returns its row."""
    for at in range(len(frames)):
        frame = frames[at]
        if frame.slot >= len(learned) or frame.marks & NO_DATA:
            continue
        state = states[frame.slot]
        gap, state.last = frame.now - state.last, frame.now
        if frame.marks & FIRST or (frame.marks & RESUMED and gap > SECOND):
            state.trial, state.even, state.total = _TRIAL_FRAMES * learned[frame.slot].cyclic, 0, 0
            state.word = state.older = frame.word
        elif state.trial > 0:
            cycle = _judged(state, learned[frame.slot], costs[frame.slot], gap, frame.word)
            state.older, state.word = state.word, frame.word
            frame.marks |= FIRST * state.restarts  # the checks find its beat afresh
            state.restarts = cycle != state.cycle
            if state.restarts:
                state.cycle = cycle
                return at
    return len(frames)


class Retiming:
    def __init__(self, baseline: Baseline) -> None:
        self._learned, self._costs = baseline.streams, baseline.step_costs
        self.streams = baseline.streams.copy()  # as they are now
        self._states = per_stream(baseline, integers("last word older trial even total doubt cycle adopted restarts"))
        self.changed_at = LONG_AGO
        self._states["cycle"] = self._states["adopted"] = self._learned["expected_period"]
        for slot in np.flatnonzero(self._states["cycle"]).tolist():
            self._apply(slot)

    def parts(self, rows: Table) -> Iterator[slice]:
        """The rows, cut where `streams` changes, so that it does so at the same frame in any batching."""
        start = 0
        while (end := start + _follow(rows[start:], self._learned, self._costs, self._states)) < len(rows):
            yield slice(start, end + 1)
            self._apply(int(rows["slot"][end]))
            start, self.changed_at = end + 1, int(rows["now"][end])
        if start < len(rows):
            yield slice(start, len(rows))

    def _apply(self, slot: int) -> None:
        self.streams[slot] = self._learned[slot]
        if cycle := self._states["cycle"][slot]:
            stream, times = self.streams[slot], cycle / self._learned["period"][slot]
            for name in _SCALED:
                stream[name] *= times
            stream["patience"] *= max(times, 1)
            stream["heartbeat_rest"] = np.ceil(stream["heartbeat_rest"] / min(times, 1))
            stream["clock_period"] = 0
