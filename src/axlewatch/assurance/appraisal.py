"""How well a model detects, withstands and judges one fixed set of attacks on traffic that it has not learned."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axlewatch.assurance.bench import alarms_of, delay_of
from axlewatch.assurance.verdicts import window_verdicts
from axlewatch.can.baseline import Baseline
from axlewatch.core.calibration import calibration_error, reliability_diagram
from axlewatch.core.progress import tracked
from axlewatch.core.statistics import frame_scores
from axlewatch.core.units import to_seconds
from axlewatch.pipeline.training.attacks import Attack

_FEWEST_WINDOWS, _FEWEST_ATTACKS = 200, 3  # of each class; of a family


@dataclass(frozen=True)
class Appraisal:
    """The windows are those of all but the masquerades, most of which leave no evidence in any one window."""

    windows: int
    f1: float
    ece: float
    balanced_ece: float
    diagram: list[dict[str, float]]
    attacks: int
    robustness: float  # the paper's CRI: the share of the attacks that raised an incident
    robustness_by_family: dict[str, float]


def appraise(model: Baseline, attacks: Sequence[Attack]) -> Appraisal | None:
    """None if there are too few windows to say."""
    alarms, caught, parts = alarms_of(model), defaultdict[str, list[bool]](list), []
    for attack in tracked("trying attacks", attacks):
        forged = np.flatnonzero(attack.labels)
        # A masquerade that shows only as it ends has done its work.
        frames = attack.frames[: forged[-1] + 1] if attack.family == "masquerade" else attack.frames
        caught[attack.family].append(delay_of(alarms, frames, to_seconds(frames.time[forged[0]])) < math.inf)
        if attack.family != "masquerade":
            verdicts = window_verdicts(model, attack.frames)
            parts.append((verdicts.hold(attack.labels), verdicts.flagged, verdicts.probability))
    truth, flagged, probability = map(np.concatenate, zip(*parts, strict=True)) if parts else np.zeros((3, 0), np.bool_)
    if min(truth.sum(), (~truth).sum()) < _FEWEST_WINDOWS:
        return None
    return Appraisal(
        len(truth),
        frame_scores(flagged, truth).f1,
        calibration_error(probability, truth),
        calibration_error(probability, truth, balanced=True),
        reliability_diagram(probability, truth),
        len(attacks),
        sum(map(sum, caught.values())) / len(attacks),
        {family: sum(own) / len(own) for family, own in sorted(caught.items()) if len(own) >= _FEWEST_ATTACKS},
    )
