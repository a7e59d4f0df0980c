"""Combine an old baseline with one fitted to new captures, so that the result accepts both."""

from dataclasses import replace

import numpy as np

from axlewatch.can.baseline import MAX_STREAMS, STREAM, Baseline
from axlewatch.can.checks.checksum import ENOUGH_PROOF
from axlewatch.can.checksum_forms import FORMS, residuals
from axlewatch.can.fitting.senders import assign_senders
from axlewatch.can.frames import MAX_BUSES
from axlewatch.core.compiled import Record
from axlewatch.core.errors import InputError

_THIN = 24  # frames
_TIMING = ["cyclic", "period", "jitter", "margin", "patience", "clock_period", "clock_error"]
_COUNTER = [name for name in STREAM.names or () if name.startswith("counter")]
_CHECKSUM = [name for name in STREAM.names or () if name.startswith("checksum")]


def merge_baselines(old: Baseline, new: Baseline) -> Baseline:
    """Bus numbers must already agree. The old streams keep their places."""
    places = [old.index_of(int(stream["bus"]), int(stream["key"])) for stream in new.streams]
    added = np.array([place is None for place in places], np.bool_)
    streams = np.concatenate([old.streams, new.streams[added]], dtype=STREAM)
    costs = np.concatenate([old.step_costs, new.step_costs[added]])
    if len(streams) > MAX_STREAMS:
        raise InputError(f"more than {MAX_STREAMS:,} different IDs; is this traffic attack-free?")
    for index, place in enumerate(places):
        if place is not None:
            if streams[place]["frames"] < _THIN:
                costs[place] = new.step_costs[index]
            elif new.streams[index]["frames"] >= _THIN:
                costs[place] = np.minimum(costs[place], new.step_costs[index])
            _merge_stream(streams[place], new.streams[index])
    buses = list(new.buses)
    for number, bus in enumerate(old.buses):
        latest = new.buses[number]
        buses[number] = replace(bus, gap_limit=max(bus.gap_limit, latest.gap_limit), j1939=bus.j1939 or latest.j1939)
    for number, bus in enumerate(buses):
        on_bus = streams[streams["bus"] == number]
        assign_senders(on_bus, bus.j1939)
        streams["sender"][streams["bus"] == number] = on_bus["sender"]
    peaks = {name: np.insert(peak, [-MAX_BUSES] * added.sum(), 0) for name, peak in old.peaks.items()}
    return Baseline(tuple(buses), streams, costs, peaks, old.seconds + new.seconds, old.bitrate)


def _merge_stream(stream: Record, new: Record) -> None:
    if stream["frames"] < _THIN <= new["frames"]:
        _take(stream, new, [*_TIMING, *_COUNTER, *_CHECKSUM, "length", "dialogue"])
    elif new["frames"] >= _THIN:
        _merge_timing(stream, new)
        comparable = stream["length"] == new["length"] and not stream["checksum_keyed"] and not new["checksum_keyed"]
        unproven = stream["checksum"] and stream["checksum_proof"] < ENOUGH_PROOF
        if comparable and (unproven or _fits_resting_payload(new, stream)):
            _take(stream, new, _CHECKSUM)
    stream["moved"] |= new["moved"] | (stream["resting"] ^ new["resting"])
    stream["resting"] &= ~stream["moved"]
    stream["calm"] &= new["calm"]
    stream["opaque"] |= new["opaque"]
    stream["lengths"] |= new["lengths"]
    stream["frames"] += new["frames"]


def _merge_timing(stream: Record, new: Record) -> None:
    if not stream["cyclic"]:
        stream["period"] = min(stream["period"], new["period"])
    elif new["cyclic"]:
        patience = max(stream["patience"], new["patience"]) if stream["patience"] and new["patience"] else 0
        if new["period"] < 0.9 * stream["period"]:  # a faster mode; the slower one then merely looks late
            _take(stream, new, _TIMING)
        elif new["period"] < 1.1 * stream["period"]:
            for name in ("jitter", "margin"):
                stream[name] = max(stream[name], new[name])
        stream["patience"] = patience


def _fits_resting_payload(rule: Record, stream: Record) -> bool:
    """Old captures without a checksum have refuted one, unless their payload never moved."""
    if not rule["checksum"] or stream["moved"].any():
        return False
    payload = stream["resting"].view(np.uint8)[None, : stream["length"]]
    return bool(residuals(FORMS[rule["checksum"]], payload, int(rule["checksum_byte"])) == rule["checksum_constant"][0])


def _take(stream: Record, new: Record, names: list[str]) -> None:
    for name in names:
        stream[name] = new[name]
