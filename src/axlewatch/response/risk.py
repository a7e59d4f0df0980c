"""Risk, and what each response costs. These take numbers or arrays alike."""

from typing import Any

import numpy as np

ACTIONS = ("monitor", "throttle", "isolate", "safe-mode", "emergency-stop")
MONITOR, THROTTLE, ISOLATE, SAFE_MODE, STOP = range(5)
ATTACKS = ("flood", "fuzzing", "spoofing", "replay")
CRITICALITY = {"brakes": 0.9, "steering": 0.9, "engine": 0.8, "transmission": 0.7, "other": 0.6}
TOP_SPEED = 120.0  # km/h
UNKNOWN_SPEED = 60.0  # km/h that count towards risk where the traffic does not say

_COST = np.array([0, 0.05, 0.15, 0.25, 0.6])
EFFICACY = np.array([[0] * 4, [0.7, 0.4, 0.1, 0.1], [0.8, 0.8, 0.9, 0.8], [0.6, 0.6, 0.7, 0.7], [0.95] * 4])
_AGAINST_PERSISTENT = np.array([0.25, 0.25, 0.25, 0.25, 1])
_FAST, _VITAL = 0.8, 0.8


def speed_share(kmh: Any) -> Any:
    return np.minimum(abs(kmh) / TOP_SPEED, 1)


def impact(criticality: Any, speed: Any) -> Any:
    """The part of risk that comes from the context, scaled to reach 0.95."""
    return 0.5 * criticality + 0.3 * speed + 0.2 * is_fast(speed)


def is_fast(speed: Any) -> Any:
    return speed > _FAST


def risk(probability: Any, criticality: Any, speed: Any) -> Any:
    return 0.5 * (probability + impact(criticality, speed))


def damage(action: Any, attack: Any, criticality: Any, speed: Any, persistent: Any = False) -> Any:
    """Of one step under attack."""
    efficacy = EFFICACY[action, attack] * (1 + persistent * (_AGAINST_PERSISTENT[action] - 1))
    return impact(criticality, speed) * (1 - efficacy)


def intervention(action: Any, criticality: Any, speed: Any) -> Any:
    """An action's own cost, with the danger of stopping or of cutting off a vital ECU at speed."""
    return _COST[action] + 0.5 * speed * ((action == STOP) | ((action == ISOLATE) & (criticality >= _VITAL)))


def next_hazard(hazard: Any, harm: Any) -> Any:
    return 0.95 * hazard + 0.1 * harm
