"""What is on a bus: IDs, rhythms, signals, ECUs and load."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checksum_forms import FORMS
from axlewatch.can.frames import ERROR, FD, LENGTH_OF_CODE, REMOTE, Frames, id_text
from axlewatch.can.load import seconds_on_bus
from axlewatch.can.signals.dbc import Message
from axlewatch.can.signals.field import EVERY_PAGE, Field, Kind, Signal
from axlewatch.core.compiled import Record
from axlewatch.core.units import MILLISECOND, SECOND, to_seconds


@dataclass(frozen=True)
class SignalSummary:
    name: str
    kind: str  # constant, counter, checksum, flag, enum, physical, multiplexer or opaque
    start: int  # as a DBC gives it
    width: int
    big_endian: bool
    signed: bool
    page: int | None  # the multiplexer's value, if it depends on one
    low: float | None
    high: float | None
    unit: str
    partners: tuple[str, ...]  # signals that it is checked against


@dataclass(frozen=True)
class IdSummary:
    id: str
    ecu: str
    frames: int
    lengths: tuple[int, ...]
    rhythm: str  # cyclic, event or dialogue
    period_ms: float | None
    jitter_ms: float | None
    checksum: str
    signals: list[SignalSummary]


@dataclass(frozen=True)
class BusSummary:
    name: str
    j1939: bool
    frames: int
    fd_frames: int
    remote_frames: int
    error_frames: int
    seconds: float
    distinct_ids: int
    load: float | None  # share of the time that the bus was busy; needs the bit rate
    peak_load: float | None  # in the busiest second
    ids: list[IdSummary]


@dataclass(frozen=True)
class Inspection:
    file: str
    format: str
    buses: list[BusSummary]
    notices: list[str]


def summarise_bus(frames: Frames, baseline: Baseline, bus: int, bitrate: int | None, data_bitrate: int) -> BusSummary:
    steps = np.diff(frames.time, prepend=frames.time[0])
    elapsed = np.cumsum(np.where((steps < 0) | (steps > baseline.buses[bus].gap_limit), 0, steps))
    seconds, load, peak = to_seconds(elapsed[-1]), None, None
    if bitrate and seconds:
        busy = np.bincount(elapsed // SECOND, seconds_on_bus(frames.flags, frames.length, bitrate, data_bitrate))
        load = float(busy.sum()) / seconds
        peak = max(load, float(busy.max()))
    fd, remote, errors = (int(np.count_nonzero(frames.flags & flag)) for flag in (FD, REMOTE, ERROR))
    distinct = len(np.unique(frames.keys)) - (errors > 0)
    ids = [_summarise_id(baseline, number) for number in np.flatnonzero(baseline.streams["bus"] == bus).tolist()]
    name, j1939 = frames.buses[bus], baseline.buses[bus].j1939
    return BusSummary(name, j1939, len(frames), fd, remote, errors, seconds, distinct, load, peak, ids)


def draft_messages(baseline: Baseline) -> Iterator[Message]:
    """A DBC has one message for each ID, so where buses share one, the first bus's stands."""
    for number in np.sort(np.unique(baseline.streams["key"], return_index=True)[1]).tolist():
        stream = baseline.streams[number]
        key, signals, taken = int(stream["key"]), [], set[tuple[int, int]]()
        for signal in map(baseline.signals.signal, baseline.signals.of_stream(number)):
            bits = {(signal.page, bit) for bit in signal.field.bits}
            if taken.isdisjoint(bits):  # a user's DBC may overlap its signals, which other tools refuse
                taken |= bits
                signals.append(replace(signal, name=_name(signal)))
        period = round(int(stream["period"]) / MILLISECOND) if stream["cyclic"] else 0
        yield Message(key, f"ID_{id_text(key)[2:]}", int(stream["length"]), _ecu(baseline, stream), signals, period)


def _name(signal: Signal) -> str:
    page = "" if signal.page == EVERY_PAGE else f"_m{signal.page}"
    return signal.name + page if signal.name else f"{signal.kind.name.lower()}_{signal.field.dbc_start}{page}"


def _ecu(baseline: Baseline, stream: Record) -> str:
    """As a DBC can name it."""
    return re.sub(" (group |0x)", "_", baseline.sender_name(int(stream["sender"])))


def _summarise_id(baseline: Baseline, number: int) -> IdSummary:
    stream, tables = baseline.streams[number], baseline.signals
    cyclic = bool(stream["cyclic"])
    signals = [_summarise_signal(baseline, index) for index in tables.of_stream(number)]
    used = {bit for index in tables.of_stream(number) for bit in tables.signal(index).field.bits}
    for (byte, free), run in groupby(range(8 * int(stream["length"])), lambda bit: (bit // 8, bit not in used)):
        if free and not stream["dialogue"]:
            bits = list(run)
            value = int(Field(byte, bits[0] % 8, len(bits)).read(stream["resting"].view(np.uint8)[None])[0])
            place = (bits[0], len(bits), False, False, None)
            signals.append(SignalSummary(f"constant_{bits[0]}", "constant", *place, value, value, "", ()))
    return IdSummary(
        id=id_text(int(stream["key"])),
        ecu=_ecu(baseline, stream),
        frames=int(stream["frames"]),
        lengths=tuple(length for code, length in enumerate(LENGTH_OF_CODE.tolist()) if stream["lengths"] >> code & 1),
        rhythm="cyclic" if cyclic else "dialogue" if stream["dialogue"] else "event",
        period_ms=round(int(stream["period"]) / MILLISECOND, 3) if cyclic else None,
        jitter_ms=round(int(stream["jitter"]) / MILLISECOND, 3) if cyclic else None,
        checksum=f"byte {stream['checksum_byte']} {FORMS[stream['checksum']].name}" if stream["checksum"] else "",
        signals=sorted(signals, key=lambda signal: (signal.page is not None, signal.page, signal.start)),
    )


def _summarise_signal(baseline: Baseline, index: int) -> SignalSummary:
    tables = baseline.signals
    signal, row, members = tables.signal(index), tables.rows[index], tables.members
    field = signal.field
    ends = sorted(round(int(row[end]) * signal.scale + signal.offset, 6) for end in ("low", "high"))
    low, high = ends if signal.kind in (Kind.FLAG, Kind.ENUM, Kind.PHYSICAL) else (None, None)
    grouped = members["signal"][np.isin(members["group"], members["group"][members["signal"] == index])]
    related = sorted({*tables.pairs["partner"][tables.pairs["signal"] == index].tolist(), *grouped.tolist()} - {index})
    keys = baseline.streams["key"][tables.rows["stream"][related]].tolist()
    partners = tuple(f"{id_text(key)} {_name(tables.signal(other))}" for key, other in zip(keys, related, strict=True))
    place = (field.dbc_start, field.width, field.big_endian, field.signed, None if signal.page < 0 else signal.page)
    return SignalSummary(_name(signal), signal.kind.name.lower(), *place, low, high, signal.unit, partners)
