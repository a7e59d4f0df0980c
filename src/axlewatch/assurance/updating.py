"""RCC-DG's governed update: a new model for new firmware, accepted only if it is no worse than the old."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.assurance.appraisal import Appraisal, appraise
from axlewatch.can.baseline import Baseline
from axlewatch.can.checks import surplus
from axlewatch.can.fitting.merging import with_new_firmware
from axlewatch.can.fitting.streams import fit_baseline
from axlewatch.can.frames import MAX_BUSES, Frames, id_text
from axlewatch.core.errors import InputError
from axlewatch.core.units import counted
from axlewatch.nets.catalogue import DESIGNS
from axlewatch.pipeline.learning import Capture, measured, on_common_buses
from axlewatch.pipeline.scanner import Car
from axlewatch.pipeline.scanning import scan_capture
from axlewatch.pipeline.training.attacks import Attack, attacks_on
from axlewatch.pipeline.training.survey import drilled_scenes, survey
from axlewatch.threats.ranking import EVERYWHERE

_LEARNED_SHARE, _TOLERANCE, _ATTACKS = 0.7, 0.01, 100


@dataclass(frozen=True)
class Gate:
    name: str
    before: float
    after: float
    holds: bool


@dataclass(frozen=True)
class UpdateResult:
    model: Baseline | None  # None if it was refused
    reason: str
    gates: Sequence[Gate] = ()
    ids: tuple[str, ...] = ()  # that are new, or have a new cycle
    notices: Sequence[str] = ()


def gates_between(before: Appraisal, after: Appraisal, false_incidents: int) -> list[Gate]:
    return [
        Gate("window F1", before.f1, after.f1, after.f1 >= before.f1 - _TOLERANCE),
        Gate("attacks caught", before.robustness, after.robustness, after.robustness >= before.robustness - _TOLERANCE),
        Gate("calibration error", before.ece, after.ece, after.ece <= before.ece + _TOLERANCE),
        Gate("false incidents", 0, false_incidents, not false_incidents),
    ]


def replay_weight(priority: float, robustness: float) -> float:
    return priority * (1.1 - robustness)


def updated(old: Baseline, captures: Sequence[Capture], seed: int, retrain: bool) -> UpdateResult:
    """The first 70% of each capture is learned, and attacks are injected into the rest to compare the two models."""
    for capture in captures:
        if not capture.frames.timed:
            raise InputError(f"{capture.name}: an update needs timestamps")
        if incidents := scan_capture(capture.name, [capture.frames], Car(old)).incidents:
            first = f"the first at {incidents[0].start:.3f}: {incidents[0].explanation}"
            return UpdateResult(None, f"{capture.name} has {counted(len(incidents), 'incident')}, {first}")
    names, parts = on_common_buses(captures, old)
    learned = [frames[: int(_LEARNED_SHARE * len(frames))] for frames in parts]
    held_out = [frames[len(start) :] for frames, start in zip(parts, learned, strict=True)]
    checks, ids = _refitted(old, learned, names)
    attacks = attacks_on(held_out, checks, seed, _ATTACKS)
    if not (before := appraise(old, attacks)):
        raise InputError("not enough data to judge an update by; record at least two minutes")
    candidates = {"": checks}
    if old.network and retrain:
        candidates = {
            ", and the network was trained again": _retrained(checks, learned, before, attacks, seed)
        } | candidates
    for how, candidate in candidates.items():
        false = sum(len(scan_capture("", [frames], Car(candidate)).incidents) for frames in held_out)
        gates = gates_between(before, appraise(candidate, attacks) or before, false)
        if all(gate.holds for gate in gates):
            return UpdateResult(candidate, f"{counted(len(ids), 'ID')} changed{how}", gates, ids)
    return UpdateResult(None, " and ".join(gate.name for gate in gates if not gate.holds) + " got worse", gates, ids)


def _refitted(old: Baseline, parts: Sequence[Frames], names: Sequence[str]) -> tuple[Baseline, tuple[str, ...]]:
    merged, changed = with_new_firmware(old, fit_baseline(parts, names, None, old))
    strained, new = measured(replace(merged, paces={}), parts), np.arange(len(changed)) >= len(old.streams)
    # Only timing may earn a known ID more tolerance, or an attack too weak for an incident would make itself room.
    timing, peaks = {reason.name for reason in surplus.CHECK.reasons}, {}
    for name, reached in strained.peaks.items():
        may_rise = np.pad(changed if name in timing else new, (0, MAX_BUSES))
        peaks[name] = np.where(may_rise, reached, merged.peaks.get(name, 0 * reached))
    return replace(strained, peaks=peaks), tuple(map(id_text, merged.streams["key"][changed].tolist()))


def _retrained(
    model: Baseline, parts: Sequence[Frames], before: Appraisal, attacks: Sequence[Attack], seed: int
) -> Baseline:
    """With more drills of the families that rank high and are seldom caught."""
    from axlewatch.nets.fitting import Recipe
    from axlewatch.nets.training import Schedule
    from axlewatch.pipeline.training.trainer import gather, train_network

    assert model.network
    threats = survey(drilled_scenes(attacks, model), seed).ranking.get(EVERYWHERE, [])
    emphasis = {
        each.family: replay_weight(each.priority, before.robustness_by_family.get(each.family, 0)) for each in threats
    }
    design, labels = DESIGNS[model.network.name], [np.zeros(len(frames), np.bool_) for frames in parts]
    material = gather(
        model, [Capture("the new logs", frames) for frames in parts], labels, seed, design.timed, emphasis
    )
    recipe = Recipe(model.network.name, model.network.inputs)
    return train_network(model, material, recipe, Schedule(design.epochs, seed=seed)).model
