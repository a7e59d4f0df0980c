"""The 19 types. Whatever a type leaves alone keeps its honest noise."""

from typing import Any

import numpy as np

from axlewatch.core.compiled import Array, Table
from axlewatch.v2x.simulator.beacons import CLAIM, honest_beacons, new_pseudonyms

TYPES = (
    *("honest", "constant position", "constant position offset", "random position", "random position offset"),
    *("constant speed", "constant speed offset", "random speed", "random speed offset", "eventual stop", "disruptive"),
    *("data replay", "stale messages", "flood", "random flood", "disruptive flood", "grid Sybil", "data replay Sybil"),
    *("random flood Sybil", "disruptive flood Sybil"),
)
FALSE_CLAIMS = range(1, 10)  # the types that change nothing but position and velocity
_POSITION, _VELOCITY = ("x", "y"), ("vx", "vy")
_FASTEST, _EARSHOT, _STALE_BY = 40.0, 300.0, 60
_SYBIL_OF = {17: 11, 18: 14, 19: 15}


class Attacker:
    def __init__(self, honest: Table, extent: Array, random: np.random.Generator) -> None:
        """`honest` holds everybody else's beacons in order of time, and `extent` the map's two corners."""
        self._honest, self._extent, self._random = honest, extent, random

    def beacons(self, kind: int, states: Table) -> Table:
        random, base = self._random, _SYBIL_OF.get(kind, kind)
        rate = self._about(2 if kind in _SYBIL_OF else 4) if base in (13, 14, 15) else 1.0
        own = honest_beacons(states, max(rate, 1.25) if rate != 1 else rate, random)
        own["attack"], count = kind, len(own)
        if not count:
            return own
        own["attack"][: self.falsify(own, base)] = 0
        if base == 12:
            earlier = own[(np.arange(count) - _STALE_BY).clip(min=0)]
            own["attack"][0] = 0
            _set(own, CLAIM, np.stack([earlier[name] for name in CLAIM], axis=1))
        if base in (10, 11, 15):
            self._resend(own, round(self._about(6)) if base == 11 else 1, kind in _SYBIL_OF)
        elif kind in _SYBIL_OF:
            own["pseudonym"] = new_pseudonyms(count, random)
        return self._with_ghosts(own, states) if kind == 16 else own

    def falsify(self, own: Table, base: int) -> int:
        """Change the claims of one sender's beacons. Returns how many of the first stay true."""
        random, count, stop = self._random, len(own), 0
        if base in (1, 3, 14):
            _set(own, _POSITION, random.uniform(self._extent[0], self._extent[1], (1 if base == 1 else count, 2)))
        if base in (5, 7, 14):
            _set(own, _VELOCITY, random.uniform(-_FASTEST, _FASTEST, (1 if base == 5 else count, 2)))
        if base in (2, 6):
            _shift(
                own,
                _POSITION if base == 2 else _VELOCITY,
                self._about(70 if base == 2 else 7, 2) * random.choice((-1, 1), 2),
            )
        if base in (4, 8):
            _shift(
                own,
                _POSITION if base == 4 else _VELOCITY,
                random.uniform(-1, 1, (count, 2)) * (35 if base == 4 else self._about(7)),
            )
        if base == 9:
            stop = min(int(random.geometric(self._about(0.05))), count)
            _set(own[stop:], CLAIM, np.array([own["x"][stop - 1], own["y"][stop - 1], 0, 0]))
        return stop

    def _about(self, value: float, count: int | None = None) -> Any:
        return value * self._random.uniform(0.45, 1.55, count)

    def _heard(self, beacon: Table) -> Table:
        """In the second before this beacon."""
        last = self._honest[slice(*self._honest["time"].searchsorted([beacon["time"] - 1, beacon["time"]]))]
        return last[np.hypot(last["true_x"] - beacon["true_x"], last["true_y"] - beacon["true_y"]) < _EARSHOT]

    def _resend(self, own: Table, run: int, changes_pseudonym: bool) -> None:
        """With nobody in earshot, it has nothing to resend and tells the truth."""
        victim, left, pseudonym = None, 0, own["pseudonym"][0]
        for beacon in own:
            heard = self._heard(beacon)
            if not left or victim not in heard["vehicle"]:
                victim, left = self._random.choice(heard["vehicle"]) if len(heard) else None, run
                pseudonym = new_pseudonyms(1, self._random)[0] if changes_pseudonym and len(heard) else pseudonym
            beacon["pseudonym"], beacon["attack"], left = pseudonym, beacon["attack"] * (victim is not None), left - 1
            for name in (*CLAIM, "position_error", "speed_error") if victim is not None else ():
                beacon[name] = heard[heard["vehicle"] == victim][name][-1]

    def _with_ghosts(self, own: Table, states: Table) -> Table:
        """They keep to a grid behind a neighbour, or behind the attacker while it is alone."""
        own["attack"], lead, victim = 0, own.copy(), None
        for beacon in lead:
            heard = self._heard(beacon)
            victim = (
                victim if victim in heard["vehicle"] else self._random.choice(heard["vehicle"]) if len(heard) else None
            )
            for followed in heard[heard["vehicle"] == victim][-1:]:
                age = beacon["time"] - followed["time"]
                beacon["x"], beacon["y"] = followed["x"] + age * followed["vx"], followed["y"] + age * followed["vy"]
                beacon["vx"], beacon["vy"] = followed["vx"], followed["vy"]
        velocity, spacing, parts = lead["vx"] + 1j * lead["vy"], self._about(1, 2) * (5, 2), [own]
        moving = np.maximum.accumulate(np.arange(len(lead)) * (abs(velocity) > 1))
        heading = np.exp(1j * np.angle(velocity[moving]))
        for number in range(round(self._about(5))):
            ghost = honest_beacons(states, 1.0, self._random)
            ghost = ghost[ghost["time"] >= lead["time"][0]]
            latest = lead["time"].searchsorted(ghost["time"], "right") - 1
            offset = heading[latest] * (-spacing[0] * (1 + number // 2) + 1j * spacing[1] * (number % 2))
            place = (
                lead["x"][latest]
                + 1j * lead["y"][latest]
                + offset
                + velocity[latest] * (ghost["time"] - lead["time"][latest])
            )
            claims = place.real, place.imag, velocity[latest].real, velocity[latest].imag
            _shift(
                ghost,
                CLAIM,
                np.stack([claim - ghost[f"true_{name}"] for name, claim in zip(CLAIM, claims, strict=True)], axis=1),
            )
            ghost["attack"] = 16
            parts.append(ghost)
        return np.concatenate(parts)


def _set(beacons: Table, names: tuple[str, ...], values: Array) -> None:
    for place, name in enumerate(names):
        beacons[name] = values[..., place]


def _shift(beacons: Table, names: tuple[str, ...], values: Array) -> None:
    for place, name in enumerate(names):
        beacons[name] += values[..., place]
