"""Speeds and accelerations that no road vehicle reaches, and fields outside their standard's range."""

from axlewatch.core.compiled import Record, helper
from axlewatch.v2x.checks.check import Check, at_least_zero, norm
from axlewatch.v2x.messages import OUT_OF_RANGE

_FASTEST, _HARDEST = 100.0, 13.0  # m/s and m/s²
_SPEED_SLACK, _USUAL_JERK, _SHAKEN, _JERK_NEEDS = 2.0, 1.5, 15.0, 0.5

CHECK = Check(
    "limits",
    "claimed speeds or changes of speed that no vehicle has, or a value that its standard forbids",
    "gain shaken",
)


@helper
def is_impossible(message: Record, step: Record) -> bool:
    return bool(message.flags & OUT_OF_RANGE or step.speed > _FASTEST or abs(message.acceleration) > 1.2 * _HARDEST)


@helper
def inspect(message: Record, track: Record, step: Record) -> float:
    slack = _SPEED_SLACK + 3 * at_least_zero(message.speed_error)
    step.change = at_least_zero((abs(step.speed - norm(track.vx, track.vy)) - slack) / step.elapsed)
    # Driving and braking are smooth. A speed that is redrawn for each beacon is not.
    gain = (step.speed - norm(track.vx, track.vy)) / step.elapsed
    jerk, track.gain = abs(gain - track.gain), gain
    if step.elapsed > _JERK_NEEDS and jerk >= 0:
        track.shaken = min(at_least_zero(track.shaken + min(jerk, _HARDEST) - slack - _USUAL_JERK), 1.5 * _SHAKEN)
    if is_impossible(message, step):
        return 2.0
    return float(max(step.change / (0.7 * _HARDEST), track.shaken / _SHAKEN) ** 2)
