"""Networks in trials: trained without labels on a trial's baseline."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.can.signals.naming import Naming
from axlewatch.evaluation.detectors import Judge, judge_with
from axlewatch.nets.catalogue import DESIGNS
from axlewatch.nets.fitting import Material, Recipe
from axlewatch.nets.training import Schedule
from axlewatch.pipeline.learning import Capture, learn_captures
from axlewatch.pipeline.training.trainer import gather, train_network


class Workshop:
    """One baseline, and the networks that are trained on its captures with default settings."""

    def __init__(self, captures: Sequence[Frames], seed: int = 0, naming: Naming | None = None) -> None:
        self._captures, self._seed = [Capture("the baseline", frames) for frames in captures], seed
        self.checks = learn_captures(self._captures, naming=naming).model

    @cached_property
    def material(self) -> Material:
        return self._gathered(timed=False)

    @cached_property
    def timed_material(self) -> Material:
        return self._gathered(timed=True)

    def model(self, recipe: Recipe) -> Baseline:
        design = DESIGNS[recipe.name]
        material = self.timed_material if design.timed else self.material
        return train_network(self.checks, material, recipe, Schedule(design.epochs, seed=self._seed)).model

    def _gathered(self, timed: bool) -> Material:
        labels = [np.zeros(len(capture.frames), np.bool_) for capture in self._captures]
        return gather(self.checks, self._captures, labels, self._seed, timed)


def train_with_checks(name: str, captures: Sequence[Frames]) -> Judge:
    return judge_with(Workshop(captures).model(Recipe(name)))
