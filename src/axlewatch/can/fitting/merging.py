"""Combine an old baseline with one fitted to new captures, so that the result accepts both."""

from dataclasses import replace

import numpy as np

from axlewatch.can.baseline import FIRST_CLOCK, NO_SENDER, RARE_FRAMES, STREAM, Baseline
from axlewatch.can.checks.checksum import ENOUGH_PROOF
from axlewatch.can.checksum_forms import FORMS, residuals
from axlewatch.can.fitting.merging_signals import merge_signals
from axlewatch.can.fitting.streams import require_room
from axlewatch.can.frames import MAX_BUSES
from axlewatch.can.retiming import OTHER_PACE, ROOM_FOR_TWO
from axlewatch.core.compiled import Array, Record, Table

_THIN = 24  # frames
_TIMING = ["cyclic", "period", "expected_period", "jitter", "margin", "patience", "clock_period", "clock_error"]
_COUNTER = [name for name in STREAM.names or () if name.startswith("counter")]
_CHECKSUM = [name for name in STREAM.names or () if name.startswith("checksum")]


def merge_baselines(old: Baseline, new: Baseline) -> Baseline:
    """Bus numbers must already agree. The old streams keep their places."""
    places = [old.index_of(int(stream["bus"]), int(stream["key"])) for stream in new.streams]
    added = np.array([place is None for place in places], np.bool_)
    streams = np.concatenate([old.streams, new.streams[added]], dtype=STREAM)
    costs = np.concatenate([old.step_costs, new.step_costs[added]])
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
    numbers = np.array([place or 0 for place in places], np.int64)
    numbers[added] = np.arange(len(old.streams), len(streams))
    _merge_senders(streams, new.streams, numbers, added)
    signals, context = merge_signals(old, new, numbers)
    require_room(len(streams), len(signals.rows))
    peaks = {name: np.insert(peak, [-MAX_BUSES] * added.sum(), 0) for name, peak in old.peaks.items()}
    merged = replace(old, buses=tuple(buses), streams=streams, step_costs=costs, peaks=peaks, nodes=new.nodes)
    return replace(merged, signals=signals, context=context, seconds=old.seconds + new.seconds)


def with_new_firmware(old: Baseline, new: Baseline) -> tuple[Baseline, Array]:
    """Only the cycles that have changed and the IDs that are new, so no known ID's payload is trusted any further.

    Also says for each stream whether it is one of those.
    """
    places = [old.index_of(int(stream["bus"]), int(stream["key"])) for stream in new.streams]
    added = np.array([place is None for place in places], np.bool_) & (new.streams["frames"] >= RARE_FRAMES)
    signals = new.signals.selected(np.flatnonzero(added[new.signals.rows["stream"]]))
    signals.rows["stream"] = (np.cumsum(added) - 1)[signals.rows["stream"]]
    newcomers = replace(new, streams=new.streams[added], step_costs=new.step_costs[added], signals=signals, context={})
    merged = merge_baselines(old, replace(newcomers, buses=(*old.buses, *new.buses[len(old.buses) :])))
    changed = np.arange(len(merged.streams)) >= len(old.streams)
    for place, fitted in zip(places, new.streams, strict=True):
        if place is not None and fitted["cyclic"] and (stream := merged.streams[place])["cyclic"]:
            changed[place] = abs(fitted["period"] / stream["period"] - 1) > OTHER_PACE and fitted["frames"] >= _THIN
            # Only a counter proves that no second sender is filling in. Without one, each scan must check that anew.
            if changed[place] and ROOM_FOR_TWO * fitted["period"] < stream["period"] and not fitted["counters"]:
                stream["expected_period"] = fitted["period"]
            elif changed[place]:
                _take(stream, fitted, [*_TIMING, "heartbeat_rest"])
    return replace(merged, seconds=old.seconds), changed


def _merge_senders(streams: Table, new: Table, numbers: Array, added: Array) -> None:
    """Clocks drift between sessions, so a new ID joins the old ID that it shared a clock with in the new captures."""
    named = (new["sender"] != NO_SENDER) & (new["sender"] < FIRST_CLOCK)
    streams["sender"][numbers[named]] = new["sender"][named]
    unused = max(FIRST_CLOCK, streams["sender"].max(initial=0) + 1)
    for index in np.flatnonzero(added & (new["sender"] >= FIRST_CLOCK)):
        kin = numbers[~added & (new["sender"] == new["sender"][index]) & (new["bus"] == new["bus"][index])]
        fresh = unused + new["sender"][index] - FIRST_CLOCK
        streams["sender"][numbers[index]] = streams["sender"][kin[0]] if len(kin) else fresh


def _merge_stream(stream: Record, new: Record) -> None:
    if stream["frames"] < _THIN <= new["frames"]:
        same_length = stream["length"] == new["length"]
        _take(stream, new, [*_TIMING, "dialogue", "longest_run", *(_COUNTER + _CHECKSUM if same_length else ())])
    elif new["frames"] >= _THIN:
        runs = stream["longest_run"], new["longest_run"]
        stream["longest_run"] = max(runs) if min(runs) else 0
        stream["heartbeat"] = stream["heartbeat"] | new["heartbeat"] if stream["heartbeat"] & new["heartbeat"] else 0
        stream["heartbeat_rest"] = max(stream["heartbeat_rest"], new["heartbeat_rest"])
        _merge_timing(stream, new)
        comparable = stream["length"] == new["length"] and not stream["checksum_keyed"] and not new["checksum_keyed"]
        unproven = stream["checksum"] and stream["checksum_proof"] < ENOUGH_PROOF
        if comparable and (unproven or _fits_resting_payload(new, stream)):
            _take(stream, new, _CHECKSUM)
    stream["moved"] |= new["moved"] | (stream["resting"] ^ new["resting"])
    stream["resting"] &= ~stream["moved"]
    stream["calm"] &= new["calm"]
    for name in ("opaque", "lengths", "content", "noise"):
        stream[name] |= new[name]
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
