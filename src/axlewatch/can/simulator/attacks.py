"""Attackers on the simulated bus. They compete for it like any ECU."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from axlewatch.can.frames import MAX_STANDARD_ID, Frames
from axlewatch.can.simulator.ecus import requests
from axlewatch.core.compiled import Array
from axlewatch.core.units import SECOND

_RATES = {"flood": 8000.0, "fuzzing": 500.0, "fabrication": 100.0}


@dataclass(frozen=True)
class Attack:
    kind: Literal["flood", "fuzzing", "fabrication", "suspension"]
    start: float
    seconds: float
    id: int = 0
    payload: bytes = bytes(8)
    rate: float | None = None  # frames a second; a flood's default asks for more than the bus can carry

    def silences(self, frames: Frames) -> Array:
        during = (frames.time >= self.start * SECOND) & (frames.time < (self.start + self.seconds) * SECOND)
        return np.asarray(during & (frames.id == self.id) & (self.kind == "suspension"))

    def requests(self, random: np.random.Generator) -> Frames:
        if self.kind == "suspension":
            return Frames.zeros(0)
        time = (self.start + np.arange(0, self.seconds, 1 / (self.rate or _RATES[self.kind]))) * SECOND
        if self.kind == "fuzzing":
            ids = random.integers(0, MAX_STANDARD_ID + 1, len(time))
            return requests(ids, time, random.integers(0, 256, (len(time), 8)), 8)
        return requests(self.id, time, np.frombuffer(self.payload, np.uint8)[None], len(self.payload))
