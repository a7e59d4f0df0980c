"""Differential privacy for a car's whole data: it clips its own update, and adds noise before anything leaves it."""

from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError

DELTA = 1e-5


@dataclass(frozen=True)
class Privacy:
    clip: float | None = None  # the largest norm of an update
    noise: float = 0.0  # its standard deviation, in units of `clip`

    def __post_init__(self) -> None:
        if not (0 <= self.noise < 1e3 and (0 < self.clip < 1e3 if self.clip is not None else not self.noise)):
            raise InputError("--clip is a norm above zero, and --noise needs it; both are below 1,000")

    def protected(self, delta: Array, random: np.random.Generator) -> Array:
        if self.clip is None:
            return delta
        clipped = delta * min(1.0, self.clip / max(float(np.linalg.norm(delta)), 1e-12))
        return np.asarray(clipped + random.normal(0, self.noise * self.clip, len(delta)), np.float32)

    def epsilon(self, updates: int) -> float | None:
        """After so many. The server knows who took part, so being left out of a round hides nothing further."""
        if not (self.noise and updates):
            return None
        from opacus.accountants import RDPAccountant

        # One car's data can move a clipped update from one side of the ball to the other.
        accountant = RDPAccountant()
        accountant.history = [(self.noise / 2, 1.0, updates)]
        return float(accountant.get_epsilon(DELTA))


NO_PRIVACY = Privacy()
