"""What the ensemble measures over a sender's last ten beacons."""

import math

import numpy as np

from axlewatch.core.compiled import Record, Table, helper
from axlewatch.trust.ensemble import SPEED_LIMIT
from axlewatch.v2x.checks.check import at_least_zero, norm

SAMPLES = 10
# The `claimed` distances and their `slack` are sums since the window began.
SAMPLE = np.dtype(
    [
        *((name, "f8") for name in ("sent", "x", "y", "claimed_x", "claimed_y", "slack")),
        *((name, "f4") for name in ("speed", "heading", "lateness", "excess")),
    ]
)
FIELDS = "samples claimed_x claimed_y slack jumps"
_FOR_HEADING, _FOR_HISTORY, STANDING = 8, 5, 2.0
_SPACING, _SILENCE, _SHORTEST = 0.4, 2.5, 2.0  # seconds
_FORGIVEN_JUMPS = 2


@helper
def reckon(message: Record, previous: Record, jumped: bool) -> None:
    """Add up the claimed velocities. Silence starts the window anew, and a receiver may correct its fix."""
    elapsed, change = message.sent - previous.sent, norm(message.vx - previous.vx, message.vy - previous.vy)
    if not (elapsed < _SILENCE and change >= 0):
        previous.samples = previous.claimed_x = previous.claimed_y = previous.slack = 0
        return
    forgiven = jumped and previous.jumps <= _FORGIVEN_JUMPS - 1
    previous.jumps = min(max(previous.jumps + jumped - abs(elapsed) / 10, 0.0), 2.0 * _FORGIVEN_JUMPS)
    previous.claimed_x += message.x - previous.x if forgiven else elapsed * (message.vx + previous.vx) / 2
    previous.claimed_y += message.y - previous.y if forgiven else elapsed * (message.vy + previous.vy) / 2
    doubt = 1 + 0.05 * norm(message.vx, message.vy) + 2 * at_least_zero(message.speed_error) + change / 4
    previous.slack += abs(elapsed) * doubt


@helper
def _back(identity: Record, samples: Table, steps: int) -> Record:
    return samples[(int(identity.samples) - 1 - steps) % SAMPLES]


@helper
def remember(message: Record, lateness: float, spaced: bool, identity: Record, samples: Table) -> None:
    """If `spaced`, about twice a second, so that the window spans the same time at any rate."""
    if spaced and identity.samples and message.sent - _back(identity, samples, 0).sent < _SPACING:
        return
    identity.samples += 1
    sample = _back(identity, samples, 0)
    sample.sent, sample.x, sample.y, sample.lateness = message.sent, message.x, message.y, lateness
    sample.claimed_x, sample.claimed_y, sample.slack = identity.claimed_x, identity.claimed_y, identity.slack
    sample.speed, sample.heading = norm(message.vx, message.vy), math.degrees(math.atan2(message.vx, message.vy))


@helper
def against_fixed_limits(identity: Record, samples: Table) -> tuple[float, float]:
    """As published: the excess speed, and the progress."""
    newest, oldest = _back(identity, samples, 0), _back(identity, samples, SAMPLES - 1)
    progress = norm(newest.x - oldest.x, newest.y - oldest.y) / (newest.speed * (newest.sent - oldest.sent))
    newest.excess = newest.speed - SPEED_LIMIT
    return newest.excess, progress if identity.samples >= SAMPLES and newest.speed > STANDING else np.nan


@helper
def against_own_track(identity: Record, samples: Table, sigma: float) -> tuple[float, float]:
    """The same, with a speed held against the sender's own positions, whatever the road allows."""
    newest, oldest = _back(identity, samples, 0), _back(identity, samples, int(min(identity.samples, SAMPLES)) - 1)
    span, dx, dy = newest.sent - oldest.sent, newest.x - oldest.x, newest.y - oldest.y
    claimed_x, claimed_y = newest.claimed_x - oldest.claimed_x, newest.claimed_y - oldest.claimed_y
    tolerance, claimed = 4 * sigma + newest.slack - oldest.slack, norm(claimed_x, claimed_y)
    newest.excess = (norm(dx - claimed_x, dy - claimed_y) - tolerance) / span if span >= _SHORTEST else 0.0
    return newest.excess, norm(dx, dy) / claimed if newest.excess > 0 and claimed > STANDING * span else np.nan


@helper
def heading_variance(identity: Record, samples: Table) -> float:
    newest, total, squares = _back(identity, samples, 0), 0.0, 0.0
    if identity.samples < _FOR_HEADING or not newest.speed > STANDING:
        return np.nan
    for steps in range(1, _FOR_HEADING):
        turn = abs(_back(identity, samples, steps).heading - newest.heading)
        turn = min(turn, 360 - turn)
        total, squares = total + turn, squares + turn**2
    return squares / _FOR_HEADING - (total / _FOR_HEADING) ** 2


@helper
def recent_means(identity: Record, samples: Table) -> tuple[float, float]:
    """Of the lateness and of the excess speed."""
    lateness = excess = 0.0 if identity.samples >= _FOR_HISTORY else np.nan
    for steps in range(_FOR_HISTORY):
        sample = _back(identity, samples, steps)
        lateness, excess = lateness + min(sample.lateness, 1.0), excess + sample.excess
    return lateness / _FOR_HISTORY, excess / _FOR_HISTORY
