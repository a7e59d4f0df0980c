"""Find signals that measure the same thing, such as the wheel speeds and the speedometer."""

import numpy as np

from axlewatch.can.signals.tables import PAIR
from axlewatch.core.compiled import Array, Table

_MAX_PARTNERS = 6
_MIN_SAMPLES, _MIN_LEVELS = 50, 24
_LOOSEST = 0.15  # of the range; a wider tolerance could hide too much to be worth the risk
_LOOSEST_ALONE = 0.04  # two signals with no third to bear them out must be near copies
_DETAIL_LAG = 5  # samples


def fit_pairs(indices: Array, samples: Array) -> Table:
    """`samples[n]` follows signal `indices[n]` on a common clock, and is NaN where it had no real value."""
    useful = [len(np.unique(row[~np.isnan(row)])) >= _MIN_LEVELS for row in samples]
    indices, samples = indices[useful], samples[useful]
    if len(indices) < 2:
        return np.zeros(0, PAIR)
    centred = np.nan_to_num(samples - np.nanmean(samples, axis=1, keepdims=True)).astype(np.float32)
    likeness: Array = np.abs(np.corrcoef(centred, dtype=np.float32))
    np.fill_diagonal(likeness, 0)
    candidates = {
        (min(one, other), max(one, other))
        for one, row in enumerate(likeness)
        for other in np.argsort(-row, kind="stable")[:_MAX_PARTNERS].tolist()
        if row[other] > 0.9
    }
    lines = {pair: line for pair in sorted(candidates) if (line := _fit_line(samples[pair[0]], samples[pair[1]]))}
    company = np.bincount(np.array(list(lines), np.int64).ravel(), minlength=len(indices))
    pairs = []
    for (one, other), (slope, intercept, tolerance) in lines.items():
        exact = tolerance < _LOOSEST_ALONE * (np.nanmax(samples[one]) - np.nanmin(samples[one]))
        if exact or min(company[one], company[other]) >= 2:
            pairs.append((indices[one], indices[other], slope, intercept, tolerance))
            pairs.append((indices[other], indices[one], 1 / slope, -intercept / slope, tolerance / abs(slope)))
    return np.sort(np.array(pairs, PAIR), order=["signal", "partner"])


def _fit_line(signal: Array, partner: Array) -> tuple[float, float, float] | None:
    both = ~np.isnan(signal) & ~np.isnan(partner)
    signal, partner, split = signal[both], partner[both], 2 * int(both.sum()) // 3
    if len(signal) < _MIN_SAMPLES or not partner[:split].std() or not signal[:split].std():
        return None
    slope, intercept = (float(value) for value in np.polyfit(partner, signal, 1))
    tolerance = 2 * np.quantile(abs(signal - slope * partner - intercept), 0.998) + 2 * max(1, abs(slope))
    if tolerance > _LOOSEST * np.ptp(signal) or not _is_one_quantity(signal, partner, slope, intercept):
        return None
    early = np.polyfit(partner[:split], signal[:split], 1)
    if np.quantile(abs(signal - np.polyval(early, partner))[split:], 0.98) > 2 * tolerance:
        return None
    return slope, intercept, float(tolerance)


def _is_one_quantity(signal: Array, partner: Array, slope: float, intercept: float) -> bool:
    """Any two trends fit a line, and engine speed fits road speed until the next gear change.

    So both must rise and fall together, and either share a unit or have been seen to reach zero together.
    """
    changes = [values[_DETAIL_LAG:] - values[:-_DETAIL_LAG] for values in (signal, slope * partner)]
    rise, fall = changes[0].clip(min=0).sum(), -changes[0].clip(max=0).sum()
    if min(rise, fall) < 0.1 * max(rise, fall) or (changes[0] - changes[1]).std() > 0.5 * changes[0].std():
        return False
    powers = np.log(abs(slope)) / np.log([2, 10])
    same_unit = (abs(powers - powers.round()) * np.log([2, 10])).min() < 0.01
    near = 0.03 * np.ptp(signal)
    return bool(same_unit or (abs(intercept) < near and abs(signal).min() < near))
