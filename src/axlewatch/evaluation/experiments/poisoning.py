"""`evaluate poisoning`: 20 cars, 8 of them hacked, on CICIoV2024 and on real drives."""

from collections import defaultdict
from dataclasses import replace
from statistics import mean
from typing import Any

import numpy as np

from axlewatch.evaluation.ciciov import CAVEAT
from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.experiments.cores import on_all_cores
from axlewatch.evaluation.fleets import Ciciov, Drives, Vehicle, trial
from axlewatch.evaluation.vehicles import INJECTED
from axlewatch.fleet.courses import learner_for
from axlewatch.fleet.defences import DEFAULT, DEFENCES
from axlewatch.fleet.poisoning import ATTACKS
from axlewatch.fleet.scenario import Scenario, alone, federate

_CICIOV, _DRIVES, _CLEAN, _SKEWED, _ALONE = "CICIoV2024", "real drives", "none", "none, skew 0.05", "trusted set alone"
_SEEDS, _DISGUISE, _STRANGERS, _TIMES = 3, 0.3, 2, 3


def run(setup: Setup) -> dict[str, Any]:
    vehicles = on_all_cores([(Vehicle.load, name, setup) for name in INJECTED], "injecting attacks")
    data: dict[str, Ciciov | Drives] = {_CICIOV: Ciciov.load(setup), _DRIVES: Drives.of(vehicles, setup.seed)}
    cases = {_CLEAN: Scenario(), **{attack: Scenario(attack=attack) for attack in ATTACKS}}
    seeds = range(setup.seed, setup.seed + (1 if setup.quick else _SEEDS))
    cells = [(name, case, scenario, seed) for name in data for case, scenario in cases.items() for seed in seeds]
    cells += [(_CICIOV, _SKEWED, Scenario(skew=0.05), seed) for seed in seeds]
    others: list[tuple[Any, ...]] = [(_trusted_alone, data[name], seed) for name in data for seed in seeds]
    if not setup.quick:
        hidden = {f"{attack}, disguised": replace(cases[attack], disguise=_DISGUISE) for attack in ATTACKS[-2:]}
        cells += [(name, case, scenario, setup.seed) for name in data for case, scenario in hidden.items()]
        for defence in [name for name in DEFENCES if name not in (DEFAULT, "pca")]:
            cells += [(_CICIOV, attack, replace(cases[attack], defence=defence), setup.seed) for attack in ATTACKS]
            cells.append((_DRIVES, "adaptive", replace(cases["adaptive"], defence=defence), setup.seed))
        others += [(_with_strangers, data[_DRIVES], seed) for seed in seeds]
    results = on_all_cores(
        [(trial, data[name], scenario, seed) for name, _, scenario, seed in cells] + others, "training"
    )
    runs: dict[tuple[str, str, str], list[Any]] = defaultdict(list)
    for (name, case, scenario, _), (score, training) in zip(cells, results, strict=False):
        runs[name, scenario.defence, case].append((score, training.honest_rejected, training.hacked_rejected))
    rest = iter(results[len(cells) :])
    for name in data:
        runs[name, _ALONE, _CLEAN] = [(next(rest), 0, 0) for _ in seeds]
    rows = {key: _row(*key, own) for key, own in runs.items()}
    worst = {name: min(rows[name, DEFAULT, attack]["macro_f1"] for attack in ATTACKS) for name in data}
    return {
        "worst_macro_f1": worst[_CICIOV],
        "skewed_macro_f1": rows[_CICIOV, DEFAULT, _SKEWED]["macro_f1"],
        "skewed_honest_rejected": rows[_CICIOV, DEFAULT, _SKEWED]["honest_rejected"],
        "real_worst_macro_f1": worst[_DRIVES],
        "real_unattacked_macro_f1": rows[_DRIVES, DEFAULT, _CLEAN]["macro_f1"],
        "real_trusted_only_macro_f1": rows[_DRIVES, _ALONE, _CLEAN]["macro_f1"],
        "note": f"The attacks on the real drives are injected. {CAVEAT}",
        "runs": list(rows.values()),
    } | ({} if setup.quick else {"vehicles_that_took_no_part": [row for own in rest for row in own]})


def _row(data: str, defence: str, attack: str, runs: list[tuple[float, float, float]]) -> dict[str, Any]:
    scores, honest, hacked = zip(*runs, strict=True)
    row = {"data": data, "defence": defence, "attack": attack, "seeds": len(runs)}
    return row | {
        "macro_f1": mean(scores),
        "lowest": min(scores),
        "honest_rejected": mean(honest),
        "hacked_rejected": mean(hacked),
    }


def _trusted_alone(data: Ciciov | Drives, seed: int) -> float:
    learner, trusted = data.learner(seed), data.split(np.random.default_rng(seed))[1]
    return data.score(learner, alone(learner, data.recipe.examples(trusted), _TIMES))


def _with_strangers(data: Drives, seed: int) -> list[dict[str, Any]]:
    """Each vehicle is one car of the fleet, but for two that only test. They take turns from seed to seed."""
    learner, turned = data.learner(seed), np.roll(np.arange(len(data.vehicles)), -_STRANGERS * seed).tolist()
    strangers, members = (
        [data.vehicles[place] for place in side] for side in (turned[:_STRANGERS], turned[_STRANGERS:])
    )
    parts = [data.recipe.examples(vehicle.training) for vehicle in members]
    as_long = learner_for(learner.course.model_copy(update={"steps": _TIMES * learner.course.steps}))
    together = federate(as_long, parts, lambda: data.recipe.examples(data.trusted), Scenario()).weights
    apart, rows = [alone(learner, part, _TIMES) for part in parts], []
    for stranger in strangers:
        fleet, *singles = (replace(data, vehicles=[stranger]).score(learner, weights) for weights in (together, *apart))
        rows.append({"vehicle": stranger.name, "fleet": fleet, "best_alone": max(singles), "mean_alone": mean(singles)})
    return rows
