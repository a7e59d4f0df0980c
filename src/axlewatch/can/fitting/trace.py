"""One stream's frames, gathered from all the captures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from axlewatch.can.frames import REMOTE, Frames, carries_data
from axlewatch.can.traffic import DEFAULT_GAP_LIMIT
from axlewatch.core.compiled import Array
from axlewatch.core.units import MILLISECOND, SECOND

_SAMPLE_PAIRS = 30_000


@dataclass(frozen=True)
class Trace:
    key: int
    time: Array
    stretch: Array  # frames with the same number have no logger gap, exclusion or file boundary between them
    length: Array
    payload: Array

    def __len__(self) -> int:
        return len(self.time)

    @cached_property
    def usual_length(self) -> int:
        return int(np.bincount(self.length).argmax())

    @cached_property
    def linked(self) -> Array:
        """For each frame but the last, whether the next one belongs to the same stretch."""
        return np.asarray(np.diff(self.stretch) == 0)

    @cached_property
    def gaps(self) -> Array:
        return np.diff(self.time)[self.linked]

    @cached_property
    def of_usual_length(self) -> Trace:
        usual = self.length == self.usual_length
        columns = (self.time, self.stretch, self.length, self.payload)
        return self if usual.all() else Trace(self.key, *(column[usual] for column in columns))

    def pairs(self, longest_gap: float) -> tuple[Array, Array]:
        """Payloads of consecutive frames, before and after, thinned evenly over a long baseline."""
        usual = self.length == self.usual_length
        rows = np.flatnonzero(self.linked & usual[:-1] & usual[1:] & (np.diff(self.time) <= longest_gap))
        rows = thinned(rows, _SAMPLE_PAIRS)
        return self.payload[rows], self.payload[rows + 1]


def thinned(rows: Array, limit: int) -> Array:
    if len(rows) <= limit:
        return rows
    # At random, because an even stride would see only some phases of a counter or multiplexer.
    return rows[np.sort(np.random.default_rng(0).choice(len(rows), limit, replace=False))]


@dataclass(frozen=True)
class BusTraffic:
    """The frames of one bus from all the captures, in order."""

    frames: Frames
    stretch: Array
    gap_limit: int
    active: int  # nanoseconds inside stretches
    starts: Array  # of each stretch, on its capture's clock
    seams: Array  # the same moments on a clock that runs through all the stretches

    @classmethod
    def gather(cls, captures: Sequence[Frames], bus: int) -> BusTraffic:
        parts = [capture if (capture.bus == bus).all() else capture[capture.bus == bus] for capture in captures]
        frames = Frames.join(parts) if len(parts) > 1 else parts[0]
        steps = np.diff(frames.time)
        usual = np.quantile(thinned(steps, 10**6), 0.999, method="lower") if len(steps) else 0
        gap_limit = int(np.clip(3 * usual, DEFAULT_GAP_LIMIT, 3 * SECOND))
        breaks = (steps > gap_limit) | (steps < -2 * MILLISECOND)
        starts = np.cumsum([len(part) for part in parts[:-1]], dtype=np.int64)
        breaks[starts[(starts > 0) & (starts < len(frames))] - 1] = True
        stretch = np.zeros(len(frames), np.int32)
        np.cumsum(breaks, out=stretch[1:])
        edges = np.flatnonzero(breaks)
        first, last = (frames.time[rows[: len(frames)]] for rows in (np.append(0, edges + 1), np.append(edges, -1)))
        ends = np.cumsum(np.maximum(last - first, 0))
        return cls(frames, stretch, gap_limit, int(ends.max(initial=0)), first, np.append(0, ends[:-1]))

    def elapsed(self, trace: Trace) -> Array:
        return np.asarray(trace.time + (self.seams - self.starts)[trace.stretch])

    def traces(self, least_frames: int, most_streams: int | None) -> Iterator[Trace]:
        frames, keys = self.frames, self.frames.keys
        order = np.argsort(keys, kind="stable")
        sizes = np.unique_counts(keys[order]).counts
        ends, busiest = np.cumsum(sizes), np.argsort(-sizes, kind="stable")[:most_streams]
        for index in np.sort(busiest[sizes[busiest] >= least_frames]):
            rows = order[ends[index] - sizes[index] : ends[index]]
            flags = frames.flags[rows]
            data = rows[carries_data(flags)]
            if len(data) or (flags & REMOTE).any():
                rows = data if len(data) else rows
                columns = (frames.time, self.stretch, frames.length, frames.payload)
                yield Trace(int(keys[rows[0]]), *(column[rows] for column in columns))
