"""From the edge to the calibrator: when recent evidence is worth a round, and what is said of it."""

import math
from dataclasses import dataclass

import numpy as np

from axlewatch.core.compiled import Array, Table
from axlewatch.trust.judge import RULING, SAFE
from axlewatch.trust.observer import FEATURES, OBSERVATION

SEPARABLE = 1.5
_LEAST_VARIANCE = np.array([0.01, 0.05, 0.5, 0.1]) ** 2  # sensor noise; without it two constants lie infinitely apart
_QUEUED, _SMALL_ZONE, _SURGE = 4, 5, 1.5
_WAIT, _SPACING, _START, _HEARTBEAT = 30.0, 0.5, 8.0, 30.0  # seconds
_REMEMBERED = 1 << 14  # beacons


def fisher(suspect: Array, safe: Array, least_variance: Array | float = 0.0) -> Array:
    variance = np.maximum((suspect.var(axis=0) + safe.var(axis=0)) / 2, least_variance)
    return np.asarray(abs(suspect.mean(axis=0) - safe.mean(axis=0)) / np.sqrt(variance + 1e-9))


@dataclass(frozen=True)
class Batch:
    trigger: str
    features: dict[str, dict[str, float]]  # each one's separability and its two means; empty without both classes
    evidence: Table  # recent observations, which never leave the edge


class Bridge:
    def __init__(self) -> None:
        self._seen, self._ruled = bytearray(), bytearray()  # far quicker to add one row to than an array
        self._queued: set[int] = set()
        self._began = self._looked = self._sent = self._queued_at = np.nan
        self._usual_suspicion, self._dominant = np.nan, ""

    def hear(self, observations: Table, rulings: Table) -> Batch | None:
        if not len(observations):
            return None
        self._seen += observations.tobytes()
        self._ruled += rulings.tobytes()
        now = float(observations["time"][-1])
        if math.isnan(self._began):
            self._began = self._looked = float(observations["time"][0])
        if now - self._looked < _SPACING:
            return None
        del self._seen[: -_REMEMBERED * OBSERVATION.itemsize], self._ruled[: -_REMEMBERED * RULING.itemsize]
        seen, ruled = np.frombuffer(bytes(self._seen), OBSERVATION), np.frombuffer(bytes(self._ruled), RULING)
        counted, fresh, self._looked = seen["share"] > 0, seen["time"] > self._looked, now
        suspect = ruled["signal"] != SAFE
        self._queued_at = self._queued_at if self._queued else now
        self._queued.update(seen["sender"][fresh & suspect][: 100 * _QUEUED].tolist() * (len(self._queued) < _QUEUED))
        features = _described(seen["features"][suspect], seen["features"][counted & ~suspect])
        suspicion = float(ruled["suspicion"][fresh].mean()) if fresh.any() else self._usual_suspicion
        if not (trigger := self._trigger(now, features, suspicion, len(np.unique(seen["sender"][fresh])))):
            return None
        self._sent, self._queued = now, set()
        return Batch(trigger, features, seen)

    def _trigger(self, now: float, features: dict[str, dict[str, float]], suspicion: float, vehicles: int) -> str:
        dominant = max(features, key=lambda name: features[name]["separability"], default="")
        separable = bool(dominant) and features[dominant]["separability"] >= SEPARABLE
        waited = bool(self._queued) and now - self._queued_at >= _WAIT * (1 + (vehicles < _SMALL_ZONE))
        triggers = {
            "queue": separable and len(self._queued) >= _QUEUED,
            "wait": separable and waited,
            "surge": separable and suspicion > _SURGE * self._usual_suspicion,
            "change": separable and dominant != self._dominant,
            "start": np.isnan(self._sent) and now - self._began >= _START,
            "heartbeat": now - self._sent >= _HEARTBEAT,
        }
        usual = suspicion if np.isnan(self._usual_suspicion) else self._usual_suspicion
        self._usual_suspicion, self._dominant = 0.9 * usual + 0.1 * suspicion, dominant if separable else self._dominant
        return next((name for name, due in triggers.items() if due), "")


def _described(suspect: Array, safe: Array) -> dict[str, dict[str, float]]:
    if not len(suspect) or not len(safe):
        return {}
    columns = fisher(suspect, safe, _LEAST_VARIANCE), suspect.mean(axis=0), safe.mean(axis=0)
    return {
        name: dict(zip(("separability", "suspect_mean", "safe_mean"), row, strict=True))
        for name, row in zip(FEATURES, np.array(columns, float).T.round(3).tolist(), strict=True)
    }
