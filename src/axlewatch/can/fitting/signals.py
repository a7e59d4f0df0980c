"""Fit the signals of one bus: where they are, how each moves, and which belong together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from axlewatch.can.fitting.behaviour import fit_behaviour, longest_run
from axlewatch.can.fitting.groups import fit_groups
from axlewatch.can.fitting.heartbeat import fit_heartbeat
from axlewatch.can.fitting.pairs import fit_pairs
from axlewatch.can.fitting.trace import BusTraffic, Trace
from axlewatch.can.signals.discovery import draft_signals, mask_of, protection, settle_byte_order
from axlewatch.can.signals.field import DATA_KINDS, EVERY_PAGE, Kind, Signal
from axlewatch.can.signals.tables import SIGNAL, SignalTables, signal_row
from axlewatch.core.compiled import Array, Record, Table
from axlewatch.core.progress import tracked
from axlewatch.core.units import MILLISECOND, SECOND

_SAMPLE_STEP = 100 * MILLISECOND
_LEAST_STUDY = 8 * SECOND  # a shorter look at an ID says too little of how its signals move
_UNSTUDIED_MARGIN = 20
_MAX_PAIR_SAMPLES = 12_000
_SLOWEST_RELATED = 250 * MILLISECOND


def fit_signals(
    traffic: BusTraffic, traces: Sequence[Trace], streams: Table, given: Sequence[Sequence[Signal]]
) -> SignalTables:
    """Also fills in each stream's `content`, `noise`, `longest_run` and heartbeat."""
    drafts = [draft_signals(*each) for each in zip(tracked("finding signals", traces), streams, given, strict=True)]
    grid = np.arange(0, traffic.active, _SAMPLE_STEP)
    signals, samples = [], {}
    rows: list[Record] = []
    for number, (trace, own) in enumerate(zip(traces, settle_byte_order(drafts), strict=True)):
        stream, usual = streams[number], trace.of_usual_length
        selector = next((signal.field for signal in own if signal.kind == Kind.MULTIPLEXER), None)
        pages = selector.read(usual.payload) if selector else None
        studied = stream["cyclic"] and len(usual) * stream["period"] >= _LEAST_STUDY
        related = studied and stream["period"] <= _SLOWEST_RELATED
        latest, fresh = _latest_frames(traffic.elapsed(usual), grid, stream) if related else (grid, grid)
        consecutive = usual.linked & (np.diff(usual.time) <= (2.5 * stream["period"] if stream["cyclic"] else np.inf))
        for signal in own:
            row = signal_row(signal, number)
            if signal.kind in DATA_KINDS and signal.page == EVERY_PAGE:
                values = signal.field.read(usual.payload)
                fit_behaviour(values, consecutive, row)
                if signal.name:  # a DBC leaves no doubt about whose the high bits are
                    row["seen_width"] = signal.field.width
                if not studied:
                    row["step"], row["longest_run"], row["noisy"] = _UNSTUDIED_MARGIN * row["step"], 0, False
                if related:
                    real = fresh & ~np.isin(values[latest], row["placeholders"])
                    samples[len(rows)] = np.where(real, values[latest], np.nan)
            elif signal.kind in DATA_KINDS and (values := signal.field.read(usual.payload[pages == signal.page])).size:
                row["low"], row["high"], row["changes"] = values.min(), values.max(), np.count_nonzero(np.diff(values))
            signals.append(signal)
            rows.append(row)
        own_rows = rows[len(rows) - len(own) :]
        _fit_content(usual, stream, own, own_rows)
        if studied:
            meters = [signal for signal, row in zip(own, own_rows, strict=True) if _is_meter(signal, row)]
            fit_heartbeat(usual, stream, mask_of([*protection(stream), *meters], usual.payload.shape[1]))
    names, units = tuple(signal.name for signal in signals), tuple(signal.unit for signal in signals)
    return _related(SignalTables(np.array(rows, SIGNAL), names, units), samples, traffic.seams // _SAMPLE_STEP)


def _is_meter(signal: Signal, row: Record) -> bool:
    """Distance and fuel used tick steadily in a steady drive, and stop when the car or the injection does."""
    return signal.kind in (Kind.PHYSICAL, Kind.COUNTER) and signal.field.width > 4 and not row["two_way"]


def _latest_frames(elapsed: Array, grid: Array, stream: Record) -> tuple[Array, Array]:
    latest = np.maximum(np.searchsorted(elapsed, grid, "right") - 1, 0)
    return latest, abs(grid - elapsed[latest]) < 3 * stream["period"] + _SAMPLE_STEP


def _fit_content(trace: Trace, stream: Record, signals: Sequence[Signal], rows: Sequence[Record]) -> None:
    """The payload as a whole, less what an attacker would keep running."""
    width = trace.payload.shape[1]
    content = mask_of([s for s in signals if s.kind in DATA_KINDS and s.page == EVERY_PAGE], width).view(np.int64)
    noisy = [s for s, row in zip(signals, rows, strict=True) if s.kind == Kind.PHYSICAL and row["noisy"]]
    stream["content"][: len(content)], stream["noise"][: len(content)] = content, mask_of(noisy, width).view(np.int64)
    words = trace.payload.view(np.int64) & content
    starts = np.flatnonzero((words[1:] != words[:-1]).any(axis=1)) + 1
    stream["longest_run"] = longest_run(starts, len(words)) if noisy else 0


def _related(tables: SignalTables, samples: dict[int, Array], seams: Array) -> SignalTables:
    if not samples:
        return tables
    indices, matrix = np.array(list(samples)), np.array(list(samples.values()))
    physical = tables.rows["kind"][indices] == Kind.PHYSICAL
    stride = matrix.shape[1] // _MAX_PAIR_SAMPLES + 1
    pairs = fit_pairs(indices[physical], matrix[physical, ::stride])
    members = fit_groups(indices[~physical], tables.rows["stream"][indices[~physical]], matrix[~physical], seams)
    return replace(tables, pairs=pairs, members=members)
