"""Fit a baseline to frames that are taken to be attack-free."""

from collections.abc import Sequence

import numpy as np

from axlewatch.can.baseline import MAX_STREAMS, STREAM, Baseline, Bus
from axlewatch.can.checks.flood import FLOOD_GAP
from axlewatch.can.fitting.checksum import fit_checksum
from axlewatch.can.fitting.counter import fit_counters
from axlewatch.can.fitting.payload import fit_bits, fit_opaque, step_costs
from axlewatch.can.fitting.senders import assign_senders, is_j1939, release_loners
from axlewatch.can.fitting.timing import fit_timing
from axlewatch.can.fitting.trace import BusTraffic, Trace
from axlewatch.can.frames import Frames
from axlewatch.can.protocols import in_diagnostic_range, manages_network
from axlewatch.core.compiled import Array, Record, Table
from axlewatch.core.errors import InputError
from axlewatch.core.units import SECOND

_MIN_FRAMES_OF_A_REGULAR = 5


def fit_baseline(
    captures: Sequence[Frames], names: Sequence[str], regulars_only: bool = False, busiest_only: bool = False
) -> Baseline:
    """`regulars_only` keeps just the streams that no flood or fuzzer could have made, to screen the captures with.

    `busiest_only` drops the rarest streams where there are too many, instead of refusing.
    """
    buses, tables, longest = [], [], 0
    costs: list[Array] = []
    for bus, name in enumerate(names):
        traffic = BusTraffic.gather(captures, bus)
        fitted = []
        most = MAX_STREAMS // len(names) if busiest_only else None
        for trace in traffic.traces(_MIN_FRAMES_OF_A_REGULAR if regulars_only else 1, most):
            stream = np.zeros(1, STREAM)[0]
            stream["bus"] = bus
            _fit_rhythm(trace, stream)
            presence = _presence(trace, stream) / max(traffic.active, 1)
            if not regulars_only or _is_regular(stream, presence):
                fitted.append((stream, presence, _fit_content(trace, stream)))
            if len(costs) + len(fitted) > MAX_STREAMS:
                raise InputError(f"more than {MAX_STREAMS:,} different IDs; is this traffic attack-free?")
        streams = np.array([stream for stream, _, _ in fitted], STREAM)
        j1939 = is_j1939(streams)
        if j1939:
            _mark_dialogue(streams, np.array([manages_network(key) for key in streams["key"].tolist()]))
        release_loners(streams, np.array([presence for _, presence, _ in fitted]))
        assign_senders(streams, j1939)
        buses.append(Bus(name, traffic.gap_limit, j1939))
        tables.append(streams)
        costs += [cost for _, _, cost in fitted]
        longest = max(longest, traffic.active)
    all_costs = np.array(costs, np.uint8).reshape(-1, 8, 256)
    return Baseline(tuple(buses), np.concatenate(tables, dtype=STREAM), all_costs, seconds=longest / SECOND)


def _fit_rhythm(trace: Trace, stream: Record) -> None:
    stream["key"], stream["frames"] = trace.key, len(trace)
    fit_bits(trace, stream)
    stream["dialogue"] = in_diagnostic_range(trace.key) and _is_segmented(trace)
    if not stream["dialogue"]:
        fit_timing(trace, stream)


def _fit_content(trace: Trace, stream: Record) -> Array:
    before, after = trace.pairs(1.5 * stream["period"] if stream["cyclic"] else np.inf)
    if not stream["dialogue"]:
        fit_opaque(before, after, stream)
        if stream["cyclic"]:
            fit_counters(before, after, stream)
        fit_checksum(trace, stream)
    return step_costs(before, after, stream)


def _is_segmented(trace: Trace) -> bool:
    """Nearly every frame starts as ISO 15765-2 requires, and some carry a request or an answer."""
    kind, size, service = trace.payload[:, 0] >> 4, trace.payload[:, 0] & 15, trace.payload[:, 1]
    single = (kind == 0) & (((size > 0) & (size < trace.length)) | (trace.length > 8)) & (service > 0)
    return bool((single | ((kind >= 1) & (kind <= 3))).mean() > 0.95 and (single | (kind == 1)).any())


def _presence(trace: Trace, stream: Record) -> int:
    """For how long the stream was running."""
    running = trace.gaps[trace.gaps < max(SECOND, 5 * stream["period"])]
    return int(running.sum() + stream["period"] * (np.count_nonzero(~trace.linked) + 1))


def _is_regular(stream: Record, presence: float) -> bool:
    if stream["period"] < FLOOD_GAP:
        return bool(stream["cyclic"] and presence > 0.9 and stream["moved"].any())
    return bool(stream["cyclic"] and presence > 0.5)


def _mark_dialogue(streams: Table, rows: Array) -> None:
    streams["dialogue"][rows] = True
    for name in ("cyclic", "period", "patience", "counters", "checksum", "checksum_keyed"):
        streams[name][rows] = 0
