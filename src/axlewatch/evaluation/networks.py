"""Networks in trials: trained without labels on a trial's baseline, and scored window by window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.detector import Detector
from axlewatch.can.evidence import PROOF_SCORE
from axlewatch.can.frames import Frames
from axlewatch.core.compiled import Array
from axlewatch.core.windows import Windowing
from axlewatch.evaluation.detectors import Judge, judge_with
from axlewatch.nets.catalogue import DESIGNS
from axlewatch.nets.fitting import Material, Recipe
from axlewatch.nets.inference import Opinions
from axlewatch.nets.training import Schedule
from axlewatch.nets.witness import NetworkWitness
from axlewatch.pipeline.learning import Capture, learn_captures, on_common_buses
from axlewatch.pipeline.training.trainer import gather, train_network


class Workshop:
    """One baseline, and the networks that are trained on its captures with default settings."""

    def __init__(self, captures: Sequence[Frames], seed: int = 0) -> None:
        self._captures, self._seed = [Capture("the baseline", frames) for frames in captures], seed
        self.checks = learn_captures(self._captures).model

    @cached_property
    def material(self) -> Material:
        labels = [np.zeros(len(capture.frames), np.bool_) for capture in self._captures]
        return gather(self.checks, self._captures, labels, self._seed)

    def model(self, recipe: Recipe) -> Baseline:
        schedule = Schedule(DESIGNS[recipe.name].epochs, seed=self._seed)
        return train_network(self.checks, self.material, recipe, schedule).model


def train_with_checks(name: str, captures: Sequence[Frames]) -> Judge:
    return judge_with(Workshop(captures).model(Recipe(name)))


@dataclass(frozen=True)
class WindowVerdicts:
    frames: Array  # the numbers of each window's
    flagged: Array
    probability: Array
    family: Array  # a class of the network's, never the benign

    def hold(self, attack: Array) -> Array:
        return np.asarray(attack[self.frames].any(axis=1))


def network_verdicts(model: Baseline, frames: Frames) -> WindowVerdicts:
    assert model.network
    seen: list[tuple[Array, Opinions]] = []
    witness = NetworkWitness(model.network, lambda numbers, opinions: seen.append((numbers, opinions)))
    Detector(model, witness=witness).feed(_on_its_buses(frames, model))
    scores, calibration = np.concatenate([each.scores for _, each in seen]), model.network.calibration
    family = 1 + np.concatenate([each.logits[:, 1:].argmax(axis=1) for _, each in seen])
    numbers = np.concatenate([numbers for numbers, _ in seen])
    return WindowVerdicts(numbers, scores > calibration.threshold, calibration.probability(scores), family)


def checks_verdicts(model: Baseline, frames: Frames, windowing: Windowing) -> WindowVerdicts:
    """A window is flagged if one of its frames was proof when it arrived."""
    scores = Detector(replace(model, network=None)).feed(_on_its_buses(frames, model)).scores
    numbers = windowing.cut(np.arange(len(frames)))[windowing.context - 1 :]
    highest = scores[numbers].max(axis=1)
    return WindowVerdicts(numbers, highest >= PROOF_SCORE, highest, np.ones(len(numbers), np.int64))


def _on_its_buses(frames: Frames, model: Baseline) -> Frames:
    return on_common_buses([Capture("", frames)], model)[1][0]
