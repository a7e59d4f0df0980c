"""Payloads that an attacker sends in an ECU's place. Timing stays as it was."""

import numpy as np

from axlewatch.can.attacks.victim import Victim
from axlewatch.can.signals.field import Field
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError

ON_ONE_SIGNAL = ("constant", "extreme", "offset", "drift")
ON_THE_PAYLOAD = ("freeze", "playback")


def forged_values(style: str, field: Field, everything: Array, genuine: Array, random: np.random.Generator) -> Array:
    """`everything` holds the signal's values over the whole capture, and `genuine` those to replace."""
    lowest, highest = field.limits
    if style == "constant":
        return np.full(len(genuine), random.integers(everything.min(), everything.max(), endpoint=True))
    if style == "extreme":
        return np.full(len(genuine), highest if np.median(genuine) < highest else lowest)
    # Half the range that the capture shows, or a quarter of the value if it hardly moved; towards the side with room.
    size = max(np.ptp(everything) / 2, abs(np.median(genuine)) / 4, 1)
    size = size if highest - genuine.max() >= min(size, genuine.min() - lowest) else -size
    shares = np.linspace(0, 1, len(genuine)) if style == "drift" else 1
    return np.asarray(np.round(genuine + size * shares).clip(lowest, highest), np.int64)


def forged_payloads(style: str, victim: Victim, payload: Array, random: np.random.Generator) -> Array:
    first, count = int(np.searchsorted(victim.rows, victim.during[0])), len(victim.during)
    if style == "freeze":
        return np.repeat(payload[victim.rows[max(first - 1, 0)]][None], count, axis=0)
    if first < count:
        raise InputError(f"a playback needs as much of {victim.name} before it as it lasts; start later or shorten it")
    start = random.integers(first - count, endpoint=True)
    return np.asarray(payload[victim.rows[start : start + count]])
