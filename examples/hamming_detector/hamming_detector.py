"""A third-party detector: more bits flip between two frames of one ID than ever did in the baseline.

pip install ./examples/hamming_detector
axlewatch evaluate detectors DATASET --detector hamming --detector axlewatch
"""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from axlewatch import Frames


def flips(frames: Frames) -> npt.NDArray[np.int64]:
    order = np.argsort(frames.id, kind="stable")
    payload, same_id = frames.payload[order], np.diff(frames.id[order]) == 0
    counts = np.zeros(len(frames), np.int64)
    counts[order[1:]] = np.bitwise_count(payload[1:] ^ payload[:-1]).sum(axis=1) * same_id
    return counts


class HammingDetector:
    def fit(self, captures: Sequence[Frames]) -> None:
        self.most: dict[int, int] = {}
        for frames in captures:
            counts = flips(frames)
            for can_id in np.unique(frames.id).tolist():
                self.most[can_id] = max(self.most.get(can_id, 0), counts[frames.id == can_id].max())

    def score(self, frames: Frames) -> npt.NDArray[np.int64]:
        ids, rows = np.unique(frames.id, return_inverse=True)
        return flips(frames) - np.array([self.most.get(can_id, -64) for can_id in ids.tolist()])[rows]
