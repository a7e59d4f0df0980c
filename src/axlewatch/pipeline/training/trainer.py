"""Train a network for a model, and calibrate it and the checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.context import ROADS
from axlewatch.can.detector import Detector, log_odds
from axlewatch.can.evidence import PROOF_SCORE, SCORE
from axlewatch.can.frames import Frames
from axlewatch.can.witness import LABELLED
from axlewatch.core.calibration import FALSE_RATE, Calibration, attack_score, fit_temperature
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.statistics import frame_scores
from axlewatch.nets.architectures.base import WindowNetwork
from axlewatch.nets.catalogue import NODES, STRIDE
from axlewatch.nets.examples import Examples
from axlewatch.nets.features import FIRST_EVIDENCE
from axlewatch.nets.fitting import Material, Recipe, logits_of, stored, trained
from axlewatch.nets.training import Schedule, checkpoint_for
from axlewatch.pipeline.identity import require_same_car
from axlewatch.pipeline.learning import Capture, on_common_buses
from axlewatch.pipeline.screening import screen
from axlewatch.pipeline.training.attacks import MENU, Menu, attacks_on, timed_menu
from axlewatch.pipeline.training.material import CUTS, material_of
from axlewatch.pipeline.training.rows import Lens, TimedLens
from axlewatch.pipeline.training.survey import drilled_scenes, scene_of, survey
from axlewatch.threats.ranking import EVERYWHERE, priorities_of

DOUBT, _PROOF = log_odds(np.array([0.29, PROOF_SCORE])).tolist()
_FEWEST_DRILLS, _MOST_DRILLS, _FRAMES_A_DRILL = 150, 400, 1500
_TRUST_IN_TIMED_DRILLS = 0.5  # they are few, and judged by half a baseline, so they overstate the doubt
_EDGES_A_NODE, _WINDOWS_A_RUN = 6, (4, 40)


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


def gather(
    model: Baseline,
    captures: Sequence[Capture],
    labels: Sequence[Array],
    seed: int,
    timed: bool = False,
    emphasis: Mapping[str, float] | None = None,
) -> Material:
    """`timed` is the design's. `emphasis` says how often to drill each family."""
    parts = on_common_buses(captures, model)[1]
    for capture, frames, attack in zip(captures, parts, labels, strict=True):
        if not attack.all():
            (detector := Detector(model)).feed(frames[~attack])
            require_same_car(detector, capture.name)
    pairs = list(zip(parts, labels, strict=True))
    clean = [frames[~screen(frames, model, True)[0]] for frames, attack in pairs if not attack.any()]
    labelled = [p for p in pairs if p[1].any()]
    drills = min(max(sum(map(len, clean)) // _FRAMES_A_DRILL, _FEWEST_DRILLS), _MOST_DRILLS)
    if timed:
        return timed_material(replace(model, network=None), clean, labelled, drills, seed, timed_menu(emphasis))
    return material_of(Lens(model), clean, labelled, drills, seed, timed_menu(emphasis) if emphasis else MENU)


def timed_material(
    model: Baseline,
    clean: Sequence[Frames],
    labelled: Sequence[tuple[Frames, Array]],
    drills: int,
    seed: int,
    menu: Menu,
) -> Material:
    """With the threat graph of all but the part that is held out."""
    everything = [*clean, *(frames for frames, _ in labelled)]
    if not all(frames.timed for frames in everything):
        raise InputError("this network's windows go by time, and the logs have no timestamps")
    attacks = attacks_on([frames[: int(CUTS[-1] * len(frames))] for frames in clean], model, seed)
    scenes = [scene_of(frames, model).labelled(attack, LABELLED) for frames, attack in labelled]
    found = survey(scenes + drilled_scenes(attacks, model), seed)
    edges = found.graph.strongest(_EDGES_A_NODE) if found.graph else ()
    held_out = int(max(np.ptp(frames.time) for frames in everything) * (1 - CUTS[-1]) / STRIDE)
    windows = held_out // 2 - 1  # so that two runs fit
    lens = TimedLens(model, NODES * int(np.clip(windows, *_WINDOWS_A_RUN)), edges)
    material = material_of(lens, clean, labelled, 2 * drills, seed, menu)
    priorities = [
        priorities_of(found.ranking.get(road) or found.ranking.get(EVERYWHERE, []), material.classes) for road in ROADS
    ]
    return replace(material, edges=edges, priorities=np.array(priorities))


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
    trust = _TRUST_IN_TIMED_DRILLS if validation.design.timed else 1
    calibration = Calibration.fit(scores, classes > 0, clean_scores, loads=clean.loads, trust=trust)
    kept = stored(network, recipe, material, calibration)
    checks = checks_scores(validation)
    flagged = kept.calibration.flags(scores, validation.loads)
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
            if number and (classes == number).any() and not (validation.design.timed and name == "masquerade")
        },
        frame_scores(flagged, classes > 0).f1,
        kept.calibration.error or 0.0,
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
