"""`evaluate threat-graph`: the paper's six evaluations, against its three baselines and without each of its stages."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from axlewatch.can.attacks.lies import STYLES
from axlewatch.can.simulator import CONTEXTS
from axlewatch.core.statistics import anova, paired_test
from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.experiments import threat_graph_trials as trials
from axlewatch.evaluation.experiments.cores import on_all_cores
from axlewatch.evaluation.experiments.threat_graph_trials import Figures
from axlewatch.evaluation.experiments.trial_groups import recorded_attacks
from axlewatch.evaluation.experiments.v2x import by_type, traffic_of, verdicts_on
from axlewatch.evaluation.v2x_labels import labelled_logs
from axlewatch.evaluation.vehicles import HELD_OUT, VEHICLES
from axlewatch.evaluation.window_baselines import BASELINES
from axlewatch.nets.catalogue import GTT_RGF
from axlewatch.pipeline.v2x.training import SCHEDULE, train_on

_TRIALS, _ROADS = 3, CONTEXTS[:3]
_REAL = ("Volvo V40", "Isuzu M55", "CrySyS car", "Leaf ZE0", "Model 3", "Forester", "Porter")  # a minute or longer
_NOTE = "Figures without real_ are from a simulated car with 280 IDs. All attacks but the recorded ones are injected."


def run(setup: Setup) -> dict[str, Any]:
    seeds = range(setup.seed, setup.seed + (1 if setup.quick else _TRIALS))
    vehicles = {name: (VEHICLES | HELD_OUT)[name] for name in _REAL[: 2 if setup.quick else None]}
    runs = [] if setup.quick else setup.files("v2x/veremi/*")
    jobs: dict[str, list[tuple[Any, ...]]] = {
        "simulated": [(trials.simulated_trial, seed, setup.quick) for seed in seeds],
        "across": [(trials.cross_context_trial, road, setup.seed + n, setup.quick) for n, road in enumerate(_ROADS)],
        "real": [(trials.real_trial, each, replace(setup, seed=seed)) for seed in seeds for each in vehicles.values()],
        "orders": [(trials.lies_in_every_order, *each, setup) for each in vehicles.items() if not setup.quick],
        "recorded": []
        if setup.quick
        else [(trials.recorded_trial, each, setup.seed) for each in recorded_attacks(setup)],
        "v2x": [
            (_v2x_fold, runs, left, setup.seed) for left in sorted({traffic_of(run)["repetition"] for run in runs})
        ],
        "joint": [(trials.joint_graph, setup.seed)] * (not setup.quick),
    }
    results = iter(on_all_cores([job for own in jobs.values() for job in own], "trials"))
    done = {name: [next(results) for _ in own] for name, own in jobs.items()}
    simulated, across, real = (_means(done[name]) for name in ("simulated", "across", "real"))
    ours, on_real = simulated[GTT_RGF], real[GTT_RGF]
    headline = {
        "f1": min(ours[context] for context in CONTEXTS),
        "cross_context_f1": min(across[GTT_RGF].values()),
        "fpr": ours["fpr, high"],
        "robust_detection": min(ours[style] for style in STYLES),
        "ece": ours["ece"],
        "balanced_ece": ours["balanced_ece"],
        "drift_retention": mean(
            each[GTT_RGF].get(trials.UPDATED, each[GTT_RGF]["retention"]) for each in done["simulated"]
        ),
        "drift_retention_without_update": ours["retention"],
        "latency_ms": ours["ms at batch 1"],
        "windows_per_second": ours["windows a second"],
        **{f"real_{name}": on_real[name] for name in ("f1", "fpr", "ece", "balanced_ece")},
        "real_robust_detection": min(on_real[style] for style in STYLES),
        "real_drift_retention": on_real["retention"],
        "real_false_incidents": sum(each[GTT_RGF]["false"] for each in done["real"]) / len(seeds),
        "real_minutes": sum(each[GTT_RGF]["minutes"] for each in done["real"]) / len(seeds),
        "note": _NOTE,
    }
    return headline if setup.quick else headline | _tables(done, list(vehicles))


def _tables(done: Mapping[str, list[Any]], vehicles: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    def rows(figures: Figures) -> list[dict[str, Any]]:
        return [{"detector": name, **own} for name, own in figures.items()]

    return {
        "simulated": rows(_means(done["simulated"])),
        "tests_of_f1": _tests(done["simulated"]),
        "updates": [
            {"trial": number, "outcome": each[GTT_RGF]["update"]} for number, each in enumerate(done["simulated"])
        ],
        "across_contexts": rows(_means(done["across"])),
        "real_drives": rows(_means(done["real"])),
        "each_real_drive": [
            {"vehicle": name, **_means(done["real"][number :: len(vehicles)])[GTT_RGF]}
            for number, name in enumerate(vehicles)
        ],
        "real_lies_in_every_order": [row for own in done["orders"] for row in own],
        "recorded_attacks": [row for own in done["recorded"] for row in own],
        "veremi": [
            {"detector": name, **by_type(run for fold in done["v2x"] for run in fold[name])} for name in done["v2x"][0]
        ],
        "edges_between_v2x_and_can": done["joint"][0],
    }


def _means(results: Sequence[Figures]) -> Figures:
    """Of each figure, over the trials that have it."""
    means: Figures = {}
    for name in results[0]:
        own = [each[name] for each in results]
        columns = dict.fromkeys(column for row in own for column, value in row.items() if not isinstance(value, str))
        means[name] = {column: mean(row[column] for row in own if column in row) for column in columns}
    return means


def _tests(results: Sequence[Figures]) -> list[dict[str, Any]]:
    """Paired t-tests of GTT-RGF against each other detector, and an ANOVA over it and the baselines."""
    scores = {name: [each[name]["f1"] for each in results] for name in results[0]}
    rows = [
        {"against": name, "f1": mean(own), "deviation": stdev(own)}
        | paired_test([a - b for a, b in zip(scores[GTT_RGF], own, strict=True)])
        for name, own in scores.items()
    ]
    return [*rows, {"against": "ANOVA", **anova([scores[name] for name in (GTT_RGF, *BASELINES)])}]


def _v2x_fold(runs: Sequence[Path], left_out: str, seed: int) -> dict[str, list[Any]]:
    testing = [run for run in runs if traffic_of(run)["repetition"] == left_out]
    training = [each for run in runs if run not in testing for each in labelled_logs(run, [])]
    models = {GTT_RGF: train_on(training, GTT_RGF, False, replace(SCHEDULE, seed=seed)).model, trials.CHECKS: None}
    tests = [list(labelled_logs(run, [])) for run in testing]
    kinds = [max(int(labels.max(initial=0)) for _, labels in logs) for logs in tests]
    return {
        name: [(kind, *verdicts_on(logs, model, False)) for kind, logs in zip(kinds, tests, strict=True)]
        for name, model in models.items()
    }
