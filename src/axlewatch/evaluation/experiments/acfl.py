"""`evaluate acfl`: clustered federation on VeReMi, leaving out one repetition at a time, and what HAL saves."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from axlewatch.core.compiled import Array, Table
from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.experiments.cores import on_all_cores
from axlewatch.evaluation.experiments.v2x import Said, by_type, traffic_of
from axlewatch.evaluation.fleets import ROUNDS, flagged_by
from axlewatch.evaluation.v2x_labels import labelled_logs
from axlewatch.fleet.acfl import Hierarchy, runs_of
from axlewatch.fleet.car import Car
from axlewatch.fleet.clusters import ClusterManager, regions_of
from axlewatch.fleet.courses import course_for, learner_for
from axlewatch.fleet.defences.averages import fedavg
from axlewatch.fleet.rounds import Federation, Tier
from axlewatch.fleet.scenario import Scenario, alone, federate_clusters
from axlewatch.fleet.trusted_sets import trusted_set
from axlewatch.pipeline.v2x.training import held_out, samples_of
from axlewatch.v2x.simulator.traffic import from_sumo, on_built_in_roads

_STEPS, _CENTRAL_TIMES, _LOCAL_VEHICLES, _SAMPLES = 8, 10, 3, 80_000
_VEHICLES, _TILE, _TILES, _CITY_SECOND = 1000, 1500.0, 4, 900


def run(setup: Setup) -> dict[str, Any]:
    paths = setup.files("v2x/veremi/*")
    repetition = {path: traffic_of(path)["repetition"] for path in paths}
    jobs: list[tuple[Any, ...]] = [
        (
            _fold,
            [p for p in paths if repetition[p] != left],
            [p for p in paths if repetition[p] == left],
            setup.seed + number,
            setup.quick,
        )
        for number, left in enumerate(sorted(set(repetition.values())))
    ]
    *folds, traffic = on_all_cores([*jobs, (_bytes_by_tier, setup)], "training")
    said: Said = defaultdict(list)
    for arms, _ in folds:
        for arm, runs in arms.items():
            said[arm] += runs
    rows = {arm: {"training": arm, **by_type(runs)} for arm, runs in said.items()}
    moves, stays = np.sum([churn for _, churn in folds], axis=0)
    return {
        "central_f1": rows["central"]["mean"],
        "acfl_f1": rows["acfl"]["mean"],
        "byte_reduction": traffic[1]["reduction"],
        "byte_reduction_in_sparse_traffic": traffic[0]["reduction"],
        "churn": float(moves / (moves + stays)),
        "note": "VeReMi is simulated by its authors. The receivers are pooled, and the network decides alone.",
        "veremi": list(rows.values()),
        "bytes_a_round": traffic,
    }


def _fold(training: Sequence[Path], testing: Sequence[Path], seed: int, quick: bool) -> tuple[Said, Array]:
    logs = [each for path in training for each in labelled_logs(path, [])]
    learner, random = learner_for(course_for("mtnn", ROUNDS, _STEPS, seed, pooled=True)), np.random.default_rng(seed)
    samples = samples_of(logs, True, seed, _SAMPLES).as_two_classes()
    later, runs = held_out(samples), runs_of(logs)
    trained = {
        "central": [alone(learner, samples[~later], _CENTRAL_TIMES)],
        "acfl": [federate_clusters(learner, runs, Scenario()).weights],
    }
    if not quick:
        trained["static clusters"] = [federate_clusters(learner, runs_of(logs), Scenario(), "static").weights]
        trained["flat FedAvg"] = [federate_clusters(learner, runs_of(logs), Scenario(defence="fedavg"), "none").weights]
        victims = [each for each in logs if (each[1] > 0).any() and (each[1] == 0).any()]
        trained["local only"] = [
            alone(learner, samples_of([victims[place]], True).as_two_classes(), 1)
            for place in random.choice(len(victims), _LOCAL_VEHICLES, replace=False)
        ]
    tests = [samples_of(labelled_logs(path, []), True, most=1 << 62) for path in testing]
    said: Said = defaultdict(list)
    for arm, models in trained.items():
        for weights in models:
            flags = flagged_by(learner, weights, samples[later], tests)
            said[arm] += [(int(test.classes.max()), test.classes, own) for test, own in zip(tests, flags, strict=True)]
    return said, np.sum([(run.manager.moves, run.manager.stays) for run in runs], axis=0)


def _bytes_by_tier(setup: Setup) -> list[dict[str, Any]]:
    """One real round for a thousand vehicles, in sparse and in dense traffic. Each cluster takes a single step."""
    random, [scenario] = np.random.default_rng(setup.seed), setup.files("v2x/sumo-bologna/*.tar.gz")
    tiles = [
        _at(on_built_in_roads(1, random), 0, _TILE * (tile % _TILES), _TILE * (tile // _TILES))
        for tile in range(_TILES**2)
    ]
    city = from_sumo(scenario, _CITY_SECOND - 400, 401, setup.seed)
    learner = learner_for(course_for("mtnn", 1, 1, setup.seed))
    examples, rows = trusted_set(learner.course), []
    for name, parts in (("built-in roads", tiles), ("Bologna", [_at(city, second) for second in (0, 200, 400)])):
        states = np.concatenate(parts)[:_VEHICLES]
        states["vehicle"], regions = np.arange(len(states)), defaultdict[str, dict[str, Car]](dict)
        for number, region in enumerate(regions_of(list(ClusterManager().regroup(states).values()))):
            regions[region][str(number)] = Car(str(number), examples)
        hierarchy = replace(Hierarchy(learner, lambda: fedavg), regions=regions)
        report = Federation(learner.course, learner.first_weights, Tier(fedavg)).step(
            list(regions), len(regions), hierarchy
        )
        uploaded = sum(each.bytes_in for each in hierarchy.reports)
        row = {
            "traffic": name,
            "vehicles": len(states),
            "clusters": sum(map(len, regions.values())),
            "regions": len(regions),
        }
        rows.append(
            row | {"into_regions": uploaded, "into_centre": report.bytes_in, "reduction": uploaded / report.bytes_in}
        )
    return rows


def _at(states: Table, second: int, east: float = 0.0, north: float = 0.0) -> Table:
    states = states[states["time"] == second]
    states["x"] += east
    states["y"] += north
    return states
