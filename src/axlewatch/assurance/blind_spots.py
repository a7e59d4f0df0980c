"""For each signal, the smallest manipulation that is caught, and the fewest IDs that an unseen one needs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from axlewatch.assurance.bench import Bench
from axlewatch.assurance.search import Limit, smallest_caught
from axlewatch.can.attacks.lies import GOAL, Style, raw_size
from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames, id_text
from axlewatch.can.signals.field import Kind
from axlewatch.core.units import SECOND, spoken

NOT_ENOUGH_DATA, UNPROTECTED = "not enough data", "unprotected"
MASQUERADES: tuple[Style, ...] = ("offset", "drift")
_MOST_PARTNERS = 3


@dataclass(frozen=True)
class Caught:
    size: float | None  # in the signal's unit; None for a flag or an enum, which just takes another value
    share: float | None  # of its learned range
    seconds: float
    moments: int  # at which it was tried
    blind_moments: int  # of those, at which no size was caught


@dataclass(frozen=True)
class Protection:
    bus: str
    id: str
    signal: str
    number: int
    unit: str
    summary: str
    # By style: the smallest that was caught. A style that is missing went unseen at any size.
    caught: dict[Style, Caught] = field(default_factory=dict)
    # The IDs that an attacker must take over to move it by a tenth of its range unseen; empty if two are not enough.
    unseen_with: tuple[str, ...] = ()

    @property
    def is_weak(self) -> bool:
        """Whether one ID alone can get near to that unseen, which a second would only make easier."""
        return len(self.unseen_with) == 1 or any((each.share or 0) > GOAL / 2 for each in self.caught.values())


def partners_of(model: Baseline, signal: int) -> list[int]:
    """One on each other ID that carries the same quantity, or that switches with it."""
    tables = model.signals
    groups = np.isin(tables.members["group"], tables.members["group"][tables.members["signal"] == signal])
    partners = np.append(tables.pairs["partner"][tables.pairs["signal"] == signal], tables.members["signal"][groups])
    streams, firsts = np.unique(tables.rows["stream"][partners], return_index=True)
    return [int(each) for each in partners[firsts[streams != tables.rows["stream"][signal]]]]


def protection_of(number: int, benches: Sequence[Bench], stretches: dict[int, list[Frames]]) -> Protection:
    """Each of the `benches` sees all that the one before it does, and costs more."""
    model = benches[0].model
    signal, row = model.signals.signal(number), model.signals.rows[number]
    stream, physical = model.streams[row["stream"]], signal.kind == Kind.PHYSICAL
    moments, span, unit = stretches.get(stream["bus"], []), int(row["high"] - row["low"]), signal.unit
    names = model.buses[stream["bus"]].name, _id_of(model, number), signal.name or str(signal.field), number, unit
    limits = {style: _limit(number, style, benches, moments) for style in MASQUERADES[: 1 + physical]}
    if not (known := {style: limit for style, limit in limits.items() if limit}):
        return Protection(*names, NOT_ENOUGH_DATA)
    caught = {
        style: Caught(round(abs(each.caught * signal.scale), 6), each.caught / span, *when)
        if physical
        else Caught(None, None, *when)
        for style, each in known.items()
        for when in [(each.delay, each.probes, each.blind)]
        if each.caught < math.inf
    }
    reachable = any(each.blind or each.missed >= raw_size(model, number, GOAL) for each in known.values())
    unseen = (number,) if reachable else next(_unseen_lies(number, benches[-1], moments), ())
    return Protection(*names, _summary(caught, unit), caught, tuple(_id_of(model, each) for each in unseen))


def _limit(number: int, style: Style, benches: Sequence[Bench], moments: Sequence[Frames]) -> Limit | None:
    row, limit = benches[0].model.signals.rows[number], None
    span = int(row["high"] - row["low"])
    # Short of half the bits that are known to be its own, beyond which a change wraps around.
    most = max(1, min(3 * span, 3 << int(row["seen_width"]) >> 3)) if row["kind"] == Kind.PHYSICAL else 1

    def probe(bench: Bench, stretch: Frames, size: float) -> float | None:
        return bench.delay(stretch, (number,), size / span, style)

    for bench in benches:
        probes = [partial(probe, bench, stretch) for stretch in moments]
        hardest = limit and (most if limit.blind else limit.missed)
        if limit and (not hardest or any(each(hardest) == math.inf for each in probes)):
            break
        limit = smallest_caught(probes, 1, most)
    return limit


def _unseen_lies(number: int, bench: Bench, moments: Sequence[Frames]) -> Iterator[tuple[int, ...]]:
    """The signals of each lie of the goal's size that some moment misses: alone first, and then with a partner."""
    for signals in ((number,), *((number, each) for each in partners_of(bench.model, number)[:_MOST_PARTNERS])):
        if math.inf in (bench.delay(each, signals, GOAL, style) for each in moments for style in MASQUERADES):
            yield signals


def _id_of(model: Baseline, signal: int) -> str:
    return id_text(int(model.streams["key"][model.signals.rows["stream"][signal]]))


def _summary(caught: dict[Style, Caught], unit: str) -> str:
    def words(style: Style, each: Caught) -> str:
        what = "another value" if each.size is None else f"{style}s from {each.size:,.4g} {unit or 'counts'}"
        but = f", but not at {each.blind_moments} of {each.moments} moments" * bool(each.blind_moments)
        return f"{what} within {spoken(each.seconds * SECOND)}{but}"

    return "; ".join(words(*each) for each in caught.items()) or UNPROTECTED
