"""J1939: torque, gear and brake commands from a new source, and floods of requests."""

from typing import Any

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, j1939_buses, j1939_sources, per_second, per_slot
from axlewatch.can.protocols import (
    BRAKE_COMMAND,
    GEARBOX_COMMAND,
    REQUEST,
    TORQUE_COMMAND,
    manages_network,
    pdu_format,
    source_of,
)
from axlewatch.can.traffic import DIALOGUE, FIRST, NO_DATA, UNSETTLED
from axlewatch.core.compiled import Array, Table, kernel
from axlewatch.core.evidence import Facts, Family, Reason, note
from axlewatch.core.units import MILLISECOND, SECOND, counted

_COMMAND_NAMES = {
    TORQUE_COMMAND: "torque or speed (TSC1)",
    GEARBOX_COMMAND: "gearbox (TC1)",
    BRAKE_COMMAND: "brake (XBR)",
}
_TRANSMISSION = 0x03
_OVERRIDE_MODE = 0b11
_LONGEST_SHIFT = 3 * SECOND
_IMPATIENT = 50 * MILLISECOND  # a responder has 200 ms
_COMMAND, _REQUEST_FLOOD = range(2)


def _start(baseline: Baseline) -> tuple[Any, ...]:
    return per_slot(baseline, integers("last since word")), j1939_buses(baseline), j1939_sources(baseline)


@kernel
def _inspect(
    frames: Table, payload: Array, streams: Table, out: Table, states: Table, j1939: Array, sources: Array
) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if not j1939[frame.bus] or frame.marks & NO_DATA:
            continue
        kind, state = pdu_format(frame.key), states[frame.slot]
        gap = SECOND if frame.marks & FIRST else frame.now - state.last
        if manages_network(frame.key):
            frame.marks |= DIALOGUE
        if kind == REQUEST:
            weight = 0.0 if gap > _IMPATIENT or frame.marks & UNSETTLED else 0.13 if frame.word == state.word else 0.01
            count = note(out, count, at, frame, _REQUEST_FLOOD, weight, frame.word & 0x3FFFF)
            state.last, state.word = frame.now, frame.word
        elif frame.slot >= len(streams) and (
            kind == TORQUE_COMMAND or kind == GEARBOX_COMMAND or kind == BRAKE_COMMAND
        ):
            frame.marks |= DIALOGUE
            if kind == TORQUE_COMMAND and frame.word & _OVERRIDE_MODE == 0:
                continue  # it leaves the engine alone
            state.since = frame.now if gap > 200 * MILLISECOND else state.since
            state.last = frame.now
            # An automatic gearbox takes over the engine at every shift, which a parked baseline never shows.
            shifting = (
                kind == TORQUE_COMMAND and source_of(frame.key) == _TRANSMISSION and sources[frame.bus, _TRANSMISSION]
            )
            hostile = not shifting or frame.now - state.since > _LONGEST_SHIFT
            count = note(out, count, at, frame, _COMMAND, 1.0 if hostile else 0.0, kind << 8 | source_of(frame.key))
    return count


def _explain_command(facts: Facts) -> str:
    kind, source = divmod(facts.own.value, 256)
    commands = counted(facts.own.count, f"{_COMMAND_NAMES[kind]} command")
    return f"{facts.name} carried {commands} from address 0x{source:02X}, which sent none in the baseline"


def _explain_flood(facts: Facts) -> str:
    own = facts.own
    return f"{facts.name} sent {own.count:,} requests, {per_second(own):,.0f} a second, for PGN {own.value}"


CHECK = Check(
    "J1939 commands",
    "J1939 commands from a new source, and request floods",
    (
        Reason(
            "new-commander",
            "j1939-command",
            Family.INJECTION,
            _explain_command,
            patient=True,
            novelty="gave J1939 commands",
        ),
        Reason(
            "request-flood",
            "request-flood",
            Family.INJECTION,
            _explain_flood,
            memory=SECOND // 2,
            patient=True,
            engulfs=True,
        ),
    ),
    _inspect,
    _start,
)
