"""Find flags and enum values on different IDs that switch together, such as reverse gear and the reverse light."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from axlewatch.can.signals.tables import MEMBER
from axlewatch.core.compiled import Array, Table

_MIN_IDS, _MAX_IDS = 2, 8  # what switches on more IDs than that is the ignition, which proves no kinship
_MAX_VALUES = 8
_SLACK = 1  # samples by which members may switch apart
_BLIP = 3  # samples; a lever passes through positions on its way


@dataclass(frozen=True)
class _State:
    signal: int
    stream: int
    value: int
    inverted: bool
    is_flag: bool
    switches: Array


def fit_groups(indices: Array, streams: Array, samples: Array, seams: Array) -> Table:
    """`samples[n]` follows signal `indices[n]` of `streams[n]`. `seams` are the samples at which a stretch begins."""
    by_count = defaultdict(list)
    for index, stream, row in zip(indices.tolist(), streams.tolist(), samples, strict=True):
        values = np.unique(row)
        # A signal that was absent for a time cannot vouch for what it would have said.
        for value in values[: 1 if len(values) == 2 else None] if len(values) <= _MAX_VALUES else ():
            switches = _switches(row == value)
            if len(switches) and not np.isnan(values[-1]):
                by_count[len(switches)].append(
                    _State(index, stream, int(value), bool(row[0] == value), values.tolist() == [0, 1], switches)
                )
    members: list[tuple[int, int, int, int, bool]] = []
    for states in by_count.values():
        while states:
            near = abs(np.array([state.switches for state in states]) - states[0].switches).max(axis=1) <= _SLACK
            # One member for each ID, or an ID would outvote the others.
            group = list({state.stream: state for state, close in zip(states, near, strict=True) if close}.values())
            seen = sum(abs(seams - switch).min() > 2 * _SLACK for switch in states[0].switches)
            # Two enums alone may be the low bits of two numbers that moved alike.
            enough = len(group) > _MIN_IDS or (len(group) == _MIN_IDS and any(state.is_flag for state in group))
            if seen and enough and len(group) <= _MAX_IDS:
                number = members[-1][1] + 1 if members else 0
                members += [(state.value, number, state.signal, seen, state.inverted) for state in group]
            states = [state for state, close in zip(states, near, strict=True) if not close]
    return np.array(members, MEMBER)


def _switches(on: Array) -> Array:
    kept: list[int] = []
    switches = np.flatnonzero(on[1:] != on[:-1])
    for switch in switches.tolist() if len(switches) < len(on) / 10 else ():
        if kept and switch - kept[-1] <= _BLIP:
            kept.pop()
        else:
            kept.append(switch)
    return np.array(kept, np.int64)
