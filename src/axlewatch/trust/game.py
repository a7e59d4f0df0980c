"""The inspection game: when a ban pays the inspector, and when cheating pays a vehicle."""

import math
from typing import Any

from axlewatch.core.compiled import helper
from axlewatch.trust.ensemble import ENOUGH


@helper
def ban_threshold(ban_reward: float, miss_cost: float, distrust: float = 0.0) -> float:
    """p* at the Nash equilibrium; with a `distrust` of ρ, the adaptive threshold."""  # noqa: RUF002
    return miss_cost / ((1 + distrust) * ban_reward + miss_cost)


@helper
def banning_pays(
    suspicion: float, ban_reward: float, false_ban_cost: float, trust_reward: float, miss_cost: float
) -> bool:
    return suspicion * (ban_reward + miss_cost) > (1 - suspicion) * (false_ban_cost + trust_reward)


@helper
def suspicion_of(evidence: float, ban_reward: float, miss_cost: float) -> float:
    """Evidence is read as log-odds, placed so that just enough of it reaches p*."""
    return 1 / (1 + ban_reward / miss_cost * math.exp(ENOUGH - evidence))


@helper
def trust_credit(safe_wins: float) -> float:
    """The share by which a good record cuts a penalty."""
    return min(0.30, 0.015 * safe_wins)


def attack_utility(temptation: Any, detection_rate: Any, penalty: Any) -> Any:
    return (1 - detection_rate) * temptation - detection_rate * penalty


def deterred_temptation(detection_rate: float, penalty: float) -> float:
    """T*: an attack that would gain less does not pay."""
    return detection_rate * penalty / (1 - detection_rate) if detection_rate < 1 else math.inf
