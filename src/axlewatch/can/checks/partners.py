"""A signal stops agreeing with the others that measure the same thing.

Disagreement adds up over time, so a slow drift is caught. The blame goes to the ID in the minority or, between two,
to the one whose signal did something odd as they parted.
"""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers
from axlewatch.can.checks.masquerade import SETTLING, amount, masquerade, signal_name
from axlewatch.can.signals.field import wrapped
from axlewatch.can.signals.tables import is_among, read_signal
from axlewatch.can.signals.watchlist import is_readable, watchlist
from axlewatch.can.traffic import REJOINS
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.evidence import Facts, note
from axlewatch.core.units import LONG_AGO, MILLISECOND, SECOND

_EVERY = 40 * MILLISECOND
_STALE = 600 * MILLISECOND
_AGREEMENT_TO_ARM = SECOND
_EXTRAPOLATION = 0.2  # of the distance beyond the learned range
_SLACK, _SLACKS = 0.04, (0.04, 0.01, 0.0)  # of the range; by strictness
_LAG = 0.3  # seconds by which a filtered copy may trail
_PROOF = 1.2  # seconds at twice the tolerance
_FASTEST, _IDS_TO_BE_STRICT = 4.0, 3


def _start(baseline: Baseline) -> tuple[Any, ...]:
    rows, pairs = baseline.signals.rows, baseline.signals.pairs
    fields = [
        *integers(
            "first_pair end_pair value time judged_at agreed parted_at suspect partner expected raw backed noisy "
            "strictness"
        ),
        *((name, "f8") for name in ("speed", "excess", "anchor", "leap")),
    ]
    starts, entries = watchlist(baseline, np.isin(np.arange(len(rows)), pairs["signal"]), fields)
    entries["first_pair"] = np.searchsorted(pairs["signal"], entries["index"])
    entries["end_pair"] = np.searchsorted(pairs["signal"], entries["index"], "right")
    streams = np.unique(np.stack([pairs["signal"], baseline.signals.pair_streams()[1]]), axis=1)
    # Two or three signals can agree by chance for a whole drive.
    borne_out = np.bincount(streams[0], minlength=len(rows)) >= _IDS_TO_BE_STRICT
    entries["strictness"] = (rows["strictness"] * borne_out)[entries["index"]]
    entries["noisy"] = rows["noisy"][entries["index"]]
    entries["time"] = entries["judged_at"] = LONG_AGO
    return starts, entries, rows, pairs, np.searchsorted(entries["index"], pairs["partner"])


@helper
def _unwound(entry: Record, signal: Record, raw: int) -> int:
    """Trust only the bits that moved in the baseline, and follow them when they wrap around."""
    step = wrapped(raw - entry.raw, signal.seen_width)
    gentle = abs(step) <= max(signal.step, 1 << signal.seen_width >> 3)
    entry.raw = raw
    return int(entry.value + step) if gentle else raw


@helper
def _deviation(entry: Record, other: Record, signal: Record, pair: Record) -> float:
    """In tolerances."""
    expected = pair.slope * other.value + pair.intercept
    beyond = max(0.0, signal.low - max(expected, entry.value), min(expected, entry.value) - signal.high)
    trailing = _LAG * min(entry.speed, abs(pair.slope) * other.speed)
    tolerance = (
        pair.tolerance + _SLACKS[entry.strictness] * (signal.high - signal.low) + _EXTRAPOLATION * beyond + trailing
    )
    return float(abs(entry.value - expected) / tolerance)


@helper
def _left_first(entry: Record, other: Record, pair: Record) -> bool:
    """Between two: the one that leapt, that stands dead still, that stands alone, or that has moved further."""
    own, theirs = abs(entry.value - entry.anchor), abs(pair.slope * (other.value - other.anchor))
    if max(entry.leap, other.leap) > 2:
        return bool(entry.leap > other.leap)
    if (own == 0) != (theirs == 0) and entry.noisy and other.noisy:
        return bool(own == 0)
    return bool(other.backed if entry.backed != other.backed else own > theirs)


@helper
def _judge(entry: Record, entries: Table, signals: Table, pairs: Table, places: Array, now: int) -> float:
    """The smallest deviation from the partners that outvote this signal; 0 if it agrees; -1 if it is not to blame."""
    signal = signals[entry.index]
    against, along, last_stream, least, kin_against, kin_along = 0, 0, -1, np.inf, 0, 0
    witness = entry.first_pair
    for number in range(entry.first_pair, entry.end_pair):
        pair, other = pairs[number], entries[places[number]]
        if now - other.time > _STALE:
            continue
        deviation, stream = _deviation(entry, other, signal, pair), signals[other.index].stream
        if deviation > 1 and deviation < least:
            least, witness = deviation, number
        if stream == signal.stream:  # wheels of one message vote only against each other
            kin_against, kin_along = kin_against + (deviation > 1), kin_along + (deviation <= 1)
        elif stream != last_stream:
            against, along, last_stream = against + (deviation > 1), along + (deviation <= 1), stream
    entry.backed = kin_along > 0
    if kin_along == 0:
        against += min(kin_against, 2)
    if against <= along:
        return 0.0 if along or kin_along else -1.0
    pair, other = pairs[witness], entries[places[witness]]
    entry.partner, entry.expected = pair.partner, round(pair.slope * other.value + pair.intercept)
    return least if against > along + 1 or _left_first(entry, other, pair) else -1.0


@kernel
def _inspect(
    frames: Table,
    payload: Array,
    streams: Table,
    out: Table,
    starts: Array,
    entries: Table,
    signals: Table,
    pairs: Table,
    places: Array,
) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if not is_readable(frame, streams, starts):
            continue
        now, worst, culprit = frame.now, -1.0, 0
        for place in range(starts[frame.slot], starts[frame.slot + 1]):
            entry = entries[place]
            elapsed = now - entry.judged_at
            if elapsed < _EVERY and not entry.suspect:
                continue
            signal = signals[entry.index]
            value = read_signal(signal, payload, at)
            entry.judged_at, entry.suspect = now, False
            if is_among(signal.placeholders, value):
                entry.time = LONG_AGO
                continue
            if now - entry.time > _STALE:
                entry.agreed, entry.excess, entry.speed, entry.value, entry.raw = 0, 0.0, 0.0, value, value
            value = _unwound(entry, signal, value)
            seconds, step = max(min(elapsed, _STALE), MILLISECOND) / SECOND, abs(value - entry.value)
            entry.speed += (step / seconds - entry.speed) * min(1.0, 3 * seconds)
            usual = (signal.high - signal.low) * (_SLACK + seconds)
            entry.leap = max(entry.leap * (1 - seconds), step / usual)
            entry.value, entry.time = value, now
            deviation = _judge(entry, entries, signals, pairs, places, now)
            if deviation > 0 and abs(entry.raw - entry.expected) < abs(value - entry.expected):
                entry.value, entry.judged_at = entry.raw, now - _EVERY  # it did not wrap around, but came back
            elif deviation == 0:
                frame.marks |= REJOINS if entry.excess > 0 else 0
                entry.agreed, entry.parted_at, entry.excess = entry.agreed + min(elapsed, _STALE), now, 0.0
                entry.anchor = value
            elif deviation > 0 and entry.agreed >= _AGREEMENT_TO_ARM:
                if entry.excess < _PROOF and frame.upheaval > entry.parted_at - SETTLING:
                    entry.agreed = 0
                    continue
                entry.excess += seconds * min(deviation - 1, _FASTEST) * (1 + entry.strictness) ** 2
                entry.suspect = True
                if entry.excess / _PROOF > worst:
                    worst, culprit = entry.excess / _PROOF, place
        if worst >= 0:
            entry = entries[culprit]
            count = note(out, count, at, frame, 0, 1.0 if worst >= 1 else 0.0, entry.index)
            out[count - 1].observed, out[count - 1].expected = entry.value, entry.expected
            out[count - 1].partner = entry.partner
    return count


def _explain(facts: Facts) -> str:
    own = facts.own
    said, implied = amount(facts, own.observed), amount(facts, own.expected)
    return f"{signal_name(facts)} said {said} while {signal_name(facts, own.partner)} implied {implied}"


CHECK = Check(
    "partners",
    "a signal that leaves the others that measure the same thing",
    (masquerade("left-partners", _explain, of_signal=True, has_partner=True),),
    _inspect,
    _start,
)
