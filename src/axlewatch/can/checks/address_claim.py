"""J1939-81: another NAME claims the address of an ECU that is using it. The lower NAME wins and the ECU must stop."""

from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checks.check import Check, integers, j1939_buses, j1939_sources, per_bus
from axlewatch.can.frames import MAX_BUSES
from axlewatch.can.protocols import ADDRESS_CLAIM, NULL_ADDRESS, pdu_format, source_of
from axlewatch.can.traffic import NO_DATA
from axlewatch.core.compiled import Array, Table, kernel
from axlewatch.core.evidence import Facts, Family, Reason, note
from axlewatch.core.units import LONG_AGO, MILLISECOND, SECOND

_CONTEST = 250 * MILLISECOND  # the time that J1939-81 gives a rival to answer a claim
_IN_USE = 2 * SECOND
_CONFLICT, _NEW_CLAIM = range(2)


def _start(baseline: Baseline) -> tuple[Any, ...]:
    addresses = np.zeros((MAX_BUSES, 256), integers("name named heard"))
    addresses["heard"] = LONG_AGO
    for stream in baseline.streams:
        if pdu_format(int(stream["key"])) == ADDRESS_CLAIM and not stream["moved"].any():
            addresses[stream["bus"], source_of(int(stream["key"]))] = stream["resting"][0], True, LONG_AGO
    claims = per_bus(integers("time number key"))
    claims["time"] = LONG_AGO
    return addresses, claims, j1939_buses(baseline), j1939_sources(baseline)


@kernel
def _inspect(
    frames: Table,
    payload: Array,
    streams: Table,
    out: Table,
    addresses: Table,
    claims: Table,
    j1939: Array,
    ours: Array,
) -> int:
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        if not j1939[frame.bus] or pdu_format(frame.key) < 0 or frame.marks & NO_DATA:
            continue
        source = source_of(frame.key)
        address, claim = addresses[frame.bus, source], claims[frame.bus]
        if pdu_format(frame.key) != ADDRESS_CLAIM or frame.length != 8:
            address.heard = frame.now
        elif source == NULL_ADDRESS:  # "cannot claim": its sender has just lost the latest contest
            if frame.now - claim.time < 2 * _CONTEST:
                count = note(out, count, at, frame, _CONFLICT, 1.0, source_of(claim.key))
                finding = out[count - 1]
                finding.frame, finding.time, finding.key = claim.number, claim.time, claim.key
                finding.subject, claim.time = len(streams) + frame.bus, LONG_AGO
        else:
            in_use = ours[frame.bus, source] and frame.now - address.heard < _IN_USE
            if in_use and (frame.word == 0 or (address.named and frame.word != address.name)):
                count = note(out, count, at, frame, _CONFLICT, 1.0, source)
                out[count - 1].subject = len(streams) + frame.bus
                continue
            if in_use and not address.named:
                claim.time, claim.number, claim.key = frame.now, frame.number, frame.key
            if frame.slot >= len(streams):
                count = note(out, count, at, frame, _NEW_CLAIM, 0.0, source)
            address.name, address.named = frame.word, True
    return count


def _explain(facts: Facts) -> str:
    return f"{facts.name} claimed address 0x{facts.own.value:02X} under another NAME while its ECU was using it"


CHECK = Check(
    "address claim",
    "a J1939 address claimed from under its ECU",
    (
        Reason("address-conflict", "address-claim", Family.NETWORK, _explain),
        Reason("new-claim", "address-claim", Family.NOVELTY, _explain, novelty="claimed a J1939 address"),
    ),
    _inspect,
    _start,
)
