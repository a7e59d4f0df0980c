"""What is on a bus: IDs, rhythms, counters, checksums and load."""

from dataclasses import dataclass

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.checksum_forms import FORMS
from axlewatch.can.fitting.streams import fit_baseline
from axlewatch.can.frames import ERROR, FD, LENGTH_OF_CODE, REMOTE, Frames, id_text
from axlewatch.can.load import seconds_on_bus
from axlewatch.core.compiled import Record
from axlewatch.core.units import MILLISECOND, SECOND, to_seconds


@dataclass(frozen=True)
class IdSummary:
    id: str
    frames: int
    lengths: tuple[int, ...]
    rhythm: str  # cyclic, event or dialogue
    period_ms: float | None
    jitter_ms: float | None
    moving_bits: int
    counter: str
    checksum: str
    opaque_bytes: tuple[int, ...]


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


def summarise(frames: Frames, bitrate: int | None, data_bitrate: int) -> list[BusSummary]:
    baseline = fit_baseline([frames], frames.buses, busiest_only=True)
    numbers = [bus for bus in range(len(frames.buses)) if (frames.bus == bus).any()]
    return [_summarise_bus(frames[frames.bus == bus], baseline, bus, bitrate, data_bitrate) for bus in numbers]


def _summarise_bus(frames: Frames, baseline: Baseline, bus: int, bitrate: int | None, data_bitrate: int) -> BusSummary:
    steps = np.diff(frames.time, prepend=frames.time[0])
    elapsed = np.cumsum(np.where((steps < 0) | (steps > baseline.buses[bus].gap_limit), 0, steps))
    seconds, load, peak = to_seconds(elapsed[-1]), None, None
    if bitrate and seconds:
        busy = np.bincount(elapsed // SECOND, seconds_on_bus(frames.flags, frames.length, bitrate, data_bitrate))
        load = float(busy.sum()) / seconds
        peak = max(load, float(busy.max()))
    fd, remote, errors = (int(np.count_nonzero(frames.flags & flag)) for flag in (FD, REMOTE, ERROR))
    distinct = len(np.unique(frames.keys)) - (errors > 0)
    ids = [_summarise_id(stream) for stream in baseline.streams if stream["bus"] == bus]
    name, j1939 = frames.buses[bus], baseline.buses[bus].j1939
    return BusSummary(name, j1939, len(frames), fd, remote, errors, seconds, distinct, load, peak, ids)


def _summarise_id(stream: Record) -> IdSummary:
    cyclic = bool(stream["cyclic"])
    counter = f"byte {stream['counter_byte'][0]} mod {stream['counter_modulus'][0]}"
    return IdSummary(
        id=id_text(int(stream["key"])),
        frames=int(stream["frames"]),
        lengths=tuple(length for code, length in enumerate(LENGTH_OF_CODE.tolist()) if stream["lengths"] >> code & 1),
        rhythm="cyclic" if cyclic else "dialogue" if stream["dialogue"] else "event",
        period_ms=round(int(stream["period"]) / MILLISECOND, 3) if cyclic else None,
        jitter_ms=round(int(stream["jitter"]) / MILLISECOND, 3) if cyclic else None,
        moving_bits=int(np.bitwise_count(stream["moved"].view(np.uint8)).sum()),
        counter=counter if stream["counters"] else "",
        checksum=f"byte {stream['checksum_byte']} {FORMS[stream['checksum']].name}" if stream["checksum"] else "",
        opaque_bytes=tuple(np.flatnonzero(stream["opaque"].view(np.uint8)).tolist()),
    )
