"""Train a network for a model, and calibrate it and the checks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.detector import Detector, log_odds
from axlewatch.can.evidence import PROOF_SCORE, SCORE
from axlewatch.core.calibration import FALSE_RATE, Calibration, attack_score, calibration_error, fit_temperature
from axlewatch.core.compiled import Array
from axlewatch.core.statistics import frame_scores
from axlewatch.nets.architectures.base import WindowNetwork
from axlewatch.nets.examples import Examples
from axlewatch.nets.features import FIRST_EVIDENCE
from axlewatch.nets.fitting import Material, Recipe, logits_of, stored, trained
from axlewatch.nets.training import Schedule, checkpoint_for
from axlewatch.pipeline.identity import require_same_car
from axlewatch.pipeline.learning import Capture, on_common_buses
from axlewatch.pipeline.training.material import material_of

DOUBT, _PROOF = log_odds(np.array([0.29, PROOF_SCORE])).tolist()
_FEWEST_DRILLS, _MOST_DRILLS, _FRAMES_A_DRILL = 150, 400, 1500


@dataclass(frozen=True)
class TrainResult:
    """The figures are for held-out windows of the training logs, whose attacks were injected or labelled."""

    model: Baseline
    parameters: int
    windows: int  # trained on
    losses: list[float]  # after each epoch
    recall: dict[str, tuple[float, float]]  # by family: the network's, and that of the checks alone
    f1: float
    calibration_error: float
    notices: list[str]


def gather(model: Baseline, captures: Sequence[Capture], labels: Sequence[Array], seed: int) -> Material:
    parts = on_common_buses(captures, model)[1]
    for capture, frames, attack in zip(captures, parts, labels, strict=True):
        if not attack.all():
            (detector := Detector(model)).feed(frames[~attack])
            require_same_car(detector, capture.name)
    pairs = list(zip(parts, labels, strict=True))
    clean = [frames for frames, attack in pairs if not attack.any()]
    labelled = [p for p in pairs if p[1].any()]
    drills = min(max(sum(map(len, clean)) // _FRAMES_A_DRILL, _FEWEST_DRILLS), _MOST_DRILLS)
    return material_of(model, clean, labelled, drills, seed)


def train_network(model: Baseline, material: Material, recipe: Recipe, schedule: Schedule) -> TrainResult:
    data = material.training.rows, material.training.labels, material.validation.rows, material.vocabulary
    with checkpoint_for((recipe, material.classes), schedule, *data) as checkpoint:
        notices = ["went on from where an earlier run was interrupted"] * checkpoint.is_file()
        network, losses = trained(recipe, material, schedule, checkpoint)
    result = finished(model, material, recipe, network)
    return replace(result, losses=losses, notices=notices + result.notices)


def finished(model: Baseline, material: Material, recipe: Recipe, network: WindowNetwork) -> TrainResult:
    """Calibrate a trained network on the car's held-out windows, and put it into the model."""
    notices = []
    validation, clean = recipe.examples(material.validation), recipe.examples(material.clean)
    scores, clean_scores = (attack_score(logits_of(network, examples)) for examples in (validation, clean))
    classes = validation.classes
    kept = stored(network, recipe, material, Calibration.fit(scores, classes > 0, clean_scores))
    checks = checks_scores(validation)
    flagged = scores > kept.calibration.threshold
    if len(clean_scores) < 1 / FALSE_RATE:
        notices.append(f"only {len(clean_scores)} attack-free windows were left for the threshold; record for longer")
    return TrainResult(
        replace(model, network=kept, temperature=checks_temperature(checks, classes > 0)),
        sum(each.numel() for each in network.parameters()),
        len(recipe.examples(material.training).classes),
        [],
        {
            name: (float(flagged[classes == number].mean()), float((checks[classes == number] > _PROOF).mean()))
            for number, name in enumerate(material.classes)
            if number and (classes == number).any()
        },
        frame_scores(flagged, classes > 0).f1,
        calibration_error(kept.calibration.probability(scores), classes > 0),
        notices,
    )


def checks_scores(examples: Examples) -> Array:
    """For each window that a network would judge, the highest score of its frames, as log-odds."""
    windowing, scores = examples.design.windowing, examples.runs.rows[..., FIRST_EVIDENCE + SCORE]
    return log_odds(windowing.cut(scores, 1)[:, windowing.context - 1 :].max(axis=2).ravel())


def checks_temperature(scores: Array, attack: Array) -> float | None:
    """Fitted where the checks have doubts: what they cannot see at all says nothing about their incidents."""
    doubts = scores > DOUBT
    return fit_temperature(scores[doubts], attack[doubts]) if doubts.sum() >= 100 else None
