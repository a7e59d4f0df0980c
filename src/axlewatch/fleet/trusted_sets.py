"""The examples that a server makes for itself, with the simulators and the injectors."""

import tempfile
from pathlib import Path

import numpy as np

from axlewatch.can.simulator import simulate
from axlewatch.fleet.courses import recipe_for
from axlewatch.fleet.learner import Labelled
from axlewatch.fleet.wire import Course
from axlewatch.nets.examples import Runs
from axlewatch.pipeline.learning import Capture, learn_captures
from axlewatch.pipeline.training.attacks import timed_menu
from axlewatch.pipeline.training.material import material_of
from axlewatch.pipeline.training.rows import Lens
from axlewatch.pipeline.training.trainer import timed_material
from axlewatch.pipeline.v2x.training import samples_of
from axlewatch.v2x.formats.reader import logs_in
from axlewatch.v2x.injection import with_liars
from axlewatch.v2x.model import MTNN
from axlewatch.v2x.simulator.run import write_run
from axlewatch.v2x.simulator.traffic import on_built_in_roads

_SECONDS, _DRILLS, _RECEIVERS, _SAMPLES = 120, 100, 12, 10_000


def simulated_runs(seed: int, timed: bool = False) -> Runs:
    frames = simulate(_SECONDS, seed=seed).frames
    model = learn_captures([Capture("the simulated car", frames)]).model
    if timed:
        return timed_material(model, [frames], [], _DRILLS, seed, timed_menu()).training
    return material_of(Lens(model), [frames], [], _DRILLS, seed).training


def trusted_set(course: Course) -> Labelled:
    if course.detector != MTNN:
        recipe = recipe_for(course)
        return recipe.examples(simulated_runs(course.seed, recipe.is_timed))
    random = np.random.default_rng(course.seed)
    with tempfile.TemporaryDirectory() as folder:
        write_run(on_built_in_roads(_SECONDS, random), Path(folder), (), 0, _RECEIVERS, random)
        logs = list(with_liars(list(logs_in(Path(folder), [])), random))
    return samples_of(logs, course.pooled, course.seed, _SAMPLES).as_two_classes()
