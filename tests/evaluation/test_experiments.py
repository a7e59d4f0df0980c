"""The results page's experiments in miniature: a little of the data, few seeds, and two steps to an epoch."""

import json
import math
import re
import shlex
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import islice

import pytest

from axlewatch.can.simulator import simulate
from axlewatch.evaluation.experiments import EXPERIMENTS, grama, threat_graph_trials, trial_groups
from axlewatch.evaluation.proving import robustness
from axlewatch.evaluation.vehicles import HELD_OUT, VEHICLES
from axlewatch.fleet.scenario import Scenario
from axlewatch.nets import training
from axlewatch.response.dqn import train_policy
from axlewatch.trust.zones.road import Road
from manual import ROOT, lines_of, status_of

FILES = (
    *("can/crysys/*", "can/ciciov2024/*", "can/short-logs/genesis/auto*", "can/j1939/[ndft]*.log*"),
    *("can/daga/clean/*", "can/daga/Ordered*/*", "v2x/veremi/Small[12]A1.*", "v2x/tampa-thea/*", "v2x/sumo*/*"),
)
TWO, FIELD_LOGS = ("CrySyS car", "Genesis"), ("tampa-thea/*",)
SIMULATED, REAL = cache(threat_graph_trials.simulated_trial), cache(threat_graph_trials.real_trial)
SMALLER = {
    "response.simple_policies": {"_TUNING_EPISODES": 20, "_REFINEMENTS": 0},
    "threats.dependence": {"SHIFTS": 19},
    "trust.zones.best_response": {"_SIZES": (0.4,), "_PERIODS": (1,)},
    "evaluation.fleets": {"ROUNDS": 1, "_EPISODES": 1},
    "evaluation.experiments.acfl": {
        "ROUNDS": 2,
        "_LOCAL_VEHICLES": 1,
        "_VEHICLES": 60,
        "_TILES": 1,
        "_CITY_SECOND": 400,
    },
    "evaluation.experiments.grama": {
        "_INJECTED": TWO[1:],
        "_EPISODES": 1,
        "_ALL": grama._HEADLINE,
        "_WORTH_TRAINING": 99,
    },
    "evaluation.experiments.grama_ciciov": {"_MOST_BENIGN": 10_000, "_FEWEST_RUNS": 1},
    "evaluation.experiments.poisoning": {
        **{"_SEEDS": 1, "_STRANGERS": 1, "INJECTED": TWO, "DEFENCES": ["median"], "ATTACKS": ["adaptive"]},
        "Scenario": partial(Scenario, 4, 3),
    },
    "evaluation.experiments.response": {"SEEDS": 2, "EPISODES": 100, "train_policy": partial(train_policy, rounds=0)},
    "evaluation.experiments.threat_graph": {
        "_TRIALS": 2,
        "_REAL": TWO[1:],
        "_ROADS": ["town"],
        "BASELINES": ["RBF SVM"],
    },
    "evaluation.experiments.threat_graph_trials": {
        "simulate": lambda seconds, *context, seed, crowd=None: simulate(seconds * 0.3, *context, seed=seed),
        "robustness": lambda field, trips, model, count, *more: robustness(field, trips, model, 2, *more),
        "simulated_trial": lambda seed, quick: SIMULATED(0, quick),  # the statistics need two, but not two that differ
        "real_trial": lambda pattern, setup: REAL(pattern, replace(setup, seed=0)),
        "permutations": lambda parts: [tuple(parts)],
        **{"_STRETCHES": 4, "_LARGER_LIES": (0.4,), "_STAGES": {}, "BASELINES": ["RBF SVM"]},
    },
    "evaluation.experiments.trust": {"SEEDS": 2, "_ROADS": {"6 a zone": Road(6)}},
    "evaluation.experiments.trust_logs": {"HONEST_LOGS": FIELD_LOGS},
    "evaluation.experiments.v2x": {
        "_TRAINING_TRAFFIC": [60],
        "_TEST_TRAFFIC": 90,
        "_SECONDS": 30,
        "HONEST_LOGS": FIELD_LOGS,
    },
}


@pytest.fixture
def little_data(data, tmp_path, monkeypatch):
    for path in (path for pattern in FILES for path in data.glob(pattern)):
        (link := tmp_path / "data" / path.relative_to(data)).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    for table in (VEHICLES, HELD_OUT):
        for name in set(table) - set(TWO):
            monkeypatch.delitem(table, name)
    return tmp_path / "data"


@pytest.mark.usefixtures("few_drills")
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_gives_the_figures_that_the_manual_names(name, little_data, monkeypatch, capsys):
    for module, sizes in SMALLER.items():
        for size, value in sizes.items():
            monkeypatch.setattr(f"axlewatch.{module}.{size}", value)
    # The response's environment needs recorded attacks of every kind.
    monkeypatch.setattr(trial_groups, "ATTACK_SETS", ("daga", "j1939") if name == "response" else ("crysys",))
    monkeypatch.setattr("loky.ProcessPoolExecutor", lambda workers, env: ThreadPoolExecutor(1))
    monkeypatch.setattr(training, "tensors", lambda *given, tensors=training.tensors: islice(tensors(*given), 2))
    [line] = [line for line in lines_of(ROOT / "docs/results.md") if line.split()[1] == name]
    assert status_of([*shlex.split(line.replace("$AXLEWATCH_DATA", str(little_data))), "--json"]) == 0
    figures = json.loads(capsys.readouterr().out)
    row = re.search(rf"^\| `{name}` \| ([^;|]*)", (ROOT / "docs/evaluation.md").read_text(), re.MULTILINE)[1]
    named = re.findall(r"`(\w+)`", row)
    assert named and [figure for figure in named if not math.isfinite(figures[figure])] == []
