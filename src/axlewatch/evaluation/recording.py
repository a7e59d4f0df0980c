"""A capture with its labels, and whether two captures share traffic or a car."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from axlewatch.can.frames import Frames, id_text
from axlewatch.core.compiled import Array
from axlewatch.core.grouping import CLOSES_AFTER
from axlewatch.core.units import MICROSECOND, SECOND, to_seconds

_RUN = 16  # frames
_RUNS_OF_AN_OVERLAP = 3
_SAME_CAR = 0.9


def spells(frames: Frames) -> Iterator[tuple[float, float, tuple[str, ...]]]:
    """Start, end and IDs of each run of frames that lie no further apart than those of one Axlewatch incident."""
    keys = frames.keys
    for rows in np.split(np.arange(len(frames)), np.flatnonzero(abs(np.diff(frames.time)) > CLOSES_AFTER) + 1):
        if len(rows):
            start, end = (to_seconds(time) for time in frames.time[rows[[0, -1]]])
            yield start, end, tuple(map(id_text, np.unique(keys[rows]).tolist()))


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    frames: Frames
    attack: Array  # a label for each frame

    @property
    def seconds(self) -> float:
        return float(self.frames.time[-1] - self.frames.time[0]) / SECOND

    @property
    def lead_in(self) -> float:
        """Seconds before the first attack frame."""
        first = self.frames.time[self.attack.argmax()] if self.attack.any() else self.frames.time[-1]
        return float(first - self.frames.time[0]) / SECOND

    def split(self, seconds: float) -> tuple[Recording, Recording]:
        early = self.frames.time - self.frames.time[0] < seconds * SECOND
        parts = (("to", early), ("from", ~early))
        first, second = (
            replace(
                self, name=f"{self.name} {word} {seconds:.1f} s", frames=self.frames[rows], attack=self.attack[rows]
            )
            for word, rows in parts
        )
        return first, second

    @cached_property
    def _runs(self) -> Array:
        """Hashes of runs of frames with their spacing. They find a shared background under any name or clock."""
        frames = self.frames[~self.attack]
        steps = (np.diff(frames.time, prepend=0) + MICROSECOND // 2) // MICROSECOND
        # Exact spacing would be undone by a conversion's rounding, so only its rough size counts.
        hashes = (frames.payload.view(np.int64).sum(axis=1) * 1_000_003 + frames.id) * 31 + (steps + 23) // 50
        for width in (1, 2, 4, _RUN // 2):
            hashes = (hashes[:-width] ^ hashes[:-width] >> 29) * (2 * width * 0x9E3779B97F4A7C + 1) + hashes[width:]
        # A parked car with an exact logger repeats itself; only runs that are unique say anything.
        runs, counts = np.unique(hashes, return_counts=True)
        return np.asarray(runs[counts == 1])

    def overlaps(self, other: Recording) -> bool:
        shared = len(np.intersect1d(self._runs, other._runs, assume_unique=True))
        return shared >= max(_RUNS_OF_AN_OVERLAP, min(len(self._runs), len(other._runs)) / 20)

    @cached_property
    def _messages(self) -> set[int]:
        frames = self.frames[~self.attack & self.frames.is_data]
        messages, counts = np.unique(frames.id.astype(np.int64) << 8 | frames.length, return_counts=True)
        return set(messages[counts >= 3].tolist())

    def is_same_car(self, other: Recording) -> bool:
        shared = len(self._messages & other._messages)
        return shared >= _SAME_CAR * min(len(self._messages), len(other._messages))
