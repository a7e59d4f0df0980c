"""Positions against speed and heading: a Kalman filter on position, driven by the claimed velocity."""

import numpy as np

from axlewatch.core.compiled import Record, helper
from axlewatch.v2x.checks.check import REPEATED_FIX, Check, at_least_zero, norm

_SPEED_ERROR, _MANOEUVRE, _UNKNOWN_SPEED = 0.7, 1.0, 25.0  # m/s, m/s² and m/s, each one standard deviation
_USUAL, _PROOF = 6.0, 30.0  # squared standard deviations: what a second forgives, and what must be left over
_LOST = 36.0

CHECK = Check("motion", "was {miss:,.1f} m from where its own speed and heading put it", "at_x at_y variance strain")


@helper
def inspect(message: Record, track: Record, step: Record) -> float:
    elapsed, noise = step.elapsed, step.sigma**2
    vx, vy = (message.vx + track.vx) / 2, (message.vy + track.vy) / 2
    doubt = (
        max(_SPEED_ERROR, at_least_zero(message.speed_error)) + norm(message.vx - track.vx, message.vy - track.vy) / 6
    )
    if np.isnan(vx + vy):
        vx, vy, doubt = 0.0, 0.0, _UNKNOWN_SPEED
    x, y = track.at_x + vx * elapsed, track.at_y + vy * elapsed
    variance = track.variance + (doubt * elapsed + _MANOEUVRE * elapsed**2 / 2) ** 2 + 0.5 * elapsed
    step.miss = norm(message.x - x, message.y - y)
    surprise = step.miss**2 / (variance + noise)
    if step.moved == 0 and elapsed < REPEATED_FIX and track.still_for < 1:
        track.at_x, track.at_y, track.variance, surprise = x, y, variance, np.nan
    elif not surprise < _LOST:  # also the first message, which has nothing to be compared with
        track.at_x, track.at_y, track.variance = message.x, message.y, noise
    else:
        gain = variance / (variance + noise)
        track.at_x, track.at_y = x + gain * (message.x - x), y + gain * (message.y - y)
        track.variance = (1 - gain) * variance
    if surprise >= 0:
        # Ten beacons a second are not ten independent witnesses.
        share = 1.0 if surprise >= _LOST else min(elapsed, 1.0)
        track.strain = min(
            at_least_zero(track.strain + share * surprise - _USUAL * min(4 * elapsed, 1.0)), 1.6 * _PROOF
        )
    return float(track.strain / _PROOF)
