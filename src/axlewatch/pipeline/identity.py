"""Is this capture from the car that the model learned?"""

import numpy as np

from axlewatch.can.detector import Detector
from axlewatch.can.frames import CODE_OF_LENGTH
from axlewatch.core.errors import InputError

_REGULAR_FRAMES = 5


def require_same_car(detector: Detector, name: str) -> None:
    """Judged by the learned IDs that are absent, which no flood or fuzzer can fake.

    A car in accessory mode also lacks most of them, but has no regular IDs of its own in their place.
    """
    streams, traffic = detector.baseline.streams, detector.traffic
    learned, unknown = traffic.slots[: len(streams)], traffic.slots[traffic.first_stranger :]
    expected = streams["cyclic"] & (traffic.clocks["frames"][streams["bus"]] > 0)
    fits = (streams["lengths"] >> CODE_OF_LENGTH[learned["length"]] & 1) > 0
    present = np.count_nonzero(expected & (learned["frames"] > 0) & fits)
    regular = np.count_nonzero((unknown["frames"] >= _REGULAR_FRAMES) & (2 * unknown["steady"] >= unknown["frames"]))
    regular += np.count_nonzero(expected & (learned["frames"] >= _REGULAR_FRAMES) & ~fits)
    mostly_absent = 2 * present < np.count_nonzero(expected) and present < regular and regular >= 3
    if mostly_absent or (present == 0 and not learned["frames"].any() and np.count_nonzero(unknown["frames"]) > 1):
        total = np.count_nonzero(expected) or np.count_nonzero(streams["cyclic"])
        raise InputError(
            f"{name}: the model is for another car or bus: only {present} of its {total} cyclic IDs are in this capture"
        )
