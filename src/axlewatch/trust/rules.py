"""The settings of the trust layer, and its two presets."""

from dataclasses import astuple, dataclass, fields
from functools import cached_property

import numpy as np

from axlewatch.core.compiled import Table
from axlewatch.core.errors import InputError

DETECTORS = ("speed", "timestamp", "heading", "freeze", "history")  # M1 to M5
FIRST_WEIGHTS = tuple(weight / 1.1 for weight in (0.30, 0.20, 0.25, 0.20, 0.15))  # as published, they sum to 1.1


@dataclass(frozen=True)
class Rules:
    weights: tuple[float, ...] = FIRST_WEIGHTS
    threshold: float = 0.30  # θ, from which a beacon signals BAN
    hardened: bool = True  # docs/trust.md lists what this changes
    gate: bool = True
    clawback: bool = True
    handover: float = 0.3  # the share of the evidence that follows a vehicle into the next zone
    conviction_seconds: float = 86_400.0
    ban_reward: float = 1.5  # R_b
    false_ban_cost: float = 0.5  # C_f
    trust_reward: float = 1.0  # R_t
    miss_cost: float = 1.0  # C_c

    @cached_property
    def table(self) -> Table:
        """One row, for compiled code."""
        layout = [(each.name, "f8", np.shape(getattr(self, each.name))) for each in fields(self)]
        return np.array([astuple(self)], layout)


PRESETS = {"default": Rules(), "published": Rules(hardened=False, handover=0.0)}


def preset_named(name: str) -> Rules:
    if name not in PRESETS:
        raise InputError(f"no preset is called {name!r}; choose from {', '.join(PRESETS)}")
    return PRESETS[name]
