"""How one signal moves: its range, its largest step, and how long it stays put."""

import numpy as np

from axlewatch.can.signals.field import wrapped
from axlewatch.can.signals.tables import LANDMARKS, NO_VALUE, is_round
from axlewatch.core.compiled import Array, Record

_MIN_CHANGES_TO_BOUND, _MIN_CHANGES_TO_BE_LIVELY = 8, 40
_OUTLIER = 8
_NOISE_SAMPLE, _MIN_NOISY_VALUES = 5000, 10
_HALVES_DIFFER = 4


def fit_behaviour(values: Array, linked: Array, signal: Record) -> None:
    """`linked` says which neighbours among `values` came from consecutive frames."""
    steps = np.where(linked, wrapped(np.diff(values), int(signal["width"])), 0)
    moves = np.flatnonzero(steps)
    sizes = abs(steps[moves])
    signal["changes"] = len(moves)
    if len(moves):
        # A placeholder is the end of a huge step that lies further from the usual values.
        leaps = moves[sizes > _OUTLIER * np.quantile(sizes, 0.9)]
        middle = np.median(values[moves])
        far = np.where(abs(values[leaps] - middle) > abs(values[leaps + 1] - middle), values[leaps], values[leaps + 1])
        add_landmarks(signal["placeholders"], far[[is_round(value, int(signal["width"])) for value in far.tolist()]])
    real = ~np.isin(values, signal["placeholders"])
    signal["low"], signal["high"] = (values[real].min(), values[real].max()) if real.any() else (0, 0)
    if not signal["signed"] and real.any():
        signal["seen_width"] = max(1, int(np.bitwise_or.reduce(values[real] ^ values[real][0])).bit_length())
    moves = moves[real[moves] & real[moves + 1]]
    if len(moves) >= _MIN_CHANGES_TO_BOUND:
        directions = steps[moves] > 0
        signal["two_way"] = 0.1 < directions.mean() < 0.9
        signal["noisy"] = (directions[1:] != directions[:-1]).mean() > 0.1 and _is_unpredictable(values, moves)
        # Where one half of the baseline would not have predicted the other, expect as big a surprise again.
        smaller, larger = sorted(abs(half).max() for half in np.array_split(steps[moves], 2))
        signal["step"] = larger if larger <= _HALVES_DIFFER * smaller else 2 * larger
    _fit_runs(values, np.flatnonzero((steps != 0) | ~linked) + 1, signal)


def _is_unpredictable(values: Array, moves: Array) -> bool:
    """Noise goes on differently after the same two steps. A counter, a table or a checksum over them does not."""
    path = values[moves[-_NOISE_SAMPLE:] + 1]
    steps = np.diff(path)
    if len(path) < _MIN_CHANGES_TO_BE_LIVELY or np.median(abs(steps)) > np.ptp(path) / 6:
        return False
    if len(np.unique(path)) < _MIN_NOISY_VALUES:
        return False
    order = np.lexsort((steps[1:-1], steps[:-2]))
    same_past = (np.diff(steps[:-2][order]) == 0) & (np.diff(steps[1:-1][order]) == 0)
    differs = np.diff(steps[2:][order])[same_past] != 0
    return bool(differs.sum() >= 5 and differs.mean() > 0.45)


def longest_run(starts: Array, frames: int) -> int:
    """Of one unchanged value, for something lively enough that a much longer run would mean anything; else 0."""
    runs = np.diff(starts, prepend=0, append=frames)
    return int(runs.max()) if len(starts) >= _MIN_CHANGES_TO_BE_LIVELY else 0


def _fit_runs(values: Array, starts: Array, signal: Record) -> None:
    runs, held = np.diff(starts, prepend=0, append=len(values)), values[np.append(0, starts)]
    long = runs > _OUTLIER * np.quantile(runs, 0.95)
    at_edge = (held <= signal["low"]) | (held >= signal["high"]) | (held == 0)
    add_landmarks(signal["rests"], held[long & at_edge])
    moving = ~np.isin(held, signal["rests"]) & ~np.isin(held, signal["placeholders"])
    signal["longest_run"] = runs[moving].max() if moving.sum() >= _MIN_CHANGES_TO_BE_LIVELY else 0


def add_landmarks(landmarks: Array, values: Array) -> None:
    distinct, counts = np.unique(np.append(landmarks[landmarks != NO_VALUE], values), return_counts=True)
    commonest = distinct[np.argsort(-counts, kind="stable")[:LANDMARKS]]
    landmarks[: len(commonest)] = commonest


def widen_behaviour(signal: Record, other: Record) -> None:
    """Make `signal` accept what the same field did in other captures."""
    signal["low"], signal["high"] = min(signal["low"], other["low"]), max(signal["high"], other["high"])
    for name in ("rests", "placeholders"):
        add_landmarks(signal[name], other[name][other[name] != NO_VALUE])
    for name, enough in (("step", _MIN_CHANGES_TO_BOUND), ("longest_run", _MIN_CHANGES_TO_BE_LIVELY)):
        refuted = any(side["changes"] >= enough and not side[name] for side in (signal, other))
        signal[name] = 0 if refuted else max(signal[name], other[name])
    if other["changes"] <= 1:
        add_landmarks(signal["rests"], np.array([other["low"], other["high"]]))
    signal["kind"] = other["kind"] if other["changes"] > signal["changes"] else signal["kind"]
    for name in ("seen_width", "strictness"):
        signal[name] = max(signal[name], other[name])
    signal["two_way"] |= other["two_way"]
    signal["noisy"] |= other["noisy"]
    signal["changes"] += other["changes"]
