"""What a scan reports. Times are seconds on the capture's clock."""

import uuid
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

type Severity = Literal["info", "low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity.__value__)
_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_OID, "axlewatch")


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
    severity: Severity
    threats: tuple[str, ...]  # of UN R155, Annex 5
    id: str  # the same from its opening to its close, and in every scan of the same traffic with the same model
    probability: float  # that the worst of its windows holds an attack
    risk: float = 0.0
    advice: dict[str, str] = field(default_factory=dict)  # an `action`, and its `reason`
    file: str = ""
    vehicle: str = ""
    model: str = ""  # SHA-256 of the model file
    utc: str | None = None  # of `detected_at`; None if the capture's clock is no calendar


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


def stable_id(*facts: object) -> str:
    return str(uuid.uuid5(_NAMESPACE, ascii(facts)))


def rank_of(severity: Severity) -> int:
    return SEVERITIES.index(severity)
