"""UDS and OBD requests that change an ECU or search for a way in. Reading values and fault codes is a novelty."""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, per_slot
from axlewatch.can.frames import ERROR_KEY
from axlewatch.can.protocols import in_diagnostic_range
from axlewatch.can.traffic import DIALOGUE, FIRST, NO_DATA, SEGMENT
from axlewatch.core.compiled import Array, Record, Table, helper, kernel, signed
from axlewatch.core.evidence import Facts, Family, Reason, note
from axlewatch.core.units import SECOND, counted, spoken

_SINGLE, _OPENING, _CONSECUTIVE, _FLOW_CONTROL = range(4)  # ISO 15765-2 frame types
_SESSION_CONTROL, _ECU_RESET, _READ_DATA, _SECURITY_ACCESS, _REFUSAL, _ANSWER = 0x10, 0x11, 0x22, 0x27, 0x7F, 0x40
_PROGRAMMING_SESSIONS = (0x02, 0x85)  # UDS, KWP2000
_POLLING, _RESET, _UNLOCK, _PROGRAMMING, _TAMPERING, _SCANNING = range(6)

_PROGRAMMING_SERVICES = {0x34: "download", 0x35: "upload", 0x36: "data transfer", 0x38: "file transfer"}
_TAMPERING_SERVICES = {0x28: "communication control", 0x2E: "data write", 0x2F: "I/O control", 0x3D: "memory write"}
_SERVICE_NAMES = {_SESSION_CONTROL: "programming session", **_PROGRAMMING_SERVICES, **_TAMPERING_SERVICES}
_REASON_OF_SERVICE = np.full(256, _POLLING)
_REASON_OF_SERVICE[[_ECU_RESET, _SECURITY_ACCESS]] = _RESET, _UNLOCK
_REASON_OF_SERVICE[list(_PROGRAMMING_SERVICES)] = _PROGRAMMING
_REASON_OF_SERVICE[list(_TAMPERING_SERVICES)] = _TAMPERING
_IS_REQUEST = np.isin(np.arange(256), [*range(0x01, 0x3F), *range(0x81, 0x88)])

_ADDRESSES_TO_PROVE, _STEPS_TO_PROVE = 32, 16
_ADDRESS_SWEEP, _SERVICE_SWEEP, _IDENTIFIER_SWEEP = range(3)


def _start(baseline: Baseline) -> tuple[Any, ...]:
    return (per_slot(baseline, integers("next_piece bytes_left service identifier")),)


@helper
def _is_padding(payload: Array, at: int, start: int, length: int) -> bool:
    same = True
    for index in range(start + 1, length):
        same &= payload[at, index] == payload[at, start]
    return same


@helper
def locate_message(payload: Array, at: int, length: int) -> tuple[int, int]:
    """Where the service byte of a single or opening frame is and the message's size; (0, 0) for other frames."""
    kind, size = payload[at, 0] >> 4, signed(payload[at, 0] & 15)
    if kind == _SINGLE and 0 < size < min(length, 8):
        return 1, int(size)
    if kind == _SINGLE and size == 0 and length > 8 and 0 < payload[at, 1] <= length - 2:
        return 2, signed(payload[at, 1])
    if kind == _OPENING and length >= 8 and size << 8 | payload[at, 1] >= length:
        return 2, int(size << 8 | payload[at, 1])
    return 0, 0


@helper
def _sweep(frame: Record, state: Record, service: int, identifier: int) -> tuple[int, float]:
    if frame.marks & FIRST:
        return _ADDRESS_SWEEP, 1 / _ADDRESSES_TO_PROVE
    # OBD modes 1 to 10 are asked in order by every scan tool.
    if service == state.service + 1 and service > 0x0A:
        return _SERVICE_SWEEP, 1 / _STEPS_TO_PROVE
    if service == state.service >= _SESSION_CONTROL and identifier == state.identifier + 1:
        return _IDENTIFIER_SWEEP, 1 / _STEPS_TO_PROVE / 2
    # Polling comes back to where it began; a search does not.
    return _IDENTIFIER_SWEEP, -1.0 if service == state.service and identifier < state.identifier else 0.0


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table, states: Table) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        known = frame.slot < len(streams)
        if (known and streams[frame.slot].cyclic) or frame.key == ERROR_KEY:
            continue
        state, length, head = states[frame.slot], frame.length, payload[at, 0]
        if frame.marks & FIRST:
            state.bytes_left = state.service = 0
        if length < 2 or frame.marks & NO_DATA:
            continue
        start, size = locate_message(payload, at, length)
        if head == 0x20 | state.next_piece and state.bytes_left > 0:
            frame.marks |= SEGMENT | DIALOGUE
            state.next_piece, state.bytes_left = state.next_piece + 1 & 15, state.bytes_left - (length - 1)
            continue
        if head >> 4 == _OPENING:
            state.next_piece, state.bytes_left = 1, size - (length - 2)
        if not in_diagnostic_range(frame.key):
            continue
        if 0x30 <= head <= 0x32 and _is_padding(payload, at, 3, length):
            frame.marks |= DIALOGUE
        service = signed(payload[at, start])
        is_request = _IS_REQUEST[service] and _is_padding(payload, at, start + size, length)
        if not start or not (is_request or service == _REFUSAL or _IS_REQUEST[service - _ANSWER & 0xFF]):
            continue
        if known and not streams[frame.slot].dialogue and streams[frame.slot].frames >= 20:
            continue  # ordinary data that happens to live in this range
        frame.marks |= DIALOGUE
        if not known:
            count = note(out, count, at, frame, _POLLING, 0.0, service)
        if not is_request:
            continue
        option = signed(payload[at, start + 1]) if size > 1 else 0
        identifier = option << 8 | payload[at, start + 2] if size > 2 else option
        reason = _REASON_OF_SERVICE[service]
        if service == _SESSION_CONTROL and (
            option & 0x7F == _PROGRAMMING_SESSIONS[0] or option == _PROGRAMMING_SESSIONS[1]
        ):
            reason = _PROGRAMMING
        if reason != _POLLING:
            count = note(out, count, at, frame, reason, 1.0, service)
        sweep, weight = _sweep(frame, state, service, identifier)
        if weight and not (known and sweep == _ADDRESS_SWEEP):
            count = note(out, count, at, frame, _SCANNING, weight, sweep)
            if sweep == _ADDRESS_SWEEP:
                out[count - 1].subject = len(streams) + frame.bus
        state.service, state.identifier = service, identifier
    return count


def _asked(what: str) -> Any:
    def explain(facts: Facts) -> str:
        name = what or _SERVICE_NAMES[facts.own.value]
        return f"{facts.name} requested {name} (service 0x{facts.own.value:02X}) {counted(facts.own.count, 'time')}"

    return explain


def _explain_scan(facts: Facts) -> str:
    within = spoken(facts.total.last - facts.total.first)
    if facts.own.value == _ADDRESS_SWEEP:
        return f"diagnostic requests probed {facts.ids:,} different IDs in {within}"
    what = "services" if facts.own.value == _SERVICE_SWEEP else "identifiers"
    return f"{facts.name} stepped through {facts.own.count:,} diagnostic {what} in {within}"


CHECK = Check(
    "diagnostics",
    "ECU reset, security access, programming, writing and scanning over UDS or OBD",
    (
        Reason("polling", "diagnostics", Family.NOVELTY, _explain_scan, novelty="carried diagnostic messages"),
        Reason("ecu-reset", "diagnostic-reset", Family.DIAGNOSTICS, _asked("an ECU reset")),
        Reason("security-access", "diagnostic-security-access", Family.DIAGNOSTICS, _asked("security access")),
        Reason("programming", "diagnostic-programming", Family.DIAGNOSTICS, _asked("")),
        Reason("tampering", "diagnostic-write", Family.DIAGNOSTICS, _asked("")),
        Reason("scanning", "diagnostic-scan", Family.DIAGNOSTICS, _explain_scan, memory=60 * SECOND),
    ),
    _inspect,
    _start,
)
