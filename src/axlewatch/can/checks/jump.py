"""A physical signal leaps further in one frame than any machine could move it."""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, per_stream
from axlewatch.can.checks.masquerade import DELIBERATION, SETTLING, amount, masquerade, signal_name
from axlewatch.can.signals.field import Kind, wrapped
from axlewatch.can.signals.tables import is_among, is_round, read_signal
from axlewatch.can.signals.watchlist import is_interruption, is_readable, watchlist
from axlewatch.can.traffic import REJOINS
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.evidence import Facts, note
from axlewatch.core.units import LONG_AGO, SECOND

_LEAPS, _IMPOSSIBLE = (5, 4, 2), 24  # times the largest step so far; by strictness
_WELL_KNOWN_CHANGES = 2000
_SMALLEST_LEAP = 16
_WARM_UP = SECOND
_FRAMES_TO_HOLD = 4


def bounded(baseline: Baseline) -> Array:
    rows = baseline.signals.rows
    chosen: Array = (rows["kind"] == Kind.PHYSICAL) & (rows["step"] > 0) & baseline.streams["cyclic"][rows["stream"]]
    return chosen


def _start(baseline: Baseline) -> tuple[Any, ...]:
    rows = baseline.signals.rows
    fields = integers("value step low high leap leapt_at before held stuck proven partnered")
    starts, entries = watchlist(baseline, bounded(baseline), fields)
    for name in ("step", "low", "high"):
        entries[name] = rows[name][entries["index"]]
    entries["partnered"] = np.isin(entries["index"], baseline.signals.pairs["signal"])
    states = per_stream(baseline, integers("word time since leaping"))
    states["time"] = LONG_AGO
    return starts, entries, rows, states


@helper
def _is_leap(entry: Record, signal: Record, value: int, change: int, cycles: int) -> bool:
    span, usual = entry.high - entry.low, entry.step * cycles
    lands_far = not entry.low - span <= value <= entry.high + span  # which makes up for a smaller step
    if abs(change) < max(_SMALLEST_LEAP, usual + 1 if lands_far else _LEAPS[signal.strictness] * usual):
        return False
    # A first brake press may set a bit that was only guessed to be this number's. The number itself then carries on.
    own_change = abs(wrapped(change, signal.seen_width))
    if own_change <= entry.step and value != (1 << signal.width) - 1:
        return False
    # A number that only ever grows is a timer or a meter, and may be reset.
    return bool(signal.two_way or value > entry.high)


@helper
def _verdict(entry: Record, signal: Record, frame: Record, value: int) -> float:
    """After a leap: 1 for proof, 0 while it is undecided, -1 once the leap is accepted."""
    if entry.proven:  # a signal that moves within its range may be the genuine one, back after a drift
        return 1.0 if entry.stuck or not entry.low <= value <= entry.high else -1.0
    # An upheaval that follows may be the car's reaction. It excuses only what a change of state could explain.
    explicable = abs(entry.leap) < _IMPOSSIBLE * entry.step or is_round(entry.before + entry.leap, signal.width)
    if frame.upheaval > entry.leapt_at - SETTLING and (explicable or entry.held == 2):
        return -1.0
    if frame.now - entry.leapt_at < DELIBERATION or entry.held < _FRAMES_TO_HOLD:
        return 0.0
    span = entry.high - entry.low
    if is_round(entry.before, signal.width):
        return -1.0  # a signal that leaves zero or "not available" has only just begun to measure
    if entry.stuck and (value > entry.high + span // 2 or value < entry.low - span // 2):
        return 1.0
    if entry.stuck and signal.longest_run and not is_among(signal.rests, value):
        return 1.0 if entry.held > 2 * signal.longest_run else 0.0
    # A signal with partners measures something that has inertia.
    impossible = entry.partnered or abs(entry.leap) >= _IMPOSSIBLE * entry.step
    return 1.0 if signal.strictness or (impossible and signal.changes >= _WELL_KNOWN_CHANGES) else -1.0


@helper
def _follow_leap(entry: Record, signal: Record, frame: Record, value: int, change: int) -> float:
    entry.held, entry.stuck = entry.held + 1, entry.stuck and change == 0
    returns = abs(change) > entry.step and abs(value - entry.value) > abs(entry.leap) / 4
    verdict = -1.0 if returns else _verdict(entry, signal, frame, value)
    if verdict < 0 and not entry.proven:
        entry.step = max(entry.step, abs(entry.leap) // 2)
    entry.proven, entry.leap = verdict > 0, entry.leap if verdict >= 0 else 0
    return verdict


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
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if not is_readable(frame, streams, starts):
            continue
        state, period, now = states[frame.slot], streams[frame.slot].period, frame.now
        gap, state.time = now - state.time, now
        interrupted = is_interruption(gap, period)
        state.since = now if interrupted else state.since
        if frame.word == state.word and frame.length <= 8 and not (state.leaping or interrupted):
            continue
        warm, worst, culprit = now - state.since > _WARM_UP, -1.0, 0
        for place in range(starts[frame.slot], starts[frame.slot + 1]):
            entry = entries[place]
            signal = signals[entry.index]
            value, verdict = read_signal(signal, payload, at), -1.0
            change = wrapped(value - entry.value, signal.width)
            if interrupted:
                entry.leap = 0
            elif entry.leap:
                verdict = _follow_leap(entry, signal, frame, value, change)
            elif (abs(change) > entry.step) | (value < entry.low) | (value > entry.high):
                cycles = (gap - period // 2) // period + 1
                if frame.marks & REJOINS or is_among(signal.placeholders, value):
                    pass
                elif is_among(signal.placeholders, entry.value) or not warm:
                    entry.low, entry.high = min(entry.low, value), max(entry.high, value)
                elif _is_leap(entry, signal, value, change, max(cycles, 1)):
                    entry.leap, entry.leapt_at, entry.before = value - entry.value, now, entry.value
                    entry.held, entry.stuck, entry.proven, verdict = 1, True, False, 0.0
                else:  # the bounds grow with what this drive shows
                    entry.step = max(entry.step, abs(change))
                    entry.low, entry.high = min(entry.low, value), max(entry.high, value)
            entry.value = value
            if verdict > worst:
                worst, culprit = verdict, place
        state.word, state.leaping = frame.word, worst >= 0
        if worst >= 0:
            entry = entries[culprit]
            count = note(out, count, at, frame, 0, worst, entry.index)
            out[count - 1].observed, out[count - 1].expected = entry.before + entry.leap, entry.before
    return count


def _explain(facts: Facts) -> str:
    own, tables = facts.own, facts.model.signals
    before, after = amount(facts, own.expected), amount(facts, own.observed)
    learned = amount(facts, int(tables.rows["step"][own.value]), is_change=True)
    return f"{signal_name(facts)} jumped from {before} to {after} in one frame; its largest learned step is {learned}"


CHECK = Check("jump", "a physical signal that leaps", (masquerade("jump", _explain, of_signal=True),), _inspect, _start)
