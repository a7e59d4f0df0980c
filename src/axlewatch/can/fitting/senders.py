"""Which streams come from one ECU, and which may stop without the others."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from axlewatch.can.baseline import FIRST_CLOCK, FIRST_NODE, NO_SENDER
from axlewatch.can.frames import EXTENDED_KEY
from axlewatch.can.protocols import FIRST_BROADCAST_FORMAT, pdu_format, source_of
from axlewatch.core.compiled import Array, Record, Table
from axlewatch.core.units import MILLISECOND

_WANDER = 2e-6  # two streams of one ECU differ by this much even when measured perfectly
_VAGUE = 1e-4  # crystals differ by less than this, so a larger error says nothing
_COMPANIONS = 3
_LATE, _TOGETHER = 500 * MILLISECOND, 30 * MILLISECOND
_PROPRIETARY = 0xFF


def is_j1939(streams: Table) -> bool:
    """J1939 broadcasts live in a corner of the 29-bit space that other 29-bit cars hardly touch."""
    formats = [pdu_format(key) for key in streams["key"][streams["cyclic"]].tolist() if key & EXTENDED_KEY]
    standard = sum(FIRST_BROADCAST_FORMAT <= kind < _PROPRIETARY for kind in formats)
    return standard >= max(2, len(formats) / 5)


def assign_senders(streams: Table, j1939: bool, nodes: Sequence[int | None], woke: Array) -> None:
    """Number the senders of one bus: by J1939 address, by DBC node, by clock, and last by waking together."""
    streams["sender"] = NO_SENDER
    leaders: list[Record] = []
    for index in np.argsort(streams["clock_error"], kind="stable"):
        stream, node = streams[index], nodes[index]
        if j1939 and stream["key"] & EXTENDED_KEY:
            stream["sender"] = source_of(int(stream["key"]))
        elif node is not None:
            stream["sender"] = FIRST_NODE + node
        elif stream["clock_period"] and stream["clock_error"] < _VAGUE:
            misfits = [_misfit(stream, leader) for leader in leaders]
            if misfits and min(misfits) <= 1:
                stream["sender"] = leaders[int(np.argmin(misfits))]["sender"]
            else:
                stream["sender"] = FIRST_CLOCK + len(leaders)
                leaders.append(stream)
    placed = streams["sender"].copy()
    for index in np.flatnonzero((placed == NO_SENDER) & streams["cyclic"] & (woke > streams["period"] + _LATE)):
        companions = set(placed[(abs(woke - woke[index]) < _TOGETHER) & (placed != NO_SENDER)].tolist())
        if len(companions) == 1:
            streams["sender"][index] = companions.pop()


def _misfit(one: Record, other: Record) -> float:
    """Cycles driven by one clock are in a simple ratio. How far from that these are, where 1 is still the same."""
    short, long = sorted((float(one["clock_period"]), float(other["clock_period"])))
    simple = Fraction(long / short).limit_denominator(6)
    return float(abs(long / short / simple - 1) / (_WANDER + 4 * (one["clock_error"] + other["clock_error"])))


def release_loners(streams: Table, presence: Array) -> None:
    """A stream that ran for a part of the baseline that few others share belongs to a feature, and may stop."""
    watched = presence[streams["cyclic"]]
    for stream, share in zip(streams, presence, strict=True):
        if share < 0.9 and np.count_nonzero(abs(watched - share) < 0.05) <= _COMPANIONS:
            stream["patience"] = 0
