"""A flag or enum stops agreeing with those on other IDs that always switched with it.

Things can switch together once by chance. So a member must have done so repeatedly, in the baseline or in this scan, and
one that goes its own way before that is dropped from its group.
"""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers
from axlewatch.can.checks.masquerade import DELIBERATION, masquerade, signal_name
from axlewatch.can.signals.tables import read_signal
from axlewatch.can.signals.watchlist import is_readable
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.evidence import Facts, note
from axlewatch.core.units import LONG_AGO, MILLISECOND, SECOND, counted, spoken

_SWITCHES_TO_TRUST, _SWITCHES_TO_TRUST_TWO = 2, 6  # with three or more witnesses; with only two
_STALE = SECOND


def _start(baseline: Baseline) -> tuple[Any, ...]:
    rows, members = baseline.signals.rows, baseline.signals.members
    states = np.zeros(len(members), integers("first end on time switched_at agreed_at agreed_on switches"))
    states["first"] = np.searchsorted(members["group"], members["group"])
    states["end"] = np.searchsorted(members["group"], members["group"], "right")
    states["switches"], states["time"], states["agreed_at"] = members["switches"], LONG_AGO, LONG_AGO
    streams = rows["stream"][members["signal"]]
    order = np.argsort(streams, kind="stable")
    return np.searchsorted(streams[order], np.arange(len(baseline.streams) + 1)), order, members, states, rows


@helper
def _poll(state: Record, number: int, states: Table, now: int) -> tuple[int, int, int]:
    """How many other members are with this one, how many against, and one of the latter."""
    along, against, witness = 0, 0, number
    for other in range(state.first, state.end):
        if other != number and states[other].switches > 0 and now - states[other].time < _STALE:
            if states[other].on == state.on:
                along += 1
            else:
                against, witness = against + 1, other
    return along, against, witness


@kernel
def _inspect(
    frames: Table,
    payload: Array,
    streams: Table,
    out: Table,
    starts: Array,
    order: Array,
    members: Table,
    states: Table,
    signals: Table,
) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if not is_readable(frame, streams, starts):
            continue
        now, reported = frame.now, False
        for number in order[starts[frame.slot] : starts[frame.slot + 1]]:
            member, state = members[number], states[number]
            if state.switches == 0:
                continue
            value = read_signal(signals[member.signal], payload, at)
            on = (value == member.value) != member.inverted
            if now - state.time > _STALE:
                state.agreed_at = LONG_AGO
            unchanged, state.on, state.time = on == state.on, on, now
            if unchanged and now - state.agreed_at < 50 * MILLISECOND:
                continue
            state.switched_at = state.switched_at if unchanged else now
            along, against, witness = _poll(state, number, states, now)
            if along > against:
                state.switches += state.agreed_at != LONG_AGO and on != state.agreed_on
                state.agreed_at, state.agreed_on = now, on
            elif against < 2 + along or state.agreed_at == LONG_AGO:
                state.agreed_at = LONG_AGO if now - state.agreed_at > _STALE else state.agreed_at
            elif not reported:
                # A member that merely fails to follow may be slow; one that switches alone has no such excuse.
                wait = DELIBERATION + 100 * MILLISECOND if on != state.agreed_on else 3 * SECOND
                proven = now - state.agreed_at > wait
                first = proven and now - state.agreed_at <= wait + 2 * streams[frame.slot].period
                if proven and (
                    state.switches < (_SWITCHES_TO_TRUST if against > 2 else _SWITCHES_TO_TRUST_TWO)
                    or (first and frame.upheaval > state.agreed_at - wait)
                ):
                    state.switches = 0
                    continue
                count, reported = note(out, count, at, frame, 0, 1.0 if proven else 0.0, member.signal), True
                out[count - 1].observed, out[count - 1].expected = value, against
                out[count - 1].partner = members[witness].signal
    return count


def _explain(facts: Facts) -> str:
    own = facts.own
    others = f"{signal_name(facts, own.partner)} and {counted(own.expected - 1, 'other ID')}"
    return f"{signal_name(facts)} was {own.observed} for {spoken(own.last - own.first)}, against {others}"


CHECK = Check(
    "states",
    "a flag or enum that leaves those it always switched with",
    (masquerade("left-group", _explain),),
    _inspect,
    _start,
)
