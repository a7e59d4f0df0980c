"""J1939-21 transport protocol: transfers that read past their message, or that are kept open to block others."""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, j1939_buses
from axlewatch.can.protocols import EVERYONE, TRANSPORT_CONTROL, TRANSPORT_DATA, destination_of, pdu_format, source_of
from axlewatch.can.traffic import NO_DATA, SEGMENT, UNSETTLED
from axlewatch.core.compiled import Array, Record, Table, helper, kernel
from axlewatch.core.evidence import Facts, Family, Reason, note
from axlewatch.core.units import SECOND, counted

_REQUEST_TO_SEND, _CLEAR_TO_SEND, _FINISHED, _ANNOUNCE, _ABORT = 16, 17, 19, 32, 255
_MAX_MESSAGE = 1785
_MAX_RETRANSMISSIONS = 2
_MAX_HOLDS = 10  # a receiver that is busy repeats its hold every half second
_FORGOTTEN = 5 * SECOND

_FINE, _BAD_SIZE, _PAST_THE_END, _ASKS_AGAIN, _HELD_OPEN = range(5)
_ABUSES = {
    _BAD_SIZE: "announced a size that does not match its packets",
    _PAST_THE_END: "asked for or sent packets past the end of the announced message",
    _ASKS_AGAIN: "kept a transfer open by asking for the same packets again and again",
    _HELD_OPEN: "kept a transfer open without taking any data",
}
_TRANSFER = np.dtype([("last", "i8"), *((name, "i2") for name in ("packets", "sent", "furthest", "stalls"))])


def _start(baseline: Baseline) -> tuple[Any, ...]:
    return np.zeros((len(baseline.buses), 256, 256), _TRANSFER), j1939_buses(baseline)


@helper
def _clear_to_send(transfer: Record, packets: int, first: int) -> int:
    if packets == 0:
        transfer.stalls += 1
        return _HELD_OPEN if transfer.stalls > _MAX_HOLDS else _FINE
    if first == 0 or first > transfer.packets:
        return _PAST_THE_END
    # Some stacks offer a bigger window than is left, so that alone is no abuse.
    transfer.stalls = transfer.stalls + 1 if first <= transfer.furthest else 0
    transfer.sent = first - 1
    return _ASKS_AGAIN if transfer.stalls > _MAX_RETRANSMISSIONS else _FINE


@helper
def _control(frame: Record, message: Array, transfers: Table) -> int:
    source, destination = source_of(frame.key), destination_of(frame.key)
    outgoing, incoming = transfers[frame.bus, source, destination], transfers[frame.bus, destination, source]
    if message[0] == _REQUEST_TO_SEND or message[0] == _ANNOUNCE:
        size = message[1] | message[2] << 8
        outgoing.last, outgoing.packets = frame.now, message[3]
        outgoing.sent = outgoing.furthest = outgoing.stalls = 0
        return _BAD_SIZE if size > _MAX_MESSAGE or not 0 <= 7 * message[3] - size <= 7 else _FINE
    if message[0] == _CLEAR_TO_SEND and incoming.packets and frame.now - incoming.last < _FORGOTTEN:
        incoming.last = frame.now
        return _clear_to_send(incoming, message[1], message[2])
    if message[0] == _FINISHED or message[0] == _ABORT:
        incoming.packets = 0
        outgoing.packets = 0 if message[0] == _ABORT and destination != EVERYONE else outgoing.packets
    return _FINE


@kernel
def _inspect(frames: Table, payload: Array, streams: Table, out: Table, transfers: Table, j1939: Array) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if not j1939[frame.bus] or frame.length != 8 or frame.marks & NO_DATA:
            continue
        if pdu_format(frame.key) == TRANSPORT_CONTROL:
            abuse = _control(frame, payload[at], transfers)
            if abuse != _FINE and not frame.marks & UNSETTLED:
                count = note(out, count, at, frame, 0, 0.55 if abuse == _BAD_SIZE else 1.0, abuse)
        elif pdu_format(frame.key) == TRANSPORT_DATA:
            transfer, packet = transfers[frame.bus, source_of(frame.key), destination_of(frame.key)], payload[at, 0]
            # A logger that missed the opening, or a whole message, sees packets that belong to nothing it knows.
            follows = packet == transfer.sent + 1
            if follows:
                frame.marks |= SEGMENT
                if transfer.packets and packet > transfer.packets and frame.now - transfer.last < SECOND:
                    count = note(out, count, at, frame, 0, 0.3, _PAST_THE_END)
            elif destination_of(frame.key) == EVERYONE:
                transfer.packets = 0
            transfer.last, transfer.sent, transfer.furthest = frame.now, packet, max(transfer.furthest, packet)
    return count


def _explain(facts: Facts) -> str:
    return f"{facts.name} {_ABUSES[facts.own.value]} ({counted(facts.own.count, 'frame')})"


CHECK = Check(
    "J1939 transport",
    "J1939 transfers that read past their message or are kept open",
    (Reason("transport-abuse", "transport-abuse", Family.NETWORK, _explain),),
    _inspect,
    _start,
)
