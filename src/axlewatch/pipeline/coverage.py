"""Tell the user how much a baseline protects, what it let pass, and what to record next."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from axlewatch.can.baseline import NO_SENDER, RARE_FRAMES, Baseline
from axlewatch.can.checks import REASONS
from axlewatch.can.checks.checksum import ENOUGH_PROOF
from axlewatch.can.frames import Frames, id_text
from axlewatch.can.signals.field import Kind
from axlewatch.can.signals.naming import Naming
from axlewatch.core.evidence import Family
from axlewatch.core.units import counted
from axlewatch.core.weighing import PROOF

_GOOD_MINUTES = 10
_NAMED_IDS = 6


@dataclass(frozen=True)
class Coverage:
    """Numbers of IDs."""

    ids: int
    cyclic: int
    event_driven: int
    dialogue: int
    rare: int  # too few frames to learn a rhythm
    watched_for_silence: int
    counters: int
    checksums: int
    unproven_checksums: int
    opaque: int
    still: int  # the payload never changed
    # Numbers of signals, and of ECUs:
    physical_signals: int
    bounded_signals: int
    partnered_signals: int
    grouped_signals: int
    ecus: int


def coverage_of(baseline: Baseline) -> Coverage:
    streams = baseline.streams
    acyclic = ~streams["cyclic"] & ~streams["dialogue"]
    rows = baseline.signals.rows
    physical = rows["kind"] == Kind.PHYSICAL
    masks = {
        "cyclic": streams["cyclic"],
        "event_driven": acyclic & (streams["frames"] >= RARE_FRAMES),
        "dialogue": streams["dialogue"],
        "rare": acyclic & (streams["frames"] < RARE_FRAMES),
        "watched_for_silence": streams["patience"],
        "counters": streams["counters"],
        "checksums": streams["checksum"],
        "unproven_checksums": (streams["checksum"] > 0) & (streams["checksum_proof"] < ENOUGH_PROOF),
        "opaque": streams["opaque"].any(axis=1),
        "still": ~streams["moved"].any(axis=1),
        "physical_signals": physical,
        "bounded_signals": physical & (rows["step"] > 0),
        "partnered_signals": np.bincount(baseline.signals.pairs["signal"]),
        "grouped_signals": np.bincount(baseline.signals.members["signal"]),
        "ecus": np.unique(streams[["bus", "sender"]])["sender"] != NO_SENDER,
    }
    return Coverage(len(streams), **{name: int(np.count_nonzero(mask)) for name, mask in masks.items()})


def dbc_fit(baseline: Baseline, naming: Naming | None) -> list[str]:
    """How much of the capture the DBC covers; an InputError if it is for another car."""
    if not naming or not naming.dbc:
        return []
    columns = (baseline.streams[name].tolist() for name in ("key", "length", "bus"))
    messages = [
        naming.message(key, length, baseline.buses[bus].j1939) for key, length, bus in zip(*columns, strict=True)
    ]
    return [naming.fit_of_dbc(sum(message is not None for message in messages), len(messages))]


def tolerated_behaviour(baseline: Baseline, old: Baseline | None) -> list[str]:
    """What would have been an incident, had the captures not been given as normal."""
    keys, notes = baseline.streams["key"].tolist(), []
    for reason in REASONS:
        reached = np.flatnonzero(baseline.peaks.get(reason.name, np.zeros(0)) >= PROOF)
        if len(reached) and reason.family != Family.NOVELTY:
            where = _some([id_text(keys[row]) if row < len(keys) else "the bus" for row in reached])
            notes.append(f"{reason.name} on {where} was learned as normal; it now takes over twice as much to alarm")
    if old and len(keys) > len(old.streams):
        notes.append(f"added {_some([id_text(key) for key in keys[len(old.streams) :]])}")
    return notes


def recording_advice(baseline: Baseline, coverage: Coverage, captures: Sequence[Frames]) -> list[str]:
    advice = []
    if round(baseline.seconds / 60) < _GOOD_MINUTES:
        advice.append(f"Record {_GOOD_MINUTES} minutes or more, with town and motorway driving, reversing and parking.")
    if coverage.still > 0.4 * coverage.ids:
        advice.append(f"{counted(coverage.still, 'ID')} never changed. Record while using lights, doors and switches.")
    if coverage.unproven_checksums > coverage.checksums / 2:
        advice.append(f"{counted(coverage.unproven_checksums, 'checksum')} could not be proved. Record while driving.")
    if coverage.rare:
        advice.append(f"{counted(coverage.rare, 'ID')} came too seldom to learn a rhythm. Record for longer.")
    if late := _late_ids(captures):
        advice.append(f"{counted(late, 'ID')} first appeared in the last third, so there may be more. Keep recording.")
    if "stopped" not in baseline.peaks:
        advice.append("No switch-off was seen. Record from before switching on until after switching off.")
    return advice


def _late_ids(captures: Sequence[Frames]) -> int:
    early, late, left = set(), set(), 2 * sum(map(len, captures)) // 3
    for capture in captures:
        keys, split = capture.keys, max(left, 0)
        early.update(np.unique(keys[:split]).tolist())
        late.update(np.unique(keys[split:]).tolist())
        left -= len(capture)
    return len(late - early)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED_IDS]) + (f" and {len(names) - _NAMED_IDS} more" if len(names) > _NAMED_IDS else "")
