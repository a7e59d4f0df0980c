"""Learn a baseline from captures: screen them, fit the rules, then measure how far clean traffic strains each rule."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.buses import SAMPLE_FRAMES, BusMatcher, keys_by_bus
from axlewatch.can.detector import Detector
from axlewatch.can.drift import FINEST
from axlewatch.can.fitting.merging import merge_baselines
from axlewatch.can.fitting.streams import fit_baseline, fit_regulars
from axlewatch.can.frames import Frames
from axlewatch.can.signals.naming import Naming
from axlewatch.can.ticks import USELESS_TICK, allowing_for, tick_of
from axlewatch.core.compiled import Array
from axlewatch.core.drift import Reference
from axlewatch.core.errors import InputError
from axlewatch.core.incident import Incident
from axlewatch.core.progress import tracked
from axlewatch.pipeline.coverage import Coverage, coverage_of, dbc_fit, recording_advice, tolerated_behaviour
from axlewatch.pipeline.identity import require_same_car
from axlewatch.pipeline.screening import screen
from axlewatch.pipeline.sources import Sources

MAX_FRAMES = 50_000_000


@dataclass(frozen=True)
class Capture:
    name: str
    frames: Frames


@dataclass(frozen=True)
class LearnResult:
    model: Baseline
    frames: int  # learned from these captures
    coverage: Coverage
    excluded: list[Incident]  # stretches that broke the laws of the bus and were left out
    tolerated: list[str]  # oddities that were learned as normal
    advice: list[str]  # what more to record
    notices: list[str]


def hold(name: str, batches: Iterable[Frames], room: int = MAX_FRAMES) -> Capture:
    parts = []
    for batch in batches:
        parts.append(batch)
        if (room := room - len(batch)) < 0:
            raise InputError(f"{name}: more than {MAX_FRAMES:,} frames to learn at once; add the rest with --extend")
    return Capture(name, Frames.join(parts))


def held(sources: Sources) -> list[Capture]:
    captures: list[Capture] = []
    for source in sources:
        captures.append(hold(source.name, source.batches, MAX_FRAMES - sum(len(each.frames) for each in captures)))
    return captures


def learn_captures(
    captures: Sequence[Capture],
    old: Baseline | None = None,
    bitrate: int | None = None,
    keep_all: bool = False,
    naming: Naming | None = None,
    same_buses: bool = False,
) -> LearnResult:
    """With `same_buses`, the captures' buses already have the numbers that the model is to give them."""
    for capture in captures:
        if tick_of(capture.frames) >= USELESS_TICK:
            raise InputError(f"{capture.name}: the timestamps are too coarse to show any ID's cycle")
        if capture.frames.timed != captures[0].frames.timed:
            raise InputError(f"{capture.name}: learn logs with timestamps first, and add those without by --extend")
    as_given = list(captures[0].frames.buses), [capture.frames for capture in captures]
    names, parts = as_given if same_buses else on_common_buses(captures, old)
    tick = max(map(tick_of, parts))
    if old:
        for capture, part in zip(captures, parts, strict=True):
            detector = Detector(old)
            detector.feed(part)
            require_same_car(detector, capture.name)
    excluded: list[Incident] = []
    for established in () if keep_all else (True, False) if old else (False,):
        judge = allowing_for(tick, old if old and established else fit_regulars(parts, names))
        for index, capture in enumerate(tracked("screening", captures)):
            left_out, incidents = screen(parts[index], judge, established)
            parts[index] = parts[index][~left_out] if incidents else parts[index]
            excluded += [replace(incident, file=capture.name) for incident in incidents]
    fitted = allowing_for(tick, fit_baseline(parts, names, naming, old))
    notices = dbc_fit(fitted, naming)
    if not fitted.streams["cyclic"].any() and not ((old or not parts[0].timed) and len(fitted.streams)):
        raise InputError(_why_nothing_was_learned(captures, parts, excluded))
    baseline = merge_baselines(old, fitted) if old else fitted
    baseline = measured(replace(baseline, bitrate=bitrate or baseline.bitrate), parts)
    coverage = coverage_of(baseline)
    frames = sum(map(len, parts))
    advice = recording_advice(baseline, coverage, parts)
    return LearnResult(baseline, frames, coverage, excluded, tolerated_behaviour(baseline, old), advice, notices)


def on_common_buses(captures: Sequence[Capture], old: Baseline | None) -> tuple[list[str], list[Frames]]:
    names = [bus.name for bus in old.buses] if old else []
    keys = [set(old.streams["key"][old.streams["bus"] == bus].tolist()) for bus in range(len(names))] if old else []
    parts = []
    for capture in captures:
        frames = capture.frames
        matcher = BusMatcher(names, keys, frames[:SAMPLE_FRAMES])
        numbers = matcher.numbers(frames.buses)
        names = matcher.names
        parts.append(replace(frames, bus=numbers[frames.bus]))
        keys += [set() for _ in names[len(keys) :]]
        for known, seen in zip(keys, keys_by_bus(parts[-1][:SAMPLE_FRAMES], len(names)), strict=True):
            known |= seen
    return names, [replace(part, buses=tuple(names)) for part in parts]


def on_its_buses(frames: Frames, model: Baseline) -> Frames:
    return on_common_buses([Capture("", frames)], model)[1][0]


def measured(baseline: Baseline, parts: Sequence[Frames]) -> Baseline:
    """With how far this traffic strains each rule, and with its timing as the reference for drift."""
    peaks, paces = dict(baseline.peaks), defaultdict[int, list[Array]](list)
    for part in tracked("measuring", parts):
        detector = Detector(baseline, measuring=True, on_paces=lambda bus, rows: paces[bus].append(rows))
        detector.feed(part)
        detector.finish()
        baseline = replace(baseline, fingerprints=detector.fingerprints())
        for reason, reached in detector.peaks().items():
            if reached.any():
                peaks[reason] = np.maximum(reached, peaks.get(reason, 0))
    references = {bus: Reference.fit(np.concatenate(rows), FINEST) for bus, rows in sorted(paces.items())}
    return replace(
        baseline, peaks=peaks, paces=baseline.paces | {bus: each for bus, each in references.items() if each}
    )


def _why_nothing_was_learned(captures: Sequence[Capture], parts: Sequence[Frames], excluded: list[Incident]) -> str:
    name = captures[0].name if len(captures) == 1 else f"{len(captures)} captures"
    if excluded:
        return (
            f"{name}: nothing attack-free is left to learn from (--keep-all overrules this): {excluded[0].explanation}"
        )
    frames = sum(map(len, parts))
    return f"{name}: no ID repeats on a cycle in these {frames:,} frames; record at least a few seconds"
