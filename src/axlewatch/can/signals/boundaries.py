"""Cut a payload into fields so that its changes from frame to frame take the fewest bits to describe.

Cutting a number in two makes every carry cost extra, and joining two numbers makes each change of the upper one look
huge. So the shortest description tends to have the true boundaries, and the true byte order. Where a field hardly
moves, the habit of aligning fields with bytes and nibbles decides.
"""

import math

import numpy as np

from axlewatch.can.signals.field import MAX_WIDTH, Field, wrapped
from axlewatch.core.compiled import Array, kernel

_SIZE_CLASSES = 2 * MAX_WIDTH + 2
_CHANGE_COST = 0.3  # for each change of each field; it keeps noisy low bits with their number
# Unrelated signals all change at start-up. So that this does not join them, a change's timing is never worth more.
_MAX_TIMING_COST = 10.0
_SMALL_STEP = 4

# Two classes of size to the octave, and the number of sizes in each.
_LOWEST_OF_CLASS = np.array([0, 1, *(size for bit in range(1, MAX_WIDTH + 1) for size in (1 << bit, 3 << bit - 1))])
_BITS_WITHIN_CLASS = np.log2(np.diff(_LOWEST_OF_CLASS, append=1 << MAX_WIDTH + 1)) + (_LOWEST_OF_CLASS > 0)
_CLASS_OF_SMALL = (np.searchsorted(_LOWEST_OF_CLASS, np.arange((1 << 16) + 1), "right") - 1).astype(np.uint8)


def _shape_costs() -> Array:
    """[shift, width - 1]: how unusual a field of this shape is, in bits."""
    shift, width = np.arange(8)[:, None], np.arange(1, MAX_WIDTH + 1)
    aligned = (shift == 0) | ((shift + width) % 8 == 0)
    crossing = shift + width > 8
    costs = 5.0 + (shift % 4 > 0) + (shift > 0) + 1.5 * np.maximum(0, width - 16)
    return np.asarray(costs + crossing * np.where(aligned, 5, 9) + (width > 2) * (shift % 4 > 0))


_SHAPE_COSTS = _shape_costs()


@kernel
def _costs_by_width(changes: Array, unchanged: float, moves: Array, counts: Array, out: Array) -> None:
    """`changes` are the differences of the bits from one place upwards; a narrower field's are their low bits."""
    total, moving = len(changes) + unchanged, 0
    for width in range(1, len(moves) + 1):
        moving += moves[width - 1]
        if not moves[width - 1]:
            continue
        counts[:] = 0
        half = 1 << width - 1
        for change in changes:
            size = abs(wrapped(change, width))
            counts[_CLASS_OF_SMALL[size] if size < 1 << 16 else _CLASS_OF_SMALL[size >> 15] + 30] += 1
        cost = _CHANGE_COST * (len(changes) - counts[0])
        counts[0] += unchanged
        for size_class in range(_SIZE_CLASSES):
            if counts[size_class]:
                # The largest change, half the range, has no sign and no neighbours in its class.
                which = 0.0 if _LOWEST_OF_CLASS[size_class] == half else min(_BITS_WITHIN_CLASS[size_class], moving)
                when = min(-math.log2(counts[size_class] / total), _MAX_TIMING_COST)
                if counts[size_class] <= 3 and _LOWEST_OF_CLASS[size_class] > _SMALL_STEP:
                    which = float(moving)
                cost += counts[size_class] * (which + when)
        out[width - 1] = cost + 0.5 * (width - moving)


def best_cut(
    before: Array, after: Array, unchanged: float, moving: Array, taken: Array, big_endian: bool
) -> tuple[float, list[Field]]:
    """The cost in bits, and fields that cover the `moving` bits and avoid the `taken` ones (both [byte, bit]).

    `before` and `after` are pairs of payloads that differ; `unchanged` is how many other pairs did not.
    """
    length, direction = len(moving), -1 if big_endian else 1
    moves, free = moving[::direction].ravel(), ~taken[::direction].ravel()
    old, new = (np.pad(rows[:, :length][:, ::direction], ((0, 0), (0, 8))) for rows in (before, after))
    best, widths, counts = np.zeros(len(moves) + 1), np.zeros(len(moves), np.int64), np.zeros(_SIZE_CLASSES)
    for byte in range(length - 1, -1, -1):
        lower, upper = (rows[:, byte : byte + 8].copy().view(np.int64)[:, 0] for rows in (old, new))
        for shift in range(7, -1, -1):
            place = 8 * byte + shift
            best[place] = best[place + 1]
            if moves[place]:
                room = np.logical_and.accumulate(free[place : place + MAX_WIDTH]).sum()
                costs = np.full(room, np.inf)
                changes = (upper >> shift) - (lower >> shift)
                _costs_by_width(changes, unchanged, moves[place : place + room].copy(), counts, costs)
                costs += _SHAPE_COSTS[shift, :room] + best[place + 1 : place + 1 + room]
                widths[place], best[place] = costs.argmin() + 1, costs.min()
    fields, place = [], 0
    while place < len(moves):
        if width := int(widths[place]):
            byte, shift = divmod(place, 8)
            fields.append(Field(length - 1 - byte if big_endian else byte, shift, width, big_endian))
        place += width or 1
    return float(best[0]), fields
