"""Attacks of a chosen size: signals say something else by so much, while lengths, counters and checksums stay valid."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from axlewatch.can.attacks.injection import Episode, Injected, added, send_times
from axlewatch.can.attacks.victim import Victim
from axlewatch.can.baseline import Baseline
from axlewatch.can.frames import Frames
from axlewatch.can.signals.field import DATA_KINDS, EVERY_PAGE, Kind
from axlewatch.core.compiled import Array
from axlewatch.core.units import to_seconds

# In the ECU's place, all at once or growing until half time; or in frames that are added between the ECU's own.
type Style = Literal["offset", "drift", "added"]
STYLES: tuple[Style, ...] = get_args(Style.__value__)
GOAL = 0.1  # of a signal's range: what an attacker is taken to want


@dataclass(frozen=True)
class Lie:
    signals: tuple[int, ...]  # each on another ID; partners move as their relation has it
    size: float  # as a share of the first signal's learned range. Flags and enums just take another value
    style: Style
    start: int  # nanoseconds on the capture's clock
    stop: int
    rate: float = 10.0  # of added frames a second, on each ID


def data_signals(model: Baseline) -> list[int]:
    """Those that moved in the baseline. Of the others, no range is known."""
    rows = model.signals.rows
    moved = np.isin(rows["kind"], DATA_KINDS) & (rows["page"] == EVERY_PAGE) & (rows["high"] > rows["low"])
    return np.flatnonzero(moved).tolist()


def raw_size(baseline: Baseline, signal: int, share: float) -> int:
    row = baseline.signals.rows[signal]
    return max(1, round(share * int(row["high"] - row["low"])))


def told(lie: Lie, frames: Frames, baseline: Baseline, random: np.random.Generator) -> Injected | None:
    """None if one of the IDs is not sent then, or if the lie would change nothing."""
    window, tables = (frames.time >= lie.start) & (frames.time < lie.stop), baseline.signals
    victims = [Victim.of(baseline, tables.rows["stream"][signal], frames, window) for signal in lie.signals]
    if not all(len(victim.during) for victim in victims):
        return None
    parts = []
    for victim, signal, shift in zip(victims, lie.signals, _shifts(lie, frames, victims), strict=True):
        rows, times = victim.during, frames.time[victim.during]
        if lie.style == "added":
            times = send_times(lie.start, lie.stop, lie.rate, random)
            rows = victim.latest(frames, times)
        forged, field, row = replace(frames[rows], time=times), tables.signal(signal).field, tables.rows[signal]
        values = field.read(forged.payload)
        grown = (2 * (times - lie.start) / (lie.stop - lie.start)).clip(max=1) if lie.style == "drift" else 1
        other = np.where(values == row["high"], row["low"], row["high"])
        moved = np.round(values + shift * grown).clip(*field.limits)
        field.write(forged.payload, moved if row["kind"] == Kind.PHYSICAL else other)
        if np.array_equal(field.read(forged.payload), values):
            return None
        victim.repair(forged.payload, frames.payload[rows], steps_ahead=lie.style == "added")
        parts.append((rows, forged))
    if lie.style == "added":
        forged = Frames.join([forged for _, forged in parts])
        frames, labels = added(frames, forged, int(victims[0].stream["bus"]), baseline, random)
    else:
        frames, labels = replace(frames, payload=frames.payload.copy()), np.zeros(len(frames), np.bool_)
        for rows, forged in parts:
            frames.payload[rows], labels[rows] = forged.payload, True
    names = tuple(victim.name for victim in victims)
    return Injected(frames, labels, Episode(lie.style, to_seconds(lie.start), to_seconds(lie.stop), names))


def _shifts(lie: Lie, frames: Frames, victims: list[Victim]) -> Iterator[float]:
    """Towards the side on which the first signal's range has more room."""
    baseline, (first, *others) = victims[0].baseline, lie.signals
    tables, row = baseline.signals, baseline.signals.rows[first]
    now: Array = tables.signal(first).field.read(frames.payload[victims[0].during])
    side = 1 if 2 * np.median(now) <= row["low"] + row["high"] else -1
    yield (shift := side * raw_size(baseline, first, lie.size))
    for signal in others:
        slopes = tables.pairs["slope"][(tables.pairs["signal"] == signal) & (tables.pairs["partner"] == first)]
        yield slopes[0] * shift if len(slopes) else side * raw_size(baseline, signal, lie.size)
