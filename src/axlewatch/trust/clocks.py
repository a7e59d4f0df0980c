"""How late a beacon is, against the others at its receiver. A receiver's own clock may be wrong, or its queue long."""

import numpy as np

from axlewatch.core.compiled import Record, Table, helper
from axlewatch.trust.ensemble import LATE

WITNESSES = 16
WITNESS = np.dtype([("slot", "i8"), ("time", "f8"), ("delay", "f8")])
FIRST_JITTER = 0.01
_FRESH, _QUORUM = 3.0, 2
_POSITION_AGE = 0.16  # seconds; SAE J2945/1 lets a position be up to 150 ms old


@helper
def lateness_of(message: Record, slot: int, usual_pace: float, witnesses: Table) -> float:
    """Beyond the others' lower quartile, and never beyond the receiver's clock: early stamps cannot frame anyone."""
    delay, place, last_heard = message.time - message.sent, 0, -np.inf
    for other in range(WITNESSES):
        last_heard = max(last_heard, witnesses[other].time)
    if message.time - last_heard > usual_pace + _POSITION_AGE:  # the receiver stalled, and what comes now has waited
        for other in range(WITNESSES):
            witnesses[other].time = -np.inf
    for other in range(WITNESSES):
        if witnesses[other].slot == slot:
            place = other
            break
        place = other if witnesses[other].time < witnesses[place].time else place
    witnesses[place].slot, witnesses[place].time, witnesses[place].delay = slot, message.time, delay
    if not delay > _POSITION_AGE / 2:
        return 0.0
    usual = np.inf
    for other in range(WITNESSES):
        if other != place and message.time - witnesses[other].time < _FRESH and witnesses[other].delay < usual:
            heard = sooner = 0
            for third in range(WITNESSES):
                if third != place and message.time - witnesses[third].time < _FRESH:
                    heard, sooner = heard + 1, sooner + (witnesses[third].delay <= witnesses[other].delay)
            usual = witnesses[other].delay if heard >= _QUORUM and 4 * sooner > heard else usual
    return float(max(0.0, delay - max(usual, 0.0)))


@helper
def tracked_jitter(jitter: float, change: float) -> float:
    """Follows the lower quartile of the changes in a sender's delay, which a dishonest majority cannot raise."""
    return min(max(jitter * (1.02 if abs(change) > jitter else 0.94), 1e-4), LATE)


@helper
def is_lapse(lateness: float, own_lateness: float, jitter: float) -> bool:
    """Much later than this sender usually is."""
    return lateness - own_lateness > _POSITION_AGE + 12 * jitter
