"""A car's part in a round."""

import zlib
from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.fleet.learner import Labelled, Learner, Relabel
from axlewatch.fleet.privacy import NO_PRIVACY, Privacy
from axlewatch.fleet.wire import Receipt, Task, packed


@dataclass(frozen=True)
class Car:
    name: str
    examples: Labelled
    privacy: Privacy = NO_PRIVACY

    def train(self, learner: Learner, task: Task, weights: Array, relabel: Relabel | None = None) -> Array:
        return learner.update(weights, self.examples, task.round, zlib.crc32(self.name.encode()), relabel)

    @property
    def samples(self) -> int:
        """The true count would say something of its data."""
        return 1 if self.privacy.noise else len(self.examples)

    def reply(self, task: Task, delta: Array, random: np.random.Generator) -> bytes:
        return packed(Receipt(round=task.round, samples=self.samples), self.privacy.protected(delta, random))
