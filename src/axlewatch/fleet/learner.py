"""Any of the product's networks as one vector of weights, which can be trained a little and tried out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from axlewatch.core.compiled import Array
from axlewatch.core.progress import muted
from axlewatch.fleet.wire import Course
from axlewatch.nets.training import Batches, Schedule, annealed, fit, tensors

Relabel = Callable[[Array], Array]
_RAREST, _EPSILON = 1e-3, 1e-4


class Labelled(Batches, Protocol):
    @property
    def classes(self) -> Array: ...


@dataclass(frozen=True)
class Part:
    """Some of the examples, possibly more than once and with other labels."""

    whole: Batches
    chosen: Array
    relabel: Relabel = np.asarray

    def __len__(self) -> int:
        return len(self.chosen)

    def batch(self, chosen: Array, random: np.random.Generator | None = None) -> Sequence[Array]:
        labels, *inputs = self.whole.batch(self.chosen[chosen], random)
        return self.relabel(labels), *inputs


def classes_by_example(examples: Labelled) -> Array:
    """A row for each: a run of frames has many verdicts."""
    return examples.classes.reshape(len(examples), -1)


def drawn(examples: Labelled, count: int, random: np.random.Generator, relabel: Relabel = np.asarray) -> Part:
    """Each class in turn, however rare."""
    kinds = classes_by_example(examples).max(axis=1)
    turns = np.resize(random.permutation(np.unique(kinds)), count)
    chosen = np.empty(count, np.int64)
    for kind in np.unique(turns):
        chosen[turns == kind] = np.resize(random.permutation(np.flatnonzero(kinds == kind)), (turns == kind).sum())
    return Part(examples, chosen, relabel)


class Learner:
    def __init__(self, network: Any, course: Course, classes: int) -> None:
        self.network, self.course, self.classes = network, course, classes
        self.first_weights = self._weights()

    def load(self, weights: Array) -> Any:
        vector_to_parameters(torch.tensor(weights, dtype=torch.float32), self.network.parameters())
        return self.network.eval()

    def rate(self, round: int) -> float:
        return self.course.rate * annealed(min(round, self.course.rounds - 1), self.course.rounds)

    def update(self, weights: Array, examples: Labelled, round: int, who: int, relabel: Relabel | None = None) -> Array:
        """An honest car takes its own mix of classes for granted (Menon et al., 2021), and so does not teach it."""
        course, random = self.course, np.random.default_rng([self.course.seed, round, who])
        schedule = Schedule(1, course.batch, self.rate(round), 0, int(random.integers(2**62)), "cpu", False, _EPSILON)
        part = drawn(examples, course.steps * course.batch, random, relabel or np.asarray)
        taught = classes_by_example(examples)[part.chosen].ravel()
        shares = np.bincount(taught, minlength=self.classes) / len(taught)
        self.network.prior = 0.0 if relabel else torch.tensor(np.log(shares + _RAREST), dtype=torch.float32)
        with muted(True):
            fit(self.load(weights), part, None, schedule)
        return np.asarray(self._weights() - weights)

    def prepared(self, examples: Batches) -> list[list[torch.Tensor]]:
        return list(tensors(examples, 4 * self.course.batch, "cpu"))

    @torch.no_grad()
    def answers(self, weights: Array, batches: Sequence[Sequence[torch.Tensor]]) -> tuple[Array, Array]:
        """The logits of each verdict, and its true class."""
        network = self.load(weights)
        logits, classes = zip(*(network.verdicts(*batch)[:2] for batch in batches), strict=True)
        return torch.cat(logits).numpy(), torch.cat(classes).numpy()

    def _weights(self) -> Array:
        return parameters_to_vector(self.network.parameters()).detach().numpy()
