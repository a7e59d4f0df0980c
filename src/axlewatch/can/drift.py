"""Notice that a bus as a whole is no longer the one that was learned, as after a firmware change."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from axlewatch.can.baseline import PACE_GROUPS, Baseline
from axlewatch.can.checks.check import integers, per_bus, per_stream
from axlewatch.can.evidence import PROOF_SCORE
from axlewatch.can.frames import id_text
from axlewatch.can.protocols import in_diagnostic_range
from axlewatch.can.retiming import OTHER_PACE
from axlewatch.can.traffic import CROWDED, FIRST, NO_DATA, RESUMED, Traffic
from axlewatch.core.compiled import Array, Table, kernel
from axlewatch.core.drift import Monitor
from axlewatch.core.units import MILLISECOND, SECOND, counted

type Paces = Callable[[int, Array], object]  # gets a bus, and a row for each of its new windows
WINDOW, FINEST = 100 * MILLISECOND, 0.02
_ENOUGH_TRAFFIC, _ENOUGH_SHARE, _REGULAR_FRAMES, _PACE_MEMORY = 5 * SECOND, 0.04, 8, 64
_NAMED = 3


@dataclass(frozen=True)
class Drift:
    bus: str
    retimed: tuple[str, ...]  # the busiest first
    new: tuple[str, ...]
    share: float  # of the bus's frames that those IDs sent
    distance: float | None  # RCC-DG's, if that has triggered too

    @property
    def explanation(self) -> str:
        kinds = (("on another cycle", self.retimed), ("new", self.new))
        facts = [f"{counted(len(ids), 'ID')} {how} ({' '.join(ids[:_NAMED])})" for how, ids in kinds if ids]
        found = f"{' and '.join(facts)}, {self.share:.0%} of the traffic" if facts else "its timing has shifted"
        far = "" if self.distance is None else f"; distance {self.distance:.2f} of 2"
        return f"{self.bus} has drifted from the model: {found}{far}. If that is expected, run `axlewatch update`"


@kernel
def _measure(frames: Table, learned: Table, states: Table, buses: Table, out: Array, out_buses: Array) -> int:
    """A window's row: for each group of IDs, how far its gaps were off their cycles; last, the share of unknown IDs."""
    count = 0
    for at in range(len(frames)):
        frame = frames[at]
        bus = buses[frame.bus]
        if frame.now >= bus.ends:
            if bus.frames and not bus.attacked:
                for group in range(PACE_GROUPS):
                    out[count, group] = bus.off[group] / max(bus.gaps[group], 1)
                out[count, PACE_GROUPS], out_buses[count] = bus.unknown / bus.frames, frame.bus
                count += 1
            for group in range(PACE_GROUPS):
                bus.off[group] = bus.gaps[group] = 0
            bus.ends, bus.frames, bus.unknown, bus.attacked = (frame.now // WINDOW + 1) * WINDOW, 0, 0, 0
        bus.frames += 1
        bus.attacked |= frame.score >= PROOF_SCORE
        if frame.slot >= len(learned):
            bus.unknown += 1
        elif states[frame.slot].rate and not frame.marks & NO_DATA:
            state, group = states[frame.slot], frame.slot % PACE_GROUPS
            off, state.last = min((frame.now - state.last) * state.rate - 1, 1.0), frame.now
            if not frame.marks & (FIRST | RESUMED) and not (frame.marks & CROWDED and bus.attacked):
                bus.off[group] += off
                bus.gaps[group] += 1
                state.gaps = min(state.gaps + 1, _PACE_MEMORY)
                state.off += (off - state.off) / state.gaps
    return count


class DriftWatch:
    def __init__(self, baseline: Baseline, on_paces: Paces | None = None) -> None:
        self._learned, self._on_paces = baseline.streams, on_paces
        self._monitors = {bus: Monitor(reference) for bus, reference in baseline.paces.items()}
        self._states = per_stream(baseline, [*integers("last gaps"), ("rate", "f8"), ("off", "f8")])
        periods = np.where(
            self._learned["expected_period"] > 0, self._learned["expected_period"], self._learned["period"]
        )
        self._states["rate"] = self._learned["cyclic"] / periods.clip(min=1)
        sums = [(name, "f8", PACE_GROUPS) for name in ("off", "gaps")]
        self._buses = per_bus([*integers("ends frames unknown attacked"), *sums])
        self._rows, self._of_bus = np.empty((0, PACE_GROUPS + 1)), np.empty(0, np.uint8)

    def follow(self, rows: Table) -> None:
        """Once the checks have scored them: an attack is no drift."""
        if len(rows) > len(self._rows):
            self._rows, self._of_bus = np.empty((len(rows), PACE_GROUPS + 1)), np.empty(len(rows), np.uint8)
        if count := _measure(rows, self._learned, self._states, self._buses, self._rows, self._of_bus):
            for bus in set(self._of_bus[:count].tobytes()):
                own = self._rows[:count][self._of_bus[:count] == bus]
                if bus in self._monitors:
                    self._monitors[bus].push(own)
                if self._on_paces:
                    self._on_paces(bus, own)

    def distances(self, bus: int) -> list[float]:
        return list(self._monitors[bus].distances) if bus in self._monitors else []

    def drifts(self, traffic: Traffic, blamed: Array, names: list[str]) -> list[Drift]:
        """`blamed` says for each slot whether an incident has named it."""
        slots, found = traffic.slots, []
        off_cycle = (self._states["gaps"] >= _REGULAR_FRAMES) & (abs(self._states["off"]) > OTHER_PACE)
        retimed = np.flatnonzero(off_cycle & ~blamed[: len(self._learned)])
        regular = (slots["frames"] >= _REGULAR_FRAMES) & (2 * slots["steady"] >= slots["frames"]) & ~blamed
        strangers = traffic.first_stranger + np.flatnonzero(regular[traffic.first_stranger :])
        new = strangers[[not in_diagnostic_range(owner & 0xFFFFFFFF) for owner in slots["owner"][strangers].tolist()]]
        for bus in np.flatnonzero(traffic.clocks["active"][: len(names)] >= _ENOUGH_TRAFFIC).tolist():
            changed = [own[own["owner"] >> 32 == bus] for own in (slots[retimed], slots[new])]
            share = sum(int(own["frames"].sum()) for own in changed) / int(traffic.clocks["frames"][bus])
            far = self._monitors[bus].triggered_by if bus in self._monitors else None
            if (self._learned["bus"] == bus).any() and (share >= _ENOUGH_SHARE or far is not None):
                found.append(Drift(names[bus], _busiest_first(changed[0]), _busiest_first(changed[1]), share, far))
        return found


def _busiest_first(slots: Table) -> tuple[str, ...]:
    owners = slots["owner"][np.lexsort((slots["owner"], -slots["frames"]))]
    return tuple(id_text(owner & 0xFFFFFFFF) for owner in owners.tolist())
