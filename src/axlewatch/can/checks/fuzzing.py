"""Many unknown IDs that do not behave like ECUs waking up.

Waking ECUs also bring dozens of new IDs in a moment, but each has a payload of its own and soon repeats it. A fuzzer
sends the same payload on every ID, or random ones, or more IDs than any car has.
"""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, j1939_buses, opaque_buses, per_bus, per_slot
from axlewatch.can.frames import ERROR_KEY
from axlewatch.can.protocols import source_of
from axlewatch.can.traffic import DIALOGUE, FIRST
from axlewatch.core.compiled import Array, Record, Table, count_bits, helper, kernel, signed
from axlewatch.core.evidence import NO_FRAME, Facts, Family, Reason, note
from axlewatch.core.units import SECOND, spoken

_SWARM_IDS = 300
_STREAK_OF_A_SWEEP = 8
_ALIKE, _SWARM = range(2)


def _start(baseline: Baseline) -> tuple[Any, ...]:
    # Where authenticated or encrypted payloads are common, looking random means little.
    random_weight = np.where(opaque_buses(baseline), 0.01, 0.1)
    states = per_slot(baseline, integers("word repeats swept"))
    return states, per_bus(integers("word key length streak")), random_weight, j1939_buses(baseline)


@helper
def _looks_random(payload: Array, at: int, length: int) -> bool:
    """Real payloads are full of 00 and FF."""
    bits, plain = 0, 0
    for index in range(length):
        bits += count_bits(signed(payload[at, index]))
        plain += payload[at, index] == 0 or payload[at, index] == 0xFF
    return 11 * length <= 4 * bits <= 21 * length and plain <= length // 16


@helper
def _likeness(frame: Record, payload: Array, at: int, bus: Record, random_weight: float, j1939: bool) -> float:
    if frame.marks & DIALOGUE:
        return 0.0
    if frame.word == bus.word and frame.length == bus.length:
        # One ECU's own IDs can share a placeholder payload, but they are neighbours or have one source address.
        neighbours = abs(signed(frame.key) - bus.key) <= 16 or (j1939 and source_of(frame.key) == source_of(bus.key))
        return 0.03 if frame.word == 0 or frame.length < 2 else 0.05 if neighbours else 0.15
    if frame.length < 6:
        return 0.0
    return random_weight if _looks_random(payload, at, frame.length) else -0.25


@kernel
def _inspect(
    frames: Table,
    payload: Array,
    streams: Table,
    out: Table,
    states: Table,
    buses: Table,
    random_weight: Array,
    j1939: Array,
) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if frame.slot < len(streams) or frame.key == ERROR_KEY:
            continue
        state, bus = states[frame.slot], buses[frame.bus]
        reason, weight = _ALIKE, 0.0
        if frame.marks & FIRST:
            weight = _likeness(frame, payload, at, bus, random_weight[frame.bus], j1939[frame.bus])
            bus.streak = bus.streak + 1 if weight > 0 else bus.streak // 2 if weight < 0 else bus.streak
            state.repeats, state.swept = 0, bus.streak >= _STREAK_OF_A_SWEEP
            if weight <= 0 and not frame.marks & DIALOGUE:
                count = note(out, count, at, frame, _SWARM, 1 / _SWARM_IDS, 0)
                out[count - 1].subject, out[count - 1].frame = len(streams) + frame.bus, NO_FRAME
        else:
            copies = frame.word == bus.word and frame.key != bus.key
            continues = not copies and count_bits(frame.word ^ state.word) <= 2 * min(frame.length, 8)
            state.repeats += continues
            if frame.key == bus.key or (state.repeats >= 2 and not (copies and state.swept)):
                reason = _SWARM if state.repeats == 2 and continues else -1
            elif state.swept:  # a sweep that has come round again
                weight = max(0.0, _likeness(frame, payload, at, bus, random_weight[frame.bus], j1939[frame.bus]))
        if reason >= 0:
            count = note(out, count, at, frame, reason, weight if reason == _ALIKE else -1 / _SWARM_IDS, 0)
            out[count - 1].subject = len(streams) + frame.bus
            out[count - 1].frame = frame.number if reason == _ALIKE else NO_FRAME
        state.word = frame.word
        if reason == _ALIKE:
            bus.word, bus.key, bus.length = frame.word, frame.key, frame.length
    return count


def _explain(facts: Facts) -> str:
    total = facts.total
    return f"{facts.ids:,} IDs that are not in the baseline appeared within {spoken(total.last - total.first)}"


CHECK = Check(
    "fuzzing",
    "many unknown IDs with one payload, random payloads, or no repeats",
    (
        Reason("fuzzed-ids", "fuzzing", Family.INJECTION, _explain, memory=10 * SECOND, engulfs=True),
        Reason("id-swarm", "fuzzing", Family.INJECTION, _explain, memory=30 * SECOND, engulfs=True),
    ),
    _inspect,
    _start,
)
