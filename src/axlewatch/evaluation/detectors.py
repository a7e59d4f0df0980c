"""Run any detector on a trial. None of them is given a label."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import entry_points
from typing import Protocol

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.detector import Progress
from axlewatch.can.frames import Frames
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError, require_extra
from axlewatch.evaluation.baselines import IsolationForest, PerIdRules
from axlewatch.evaluation.recording import spells
from axlewatch.nets.catalogue import DESIGNS
from axlewatch.pipeline.learning import Capture, learn_captures
from axlewatch.pipeline.scanner import Car
from axlewatch.pipeline.scanning import scan_capture

ENTRY_POINT_GROUP = "axlewatch.detectors"
OURS = "axlewatch"
_FITTED_SHARE = 0.8


class FrameScorer(Protocol):
    """What a third-party detector implements."""

    def fit(self, captures: Sequence[Frames]) -> None:
        """Learn from attack-free captures."""

    def score(self, frames: Frames) -> Array:
        """One number for each frame, higher for more suspect, from that frame and earlier ones only."""


@dataclass(frozen=True)
class Alarm:
    start: float
    end: float
    detected_at: float
    ids: tuple[str, ...]


@dataclass(frozen=True)
class Judgement:
    scores: Array
    flagged: Array
    alarms: list[Alarm]
    novelties: int = 0


type Judge = Callable[[Frames], Judgement]
type Trainer = Callable[[Sequence[Frames]], Judge]  # from attack-free captures


def trainer_named(name: str) -> Trainer:
    makers: dict[str, Callable[[], FrameScorer]] = {"rules": PerIdRules, "isolation-forest": IsolationForest}
    plugins = entry_points(group=ENTRY_POINT_GROUP)
    if name == OURS:
        return _train_axlewatch
    if name in DESIGNS:
        require_extra("train", "torch")
        from axlewatch.evaluation.networks import train_with_checks

        return partial(train_with_checks, name)
    if name not in makers and name not in plugins.names:
        raise InputError(
            f"no detector is called {name!r}; choose from {', '.join([OURS, *makers, *DESIGNS, *plugins.names])}"
        )
    make = makers.get(name) or plugins[name].load()
    make()  # a missing library should fail now, not after the detectors ahead of this one
    return thresholded(make)


def thresholded(make: Callable[[], FrameScorer]) -> Trainer:
    """Fit on four fifths of the baseline, and flag whatever scores above everything in the last fifth."""

    def train(captures: Sequence[Frames]) -> Judge:
        scorer, splits = make(), [int(_FITTED_SHARE * len(frames)) for frames in captures]
        scorer.fit([frames[:split] for frames, split in zip(captures, splits, strict=True)])
        threshold = max(_scores(scorer, frames[split:]).max() for frames, split in zip(captures, splits, strict=True))

        def judge(frames: Frames) -> Judgement:
            scores = _scores(scorer, frames)
            flagged = scores > threshold
            alarms = [Alarm(start, end, start, ids) for start, end, ids in spells(frames[flagged])]
            return Judgement(scores, flagged, alarms)

        return judge

    return train


def _scores(scorer: FrameScorer, frames: Frames) -> Array:
    scores = np.asarray(scorer.score(frames), np.float64)
    if scores.shape != (len(frames),) or np.isnan(scores).any():
        raise InputError(f"{type(scorer).__name__}.score must return one number for each frame")
    return scores


def _train_axlewatch(captures: Sequence[Frames]) -> Judge:
    return judge_with(learn_captures([Capture("the baseline", frames) for frames in captures]).model)


def judge_with(model: Baseline) -> Judge:
    def judge(frames: Frames) -> Judgement:
        steps: list[Progress] = []
        result = scan_capture("the test capture", [frames], Car(model), lambda batch, progress: steps.append(progress))
        flagged = np.isin(np.arange(len(frames)), np.concatenate([step.flagged for step in steps]))
        alarms = [Alarm(found.start, found.end, found.detected_at, found.ids) for found in result.incidents]
        return Judgement(np.concatenate([step.scores for step in steps]), flagged, alarms, len(result.novelties))

    return judge
