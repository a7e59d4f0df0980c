"""`fleet simulate`: a fleet on the user's logs or on simulated ones, and how good its network turns out."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from axlewatch.can.formats.options import Reading
from axlewatch.can.simulator import simulate
from axlewatch.core.errors import InputError
from axlewatch.core.statistics import macro_f1
from axlewatch.evaluation.benchmark import load_recordings, logs_in
from axlewatch.evaluation.fleets import Drives, Vehicle, flagged_by, trial
from axlewatch.evaluation.recording import Recording
from axlewatch.evaluation.v2x_labels import labelled_logs
from axlewatch.fleet.acfl import runs_of
from axlewatch.fleet.courses import learner_for, recipe_for
from axlewatch.fleet.rounds import Report
from axlewatch.fleet.scenario import Scenario, Training, federate_clusters
from axlewatch.fleet.trusted_sets import simulated_runs
from axlewatch.fleet.wire import Course
from axlewatch.pipeline.v2x.training import held_out, require_enough, samples_of
from axlewatch.v2x.simulator.misbehaviour import FALSE_CLAIMS
from axlewatch.v2x.simulator.run import write_run
from axlewatch.v2x.simulator.traffic import on_built_in_roads

_SECONDS, _LIARS, _RECEIVERS = 100, 0.3, 60


@dataclass(frozen=True)
class FleetSimulation:
    data: str
    macro_f1: float  # over attack and benign
    honest_rejected: float
    hacked_rejected: float
    epsilon: float | None  # of the car that was asked most often
    rounds: list[Report]
    notices: list[str]


def simulate_on_can(paths: Sequence[Path], course: Course, scenario: Scenario, reading: Reading) -> FleetSimulation:
    notices = list[str]()
    drives = [each for path in paths for each in load_recordings(logs_in(path), notices, reading)]
    if labelled := [drive.name for drive in drives if drive.attack.any()]:
        raise InputError(f"{labelled[0]}: has frames labelled as attacks; the cars' logs must be attack-free")
    if not paths:  # not the drive of the server's trusted set
        frames = simulate(_SECONDS, "town", seed=course.seed + 1).frames
        drives = [Recording("simulated", frames, np.zeros(len(frames), np.bool_))]
    timed = recipe_for(course).is_timed
    vehicles = [Vehicle.of(drive, course.seed, timed) for drive in drives]
    data = Drives(vehicles, simulated_runs(course.seed, timed), course)
    what = "your logs, with injected attacks" if paths else "simulated"
    return _result(what, *trial(data, scenario, course.seed), scenario, notices)


def simulate_on_v2x(paths: Sequence[Path], course: Course, scenario: Scenario) -> FleetSimulation:
    notices, random = list[str](), np.random.default_rng(course.seed + 1)
    with tempfile.TemporaryDirectory() as folder:
        if not paths:
            write_run(on_built_in_roads(_SECONDS, random), Path(folder), FALSE_CLAIMS, _LIARS, _RECEIVERS, random)
        logs = [each for path in paths or [Path(folder)] for each in labelled_logs(path, notices)]
    samples = samples_of(logs, course.pooled, course.seed).as_two_classes()
    unseen = samples[later := held_out(samples)]
    require_enough(samples[~later], unseen)
    if not (runs := runs_of(logs)):
        raise InputError("no log says where its receiver was, so there is nothing to cluster")
    training = federate_clusters(learner := learner_for(course), runs, scenario)
    # The threshold comes from some of the senders that were held out, and the score from the others.
    first = np.unique(unseen.senders, return_inverse=True)[1] % 2 == 0
    [flagged] = flagged_by(learner, training.weights, unseen[first], [unseen[~first]])
    score = macro_f1(flagged, unseen.classes[~first] > 0)
    return _result("your runs" if paths else "simulated", score, training, scenario, notices)


def _result(data: str, score: float, training: Training, scenario: Scenario, notices: list[str]) -> FleetSimulation:
    most = max(Counter(name for report in training.reports for name in report.asked).values(), default=0)
    rejected = training.honest_rejected, training.hacked_rejected
    return FleetSimulation(data, score, *rejected, scenario.privacy.epsilon(most), training.reports, notices)
