"""Which beacons a receiver hears, and how strongly."""

import numpy as np

from axlewatch.core.compiled import Array, Table

_AT_ONE_METRE, _EXPONENT, _SENSITIVITY = 13 - 47.9, 2.1, -89.0  # 20 mW at 5.9 GHz; dBm
_SHADOWING, _FADING, _SHADOW_SECONDS, _COLLISIONS = 2.0, 1.5, 10.0, 0.03  # dB, dB, seconds, share


def reception(beacons: Table, own: Table, random: np.random.Generator, gain: float = 0.0) -> tuple[Array, Array]:
    """For a receiver with these true states: the beacons that it hears, and their power in dBm."""
    rows = np.arange(*beacons["time"].searchsorted(own["time"][[0, -1]]))
    rows = rows[beacons["vehicle"][rows] != own["vehicle"][0]]
    sent = beacons[rows]
    dx, dy = (sent[f"true_{axis}"] - np.interp(sent["time"], own["time"], own[axis]) for axis in "xy")
    # Shadowing belongs to the link, so all of one radio's pseudonyms share it, and it changes slowly.
    phases = random.uniform(0, 2 * np.pi, (beacons["vehicle"].max() + 1, 2))[sent["vehicle"]]
    shadowing = _SHADOWING * np.sin(phases + sent["time"][:, None] / _SHADOW_SECONDS * (1, 2.7)).sum(axis=1)
    power = gain + _AT_ONE_METRE - 10 * _EXPONENT * np.log10(np.hypot(dx, dy).clip(min=2)) + shadowing
    power += random.normal(0, _FADING, len(rows))
    heard = (power >= _SENSITIVITY) & (random.random(len(rows)) >= _COLLISIONS)
    return rows[heard], power[heard]
