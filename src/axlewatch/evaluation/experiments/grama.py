"""`evaluate grama`: the published result, and then the networks on traffic that is not trivial."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import mean
from typing import Any

import numpy as np

from axlewatch.assurance.verdicts import checks_verdicts, network_verdicts
from axlewatch.can.baseline import Baseline
from axlewatch.core.errors import InputError
from axlewatch.core.statistics import frame_scores
from axlewatch.evaluation.benchmark import load_recordings
from axlewatch.evaluation.ciciov import CAVEAT
from axlewatch.evaluation.detectors import judge_with
from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.experiments.cores import on_all_cores
from axlewatch.evaluation.experiments.grama_ciciov import published_result
from axlewatch.evaluation.experiments.trial_groups import Group, grouped, recorded_attacks
from axlewatch.evaluation.scoring import Scorecard
from axlewatch.evaluation.trials import Trial, clean_trials, injected_trials
from axlewatch.evaluation.vehicles import HELD_OUT, VEHICLES
from axlewatch.nets.architectures.grama import ABLATIONS
from axlewatch.nets.catalogue import DESIGNS
from axlewatch.nets.fitting import Recipe

CHECKS = "checks"
_HEADLINE = (Recipe("grama"), Recipe("cnn-bilstm"))
_ALL = tuple(Recipe(name) for name, design in DESIGNS.items() if not design.timed)
_VARIANTS = (
    *(Recipe("grama", without=part) for part in ABLATIONS),
    *(Recipe(name, "published") for name in ("grama", "cnn-bilstm")),
)
_ABLATED_ON = "daga"  # its attacks are the sparsest, so it tells networks apart
_WORTH_TRAINING = 30  # seconds of test
_INJECTED, _EPISODES = ("Volvo V40", "Isuzu M55", "Leaf ZE0"), 3


def run(setup: Setup) -> dict[str, Any]:
    jobs: list[tuple[Any, ...]] = [(published_result, setup)]
    for group in recorded_attacks(setup):
        recipes = _HEADLINE if setup.quick else _ALL + _VARIANTS * (group.name == _ABLATED_ON)
        jobs.append((_score_group, group, recipes, setup.seed))
    jobs += [] if setup.quick else list(_other_drives(setup))
    published, *scored = on_all_cores(jobs, "training")
    rows = [row for rows in scored for row in rows]
    recorded = [row for row in rows if row["data"] == "recorded" and row["episodes"]]
    headline = {
        f"{recipe.name.replace('-', '_')}_f1": mean(row["f1"] for row in recorded if row["detector"] == recipe.name)
        for recipe in _HEADLINE
    }
    for recipe in _HEADLINE:
        hits, marked = np.sum(
            [(row["hits"], row["marked"]) for row in recorded if row["detector"] == recipe.name], axis=0
        )
        headline[f"{recipe.name.replace('-', '_')}_pooled_f1"] = float(2 * hits / marked)
    ablated = {row["attack"] for row in recorded if row["detector"] == _name(_VARIANTS[0])}
    tables = {
        "recorded_attacks": _table([row for row in recorded if " " not in row["detector"]], "set"),
        "each_recorded_attack": _table([row for row in recorded if " " not in row["detector"]], "attack"),
        "variants": _table([row for row in recorded if row["attack"] in ablated], "set"),
        "injected_attacks": _table([row for row in rows if row["data"] == "injected"], "attack"),
        "injected_episodes_found": _table([row for row in rows if row["data"] == "injected"], "attack", "found"),
        "false_incidents": _false_incidents([row for row in rows if not row["episodes"]]),
    }
    return dict(published) | headline | {"note": CAVEAT} | {name: table for name, table in tables.items() if table}


def _other_drives(setup: Setup) -> Iterator[tuple[Any, ...]]:
    for name, pattern in (VEHICLES | HELD_OUT).items():
        recordings = load_recordings(setup.files(f"can/{pattern}"), [])
        longest = max(recordings, key=lambda recording: len(recording.frames))
        trials = [each for each in clean_trials(recordings, ()) if each.test.name.startswith(longest.name)]
        for group in grouped(name, trials):
            injects = name in _INJECTED and group.trials[0].name == "clean, same capture"
            if (
                injects
                or group.trials[0].name.endswith("other capture")
                or group.trials[0].test.seconds > _WORTH_TRAINING
            ):
                yield _score_drive, group, longest if injects else None, setup.seed


def _score_drive(group: Group, recording: Any, seed: int) -> list[dict[str, Any]]:
    injected = injected_trials(recording, _EPISODES, seed) if recording else ()
    trials = [*group.trials, *(trial for trial in injected if trial.test.attack.any())]
    try:
        return _score_group(Group(group.name, trials), _ALL if recording else _HEADLINE, seed)
    except InputError:  # too short to train on
        return []


def _score_group(group: Group, recipes: Sequence[Recipe], seed: int) -> list[dict[str, Any]]:
    workshop = group.workshop(seed)
    models = {CHECKS: workshop.checks} | {_name(recipe): workshop.model(recipe) for recipe in recipes}
    return [
        {"detector": name, "set": group.name, **_score(model, trial)}
        for trial in group.trials
        for name, model in models.items()
    ]


def _score(model: Baseline, trial: Trial) -> dict[str, Any]:
    frames, card, row = trial.test.frames, Scorecard(), {"attack": trial.name, "data": trial.data}
    card.add(trial, judge_with(model)(frames))
    figures = {"episodes": card.episodes, "found": len(card.delays) / max(card.episodes, 1)}
    figures |= {"false": card.false_incidents, "minutes": card.clean_seconds / 60, "alarm": card.alarm_seconds / 60}
    if not trial.episodes:
        return row | figures
    windowing = DESIGNS["grama"].windowing
    verdicts = network_verdicts(model, frames) if model.network else checks_verdicts(model, frames, windowing)
    attack = verdicts.hold(trial.test.attack)
    counts = {"hits": int((verdicts.flagged & attack).sum()), "marked": int(verdicts.flagged.sum() + attack.sum())}
    return row | figures | counts | vars(frame_scores(verdicts.flagged, attack))


def _name(recipe: Recipe) -> str:
    return (
        recipe.name
        + f" on {recipe.inputs}" * (recipe.inputs != "both")
        + f" without {recipe.without}" * bool(recipe.without)
    )


def _table(rows: Sequence[dict[str, Any]], across: str, figure: str = "f1") -> list[dict[str, Any]]:
    """Means over attacks: a line for each detector, or for each attack."""
    cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    line, column = ("detector", across) if across == "set" else (across, "detector")
    for row in rows:
        for place in ((row[line], row[column]), (row[line], "all") if across == "set" else ("all", row[column])):
            cells[place[0]][place[1]].append(row[figure])
    lines = sorted(cells.items(), key=lambda item: item[0] == "all")
    return [{line: name, **{key: mean(own[key]) for key in sorted(own, key="all".__eq__)}} for name, own in lines]


def _false_incidents(rows: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    table = []
    for name in (CHECKS, *map(_name, _HEADLINE)) if rows else ():
        own = [row for row in rows if row["detector"] == name]
        false, minutes, alarm = np.sum([(row["false"], row["minutes"], row["alarm"]) for row in own], axis=0).tolist()
        table.append(
            {"detector": name, "scans": len(own), "minutes": minutes, "false": int(false), "in_alarm": alarm / minutes}
        )
    return table
