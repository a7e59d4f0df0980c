"""Match a capture's buses to a model's. Loggers name and number them as they please, so the IDs decide."""

from collections.abc import Sequence

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import MAX_BUSES, Frames
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError

SAMPLE_FRAMES = 20_000


def keys_by_bus(frames: Frames, buses: int) -> list[set[int]]:
    keys = frames.keys
    return [set(np.unique(keys[frames.bus == bus]).tolist()) for bus in range(buses)]


class BusMatcher:
    """Gives each bus of one capture a number: that of a known bus, or a new one."""

    def __init__(self, names: Sequence[str], keys: Sequence[set[int]], sample: Frames, complete: bool = True) -> None:
        """Unless the sample is `complete`, the capture is known to have further buses."""
        self.names, self._keys = list(names), keys
        self._number: dict[int, int] = {}
        self._map = np.zeros(MAX_BUSES, np.uint8)
        self._mapped = 0
        if complete and len(names) == 1 and len(sample) and (sample.bus == sample.bus[0]).all():
            self._number[int(sample.bus[0])] = 0
        self.match(sample)

    def match(self, sample: Frames) -> bool:
        """Match what can be of the sample's buses, and say whether that is all of them."""
        seen = keys_by_bus(sample, len(sample.buses))
        pairs = [
            (len(own & known) / len(own | known), sample.buses[bus] == self.names[number], bus, number)
            for bus, own in enumerate(seen)
            for number, known in enumerate(self._keys)
            if own and own & known
        ]
        # Likeness in steps of a quarter, so that between look-alike buses the name decides.
        pairs.sort(key=lambda pair: (round(4 * pair[0]), pair[1], pair[0]), reverse=True)
        for likeness, same_name, bus, number in pairs:
            if (likeness > 0.1 or same_name) and bus not in self._number and number not in self._number.values():
                self._number[bus] = number
        return all(bus in self._number for bus, own in enumerate(seen) if own)

    @classmethod
    def for_baseline(cls, baseline: Baseline, sample: Frames, complete: bool = True) -> BusMatcher:
        streams, buses = baseline.streams, range(len(baseline.buses))
        keys = [set(streams["key"][streams["bus"] == bus].tolist()) for bus in buses]
        return cls([bus.name for bus in baseline.buses], keys, sample, complete)

    def numbers(self, capture_names: Sequence[str]) -> Array:
        """Indexed by the capture's own bus numbers. Buses that the sample lacked are matched by name."""
        for bus in range(self._mapped, len(capture_names)):
            name = capture_names[bus]
            if bus not in self._number:
                if name not in self.names or self.names.index(name) in self._number.values():
                    self.names.append(name if name not in self.names else f"{name} (2)")
                    name = self.names[-1]
                self._number[bus] = self.names.index(name)
            if self._number[bus] >= MAX_BUSES:
                raise InputError(f"the model and the capture have more than {MAX_BUSES} buses between them")
            self._map[bus], self._mapped = self._number[bus], bus + 1
        return self._map

    def name_in_capture(self, number: int, capture_names: Sequence[str]) -> str:
        return next((capture_names[bus] for bus, own in self._number.items() if own == number), self.names[number])
