"""The network for a course. A fleet's cars differ, so those on CAN read only the evidence."""

import torch
from pydantic import ValidationError

from axlewatch.can import evidence
from axlewatch.can.witness import BENIGN, FAMILIES
from axlewatch.core.errors import InputError
from axlewatch.fleet.learner import Learner
from axlewatch.fleet.wire import Course
from axlewatch.nets.architectures import ARCHITECTURES
from axlewatch.nets.architectures.base import Shape
from axlewatch.nets.architectures.gtt_rgf import GttRgf
from axlewatch.nets.architectures.mtnn import Mtnn
from axlewatch.nets.fitting import Recipe
from axlewatch.nets.training import seeded
from axlewatch.v2x import features
from axlewatch.v2x.model import MTNN

CAN_CLASSES, V2X_CLASSES = (BENIGN, *FAMILIES), (0, 1)
_RATES = {"grama": 0.002, "cnn-bigru": 0.002}  # the others take 0.005


def _version(detector: str) -> int:
    return features.VERSION if detector == MTNN else evidence.VERSION


def course_for(detector: str, rounds: int, steps: int, seed: int, pooled: bool = False) -> Course:
    settings = {
        "detector": detector,
        "rounds": rounds,
        "steps": steps,
        "seed": seed,
        "pooled": pooled,
        "features": _version(detector),
    }
    try:
        return Course.model_validate(
            settings | {"batch": 64 if detector == MTNN else 4, "rate": _RATES.get(detector, 0.005)}
        )
    except ValidationError as error:
        raise InputError(f"--{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}") from error


def recipe_for(course: Course) -> Recipe:
    return Recipe(course.detector, "evidence")


def learner_for(course: Course) -> Learner:
    if course.features != _version(course.detector):
        raise InputError("the server's Axlewatch has another version of the features; upgrade the older of the two")
    if course.detector == MTNN:
        return Learner(seeded(course.seed, lambda: Mtnn(torch.ones(len(V2X_CLASSES)))), course, len(V2X_CLASSES))
    shape = Shape("evidence", 1, len(CAN_CLASSES))
    network = seeded(course.seed, lambda: ARCHITECTURES[course.detector](shape))
    if isinstance(network, GttRgf):
        network.distiller.teaching = True  # beside the student: a car may miss any round, so there can be no phases
    return Learner(network, course, len(CAN_CLASSES))
