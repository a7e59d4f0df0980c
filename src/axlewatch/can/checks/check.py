"""The contract of a check."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import MAX_BUSES
from axlewatch.can.traffic import slot_count
from axlewatch.core.compiled import Array, Table
from axlewatch.core.evidence import Facts, Reason, Tally
from axlewatch.core.units import SECOND

RECENT = 32  # frames of a stream that a check may remember, to blame them later


@dataclass(frozen=True)
class Check:
    """A check is a kernel `inspect(frames, payload, streams, out, *state)` that returns how many findings it wrote.

    It sees each frame once and in order, keeps all that it remembers in `state`, and numbers its findings' reasons
    by their place in `reasons`. That is why any batching gives the same result.
    """

    name: str
    description: str
    reasons: tuple[Reason, ...]
    inspect: Callable[..., int]
    start: Callable[[Baseline], tuple[Any, ...]] = lambda baseline: ()
    # A kernel `finish(last_frames, streams, out, *state)` for what is still undecided; it gets one frame per bus.
    finish: Callable[..., int] | None = None


def room_for_findings(frames: int, baseline: Baseline) -> int:
    """A check may write three findings for each frame, and one for each frame that it remembers."""
    return 3 * frames + RECENT * len(baseline.streams)


def per_stream(baseline: Baseline, fields: Any) -> Table:
    return np.zeros(len(baseline.streams), np.dtype(fields, align=True))


def per_slot(baseline: Baseline, fields: Any) -> Table:
    return np.zeros(slot_count(baseline), np.dtype(fields, align=True))


def per_bus(fields: Any) -> Table:
    return np.zeros(MAX_BUSES, np.dtype(fields, align=True))


def integers(names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names.split()]


def j1939_buses(baseline: Baseline) -> Array:
    return np.array([bus.j1939 for bus in baseline.buses] + [False] * (MAX_BUSES - len(baseline.buses)))


def opaque_buses(baseline: Baseline) -> Array:
    """For each bus, whether it carries authenticated or encrypted bytes."""
    return np.bincount(baseline.streams["bus"], baseline.streams["opaque"].any(axis=1), MAX_BUSES) > 0


def j1939_sources(baseline: Baseline) -> Array:
    """[bus, address]: whether the baseline has a cyclic stream from it."""
    cyclic = baseline.streams[baseline.streams["cyclic"]]
    sources = np.zeros((MAX_BUSES, 256), np.bool_)
    sources[cyclic["bus"], cyclic["key"] & 0xFF] = True
    return sources


def unfamiliar(facts: Facts) -> str:
    return f"{facts.name} {'is not in the baseline' if facts.learned is None else 'has no cycle in the baseline'}"


def per_second(tally: Tally) -> float:
    return (tally.count - 1) * SECOND / max(tally.last - tally.first, 1)
