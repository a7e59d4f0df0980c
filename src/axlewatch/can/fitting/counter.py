"""Find rolling counters: bit fields that advance by a fixed step in every frame."""

import numpy as np

from axlewatch.can.baseline import MAX_COUNTERS
from axlewatch.core.compiled import Array, Record

_AGREEMENT = 0.97
_MIN_PAIRS = 24
_MIN_WRAPS = 3
_FIELDS = [(shift, width) for width in range(2, 9) for shift in range(9 - width)]
_GLANCE = 64


def fit_counters(before: Array, after: Array, stream: Record) -> None:
    if len(before) < _MIN_PAIRS:
        return
    found = []
    for byte in np.flatnonzero((before != after).mean(axis=0) >= _AGREEMENT).tolist():
        for shift, width in _FIELDS:
            mask = (1 << width) - 1
            old, new = (column[:, byte] >> shift & mask for column in (before, after))
            if (old[-_GLANCE:] != new[-_GLANCE:]).mean() > 0.8 and (rule := _counting_rule(old, new, width)):
                step, modulus, values = rule
                found.append((-values, width, byte, shift, mask, step, modulus))
    taken = np.zeros(before.shape[1], np.int64)
    for _, _, byte, shift, mask, step, modulus in sorted(found):
        index = stream["counters"]
        if index < MAX_COUNTERS and not taken[byte] & mask << shift:
            taken[byte] |= mask << shift
            fields = {"byte": byte, "shift": shift, "mask": mask, "step": step, "modulus": modulus}
            for name, value in fields.items():
                stream[f"counter_{name}"][index] = value
            stream["counters"] += 1


def _counting_rule(old: Array, new: Array, width: int) -> tuple[int, int, int] | None:
    """Step, modulus and number of values, fitted on the first two thirds and confirmed on the rest."""
    split = 2 * len(old) // 3
    counts = np.bincount(old[:split])
    values = np.flatnonzero(counts > counts.max() / 5)  # not the placeholder that a sender starts with
    if len(values) < 3:
        return None
    for modulus in (1 << width, int(values[-1] - values[0]) + 1):
        steps = (new.astype(np.int16) - old) % modulus
        step = int(np.bincount(steps[:split]).argmax())
        # A wide field that gains the same amount in every frame is more likely distance at a steady speed.
        plausible = step in (1, modulus - 1) or (step > 0 and width <= 4)
        holds = min((steps[:split] == step).mean(), (steps[split:] == step).mean()) >= _AGREEMENT
        wraps = (new < old) if 2 * step <= modulus else (new > old)
        if plausible and holds and wraps.sum() >= _MIN_WRAPS and (steps[wraps] == step).mean() > 0.8:
            return step, modulus, len(values)
    return None
