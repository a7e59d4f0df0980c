"""What the simulated fleets train on and are tested on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axlewatch.core.calibration import alarm_threshold, attack_score
from axlewatch.core.compiled import Array
from axlewatch.core.statistics import macro_f1
from axlewatch.evaluation.benchmark import load_recordings
from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.experiments.grama_ciciov import PUBLISHED, ciciov_material
from axlewatch.evaluation.networks import Workshop
from axlewatch.evaluation.recording import Recording
from axlewatch.evaluation.trials import LEARNED_SHARE, injected_trials
from axlewatch.evaluation.vehicles import VEHICLES
from axlewatch.fleet.courses import course_for, learner_for, recipe_for
from axlewatch.fleet.learner import Learner
from axlewatch.fleet.scenario import Scenario, Training, dealt, federate
from axlewatch.fleet.trusted_sets import simulated_runs
from axlewatch.fleet.wire import Course
from axlewatch.nets.examples import Runs
from axlewatch.nets.fitting import Material, Recipe
from axlewatch.pipeline.training.rows import Lens, TimedLens
from axlewatch.pipeline.v2x.training import FALSE_RATE, Samples

ROUNDS = 30
_SEQUENCE = 288  # frames
# A masquerade that the checks cannot see leaves no evidence, and would only add the same misses to every run.
_KINDS, _EPISODES, _RUNS_A_TRIAL = ("flood", "id-fuzzing", "payload-fuzzing", "fabrication", "replay"), 2, 4
_MOST_FRAMES, _MOST_CLEAN_RUNS = 400_000, 40


@dataclass(frozen=True)
class Ciciov:
    """GraMa as published. The score is the macro-F1 over its six classes."""

    material: Material
    testing: Runs
    recipe: Recipe = PUBLISHED

    @classmethod
    def load(cls, setup: Setup) -> Ciciov:
        material, testing = ciciov_material(setup)
        return cls(material, testing.cut(_SEQUENCE))

    def learner(self, seed: int) -> Learner:
        network = self.recipe.network(self.material, seed)
        return Learner(network, course_for("grama", ROUNDS, 4, seed), len(self.material.classes))

    def split(self, random: np.random.Generator) -> tuple[Runs, Runs]:
        """For the cars, and for the server: one block of each class, which is 1.3% of them."""
        blocks, trusted = self.material.training, np.zeros(len(self.material.training), np.bool_)
        for each in np.unique(blocks.labels):
            own = np.flatnonzero(blocks.labels[:, 0] == each)
            trusted[random.choice(own, 1, replace=False)] = True
        return blocks[~trusted].cut(_SEQUENCE), blocks[trusted].cut(_SEQUENCE)

    def score(self, learner: Learner, weights: Array) -> float:
        logits, classes = learner.answers(weights, learner.prepared(self.recipe.examples(self.testing)))
        return macro_f1(logits.argmax(axis=1), classes)


@dataclass(frozen=True)
class Vehicle:
    """It learns and trains on the first 60% of a real drive. The benchmark's attacks are injected into the rest."""

    name: str
    training: Runs
    clean: Runs  # for its own threshold
    testing: Runs

    @classmethod
    def load(cls, name: str, setup: Setup) -> Vehicle:
        longest = max(load_recordings(setup.files(f"can/{VEHICLES[name]}"), []), key=lambda each: each.seconds)
        return cls.of(Recording(name, longest.frames[:_MOST_FRAMES], longest.attack[:_MOST_FRAMES]), setup.seed)

    @classmethod
    def of(cls, drive: Recording, seed: int, timed: bool = False) -> Vehicle:
        workshop = Workshop([drive.split(LEARNED_SHARE * drive.seconds)[0].frames], seed)
        material, checks = workshop.timed_material if timed else workshop.material, workshop.checks
        run = material.training.labels.shape[1]
        lens = TimedLens(checks, run, material.edges) if timed else Lens(checks, run)
        random, testing = np.random.default_rng(seed), []
        for injected in injected_trials(drive, _EPISODES, seed, _KINDS):
            rows, attack = lens.rows(injected.test.frames, checks, injected.test.attack, retimes=True)
            if len(rows) < run or not attack.any():
                continue
            moments = [*random.choice(np.flatnonzero(attack), _RUNS_A_TRIAL), *random.choice(len(rows), _RUNS_A_TRIAL)]
            testing.append(lens.runs(rows, attack, np.array(moments) - run // 2))
        return cls(drive.name, material.training, material.clean[:_MOST_CLEAN_RUNS], Runs.join(testing))


@dataclass(frozen=True)
class Drives:
    """A network on evidence. The score is the macro-F1 over attack and benign windows, at each vehicle's threshold."""

    vehicles: Sequence[Vehicle]
    trusted: Runs
    course: Course

    @property
    def recipe(self) -> Recipe:
        return recipe_for(self.course)

    @classmethod
    def of(cls, vehicles: Sequence[Vehicle], seed: int) -> Drives:
        return cls(vehicles, simulated_runs(seed), course_for("cnn", ROUNDS, 4, seed))

    def learner(self, seed: int) -> Learner:
        return learner_for(self.course.model_copy(update={"seed": seed}))

    def split(self, random: np.random.Generator) -> tuple[Runs, Runs]:
        length = min(vehicle.training.labels.shape[1] for vehicle in self.vehicles)
        return Runs.join([vehicle.training.cut(length) for vehicle in self.vehicles]), self.trusted

    def score(self, learner: Learner, weights: Array) -> float:
        said, truth = [], []
        for vehicle in self.vehicles:
            (clean, _), (logits, classes) = (
                learner.answers(weights, learner.prepared(self.recipe.examples(runs)))
                for runs in (vehicle.clean, vehicle.testing)
            )
            said.append(attack_score(logits) > alarm_threshold(attack_score(clean)))
            truth.append(classes > 0)
        return macro_f1(np.concatenate(said), np.concatenate(truth))


def trial(data: Ciciov | Drives, scenario: Scenario, seed: int) -> tuple[float, Training]:
    learner, random = data.learner(seed), np.random.default_rng(seed)
    shared, trusted = data.split(random)
    parts = [data.recipe.examples(part) for part in dealt(shared, scenario, random)]
    training = federate(learner, parts, lambda: data.recipe.examples(trusted), scenario)
    return data.score(learner, training.weights), training


def flagged_by(learner: Learner, weights: Array, calibration: Samples, tests: Sequence[Samples]) -> list[Array]:
    """V2X messages, at the threshold that `v2x train` would set."""
    honest, *scores = (
        attack_score(learner.answers(weights, learner.prepared(samples))[0])
        for samples in (calibration[calibration.classes == 0], *tests)
    )
    threshold = alarm_threshold(honest, FALSE_RATE)
    return [own > threshold for own in scores]
