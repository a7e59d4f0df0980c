"""The trust layer's verdicts, each with the messages and the sentence that explain it."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from axlewatch.core.calibration import attack_score, operational_risk
from axlewatch.core.compiled import Record, Table
from axlewatch.core.events import utc_text
from axlewatch.core.incident import stable_id
from axlewatch.core.network import VIEWS
from axlewatch.core.units import is_calendar
from axlewatch.pipeline.v2x.screen import Opinion, Verdicts
from axlewatch.response.risk import CRITICALITY, UNKNOWN_SPEED, impact, speed_share
from axlewatch.trust.judge import CONVICTED, IMPERSONATED, SAFE, SUSPECTED, TRUSTED, VERDICTS
from axlewatch.trust.observer import CIRCUMSTANTIAL, FEATURES, REASONS
from axlewatch.v2x.checks import CHECKS
from axlewatch.v2x.messages import BSM, CAM, Log, sender_text
from axlewatch.v2x.plane import Plane

MAX_SUSPECTS, MAX_NAMED = 1 << 14, 20
_MESSAGES, _FORGIVEN_AFTER = 4, 30.0
_IMPERSONATION, _EARLIER = "impersonation", "earlier conviction"
_SENTENCES = {check.name: check.sentence for check in CHECKS} | {
    "network": "resembled the attackers that the network knows",
    "speed": "claimed a velocity {speed_feature:.1f} m/s beyond what is plausible",
    "timestamp": "stamped its beacons {timestamp_feature:.2f} s earlier than it sent them",
    "heading": "claimed exactly the same heading for eight beacons",
    "freeze": "covered {freeze_feature:.0%} less ground than its claimed speed would have",
    "history": "was late, fast or short of its claimed distance over its last beacons",
    _IMPERSONATION: "is a name that more than one sender uses; its owner is not to blame",
    _EARLIER: "was convicted before, and that conviction still stands",
}


@dataclass(frozen=True)
class Misbehaviour:
    sender: str | None  # only of a conviction: the others blame nobody
    verdict: str  # convicted, impersonated or suspected
    ids: tuple[str]  # the name on the beacons
    start: float
    end: float
    detected_at: float
    kind: str  # the check or detector behind most of its evidence
    explanation: str
    probability: float  # the suspicion at `detected_at`
    messages: int  # how many receptions were flagged
    receivers: tuple[str, ...]
    evidence: dict[str, Any]
    id: str
    file: str
    utc: str | None


@dataclass
class _Suspect:
    start: float
    end: float
    verdict: int = TRUSTED
    detected_at: float = 0.0
    zone: int = 0
    suspicion: float = 0.0
    is_old: bool = False
    flagged: int = 0
    reasons: Counter[int] = field(default_factory=Counter)
    first_facts: dict[int, tuple[Record, Record]] = field(default_factory=dict)
    receivers: set[int] = field(default_factory=set)
    messages: dict[float, Record] = field(default_factory=dict)  # by the time of sending
    testimony: dict[str, Any] = field(default_factory=dict)  # GTT-RGF's, of the first message that it flagged

    def is_overruled_by(self, verdict: int, zone: int) -> bool:
        """Only the zone that saw an impostor can take that back: another may be hearing the impostor alone."""
        return verdict > self.verdict or ((verdict, self.verdict, zone) == (CONVICTED, IMPERSONATED, self.zone))


class Accusations:
    def __init__(self, log: Log, plane: Plane, verdict_seconds: float, bounded: bool = False) -> None:
        """If `bounded`, for a stream without end: verdicts are told at once, and forgotten in time."""
        self._log, self._plane, self._bounded = log, plane, bounded
        self._verdict_seconds = verdict_seconds if bounded else math.inf
        self._suspects: dict[int, _Suspect] = {}

    def hear(self, verdicts: Verdicts, observations: Table, rulings: Table) -> list[Misbehaviour]:
        """Returns the new verdicts, if it is bounded."""
        telling = (rulings["signal"] != SAFE) | (observations["scores"][:, -1] > 0)
        rows, accused = np.flatnonzero(verdicts.flagged | telling | (rulings["announces"] > 0)), []
        reasons = np.where(telling, observations["reason"], -1)
        columns = [verdicts.messages[name][rows].tolist() for name in ("sender", "receiver", "time", "sent")]
        columns += [column[rows].tolist() for column in (reasons, rulings["announces"])]
        for row, sender, receiver, time, sent, reason, verdict in zip(rows.tolist(), *columns, strict=True):
            suspect = self._suspect(sender, time)
            suspect.flagged += 1
            suspect.receivers.add(receiver)
            if reason >= 0:
                suspect.reasons[reason] += 1
                if reason not in suspect.first_facts:
                    suspect.first_facts[reason] = verdicts.judged.steps[row].copy(), observations[row].copy()
            if (
                verdicts.opinion
                and not suspect.testimony
                and verdicts.suspected is not None
                and verdicts.suspected[row]
            ):
                suspect.testimony = self._testimony(verdicts.opinion, row, float(verdicts.judged.steps["speed"][row]))
            if len(suspect.messages) < _MESSAGES and sent not in suspect.messages:
                suspect.messages[sent] = verdicts.messages[row].copy()
            if verdict and suspect.is_overruled_by(verdict, zone := int(observations["zone"][row])):
                suspect.verdict, suspect.detected_at, suspect.zone = verdict, time, zone
                suspect.suspicion, suspect.is_old = float(rulings["suspicion"][row]), bool(observations["first"][row])
                accused += [self._described(sender, suspect)] if self._bounded else []
        return accused

    def all(self) -> Iterator[Misbehaviour]:
        return (self._described(sender, suspect) for sender, suspect in self._suspects.items() if suspect.verdict)

    def _suspect(self, sender: int, time: float) -> _Suspect:
        suspect = self._suspects.pop(sender, None)  # and put back, so that the longest quiet comes first
        if not suspect or (
            time - suspect.detected_at > self._verdict_seconds
            if suspect.verdict
            else time - suspect.end > _FORGIVEN_AFTER
        ):
            suspect = _Suspect(time, time)
        self._suspects[sender], suspect.end = suspect, time
        if self._bounded and len(self._suspects) > MAX_SUSPECTS:
            del self._suspects[next(iter(self._suspects))]
        return suspect

    def _described(self, code: int, suspect: _Suspect) -> Misbehaviour:
        name, when, (kind, facts) = sender_text(code, self._log.names), suspect.detected_at, _leading(suspect)
        evidence = {
            "checks": {REASONS[reason]: count for reason, count in sorted(suspect.reasons.items())},
            "messages": [self._fields(message) for message in suspect.messages.values()],
            **({"network": suspect.testimony} if suspect.testimony else {}),
        }
        receivers = tuple(self._log.receivers[number] for number in sorted(suspect.receivers)[:MAX_NAMED])
        return Misbehaviour(
            sender=name if suspect.verdict == CONVICTED else None,
            verdict=VERDICTS[suspect.verdict],
            ids=(name,),
            start=suspect.start,
            end=suspect.end,
            detected_at=when,
            kind=kind,
            explanation=f"{name} {_SENTENCES[kind].format(**facts)}",
            probability=round(suspect.suspicion, 4),
            messages=suspect.flagged,
            receivers=receivers,
            evidence=evidence,
            id=stable_id(name, receivers[:1], when),
            file=self._log.run or self._log.name,
            utc=utc_text(when) if is_calendar(when) else None,
        )

    def _testimony(self, opinion: Opinion, row: int, speed: float) -> dict[str, Any]:
        model, logits, nearest = opinion.model, opinion.logits[row], opinion.nearest[row]
        harm = impact(CRITICALITY["other"], speed_share(3.6 * speed if math.isfinite(speed) else UNKNOWN_SPEED))
        probability = float(model.calibration.probability(attack_score(logits)))
        return {
            "name": model.name,
            "family": model.classes[1 + int(logits[1:].argmax())],
            "reliabilities": {
                view: round(float(share), 2) for view, share in zip(VIEWS, opinion.reliabilities[row], strict=True)
            },
            "graph": [
                {"source": sender_text(sender, self._log.names), "metres": round(metres, 1)}
                for _, sender, metres in nearest[np.isfinite(nearest["metres"])].tolist()
            ],
        } | operational_risk(probability, float(harm), model.calibration.error)

    def _fields(self, message: Record) -> dict[str, Any]:
        fields: dict[str, Any] = {name: float(message[name]) for name in ("time", "sent", "vx", "vy", "rssi")}
        for prefix in ("", "own_"):
            x, y = float(message[f"{prefix}x"]), float(message[f"{prefix}y"])
            names = ("latitude", "longitude") if self._plane.origin else ("x", "y")
            place = self._plane.degrees(x, y) if self._plane.origin else (x, y)
            fields |= {prefix + name: value for name, value in zip(names, place, strict=True)}
        known = {name: round(value, 7) for name, value in fields.items() if math.isfinite(value)}
        standard = "CAM" if message["flags"] & CAM else "BSM" if message["flags"] & BSM else None
        return {"message_id": int(message["id"]), "standard": standard, **known}


def _leading(suspect: _Suspect) -> tuple[str, dict[str, float]]:
    """The commonest reason of those that can lead to its verdict, and what was measured when that first came up."""
    fitting = [reason for reason in suspect.reasons if (reason in CIRCUMSTANTIAL) == (suspect.verdict == SUSPECTED)]
    if suspect.verdict == IMPERSONATED or (suspect.is_old and suspect.verdict == CONVICTED) or not suspect.reasons:
        return _IMPERSONATION if suspect.verdict == IMPERSONATED else _EARLIER, {}
    reason = max(fitting or suspect.reasons, key=lambda each: (REASONS[each] != "network", suspect.reasons[each]))
    step, seen = suspect.first_facts[reason]
    facts = dict(zip(step.dtype.names, step.item(), strict=True))
    facts |= {f"{name}_feature": value for name, value in zip(FEATURES, seen["features"].tolist(), strict=True)}
    return REASONS[reason], {name: value if math.isfinite(value) else 0 for name, value in facts.items()}
