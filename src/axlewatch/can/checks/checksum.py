"""A frame's checksum does not match its payload.

A parked car moves few bits, and several formulas fit it equally well. So a formula must first survive enough
independent changes, in the baseline or in the scan. One that fails before that was a wrong guess, and is retired.
"""

from typing import Any

import numpy as np

from axlewatch.can.baseline import WORDS, Baseline, counter_value
from axlewatch.can.checks.check import Check, integers, per_stream
from axlewatch.can.checksum_forms import FORMS, checksum_tables
from axlewatch.can.traffic import FAULTY, NO_DATA
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.evidence import Facts, Family, Reason, note
from axlewatch.core.units import counted

ENOUGH_PROOF = 10
_PASSES_TO_ARM = 4
_BROKEN, _RETIRED = range(2)


def _start(baseline: Baseline) -> tuple[Any, ...]:
    streams = baseline.streams
    state = per_stream(baseline, [*integers("table mask xor crc proof passes"), ("moved", "i8", WORDS)])
    state["table"], state["proof"], state["moved"] = -1, streams["checksum_proof"], streams["moved"]
    tables, rows = [np.zeros((0, 256), np.uint8)], 0
    first_row: dict[tuple[int, ...], int] = {}
    for index in np.flatnonzero(streams["checksum"]):
        shape = tuple(int(streams[name][index]) for name in ("checksum", "length", "checksum_byte"))
        form = FORMS[shape[0]]
        if shape not in first_row:
            tables.append(checksum_tables(form, *shape[1:]))
            first_row[shape], rows = rows, rows + shape[1]
        state[["table", "mask", "xor", "crc"]][index] = first_row[shape], form.mask, form.xor, form.polynomial
    return state, np.concatenate(tables)


@helper
def _byte_of(words: Array, index: int) -> int:
    return int(words[index >> 3] >> 8 * (index & 7) & 0xFF)


@helper
def _residual(payload: Array, at: int, stream: Record, state: Record, tables: Array, only_moved: bool) -> int:
    total, parity = 0, 0
    for index in range(stream.length):
        byte = payload[at, index]
        if only_moved and _byte_of(state.moved, index) == 0:
            byte = _byte_of(stream.resting, index)
        total += tables[state.table + index, byte]
        parity ^= tables[state.table + index, byte]
    return int((parity if state.xor else total) & state.mask)


@helper
def _new_bits(words: Array, at: int, stream: Record, state: Record, remember: bool) -> bool:
    found = 0
    for index in range(words.shape[1]):
        new = (words[at, index] ^ stream.resting[index]) & ~state.moved[index]
        if remember:
            state.moved[index] |= new
        elif index == stream.checksum_byte >> 3:
            new &= ~(0xFF << 8 * (stream.checksum_byte & 7))
        found |= new
    return found != 0


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table, states: Table, tables: Array) -> int:
    count, words = 0, payload.view(np.int64)
    for at in range(len(frames)):
        frame = frames[at]
        if frame.slot >= len(streams) or states[frame.slot].table < 0:
            continue
        stream, state = streams[frame.slot], states[frame.slot]
        if frame.length != stream.length or frame.marks & NO_DATA:
            continue
        key = counter_value(stream, 0, payload, at) & 15 if stream.checksum_keyed else 0
        expected = stream.checksum_constant[key]
        if expected < 0:
            continue
        if _residual(payload, at, stream, state, tables, False) == expected:
            state.passes += 1
            state.proof += _new_bits(words, at, stream, state, True)
        elif state.passes < _PASSES_TO_ARM:  # ECUs send placeholders while they start
            state.passes = 0
        elif state.proof < ENOUGH_PROOF and (state.proof > 0 or _new_bits(words, at, stream, state, False)):
            state.table = -1
            count = note(out, count, at, frame, _RETIRED, 0.0, 0)
        elif not state.crc and _residual(payload, at, stream, state, tables, True) == expected:
            count = note(out, count, at, frame, _RETIRED, 0.0, 0)  # a byte outside the sum may have moved at last
        else:
            frame.marks |= FAULTY
            count = note(out, count, at, frame, _BROKEN, 0.4, 0)
    return count


def _explain(facts: Facts) -> str:
    learned: Any = facts.learned
    form = f"{FORMS[learned['checksum']].name}, byte {learned['checksum_byte']}"
    return f"{facts.name} failed its checksum ({form}) in {counted(facts.own.count, 'frame')}"


CHECK = Check(
    "checksum",
    "a checksum that does not match its payload",
    (
        Reason("broken-checksum", "checksum", Family.INJECTION, _explain, joins=True),
        Reason(
            "unproven-checksum",
            "unproven-checksum",
            Family.NOVELTY,
            _explain,
            novelty="left a checksum formula that the baseline was too still to prove",
        ),
    ),
    _inspect,
    _start,
)
