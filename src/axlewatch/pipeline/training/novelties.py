"""What another drive shows that the baseline did not, and that is no attack. Networks must learn to let it pass."""

from dataclasses import replace

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import EXTENDED, MAX_EXTENDED_ID, MAX_STANDARD_ID, Frames
from axlewatch.core.compiled import Array, Record
from axlewatch.core.units import MILLISECOND

_MOST, _SWEEPING_SHARE = 6, 0.4
_SLOW = 90 * MILLISECOND  # only slower senders add frames for events


def with_novelties(
    frames: Frames, judge: Baseline, random: np.random.Generator, sweeping: bool = False
) -> tuple[Frames, Baseline]:
    """Now and then, if `sweeping`, as many as new firmware brings."""
    most = max(_MOST, len(judge.streams) // 3) if sweeping and random.random() < _SWEEPING_SHARE else _MOST
    frames, streams, keys = frames[np.arange(len(frames))], judge.streams.copy(), frames.keys
    extra = [frames]
    # The busier an ID, the more windows a change in it touches, and the more there is to learn from it.
    for number in np.argsort(random.exponential(size=len(streams)) / np.sqrt(streams["frames"] + 1))[
        : random.integers(most + 1)
    ]:
        stream, own = streams[number], np.flatnonzero((keys == streams["key"][number]) & frames.is_data)
        if len(own) < 2:
            continue
        later, choice = own[random.integers(len(own)) :], random.integers(6)
        if choice == 0:
            _new_sender(frames, own, random)
        elif choice in (1, 3) and stream["cyclic"]:  # it runs faster or slower than it was learned
            factor = random.choice([0.5, 1.5, 2.5, 4, 5, 10])
            for name in ("period", "margin", "patience"):
                stream[name] *= factor
        elif choice == 2 and stream["period"] >= _SLOW and not stream["counters"]:
            extra.append(_events(frames, stream, later, random))
        elif not stream["checksum"] and 0 < stream["length"] <= 8:
            _new_content(frames, stream, later, random)
    joined = Frames.join(extra)
    return joined[np.argsort(joined.time, kind="stable")], replace(judge, streams=streams)


def _new_sender(frames: Frames, rows: Array, random: np.random.Generator) -> None:
    """An ECU that was asleep while the baseline was recorded."""
    frames.id[rows] = random.integers(MAX_EXTENDED_ID if frames.flags[rows[0]] & EXTENDED else MAX_STANDARD_ID - 0x100)


def _new_content(frames: Frames, stream: Record, rows: Array, random: np.random.Generator) -> None:
    """Bits that never moved flip for good, or come alive."""
    for byte in random.integers(stream["length"], size=random.integers(1, 4)):
        walk = random.normal(0, random.choice([0, 0.3, 3, 100]), len(rows)).cumsum() + random.integers(256)
        frames.payload[rows, byte] ^= walk.astype(np.int64).astype(np.uint8) & ~stream["moved"].view(np.uint8)[byte]


def _events(frames: Frames, stream: Record, rows: Array, random: np.random.Generator) -> Frames:
    """A sender reports a change at once, and carries on from it."""
    moments = np.unique(random.choice(len(rows) - 1, min(3, len(rows) - 1))) if len(rows) > 1 else rows[:0]
    for moment in moments if stream["length"] and not stream["checksum"] else ():
        frames.payload[rows[moment + 1 :], random.integers(stream["length"])] ^= np.uint8(1 << random.integers(8))
    early = frames[rows[moments + 1]]
    early.time[:] -= (random.random(len(early)) * (early.time - frames.time[rows[moments]])).astype(np.int64)
    return early
