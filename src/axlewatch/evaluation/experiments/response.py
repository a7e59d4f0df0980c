"""`evaluate response`: policies in the simulated environment, with the errors that a detector made on real traffic."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from axlewatch.assurance.verdicts import checks_verdicts, network_verdicts
from axlewatch.can.detector import USUAL_TEMPERATURE
from axlewatch.can.witness import FAMILIES
from axlewatch.core.calibration import Calibration, calibration_error
from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.statistics import mean_and_margin
from axlewatch.evaluation.benchmark import load_recordings
from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.experiments.cores import on_all_cores
from axlewatch.evaluation.experiments.trial_groups import Group, recorded_attacks
from axlewatch.evaluation.trials import clean_trials
from axlewatch.evaluation.vehicles import HELD_OUT, VEHICLES
from axlewatch.nets.catalogue import DESIGNS
from axlewatch.nets.fitting import Recipe
from axlewatch.pipeline.learning import Capture, learn_captures
from axlewatch.pipeline.scanner import Car
from axlewatch.pipeline.scanning import scan_capture
from axlewatch.pipeline.training.trainer import DOUBT, checks_temperature
from axlewatch.response import simple_policies as simple
from axlewatch.response.advice import advised
from axlewatch.response.dqn import train_policy
from axlewatch.response.ecus import Criticality, Ecu
from axlewatch.response.policy import shipped_policy
from axlewatch.response.risk import ACTIONS, ATTACKS, STOP
from axlewatch.response.world import DetectorErrors, Outcome, play

SEEDS, EPISODES, DETECTOR = 5, 10_000, "cnn-bilstm"
_ATTACK_OF_FAMILY = np.array([-1, *(ATTACKS.index(name if name in ATTACKS else "spoofing") for name in FAMILIES)])
# What the data sets' authors call each attack; all others forge values.
_CALLED = {"flood": "dos|lowestid|overload", "fuzzing": "fuzz", "replay": "replay|^n_"}
_BLOCK = 20  # windows that stay together when the errors are split in two


def run(setup: Setup) -> dict[str, Any]:
    found = on_all_cores([(_windows, group, setup.seed) for group in recorded_attacks(setup)], "training the detector")
    truth, probability, suspected, checks = np.concatenate(found, axis=1)
    halves = np.arange(len(truth)) // _BLOCK % 2
    if lacking := [name for kind, name in enumerate(ATTACKS, 1) if len(set(halves[truth == kind])) < 2]:
        raise InputError(f"{setup.data}: has too few recorded attacks of the kind {lacking[0]}")
    pools = ([(truth == kind) & (halves == half) for kind in range(1 + len(ATTACKS))] for half in (0, 1))
    tuning, testing = (
        DetectorErrors([probability[own] for own in pool], [suspected[own].astype(np.int64) for own in pool])
        for pool in pools
    )
    seeds = range(SEEDS * setup.seed, SEEDS * (setup.seed + 1))
    outcomes = on_all_cores([(_contest, tuning, testing, seed) for seed in seeds], "training policies")
    policies = [_summary(name, [each[name] for each in outcomes]) for name in outcomes[0]]
    by_name = {row["policy"]: row for row in policies}
    ratios = [each["dqn"].cost / each["tuned thresholds"].cost for each in outcomes]
    doubts, usual = checks > DOUBT, Calibration(USUAL_TEMPERATURE)
    return {
        "damage_reduction": 1 - by_name["dqn"]["damage"] / by_name["always monitor"]["damage"],
        "cost_vs_thresholds": by_name["dqn"]["cost"] / by_name["tuned thresholds"]["cost"],
        "worst_seed_vs_thresholds": max(ratios),
        "cost_vs_best_constant": by_name["dqn"]["cost"] / min(by_name[f"always {name}"]["cost"] for name in ACTIONS),
        **_advice_on_clean_drives(setup),
        "detector_calibration_error": calibration_error(probability, truth > 0),
        "checks_calibration_error": calibration_error(usual.probability(checks[doubts]), truth[doubts] > 0),
        "checks_best_temperature": checks_temperature(checks, truth > 0),
        "policies": policies,
        "detector": [
            {
                "truth": name,
                "windows": int((truth == n).sum()),
                "flagged": float((probability[truth == n] > 0.5).mean()),
            }
            for n, name in enumerate(("benign", *ATTACKS))
        ],
    }


def _windows(group: Group, seed: int) -> Array:
    """For each window: its true class, the detector's probability and suspicion, and the checks' log-odds."""
    model, parts = group.workshop(seed).model(Recipe(DETECTOR)), []
    for trial in group.trials:
        verdicts, name = network_verdicts(model, trial.test.frames), trial.name.lower()
        kind = next((kind for kind, words in _CALLED.items() if re.search(words, name)), "spoofing")
        truth = verdicts.hold(trial.test.attack) * (1 + ATTACKS.index(kind))
        checks = checks_verdicts(model, trial.test.frames, DESIGNS[DETECTOR].windowing).scores
        parts.append([truth, verdicts.probability, _ATTACK_OF_FAMILY[verdicts.family], checks])
    return np.concatenate(parts, axis=1)


def _contest(tuning: DetectorErrors, testing: DetectorErrors, seed: int) -> dict[str, Outcome]:
    policies = {f"always {name}": simple.constant(action) for action, name in enumerate(ACTIONS)}
    policies |= {"greedy": simple.greedy, "tuned thresholds": simple.tuned_thresholds(tuning, seed)}
    policies |= {"dqn": train_policy(tuning, seed), "the shipped policy": shipped_policy()}
    return {name: play(policy, testing, EPISODES, 10**6 + seed) for name, policy in policies.items()}


def _summary(name: str, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    cost, margin = mean_and_margin([each.cost for each in outcomes])
    means = {field: float(np.mean([getattr(each, field) for each in outcomes])) for field in vars(outcomes[0])}
    return {"policy": name, "cost": cost, "cost_margin": margin} | means


def _advice_on_clean_drives(setup: Setup) -> dict[str, Any]:
    """Most recordings do not give their speed, which forbids a stop; so each is also judged as if at 130 km/h."""
    advice, seconds = Counter[tuple[bool, str]](), 0.0
    for pattern in (VEHICLES | HELD_OUT).values():
        for trial in clean_trials(load_recordings(setup.files(f"can/{pattern}"), []), ()):
            model = learn_captures([Capture(each.name, each.frames) for each in trial.baseline]).model
            result = scan_capture(trial.name, [trial.test.frames], Car(model))
            worst = [Ecu("", 0.9, ((0, 2**29),))]
            seconds += result.seconds
            for incident in result.incidents:
                fast = replace(incident, context=incident.context | {"speed_kmh": 130})
                advice.update(
                    [
                        (False, incident.advice["action"]),
                        (True, advised(fast, Criticality(model, worst, "")).advice["action"]),
                    ]
                )
    stops = {"clean_stops": advice[False, ACTIONS[STOP]], "clean_stops_if_fast": advice[True, ACTIONS[STOP]]}
    return stops | {"clean_minutes": seconds / 60}
