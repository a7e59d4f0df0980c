"""The contract of a plausibility check."""

from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Record, helper
from axlewatch.v2x.messages import BSM, CAM

RECENT = 128  # messages that a receiver remembers, of all its neighbours together
UNSTATED_ERROR = 1.5  # metres by which a position may wander from one beacon to the next, at the least
SAME_BEACON = 0.05  # seconds by which two receivers may differ, in logs that have only their times
REPEATED_FIX = 0.6  # seconds; a unit that sends more often may repeat a position until the next second's fix
_WANDERING_SHARE = 0.4  # of a stated error; the rest of it changes slowly

# What is worked out once for each message. The checks read it, and leave the rest of their measurements in it.
STEP = np.dtype(
    [
        (name, "f8")
        for name in (
            *("elapsed", "speed", "moved", "distance", "sigma"),
            *("miss", "change", "surplus", "envelope", "nearest", "crowd", "pace"),
        )
    ]
)


@dataclass(frozen=True)
class Check:
    """Its helper returns a strength for each message: 1 is proof. What it remembers of a sender is in `fields`."""

    name: str
    sentence: str  # about a sender; it may name the fields of STEP
    fields: str = ""


@helper
def wander(message: Record) -> float:
    stated = _WANDERING_SHARE * message.position_error
    return float(stated) if stated > UNSTATED_ERROR else UNSTATED_ERROR


@helper
def is_moving(message: Record, step: Record) -> bool:
    """A satellite receiver that holds its position still reports up to walking pace."""
    return bool(step.speed > (1.0 if message.flags & (CAM | BSM) else 0.02))


@helper
def norm(x: float, y: float) -> float:
    return float(np.sqrt(x * x + y * y))


@helper
def at_least_zero(value: float) -> float:
    """Also for NaN, which is what any sum with an unavailable field comes to."""
    return value if value > 0 else 0.0
