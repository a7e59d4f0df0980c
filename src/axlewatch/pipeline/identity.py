"""Is this capture from the car that the model learned?"""

import numpy as np

from axlewatch.can.checks.check import j1939_buses
from axlewatch.can.detector import Detector
from axlewatch.can.frames import CODE_OF_LENGTH
from axlewatch.can.protocols import in_diagnostic_range
from axlewatch.core.errors import InputError

_REGULAR_FRAMES = 5
_IDS_OF_ANOTHER_CAR, _SHARE_OF_ANOTHER_CAR = 4, 0.15
_IDS_OF_A_FUZZER = 200


def require_same_car(detector: Detector, name: str) -> None:
    """Judged by the learned IDs that are absent, which no flood or fuzzer can fake.

    The same car in another power mode has fewer IDs or more. Only another car has its own in the place of the absent.
    """
    streams, traffic = detector.baseline.streams, detector.traffic
    learned, unknown = traffic.slots[: len(streams)], traffic.slots[traffic.first_stranger :]
    expected = streams["cyclic"] & (3 * streams["period"] < traffic.clocks["active"][streams["bus"]])
    fits = (streams["lengths"] >> CODE_OF_LENGTH[learned["length"]] & 1) > 0
    present = int(np.count_nonzero(expected & (learned["frames"] > 0) & fits))
    absent = int(np.count_nonzero(expected)) - present
    regulars = unknown["owner"][(unknown["frames"] >= _REGULAR_FRAMES) & (2 * unknown["steady"] >= unknown["frames"])]
    own = sum(not in_diagnostic_range(owner & 0xFFFFFFFF) for owner in regulars.tolist())
    own += int(np.count_nonzero(expected & (learned["frames"] >= _REGULAR_FRAMES) & ~fits))
    # Cars of one make share most of their IDs. Trucks share them by standard, and differ with their equipment.
    enough = present if j1939_buses(detector.baseline).any() else _SHARE_OF_ANOTHER_CAR * present
    replaced = min(absent, own) >= max(_IDS_OF_ANOTHER_CAR, enough) and own < _IDS_OF_A_FUZZER
    if replaced or (not learned["frames"].any() and np.count_nonzero(unknown["frames"]) > 1):
        total = present + absent or np.count_nonzero(streams["cyclic"])
        raise InputError(
            f"{name}: the model is for another car or bus: only {present} of its {total} cyclic IDs are in this capture"
        )
