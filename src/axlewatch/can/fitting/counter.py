"""Find rolling counters: bit fields that advance by a fixed step in every frame."""

from collections.abc import Iterator

import numpy as np

from axlewatch.can.baseline import MAX_COUNTERS
from axlewatch.core.compiled import Array, Record

_AGREEMENT = 0.97
_MIN_PAIRS = 24
_MIN_WRAPS = 3
_GLANCE = 64
_RARE_FLIP = 0.02


def fit_counters(before: Array, after: Array, stream: Record) -> None:
    if len(before) < _MIN_PAIRS:
        return
    flips: Array = before ^ after
    found = []
    rates = np.unpackbits(flips, axis=1, bitorder="little").mean(axis=0).reshape(-1, 8)
    seldom = (flips & np.packbits(rates < _RARE_FLIP, axis=1, bitorder="little")[:, 0]) != 0
    for byte, high_byte, shift, width in _fields(rates, int(stream["length"])):
        mask = (1 << width) - 1
        pairs = ((rows[:, high_byte].astype(np.int32) << 8 | rows[:, byte]) >> shift & mask for rows in (before, after))
        old, new = pairs
        if (old[-_GLANCE:] != new[-_GLANCE:]).mean() > 0.8 and (rule := _counting_rule(old, new, width)):
            step, modulus, values = rule
            # A checksum also seems to count, until the data under it moves.
            counts = ((new - old) % modulus == step)[np.delete(seldom, [byte, high_byte], axis=1).any(axis=1)]
            if 2 * counts.sum() >= len(counts) - 1:
                found.append((-values, width, byte, high_byte, shift, mask, step, modulus))
    taken = np.zeros(before.shape[1], np.int64)
    for _, _, byte, high_byte, shift, mask, step, modulus in sorted(found):
        index, low_bits, high_bits = stream["counters"], mask << shift & 0xFF, mask << shift >> 8
        if index < MAX_COUNTERS and not (taken[byte] & low_bits or taken[high_byte] & high_bits):
            taken[byte] |= low_bits
            taken[high_byte] |= high_bits
            fields = {"byte": byte, "high_byte": high_byte, "shift": shift, "mask": mask, "step": step}
            for name, value in {**fields, "modulus": modulus}.items():
                stream[f"counter_{name}"][index] = value
            stream["counters"] += 1


def _fields(rates: Array, length: int) -> Iterator[tuple[int, int, int, int]]:
    """Fields whose lowest bit flips in most frames. They may run on into the byte on either side."""
    for byte, shift in np.argwhere(rates > 0.6).tolist():
        for width in range(2, 9):
            for high_byte in (byte,) if shift + width <= 8 else (byte - 1, byte + 1):
                top = shift + width - 1
                if 0 <= high_byte < length and rates[high_byte, top % 8] > 0:
                    yield byte, high_byte, shift, width


def _counting_rule(old: Array, new: Array, width: int) -> tuple[int, int, int] | None:
    """Step, modulus and number of values, fitted on the first two thirds and confirmed on the rest."""
    split = 2 * len(old) // 3
    counts = np.bincount(old[:split])
    values = np.flatnonzero(counts > counts.max() / 5)  # not the placeholder that a sender starts with
    if len(values) < 3:
        return None
    for modulus in (1 << width, int(values[-1] - values[0]) + 1):
        steps = (new - old) % modulus
        step = int(np.bincount(steps[:split]).argmax())
        # A wide field that gains the same amount in every frame is more likely distance at a steady speed.
        plausible = step in (1, modulus - 1) or (step > 0 and width <= 4)
        holds = min((steps[:split] == step).mean(), (steps[split:] == step).mean()) >= _AGREEMENT
        wraps = (new < old) if 2 * step <= modulus else (new > old)
        if plausible and holds and wraps.sum() >= _MIN_WRAPS and (steps[wraps] == step).mean() > 0.8:
            return step, modulus, len(values)
    return None
