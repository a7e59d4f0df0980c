"""A number that was being measured leaps to the very top of its field, and stays there.

All ones is also how a sender says "not available". But then it says so in a status bit too, or of several signals at
once, or the whole car is changing state. J1939 reserves the value for that, so its buses are left out.
"""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, j1939_buses, per_stream
from axlewatch.can.checks.masquerade import DELIBERATION, SETTLING, amount, masquerade, signal_name
from axlewatch.can.signals.field import Kind
from axlewatch.can.signals.tables import NO_VALUE, is_among, read_signal
from axlewatch.can.signals.watchlist import is_interruption, is_readable, watchlist
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.evidence import Facts, note
from axlewatch.core.units import LONG_AGO, SECOND

_NARROWEST, _FEWEST_CHANGES = 7, 40
_FRAMES_TO_HOLD, _WARM_UP = 4, 2 * SECOND
_NEAR_BOTTOM = 4  # from here, the top may be one step down, in a field whose sign was guessed wrong


def _tops(signals: Table) -> Array:
    return np.asarray((1 << signals["width"].astype(np.int64) - signals["signed"]) - 1)


def never_at_top(baseline: Baseline) -> Array:
    rows, streams = baseline.signals.rows, baseline.streams[baseline.signals.rows["stream"]]
    j1939 = j1939_buses(baseline)[streams["bus"]]
    measured = (rows["kind"] == Kind.PHYSICAL) & (rows["width"] >= _NARROWEST) & (rows["changes"] >= _FEWEST_CHANGES)
    unreached = (rows["high"] < _tops(rows)) & ~(rows["placeholders"] == _tops(rows)[:, None]).any(axis=1)
    return np.asarray(measured & unreached & streams["cyclic"] & ~j1939)


def _start(baseline: Baseline) -> tuple[Any, ...]:
    rows = baseline.signals.rows
    starts, entries = watchlist(baseline, never_at_top(baseline), integers("top value before pinned_at held"))
    entries["top"] = _tops(rows)[entries["index"]]
    states = per_stream(baseline, integers("word time since stirred_at pinned"))
    states["time"] = states["stirred_at"] = LONG_AGO
    return starts, entries, rows, states


@helper
def _could_reach(entry: Record, signal: Record) -> bool:
    gently = entry.top - entry.value <= max(2 * signal.step, entry.top >> 4)
    floored = signal.low == 0 and is_among(signal.rests, 0)  # it has stopped at zero, and never gone through
    wraps = entry.value + (entry.top + 1) * signal.signed < _NEAR_BOTTOM and (signal.signed or not floored)
    return bool(gently or wraps)


@kernel
def _inspect(
    frames: Table,
    payload: Array,
    streams: Table,
    out: Table,
    starts: Array,
    entries: Table,
    signals: Table,
    states: Table,
) -> int:
    count, words = 0, payload.view(np.int64)
    for at in range(len(frames)):
        frame = frames[at]
        if not is_readable(frame, streams, starts):
            continue
        state, stream, now = states[frame.slot], streams[frame.slot], frame.now
        state.since = now if is_interruption(now - state.time, stream.period) else state.since
        flips, state.word, state.time = words[at, 0] ^ state.word, words[at, 0], now
        if not (flips or state.pinned or frame.length > 8):
            continue
        pinned, culprit = 0, 0
        for place in range(starts[frame.slot], starts[frame.slot + 1]):
            entry = entries[place]
            signal = signals[entry.index]
            value = read_signal(signal, payload, at)
            if value != entry.top:
                entry.held = 0
            elif entry.held:
                entry.held += 1
            elif now - state.since < _WARM_UP or _could_reach(entry, signal):
                entry.top = NO_VALUE  # this drive has shown that it goes there
            else:
                entry.held, entry.pinned_at, entry.before = 1, now, entry.value
                flips &= ~_bits_of(signal)
            entry.value = value
            pinned, culprit = pinned + (entry.held > 0), place if entry.held else culprit
        state.pinned = pinned
        state.stirred_at = now if flips & stream.calm else state.stirred_at
        if not pinned:
            continue
        entry = entries[culprit]
        proven = now - entry.pinned_at > DELIBERATION and entry.held > _FRAMES_TO_HOLD
        flagged = abs(state.stirred_at - entry.pinned_at) <= DELIBERATION
        if pinned > 1 or flagged or -SETTLING < frame.upheaval - entry.pinned_at <= DELIBERATION:
            for place in range(starts[frame.slot], starts[frame.slot + 1]):
                if entries[place].held:
                    entries[place].top, entries[place].held = NO_VALUE, 0
            continue
        count = note(out, count, at, frame, 0, 1.0 if proven else 0.0, entry.index)
        out[count - 1].observed, out[count - 1].expected = entry.value, entry.before
    return count


@helper
def _bits_of(signal: Record) -> int:
    """Those of the payload's first eight bytes."""
    bits = 0
    for bit in range(signal.shift, signal.shift + signal.width):
        byte = signal.byte + (-(bit >> 3) if signal.big_endian else bit >> 3)
        bits |= (byte < 8) << (8 * byte + (bit & 7) & 63)
    return bits


def _explain(facts: Facts) -> str:
    before, top = amount(facts, facts.own.expected), amount(facts, facts.own.observed)
    learned = amount(facts, int(facts.model.signals.rows["high"][facts.own.value]))
    return (
        f"{signal_name(facts)} went from {before} to {top}, the most it can hold, and stayed; learned up to {learned}"
    )


CHECK = Check(
    "pinned",
    "a physical signal that sticks at the top of its field",
    (masquerade("pinned", _explain, of_signal=True),),
    _inspect,
    _start,
)
