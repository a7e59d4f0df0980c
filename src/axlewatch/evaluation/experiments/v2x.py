"""`evaluate v2x`: each received message, decided on arrival."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from axlewatch.core.compiled import Array
from axlewatch.core.errors import InputError
from axlewatch.core.packing import members_of
from axlewatch.core.statistics import frame_scores
from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.experiments.cores import on_all_cores
from axlewatch.evaluation.v2x_baselines import BASELINES, summaries
from axlewatch.evaluation.v2x_labels import HONEST_LOGS, labelled_logs
from axlewatch.pipeline.v2x.screen import BATCH, Screen
from axlewatch.pipeline.v2x.sessions import sessions
from axlewatch.pipeline.v2x.training import SCHEDULE, samples_of, train_network
from axlewatch.v2x.messages import Log
from axlewatch.v2x.model import V2xModel
from axlewatch.v2x.simulator.misbehaviour import TYPES
from axlewatch.v2x.simulator.run import write_run
from axlewatch.v2x.simulator.traffic import from_sumo

Labelled = Sequence[tuple[Log, Array]]
Said = dict[str, list[tuple[int, Array, Array]]]  # by detector: each run's type of attack, its labels and its flags

_TRAINING_TRAFFIC, _TEST_TRAFFIC, _SECONDS = (100, 400, 700), 1500, 90  # seconds into the scenario
_ATTACKERS, _RECEIVERS = 0.25, 25


def run(setup: Setup) -> dict[str, Any]:
    groups: dict[tuple[str, ...], list[Path]] = defaultdict(list)
    for path in setup.files("v2x/veremi/*"):
        groups[tuple(traffic_of(path).values())].append(path)
    folds = [
        (_fold, [path for other in groups.values() if other is not own for path in other], own, pooled, setup)
        for pooled in (False, True)
        for own in groups.values()
    ]
    simulated = [] if setup.quick else [(_simulated, setup)]
    *parts, honest = on_all_cores([*simulated, *folds, (_honest, setup)], "training")
    said: Said = defaultdict(list)
    for fold in parts[len(simulated) :]:
        for name, runs in fold.items():
            said[name] += runs
    rows = {name: {"detector": name, **by_type(runs)} for name, runs in said.items()}
    headline = {"untrained_f1": "checks", "trained_f1": "mtnn", "pooled_f1": "mtnn, pooled"}
    figures = {name: rows[detector]["mean"] for name, detector in headline.items()}
    figures["honest_flagged"] = max(rows[detector]["honest_flagged"] for detector in headline.values())
    tables = {"veremi": list(rows.values()), "honest_logs": honest}
    return figures | tables | ({"simulated": parts[0]} if simulated else {})


def traffic_of(run: Path) -> dict[str, str]:
    """Runs with one start time, which sets the density, and one repetition share their vehicles."""
    for member in members_of(run, []):
        if member.name.endswith(".sca"):
            return dict(re.findall(r"(?m)^attr (start|repetition) (\S+)", next(member.pieces).decode(errors="replace")))
    raise InputError(f"{run}: has no .sca file to say which runs share its traffic")


def verdicts_on(logs: Labelled, model: V2xModel | None, pooled: bool) -> tuple[Array, Array]:
    labels, flags = [], []
    for log, own in sessions(logs, pooled):
        screen = Screen(model, pooled, len(log.receivers), len(own))
        flags += [screen.feed(log.messages[start : start + BATCH]).flagged for start in range(0, len(own), BATCH)]
        labels.append(own)
    return np.concatenate(labels), np.concatenate(flags)


def _fold(training: Sequence[Path], testing: Sequence[Path], pooled: bool, setup: Setup) -> Said:
    samples = samples_of((each for path in training for each in labelled_logs(path, [])), pooled, setup.seed)
    model, suffix = train_network(samples, pooled, replace(SCHEDULE, seed=setup.seed)).model, ", pooled" * pooled
    order, fitted = np.random.default_rng(setup.seed).permutation(len(samples)), {}
    for name, (make, most) in () if pooled or setup.quick else BASELINES.items():
        fitted[name] = make(setup.seed).fit(
            summaries(samples.sequences[order[:most]]), samples.classes[order[:most]] > 0
        )
    said: Said = defaultdict(list)
    for path in testing:
        logs = list(labelled_logs(path, []))
        kind = max(int(labels.max(initial=0)) for _, labels in logs)
        for name, detector in (("checks", None), ("mtnn", model)):
            said[name + suffix].append((kind, *verdicts_on(logs, detector, pooled)))
        if fitted:
            rows = summaries((test := samples_of(logs, pooled, most=1 << 62)).sequences)
            for name, classifier in fitted.items():
                said[name].append((kind, test.classes, classifier.predict(rows)))
    return said


def by_type(runs: Iterable[tuple[int, Array, Array]]) -> dict[str, Any]:
    kinds, labels, flags = map(
        np.concatenate, zip(*((np.full(len(y), kind), y, f) for kind, y, f in runs), strict=True)
    )
    scored = {kind: (kinds == kind) & (labels >= 0) for kind in np.unique(kinds).tolist()}
    f1 = {f"type {kind}": frame_scores(flags[rows], labels[rows] > 0).f1 for kind, rows in scored.items()}
    return f1 | {"mean": mean(f1.values()), "honest_flagged": float(flags[labels == 0].mean())}


def _honest(setup: Setup) -> list[dict[str, Any]]:
    """With the checks, and with a network that was trained on all of VeReMi."""
    runs = (each for path in setup.files("v2x/veremi/*") for each in labelled_logs(path, []))
    model = train_network(samples_of(runs, False, setup.seed), False, replace(SCHEDULE, seed=setup.seed)).model
    rows: list[dict[str, Any]] = []
    for path in (path for pattern in HONEST_LOGS for path in setup.files(f"v2x/{pattern}")):
        logs = list(labelled_logs(path, []))
        rows.append({"log": f"{path.parent.name}/{path.name}"})
        for name, detector in (("flagged", None), ("flagged_by_mtnn", model)):
            labels, flags = verdicts_on(logs, detector, False)
            rows[-1] |= {"honest": int((labels == 0).sum()), name: int(flags[labels == 0].sum())}
    return rows


def _simulated(setup: Setup) -> list[dict[str, Any]]:
    """Trained on runs with all types, and tested on later traffic with one type at a time."""
    [scenario], random = setup.files("v2x/sumo-bologna/*.tar.gz"), np.random.default_rng(setup.seed)
    states = from_sumo(scenario, 0, _TEST_TRAFFIC + _SECONDS, setup.seed)

    def simulate(begin: int, attacks: Sequence[int], receivers: int) -> Labelled:
        with tempfile.TemporaryDirectory() as folder:
            part = states[(states["time"] >= begin) & (states["time"] < begin + _SECONDS)]
            write_run(part, Path(folder), attacks, _ATTACKERS, receivers, random)
            return list(labelled_logs(Path(folder), []))

    training = [
        each for begin in _TRAINING_TRAFFIC * 2 for each in simulate(begin, range(1, len(TYPES)), _RECEIVERS // 2)
    ]
    model = train_network(samples_of(training, False, setup.seed), False, replace(SCHEDULE, seed=setup.seed)).model
    rows: list[dict[str, Any]] = []
    for kind in range(1, len(TYPES)):
        logs, row = simulate(_TEST_TRAFFIC, [kind], _RECEIVERS // 4), dict[str, float]()
        for name, detector in (("checks", None), ("mtnn", model)):
            labels, flags = verdicts_on(logs, detector, False)
            row |= {
                name: frame_scores(flags, labels > 0).f1,
                f"{name}_honest_flagged": float(flags[labels == 0].mean()),
            }
        rows.append({"type": f"{kind} {TYPES[kind]}", **row})
    return [*rows, {"type": "mean", **{name: mean(row[name] for row in rows) for name in list(rows[0])[1:]}}]
