"""One trial of `evaluate threat-graph`: on the simulated car, on a real drive, on recorded attacks, or on V2X."""

import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

from axlewatch.assurance.auditing import recorded_scenes
from axlewatch.assurance.updating import updated
from axlewatch.can.attacks.lies import GOAL
from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.can.load import seconds_on_bus
from axlewatch.can.signals.dbc import Dbc
from axlewatch.can.signals.naming import Naming
from axlewatch.can.simulator import BITRATE, CONTEXTS, Crowd, car_dbc, simulate
from axlewatch.can.simulator.firmware import reflashed
from axlewatch.core.calibration import Calibration
from axlewatch.core.errors import InputError
from axlewatch.evaluation.benchmark import load_recordings
from axlewatch.evaluation.convoy import convoy
from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.experiments.trial_groups import Group
from axlewatch.evaluation.networks import Workshop
from axlewatch.evaluation.proving import (
    Contestant,
    Said,
    attacked_stretches,
    audited,
    errors_of,
    f1_of,
    robustness,
    speed_of,
)
from axlewatch.evaluation.recording import Recording
from axlewatch.evaluation.window_baselines import BASELINES, Classifier
from axlewatch.nets.architectures.gtt_rgf import ABLATIONS
from axlewatch.nets.catalogue import GTT_RGF
from axlewatch.nets.fitting import Recipe
from axlewatch.pipeline.learning import Capture, learn_captures, on_its_buses
from axlewatch.pipeline.training.survey import survey
from axlewatch.pipeline.v2x.scenes import v2x_scenes

type Figures = dict[str, dict[str, Any]]  # by detector
CHECKS, LOADS = "checks", {"low": 0.15, "medium": 0.5, "high": 0.9}  # as the share of the fast messages that are on
UPDATED = "retention after the update"
_STAGES = dict(zip(ABLATIONS, ("TGEM", "CMV-DD", "GTT-RGF's fusion"), strict=True))
_LARGER_LIES = (0.2, 0.4)  # a short baseline has seen little of a range, and a tenth of that is a small lie
_PARTS = {"learned": 0.5, "audited": 0.15, "tested": 0.35}  # of a real drive
_TRIP, _STRETCHES, _DRIFT = 100, 48, 0.15


def _trips(
    contexts: Sequence[str], seconds: float, seed: Sequence[int], loads: Sequence[float] = tuple(LOADS.values())
) -> list[Frames]:
    seeds = np.random.default_rng(seed).integers(2**31, size=len(contexts)).tolist()
    return [
        simulate(seconds, each, seed=seeds[n], crowd=Crowd(busy=loads[-1 - n % len(loads)])).frames
        for n, each in enumerate(contexts)
    ]


def _workshop(contexts: Sequence[str], seed: int) -> Workshop:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "car.dbc")).write_text(car_dbc())
        return Workshop(_trips(contexts, _TRIP, (seed, 0)), seed, Naming(Dbc(path)))


def _field(workshop: Workshop, model: Baseline, seed: int, rivals: bool) -> dict[str, Contestant]:
    field = {GTT_RGF: Contestant.of(model), CHECKS: Contestant.of(replace(model, network=None, temperature=None))}
    fitted = {name: Classifier.fit(name, workshop.timed_material, seed) for name in BASELINES if rivals}
    return field | {name: Contestant.around(each, workshop.checks) for name, each in fitted.items()}


def simulated_trial(seed: int, quick: bool) -> Figures:
    """Trained, audited, updated and tested on trips of their own."""
    workshop = _workshop(CONTEXTS, seed)
    plain = workshop.model(Recipe(GTT_RGF))
    model = audited(plain, _trips(["mixed"] * 2, _TRIP, (seed, 1)))
    field = _field(workshop, model, seed, not quick)
    if not quick and model.network:
        others = {stage: workshop.model(Recipe(GTT_RGF, without=part)).network for part, stage in _STAGES.items()}
        others["RCC-DG"] = replace(model.network, calibration=Calibration())
        field |= {f"without {stage}": Contestant.of(replace(model, network=each)) for stage, each in others.items()}
        field["without CAPV"] = Contestant.of(plain)
    tests = {context: _trips([context] * len(LOADS), 40, (seed, 2, n)) for n, context in enumerate(CONTEXTS)}
    figures = _detection(field, tests, workshop.checks, _STRETCHES, seed)
    for number, (load, busy) in enumerate(LOADS.items()):
        clean = _trips(CONTEXTS, 45, (seed, 3, number), [busy])
        share = mean(float(seconds_on_bus(each.flags, each.length, BITRATE).sum()) / 45 for each in clean)
        for name, contestant in field.items():
            figures[name] |= {
                f"{load} load": share,
                **{f"{figure}, {load}": value for figure, value in _quiet(contestant, clean).items()},
            }
    everywhere = [trip for own in tests.values() for trip in own]
    _add_robustness(figures, field, everywhere, workshop.checks, 40, seed)
    new_trips = [
        Capture("a new trip", reflashed(each, workshop.checks, _DRIFT, seed))
        for each in _trips(CONTEXTS[1:], _TRIP, (seed, 4))
    ]
    update = updated(model, new_trips, seed, retrain=False)
    _add_retention(figures, field, everywhere, workshop.checks, update.model, 2 * _STRETCHES, seed)
    figures[GTT_RGF] |= {"update": update.reason, **speed_of(model, _trips(["mixed"], 120, (seed, 6))[0])}
    return figures


def cross_context_trial(left_out: str, seed: int, quick: bool) -> Figures:
    workshop = _workshop([each for each in CONTEXTS if each not in (left_out, "mixed")] * 2, seed)
    field = _field(workshop, workshop.model(Recipe(GTT_RGF)), seed, not quick)
    cases = attacked_stretches(_trips([left_out] * len(LOADS), 40, (seed, 5)), workshop.checks, _STRETCHES, seed)
    return {name: {left_out: f1_of(contestant.said_of(cases))} for name, contestant in field.items()}


def _drives(pattern: str, setup: Setup) -> list[Recording]:
    return sorted(load_recordings(setup.files(f"can/{pattern}"), []), key=lambda each: -each.seconds)


def _parts(frames: Frames, order: Sequence[str] = tuple(_PARTS)) -> dict[str, Frames]:
    cuts = (len(frames) * np.cumsum([0, *(_PARTS[name] for name in order)])).astype(np.int64).tolist()
    return {name: frames[cuts[number] : cuts[number + 1]] for number, name in enumerate(order)}


def real_trial(pattern: str, setup: Setup) -> Figures:
    """The longest drive is learned, audited and tested in turn, and the other drives are scanned."""
    drive, *others = _drives(pattern, setup)
    parts = _parts(drive.frames)
    workshop, test = Workshop([parts["learned"]], setup.seed), [parts["tested"]]
    model = audited(workshop.model(Recipe(GTT_RGF)), [parts["audited"]])
    field = _field(workshop, model, setup.seed, not setup.quick)
    figures = _detection(field, {"injected": test}, workshop.checks, _STRETCHES, setup.seed)
    clean = test + [
        on_its_buses(each.frames, model) for each in others if each.is_same_car(drive) and not each.overlaps(drive)
    ]
    for name, contestant in field.items():
        figures[name] |= _quiet(contestant, clean)
    _add_robustness(figures, field, test, workshop.checks, 12, setup.seed)
    for size in () if setup.quick else _LARGER_LIES:
        _add_robustness(figures, {GTT_RGF: field[GTT_RGF]}, test, workshop.checks, 12, setup.seed, size)
    _add_retention(figures, field, test, workshop.checks, None, _STRETCHES, setup.seed)
    return figures


def lies_in_every_order(name: str, pattern: str, setup: Setup) -> list[dict[str, Any]]:
    """What the checks catch depends much on which part of a short drive they have learned."""
    frames, rows = _drives(pattern, setup)[0].frames, []
    for order in permutations(_PARTS):
        parts = _parts(frames, order)
        caught: Figures = {CHECKS: {}}
        model = audited(Workshop([parts["learned"]]).checks, [parts["audited"]])
        _add_robustness(caught, {CHECKS: Contestant.of(model)}, [parts["tested"]], model, 12, setup.seed)
        rows += [{"vehicle": name, "order": ", ".join(order), **own} for own in caught.values() if own]
    return rows


def recorded_trial(group: Group, seed: int) -> list[dict[str, Any]]:
    workshop = group.workshop(seed)
    try:
        field = _field(workshop, workshop.model(Recipe(GTT_RGF)), seed, True)
    except InputError:
        return [{"set": group.name, "attack": trial.name, GTT_RGF: "not enough data"} for trial in group.trials]
    return [
        {"set": group.name, "attack": trial.name}
        | {name: f1_of(each.windows(trial.test.frames, trial.test.attack)) for name, each in field.items()}
        for trial in group.trials
    ]


def joint_graph(seed: int) -> list[dict[str, Any]]:
    """The strongest edges between the radio and the bus of a simulated car."""
    model, (frames, log, intervals) = (
        learn_captures([Capture("", simulate(180, seed=seed + 1).frames)]).model,
        convoy(180, seed),
    )
    beacons = v2x_scenes([(log, np.zeros(len(log.messages), np.int64))])
    graph = survey(recorded_scenes(model, [frames], [np.zeros(len(frames), np.bool_)], intervals, beacons), seed).graph
    crossing = (
        [edge for edge in graph.edges if ("V2X" in edge.source.name) != ("V2X" in edge.target.name)] if graph else []
    )
    return [edge.described() for edge in crossing[:5]]


def _detection(
    field: Mapping[str, Contestant], tests: Mapping[str, Sequence[Frames]], knowledge: Baseline, count: int, seed: int
) -> Figures:
    figures: Figures = {name: {} for name in field}
    said = defaultdict[str, list[Said]](list)
    for number, (context, trips) in enumerate(tests.items()):
        cases = attacked_stretches(trips, knowledge, count, 100 * seed + number)
        for name, contestant in field.items():
            said[name].append(contestant.said_of(cases))
            figures[name][context] = f1_of(said[name][-1])
    for name, own in said.items():
        truth, flagged, probability = map(np.concatenate, zip(*own, strict=True))
        figures[name] |= {"f1": f1_of(pooled := (truth, flagged, probability)), **errors_of(pooled)}
    return figures


def _quiet(contestant: Contestant, trips: Sequence[Frames]) -> dict[str, float]:
    flagged = contestant.said_of([(each, np.zeros(len(each), np.bool_)) for each in trips])[1]
    return {
        "fpr": float(flagged.mean()),
        "false": sum(len(contestant.alarms(each)) for each in trips),
        "minutes": sum(each.active_seconds for each in trips) / 60,
    }


def _add_robustness(
    figures: Figures,
    field: Mapping[str, Contestant],
    trips: Sequence[Frames],
    knowledge: Baseline,
    count: int,
    seed: int,
    size: float = GOAL,
) -> None:
    caught = defaultdict[tuple[str, str], list[bool]](list)
    for name, style, seen in robustness(field, trips, knowledge, count, seed, size):
        caught[name, style].append(seen)
    for (name, style), own in caught.items():
        figures[name][style if size == GOAL else f"{style} of {size:.0%}"] = sum(own) / len(own)


def _add_retention(
    figures: Figures,
    field: Mapping[str, Contestant],
    trips: Sequence[Frames],
    old: Baseline,
    new: Baseline | None,
    count: int,
    seed: int,
) -> None:
    """The same trips before and after. Once there is a `new` model, the attacker knows the new IDs too."""
    before = attacked_stretches(trips, old, count, seed)
    after = attacked_stretches([reflashed(each, old, _DRIFT, seed) for each in trips], new or old, count, seed)
    for name, contestant in field.items():
        if not (was := f1_of(contestant.said_of(before))):
            continue
        figures[name]["retention"] = f1_of(contestant.said_of(after)) / was
        if name == GTT_RGF and new:
            figures[name][UPDATED] = f1_of(Contestant.of(new).said_of(after)) / was
