"""What every format says of an event."""

from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from typing import Any

from axlewatch.can.kinds import KINDS
from axlewatch.core.events import Event
from axlewatch.core.incident import Incident

MAX_IDS = 32  # so that an event fits in a datagram
# Receivers store these numbers, so none may change.
_STATUS_NUMBERS = {"heartbeat": 256, "adapter-down": 257, "adapter-back": 258, "bus-silent": 259, "bus-back": 260}
_STATUS_NUMBERS |= {"degraded": 261, "recovered": 262, "wrong-model": 263, "output-failed": 264, "stopped": 265}
_STATUS_NUMBERS |= {"drift": 266}


@cache
def own_version() -> str:
    return version("axlewatch")


def number_of(event: Event) -> int:
    about = event.about
    return KINDS[about.kind].number if isinstance(about, Incident) else _STATUS_NUMBERS[about.status]


def title_of(event: Event) -> str:
    about = event.about
    return f"CAN {about.kind}" if isinstance(about, Incident) else f"Sensor {about.status}"


def details_of(event: Event) -> dict[str, Any]:
    details = {"event": event.event, "id": event.id, **asdict(event.about)}
    details |= {"vehicle": event.vehicle, "model": event.model}
    if isinstance(event.about, Incident):
        details |= {"ids": list(event.about.ids[:MAX_IDS]), "id_count": len(event.about.ids)}
        evidence = details["evidence"]
        evidence |= {"silent_ids": evidence["silent_ids"][:MAX_IDS], "first_frames": evidence["first_frames"][:3]}
    return details
