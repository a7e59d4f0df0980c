"""How much each ID matters to safety."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from axlewatch.can.baseline import FIRST_CLOCK, FIRST_NODE, Baseline
from axlewatch.can.frames import MAX_EXTENDED_ID, id_text
from axlewatch.response.risk import CRITICALITY

_OF_NAME = {
    "brakes": r"brak|\b(abs|esp|esc|ebs|vdc|vsa|dsc)",
    "steering": r"steer|\b(eps|mdps|sas|lkas)",
    "engine": r"engine|motor|invert|throttle|\b(ems|ecm|pcm|dme|vcm)",
    "transmission": r"transmi|gear|shift|\b(tcu|tcm)",
}
_OF_ADDRESS = {0: "engine", 1: "engine", 3: "transmission", 4: "transmission", 19: "steering"}
_OF_ADDRESS |= dict.fromkeys((11, 12, 13, 14), "brakes")
_OF_CONTEXT = {"speed": "brakes", "braking": "brakes", "steering": "steering"}


@dataclass(frozen=True)
class Ecu:
    name: str
    criticality: float
    ids: tuple[tuple[int, int], ...]  # ranges
    vehicle: str = "*"


UNLISTED = Ecu("an unlisted ECU", CRITICALITY["other"], ())


def guessed_ecus(baseline: Baseline) -> list[Ecu]:
    """From the DBC's names, J1939's addresses and the driving context. What is left counts as "other"."""
    tables, members = baseline.signals, dict[tuple[str, str], list[int]]()
    roles = {int(tables.rows["stream"][index]): _OF_CONTEXT[role] for role, index in baseline.context.items()}
    for index, (key, sender) in enumerate(baseline.streams[["key", "sender"]].tolist()):
        name, role = baseline.sender_name(sender) or "ungrouped IDs", _OF_ADDRESS.get(sender)
        if FIRST_NODE <= sender < FIRST_CLOCK:
            words = name.replace("_", " ")
            role = next((role for role, word in _OF_NAME.items() if re.search(word, words, re.I)), None)
        members.setdefault((name, role or roles.get(index, "other")), []).append(key & MAX_EXTENDED_ID)
    return [
        Ecu(
            name if role in ("other", name.lower()) else f"{name} ({role})",
            CRITICALITY[role],
            tuple((i, i) for i in ids),
        )
        for (name, role), ids in members.items()
    ]


class Criticality:
    def __init__(self, baseline: Baseline, listed: Sequence[Ecu], vehicle: str) -> None:
        """The ECUs `listed` in a vehicle file come before the guesses."""
        own = [ecu for ecu in listed if fnmatchcase(vehicle, ecu.vehicle)]
        guesses = {low: ecu for ecu in guessed_ecus(baseline) for low, _ in ecu.ids}
        speed = baseline.signals.rows["stream"][baseline.context["speed"]] if "speed" in baseline.context else None
        self.speed_id = "" if speed is None else id_text(int(baseline.streams["key"][speed]))
        self._spans, self._guesses = [(low, high, ecu) for ecu in own for low, high in ecu.ids], guesses

    def gravest(self, ids: Sequence[int] | None) -> Ecu:
        """Among the ECUs of these IDs; with None, among all."""
        found = (self._of(can_id) for can_id in (self._guesses if ids is None else ids))
        return max(found, key=lambda ecu: ecu.criticality, default=UNLISTED)

    def _of(self, can_id: int) -> Ecu:
        listed = (ecu for low, high, ecu in self._spans if low <= can_id <= high)
        return next(listed, None) or self._guesses.get(can_id, UNLISTED)
