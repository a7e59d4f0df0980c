"""A stream's cycle, its jitter, and how early or late a frame may come."""

import numpy as np

from axlewatch.can.fitting.trace import Trace
from axlewatch.core.compiled import Array, Record
from axlewatch.core.units import MICROSECOND, MILLISECOND, SECOND

_MIN_GAPS = 4
_MIN_FRAMES_TO_MISS = 10
_SHORTEST_CYCLE = 500 * MICROSECOND
_LONGEST_EVENT_GAP = 100 * MILLISECOND
_LOGGER_DELAY = 16 * MILLISECOND
_ENVELOPE_FRAMES = 10


def fit_timing(trace: Trace, stream: Record) -> None:
    gaps = trace.gaps
    cycle = _find_cycle(gaps)
    if not cycle:
        short = np.quantile(gaps, 0.05) if len(gaps) >= _MIN_GAPS else _LONGEST_EVENT_GAP / 5
        stream["period"] = min(short, _LONGEST_EVENT_GAP) if short >= _SHORTEST_CYCLE else 0
        return
    period = _refine(trace, cycle)
    regular = gaps[abs(gaps - period) < period / 2]
    earliness = _earliness(trace, period)
    jitter = earliness[abs(earliness) < 0.6 * period]
    earliest, latest = np.quantile(jitter, [0.999, 0.01]) if len(jitter) else (0, 0)
    stream["cyclic"], stream["period"] = True, period
    stream["jitter"] = max(np.quantile(abs(regular - period), 0.8) / 1.8, period / 200, 100 * MICROSECOND)
    # Halfway between the latest that one cycle's frame comes and the earliest that the next one's does.
    stream["margin"] = np.clip(max((period + latest) / 2, 1.2 * earliest), 0.25 * period, 0.7 * period)
    if len(trace) >= _MIN_FRAMES_TO_MISS:
        longest = gaps[gaps < max(SECOND, 5 * period)].max()
        stream["patience"] = max(200 * MILLISECOND, min(10 * period, SECOND), 4.5 * period, 2 * longest)
    stream["clock_period"], stream["clock_error"] = _clock(trace, period)


def _find_cycle(gaps: Array) -> float:
    """The gap that most of the time, or else most of the frames, keep to; 0 if the stream has none."""
    if len(gaps) < _MIN_GAPS:
        return 0
    ordered = np.sort(gaps)
    elapsed = np.cumsum(ordered)
    needed = 0.7 if len(gaps) >= 20 else 0.85
    by_time, by_count = ordered[np.searchsorted(elapsed, elapsed[-1] / 2)], ordered[len(ordered) // 2]
    for cycle, weights in ((by_time, ordered), (by_count, np.ones(len(ordered)))):
        near = abs(ordered - cycle) < cycle / 2
        # Lost frames double a gap; that is no reason to take the double for the cycle.
        halves = np.count_nonzero(abs(ordered - cycle / 2) < cycle / 10)
        if cycle < _SHORTEST_CYCLE or near.sum() < max(_MIN_GAPS, halves, len(gaps) / 5):
            continue
        centre = float(np.median(ordered[near]))
        # A timer is exact to within a logger's delays; a driver who does something now and then is not.
        exact = np.median(abs(ordered[near] - centre)) < max(centre / 20, _LOGGER_DELAY)
        if exact and weights[near].sum() >= needed * weights.sum():
            return centre
    return 0


def _refine(trace: Trace, cycle: float) -> int:
    """Average over runs without events or losses, which cancels jitter and the rounding of timestamps."""
    tolerance = 0.45 * cycle
    broken = np.concatenate([[0], np.cumsum(~trace.linked | (abs(np.diff(trace.time) - cycle) > tolerance))])
    spread = np.median(abs(trace.gaps - cycle))
    for run in (16, 4):
        whole = broken[run:] == broken[:-run]
        if whole.any():
            period = float(np.median((trace.time[run:] - trace.time[:-run])[whole])) / run
            # Events that restart the cycle shorten the average; a sharp peak of gaps is then the better guide.
            if abs(period - cycle) <= 2 * spread + MILLISECOND:
                return int(period)
    return int(cycle)


def _earliness(trace: Trace, period: int) -> Array:
    """How long before the earliest-arrival envelope of the preceding frames each frame came."""
    time, count = trace.time, min(_ENVELOPE_FRAMES, len(trace) // 2)
    envelope = time[:-count] + count * period
    for back in range(min(3, count), count):
        np.minimum(envelope, time[count - back : -back] + back * period, out=envelope)
    return np.asarray((envelope - time[count:])[trace.stretch[count:] == trace.stretch[:-count]])


def _clock(trace: Trace, period: int) -> tuple[float, float]:
    """The period over the longest stretch, and its relative error; zeros if the phase does not hold."""
    time = trace.time[trace.stretch == np.bincount(trace.stretch).argmax()]
    elapsed = (time - time[0]).astype(np.float64)
    if len(time) < 8:
        return 0, 0
    for cycles in (np.arange(len(time)), np.cumsum(np.round(np.diff(elapsed, prepend=0) / period))):
        centred = cycles - cycles.mean()
        spread = float(centred @ centred)
        slope = float(centred @ elapsed) / max(spread, 1)
        scatter = float(np.std(elapsed - slope * centred))
        if slope > 0 and scatter < period / 4:
            # Queueing delays come in slow beats, so many frames do not average them away entirely.
            return slope, scatter * max(1 / spread**0.5 / slope, 0.15 / elapsed[-1])
    return 0, 0
