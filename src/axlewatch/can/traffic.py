"""Prepare frames for the checks: find each one's stream, and put it on a clock that never runs backwards."""

import numpy as np

from axlewatch.can.baseline import Baseline, owners_of
from axlewatch.can.frames import ERROR, ERROR_KEY, EXTENDED, MAX_BUSES, REMOTE, Frames
from axlewatch.core.compiled import Array, Record, Table, helper, kernel, scattered, signed
from axlewatch.core.units import LONG_AGO, MILLISECOND, SECOND

_WAYS = 4

FIRST = 1  # of its stream
RESUMED = 2  # the stream's first frame since a gap on the whole bus
AFTER_GAP = 4  # the bus's first frame since a gap, or its first of all
UNSETTLED = 8  # soon after a gap, when a logger empties its buffer
NO_DATA = 16  # a remote or error frame
# Set by checks, for the checks after them:
FAULTY = 32  # wrong length or checksum
CROWDED = 64  # its stream has had surplus frames just now
DIALOGUE = 128  # a diagnostic or network-management message
SEGMENT = 256  # a valid piece of a long message; these may come back to back
REJOINS = 512  # a signal in it has just come back to its partners
MISSED = 1024  # the stream's first frame since the logger lost some
AFTER_LOSS = 2048  # the bus's first frame since then
DOUBTFUL = NO_DATA | FAULTY | CROWDED  # no source of signal values

DEFAULT_GAP_LIMIT = 50 * MILLISECOND
_REORDERING = 2 * MILLISECOND
_MAX_STEP = 86_400 * SECOND
CONTROLLER, _RECEIVE_OVERFLOW = 0x04, 0x01  # linux/can/error.h

FRAME = np.dtype(
    [
        *((name, "i8") for name in ("now", "number", "word")),  # word: the payload less opaque bytes, in 64 bits
        ("shift", "i8"),  # now - shift is the capture's own time
        ("upheaval", "i8"),  # when the car as a whole last changed state
        ("slot", "i4"),
        ("key", "u4"),
        ("score", "f4"),
        ("marks", "u2"),
        ("bus", "u1"),
        ("length", "u1"),
    ],
    align=True,
)
CLOCK = np.dtype(
    [
        (name, "i8")
        for name in (
            *("now", "shift", "gap_limit", "epoch", "settles_at", "frames", "active"),
            *("gaps", "longest_gap", "longest_gap_at", "reversals", "first_reversal_at", "reordered"),
            *("losing", "lost_at", "overflows"),
        )
    ]
)
# `steady` counts gaps that were about as long as the one before: a sender with a cycle.
SLOT = np.dtype([(name, "i8") for name in ("owner", "frames", "epoch", "last", "gap", "steady", "length")])


@helper
def fold(words: Array, row: int, opaque: Array) -> int:
    """Add an FD payload's words byte by byte, so that any byte's change shows as the same change."""
    total = 0
    for index in range(words.shape[1]):
        word = words[row, index] & ~opaque[index]
        total = ((total & 0x7F7F7F7F7F7F7F7F) + (word & 0x7F7F7F7F7F7F7F7F)) ^ ((total ^ word) & ~0x7F7F7F7F7F7F7F7F)
    return total


@helper
def _advance(clock: Record, time: int) -> int:
    """Move a bus's clock to a frame's time, and return the frame's marks."""
    clock.frames += 1
    if clock.frames == 1:
        clock.now, clock.shift = 0, -time
        return AFTER_GAP
    step = time - (clock.now - clock.shift)
    if 0 <= step <= clock.gap_limit:
        clock.now += step
        clock.active += step
        return UNSETTLED if clock.now < clock.settles_at else 0
    if -_REORDERING <= step < 0:
        clock.reordered += 1
        return 0
    if step < 0:
        clock.first_reversal_at = clock.first_reversal_at if clock.reversals else clock.now - clock.shift
        clock.reversals += 1
        step = 10 * SECOND if step < -SECOND else 100 * MILLISECOND  # the checks treat it as a gap
    else:
        if step > clock.longest_gap:
            clock.longest_gap, clock.longest_gap_at = step, clock.now - clock.shift
        clock.gaps += 1
    clock.now += min(step, _MAX_STEP)
    clock.shift, clock.settles_at = clock.now - time, clock.now + min(step, SECOND)
    clock.epoch += 1
    return AFTER_GAP | UNSETTLED


@helper
def _stranger_slot(owner: int, slots: Table, taken: int, now: int) -> int:
    first = taken + scattered(owner) % ((len(slots) - taken) // _WAYS) * _WAYS
    weakest, least = first, 1 << 62
    for slot in range(first, first + _WAYS):
        if slots[slot].owner == owner:
            return slot
        claim = min(slots[slot].frames, 8 if now - slots[slot].last < 10 * SECOND else 1)
        if claim < least:
            weakest, least = slot, claim
    newcomer = slots[weakest]
    newcomer.owner, newcomer.frames, newcomer.steady, newcomer.gap = owner, 0, 0, 0
    return weakest


@kernel
def _prepare(
    time: Array,
    bus: Array,
    can_id: Array,
    flags: Array,
    length: Array,
    words: Array,
    bus_map: Array,
    first_number: int,
    opaque: Array,
    directory: Array,
    slots: Table,
    clocks: Table,
    out: Table,
) -> None:
    known = len(opaque) - 1
    taken = known + MAX_BUSES
    for row in range(len(time)):
        frame = out[row]
        frame.bus = bus_map[bus[row]]
        clock = clocks[frame.bus]
        marks = _advance(clock, time[row])
        if clock.losing:
            marks, clock.losing, clock.lost_at = marks | AFTER_LOSS, False, clock.now
        frame.now, frame.shift, frame.number, frame.score = clock.now, clock.shift, first_number + row, 0
        frame.length = min(length[row], 8 * words.shape[1])
        if flags[row] & ERROR:
            frame.slot, frame.key, frame.marks = known + frame.bus, ERROR_KEY, marks | NO_DATA
            frame.word = signed(can_id[row]) | (words[row, 0] & 0xFF00) << 24
            if can_id[row] & CONTROLLER and words[row, 0] >> 8 & _RECEIVE_OVERFLOW:
                clock.losing, clock.overflows = True, clock.overflows + 1
            continue
        frame.key = can_id[row] | (flags[row] & EXTENDED) << 31
        owner = signed(frame.bus) << 32 | frame.key
        place = scattered(owner) & len(directory) - 1
        while directory[place] >= 0 and slots[directory[place]].owner != owner:
            place = place + 1 & len(directory) - 1
        frame.slot = directory[place] if directory[place] >= 0 else _stranger_slot(owner, slots, taken, clock.now)
        slot = slots[frame.slot]
        if slot.frames == 0:
            marks |= FIRST
        elif slot.epoch != clock.epoch:
            marks |= RESUMED
        else:
            gap = clock.now - slot.last
            slot.steady += 3 * abs(gap - slot.gap) < gap
            slot.gap = gap
        marks |= MISSED if slot.last <= clock.lost_at else 0
        slot.epoch, slot.last, slot.length = clock.epoch, clock.now, frame.length
        slot.frames += 1
        frame.word = fold(words, row, opaque[min(frame.slot, known)])
        frame.marks = marks | (NO_DATA if flags[row] & REMOTE else 0)


class Traffic:
    """Slots number the subjects of evidence: the learned streams, then the buses, then the unknown IDs."""

    def __init__(self, baseline: Baseline) -> None:
        streams = baseline.streams
        self.first_stranger = len(streams) + MAX_BUSES
        self.slots: Table = np.zeros(slot_count(baseline), SLOT)
        self.slots["owner"], self.slots["last"] = -1, LONG_AGO
        self.slots["owner"][: len(streams)] = owners_of(streams)
        self.clocks: Table = np.zeros(MAX_BUSES, CLOCK)
        self.clocks["gap_limit"], self.clocks["lost_at"] = DEFAULT_GAP_LIMIT, LONG_AGO - 1
        self.clocks["gap_limit"][: len(baseline.buses)] = [bus.gap_limit for bus in baseline.buses]
        self._opaque = np.pad(streams["opaque"], ((0, 1), (0, 0)))
        # Mostly empty, so that nearly every look-up ends at its first place.
        self._directory = np.full(1 << (32 * len(streams)).bit_length(), -1, np.int16)
        for slot, owner in enumerate(self.slots["owner"][: len(streams)].tolist()):
            place = scattered(owner) % len(self._directory)
            while self._directory[place] >= 0:
                place = (place + 1) % len(self._directory)
            self._directory[place] = slot
        self.count = 0

    def prepare(self, frames: Frames, bus_map: Array, out: Table) -> Table:
        columns = (frames.time, frames.bus, frames.id, frames.flags, frames.length, frames.payload.view(np.int64))
        _prepare(*columns, bus_map, self.count, self._opaque, self._directory, self.slots, self.clocks, out)
        self.count += len(frames)
        return out[: len(frames)]


def slot_count(baseline: Baseline) -> int:
    return len(baseline.streams) + MAX_BUSES + baseline.strangers
