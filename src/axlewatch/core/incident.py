"""What a scan reports. Times are seconds on the capture's clock."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Incident:
    """One attack: a law of the bus or the car was broken."""

    start: float
    end: float
    detected_at: float
    bus: str
    ids: tuple[str, ...]  # the most blamed first
    kind: str
    explanation: str
    frames: int  # how many frames are blamed
    evidence: dict[str, Any]
    context: dict[str, Any]  # speed, braking, steering, bus load and road type at `detected_at`
    file: str = ""


@dataclass(frozen=True)
class Novelty:
    """Something the baseline never showed, but that breaks no law."""

    start: float
    end: float
    bus: str
    ids: tuple[str, ...]
    kind: str
    explanation: str
    file: str = ""
