"""An ID starts to keep time by another clock than the rest of its ECU, so another device is sending it.

Only IDs whose phase held steady in the baseline are judged, and only against a sibling whose clock stays put. That
rules out the logger's clock and the ECU's temperature, which move all siblings alike.
"""

from typing import Any

import numpy as np

from axlewatch.can.baseline import FIRST_CLOCK, NO_SENDER, SURE_OF_CLOCK, Baseline
from axlewatch.can.checks.check import Check, integers, per_stream
from axlewatch.can.checks.masquerade import masquerade
from axlewatch.can.traffic import CROWDED, FIRST, NO_DATA, RESUMED
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.evidence import Facts, note
from axlewatch.core.units import MILLISECOND, SECOND

_BLOCK = 2 * SECOND
_SLOWEST = 100 * MILLISECOND
_LEAST_CHANGE = 60e-6
_BLOCKS_TO_ARM, _BLOCKS_TO_PROVE = 2, 4


def _start(baseline: Baseline) -> tuple[Any, ...]:
    streams = baseline.streams
    fields = [(name, "f8") for name in ("due", "earliest", "last_earliest", "skew", "change", "drift")]
    states = per_stream(baseline, [*integers("watched block_end blocks agreed apart"), *fields])
    sure = (streams["clock_error"] < SURE_OF_CLOCK) | (streams["sender"] < FIRST_CLOCK)
    usable = (streams["clock_period"] > 0) & (streams["period"] <= _SLOWEST) & (streams["sender"] != NO_SENDER)
    states["watched"] = usable & sure
    return (states,)


@helper
def _close_block(slot: int, streams: Table, states: Table, now: int) -> None:
    stream, state = streams[slot], states[slot]
    state.skew = (state.earliest - state.last_earliest) / _BLOCK
    state.last_earliest, state.earliest, state.blocks = state.earliest, np.inf, state.blocks + 1
    closest = np.inf
    for other in range(len(streams) if state.blocks > 1 else 0):
        sibling = states[other]
        related = other != slot and streams[other].sender == stream.sender and streams[other].bus == stream.bus
        fresh = sibling.watched and sibling.blocks > 1 and now - sibling.block_end < _BLOCK
        # A sibling that has itself left its learned clock is no witness.
        if related and fresh and abs(sibling.skew) < abs(state.skew) / 2 + _LEAST_CHANGE / 2:
            closest = state.skew - sibling.skew if abs(state.skew - sibling.skew) < abs(closest) else closest
    if abs(closest) < _LEAST_CHANGE or closest == np.inf:
        state.agreed, state.apart, state.drift = state.agreed + (closest != np.inf), 0, 0.0
    elif state.agreed >= _BLOCKS_TO_ARM:
        steady = state.apart and abs(closest - state.change) < abs(state.change) / 2
        state.apart, state.drift = (state.apart + 1, state.drift + closest * _BLOCK) if steady else (1, 0.0)
        state.change = closest


@helper
def _is_proven(state: Record, stream: Record) -> bool:
    """Queueing behind other IDs also moves a phase steadily, but only by a few frames' time before it snaps back."""
    return bool(state.apart >= _BLOCKS_TO_PROVE and abs(state.drift) > max(8 * stream.jitter, 2 * MILLISECOND))


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table, states: Table) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if frame.slot >= len(streams) or not states[frame.slot].watched or frame.marks & NO_DATA:
            continue
        stream, state, now = streams[frame.slot], states[frame.slot], frame.now
        state.due += stream.clock_period
        if (
            frame.marks & (FIRST | RESUMED | CROWDED)
            or abs(now - state.due - state.last_earliest) > 0.9 * stream.period
        ):
            state.due, state.earliest, state.last_earliest, state.block_end = now, np.inf, 0.0, now + _BLOCK
            state.blocks = state.apart = 0
        state.earliest = min(state.earliest, now - state.due)
        if now >= state.block_end:
            state.block_end += _BLOCK
            _close_block(frame.slot, streams, states, now)
        if state.apart >= 2:
            count = note(out, count, at, frame, 0, 1.0 if _is_proven(state, stream) else 0.0, round(state.change * 1e6))
    return count


def _explain(facts: Facts) -> str:
    pace = f"{abs(facts.own.value)} ppm {'slower' if facts.own.value > 0 else 'faster'}"
    return f"{facts.name} began to run {pace} than the other IDs of its ECU, as if on another device's clock"


CHECK = Check(
    "clock skew", "an ID that leaves its ECU's clock", (masquerade("other-clock", _explain),), _inspect, _start
)
