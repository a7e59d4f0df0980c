"""Follow one stream's cycle through jitter, stalls and lost frames.

Frames can be late but never early, so the cycle is kept as the earliest that each frame could have come. The last
three frames are remembered: 0 is settled, while 1 and 2 can still turn out to be surplus.
"""

import math

from axlewatch.can.traffic import FAULTY, RESUMED, UNSETTLED
from axlewatch.core.compiled import Record, helper
from axlewatch.core.units import MILLISECOND

STALL = 100 * MILLISECOND  # the least backlog that a stream may catch up on

# grid: the earliest that frame 0 could have come. lag: how much later frames usually are.
CYCLE_FIELDS = "time1 time2 word0 word1 word2 number1 number2 faulty1 faulty2 grid lag"


@helper
def is_early(cycle: Record, stream: Record, time: int) -> bool:
    return bool(time < cycle.grid + 3 * stream.period - stream.margin)


@helper
def distance_from_beat(cycle: Record, stream: Record, time: int, place: int) -> int:
    return int(abs(time - cycle.grid - place * stream.period - cycle.lag))


@helper
def is_within_jitter(distance: int, stream: Record) -> bool:
    return bool(distance < 4 * stream.jitter + MILLISECOND)


@helper
def off_beat(cycle: Record, stream: Record, time: int, place: int) -> float:
    """The surprise, in nats, that frame number `place` came at this time. Long-tailed, as bus delays are."""
    deviation = distance_from_beat(cycle, stream, time, place) / max(stream.jitter, 1)
    return 2.5 * math.log1p(deviation * deviation / 4)


@helper
def is_on_beat(cycle: Record, stream: Record, time: int, place: int) -> bool:
    return bool(stream.cyclic and is_within_jitter(distance_from_beat(cycle, stream, time, place), stream))


@helper
def hold(cycle: Record, frame: Record) -> None:
    cycle.time2, cycle.word2, cycle.number2 = frame.now, frame.word, frame.number
    cycle.faulty2 = (frame.marks & FAULTY) != 0


@helper
def promote(cycle: Record) -> None:
    cycle.time1, cycle.word1, cycle.number1, cycle.faulty1 = cycle.time2, cycle.word2, cycle.number2, cycle.faulty2


@helper
def begin(cycle: Record, stream: Record, frame: Record) -> None:
    """Loggers open with a burst of buffered frames, so a stream starts with some backlog to its credit."""
    hold(cycle, frame)
    promote(cycle)
    cycle.word0, cycle.time1 = frame.word, frame.now - stream.period
    cycle.grid = frame.now - 2 * stream.period - max(stream.period, STALL)


@helper
def advance(cycle: Record, stream: Record, frame: Record, under_attack: bool) -> None:
    """Accept a frame as the next of the cycle."""
    period, now = stream.period, frame.now
    late, gap = now - cycle.grid - 3 * period, now - cycle.time2
    if late > period // 2:
        if 4 * abs(gap - period) < period and 4 * abs(cycle.time2 - cycle.time1 - period) < period:
            cycle.grid += late - cycle.lag  # steady again, so the missing frames were lost, not held up
        elif not frame.marks & (RESUMED | UNSETTLED):
            if under_attack or period >= STALL:
                cycle.grid += (late + stream.margin) // period * period
            elif gap > max(8 * period, STALL):
                cycle.grid += gap - max(8 * period, STALL)
    # The envelope drops to any earlier frame at once, and rises slowly, which follows a slow clock.
    late = cycle.time1 - cycle.grid - period
    if under_attack:  # a forged frame taken for genuine must not pull the beat to its own
        cycle.grid += min(max(late - cycle.lag, -period // 8), period // 8) // 16
    elif late > -period // 2:
        cycle.grid += min(late, late // 8, period // 32)
        if late < period // 2:
            cycle.lag += (max(late, 0) - cycle.lag) // 8
    cycle.grid += period
    cycle.word0 = cycle.word1
    promote(cycle)
    hold(cycle, frame)
