"""Which nodes' states foretell which others', beyond what the driving context explains."""

import math

import numpy as np

from axlewatch.core.compiled import Array, count_bits, helper, kernel

SILENT, NORMAL, DEVIANT = range(3)
LAGS, SHIFTS = (1, 2, 3), 199
_FALSE_DISCOVERIES, _DENSEST = 0.05, 0.06
_FIRST_LOOK, _HOPELESS = 16, 1.5  # after so many shifts, a pair this close to them gets no more
_LEAST_BITS = 1e-4


@helper
def _less_margins(total: int, one: int, other: int, terms: Array) -> float:
    return float(terms[one] + terms[other] + terms[total - one - other])


@kernel
def _informations(
    sources: Array, targets: Array, pairs: Array, groups: Array, sizes: Array, terms: Array, out: Array
) -> None:
    """Bit sets [node, state, word] hold where a node is normal and deviant. `groups` cuts the words by context."""
    for number in range(len(pairs)):
        source, target, total = sources[pairs[number, 0]], targets[pairs[number, 1]], 0.0
        for group in range(len(sizes)):
            nn = nd = dn = dd = sn = sd = tn = td = 0
            for word in range(groups[group], groups[group + 1]):
                a, b, c, d = source[0, word], source[1, word], target[0, word], target[1, word]
                nn, nd, dn, dd = (
                    nn + count_bits(a & c),
                    nd + count_bits(a & d),
                    dn + count_bits(b & c),
                    dd + count_bits(b & d),
                )
                sn, sd, tn, td = sn + count_bits(a), sd + count_bits(b), tn + count_bits(c), td + count_bits(d)
            size = sizes[group]
            joint = _less_margins(sn, nn, nd, terms) + _less_margins(sd, dn, dd, terms)
            joint += _less_margins(size - sn - sd, tn - nn - dn, td - nd - dd, terms)
            total += joint + terms[size] - _less_margins(size, sn, sd, terms) - _less_margins(size, tn, td, terms)
        out[number] = total


class Dependence:
    def __init__(self, states: Array, contexts: Array) -> None:
        """`states` is [node, bin], and `contexts` a small number for each bin."""
        self._states, self._bins = states, len(contexts)
        members = [np.flatnonzero(contexts == each) for each in np.unique(contexts)]
        self._sizes = np.array([len(own) for own in members])
        padded = [np.pad(own, (0, -len(own) % 64), constant_values=-1) for own in members]
        self._order, self._groups = np.concatenate(padded), np.cumsum([0, *map(len, padded)]) // 64
        counts = np.arange(self._bins + 1)
        self._terms = counts * np.log2(counts.clip(min=1))
        self._sources = self._packed(0)

    def information(self, pairs: Array, shift: int) -> Array:
        """In bits, I(source now; target `shift` bins later | context) for each row of source and target."""
        out = np.empty(len(pairs))
        _informations(self._sources, self._packed(shift), pairs, self._groups, self._sizes, self._terms, out)
        return out / self._bins

    def _packed(self, shift: int) -> Array:
        states = self._states.take((self._order + shift) % self._bins, axis=1) * (self._order >= 0)
        return np.stack([np.packbits(states == each, axis=1).view(np.int64) for each in (NORMAL, DEVIANT)], axis=1)


def significant_pairs(states: Array, contexts: Array, random: np.random.Generator) -> tuple[Array, Array, Array]:
    """Sources and targets, their information and its lag, the strongest first.

    Each is tested against circular shifts, which keep the chance dependence of any two IDs that have a cycle.
    """
    moving = np.flatnonzero(np.ptp(states, axis=1))
    pairs = np.stack(np.meshgrid(moving, moving), axis=2).reshape(-1, 2)
    pairs, dependence = pairs[pairs[:, 0] != pairs[:, 1]], Dependence(states, contexts)
    observed = np.stack([dependence.information(pairs, lag) for lag in LAGS])
    bits, lags, tests = observed.max(axis=0, initial=0), np.array(LAGS)[observed.argmax(axis=0)], len(LAGS) * len(pairs)
    shifts = random.integers(len(contexts) // 10, len(contexts) - len(contexts) // 10, SHIFTS).tolist()
    alive, sums, scores = np.flatnonzero(bits > _LEAST_BITS), np.zeros((2, len(pairs))), np.zeros(len(pairs))
    for done, shift in enumerate(shifts, 1):
        chance = dependence.information(pairs[alive], shift)
        sums[:, alive] += chance, chance**2
        if done % _FIRST_LOOK == 0 or done == SHIFTS:
            mean, square = sums[:, alive] / done
            # Information is skewed as chi-squared is, and its cube root is near enough to Gaussian.
            skew = (square - mean**2).clip(min=1e-14) / (9 * mean.clip(min=1e-7) ** 2)
            scores[alive] = (np.cbrt(bits[alive] / mean.clip(min=1e-7)) - 1 + skew.clip(max=0.5)) / np.sqrt(skew)
            alive = alive[scores[alive] > _HOPELESS]
    tails = np.array([math.erfc(score / math.sqrt(2)) / 2 for score in scores[alive].tolist()])
    kept = alive[discoveries(tails, tests)]
    kept = kept[np.argsort(-bits[kept], kind="stable")][: math.ceil(_DENSEST * len(states) * (len(states) - 1))]
    return pairs[kept], bits[kept], lags[kept]


def discoveries(tails: Array, tests: int) -> Array:
    """Benjamini and Hochberg's, for the smallest p-values of so many `tests`."""
    order = np.argsort(tails, kind="stable")
    passing = np.flatnonzero(tails[order] <= _FALSE_DISCOVERIES * np.arange(1, len(order) + 1) / max(tests, 1))
    return order[: passing.max(initial=-1) + 1]
