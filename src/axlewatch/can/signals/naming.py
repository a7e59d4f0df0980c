"""What the user knows about the signals: a DBC, and which signals give the driving context."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from axlewatch.can.frames import EXTENDED_KEY, MAX_STANDARD_ID, id_text
from axlewatch.can.signals.dbc import Dbc, Message
from axlewatch.can.signals.field import EVERY_PAGE, MAX_WIDTH, Field, Kind, Signal
from axlewatch.can.signals.tables import SignalTables
from axlewatch.core.compiled import Table
from axlewatch.core.errors import InputError

ROLES = ("speed", "braking", "steering")
KMH_PER_UNIT = {"kmh": 1.0, "kph": 1.0, "km/h": 1.0, "mph": 1.609344, "m/s": 3.6}
_LEAST_FIT = 0.25

# Names that makers and opendbc use, the surest first.
_USUAL_NAMES = {
    "speed": (r"(wheelbased)?veh(icle)?speed", r"(vs|speed|vanz)", r".*(veh(icle)?|wheel|whl)(speed|spd).*"),
    "braking": (r"brake(pedal)?(on|pressed|switch|act)", r".*brake?(pedal|light|lamp|switch|act|pressure).*"),
    "steering": (r"(steer(ing)?(wheel)?|sas)angle", r".*(steer|sas).*angle.*"),
}
# 0x1A0:0|16@1+*0.01, with the position as a DBC gives it
_BY_POSITION = re.compile(r"0x([0-9a-f]{1,8}):(\d{1,3})\|(\d{1,2})@([01])([+-])(?:\*(\d+\.?\d*))?", re.IGNORECASE)


@dataclass(frozen=True)
class Naming:
    dbc: Dbc | None = None
    context: Mapping[str, str] = field(default_factory=dict)  # role: a DBC signal's name, or a position

    def __post_init__(self) -> None:
        if unknown := set(self.context) - set(ROLES):
            raise InputError(f"{min(unknown)!r} is no part of the driving context; choose from {', '.join(ROLES)}")

    def message(self, key: int, length: int, j1939: bool) -> Message | None:
        return self.dbc.find(key, length, j1939) if self.dbc else None

    def signals(self, key: int, length: int, j1939: bool) -> list[Signal]:
        message = self.message(key, length, j1939)
        placed = (_by_position(role, text) for role, text in self.context.items())
        own = [item[1] for item in placed if item and item[0] == key and max(item[1].field.bytes) < length]
        return [*(message.signals if message else ()), *own]

    def fit_of_dbc(self, covered: int, ids: int) -> str:
        """A DBC fits if it covers a fair share of the capture's IDs, or the capture has a fair share of its own."""
        assert self.dbc
        share = f"it covers {covered} of the {ids} IDs ({covered / max(ids, 1):.0%})"
        if covered < _LEAST_FIT * min(ids, len(self.dbc.messages)) or not covered:
            raise InputError(f"{self.dbc.path}: this DBC does not fit the capture: {share}")
        return f"{self.dbc.path}: {share}"

    def roles(self, tables: SignalTables, streams: Table) -> dict[str, int]:
        """The index of the signal for each role that has one."""
        usable = np.flatnonzero(tables.rows["page"] == EVERY_PAGE).tolist()
        usable.sort(key=lambda index: tables.rows["changes"][index] == 0)
        found = {}
        for role in ROLES:
            if text := self.context.get(role):
                found[role] = _named_by_user(role, text, usable, tables, streams)
                continue
            # Only its unit tells a road speed from an engine's or a fan's.
            fitting = [index for index in usable if role != "speed" or tables.units[index].lower() in KMH_PER_UNIT]
            matches = (
                index
                for pattern in _USUAL_NAMES[role]
                for index in fitting
                if re.fullmatch(pattern, re.sub("[^a-z]", "", tables.names[index].lower()))
            )
            if (index := next(matches, None)) is not None:
                found[role] = index
        return found


def _named_by_user(role: str, text: str, usable: list[int], tables: SignalTables, streams: Table) -> int:
    placed = _by_position(role, text)
    owner, _, name = ("", "", role) if placed else text.rpartition(":")
    for index in usable:
        key = int(streams["key"][tables.rows["stream"][index]])
        if tables.names[index] == name and (
            key == placed[0] if placed else owner.lower() in ("", id_text(key).lower())
        ):
            return index
    raise InputError(f"{role}={text}: no such signal in the captures; give a DBC's signal, or as in 0x1A0:0|16@1+*0.01")


def _by_position(role: str, text: str) -> tuple[int, Signal] | None:
    match = _BY_POSITION.fullmatch(text)
    if not match or not 0 < int(match[3]) <= MAX_WIDTH:
        return None
    can_id, place = int(match[1], 16), Field.from_dbc(int(match[2]), int(match[3]), match[4] == "0", match[5] == "-")
    key = can_id | EXTENDED_KEY * (can_id > MAX_STANDARD_ID or len(match[1]) == 8)
    unit = {"speed": "km/h", "steering": "deg"}.get(role, "")
    return key, Signal(place, Kind.PHYSICAL, name=role, unit=unit, scale=float(match[6] or 1))
