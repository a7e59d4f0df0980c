"""An incident's risk, and the policy's advice with its reason."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from axlewatch.can.kinds import REPLAY
from axlewatch.core.calibration import operational_risk
from axlewatch.core.incident import Incident
from axlewatch.response import risk
from axlewatch.response.ecus import Criticality
from axlewatch.response.policy import shipped_policy
from axlewatch.response.risk import ACTIONS, ATTACKS, ISOLATE, MONITOR, STOP, THROTTLE, UNKNOWN_SPEED
from axlewatch.response.situation import HAZARD_TO_STOP, STEP_SECONDS, Situation

_OF_THE_WHOLE_BUS = ("flood", "fuzzing", "error-burst", "bus-off")
_NOTHING_TO_CUT_OFF = ("suspension", "bus-off", "error-burst")
_ATTACK_OF_KIND = {"flood": 0, "request-flood": 0, "error-burst": 0, "fuzzing": 1, "diagnostic-scan": 1}
_PERSISTENT_AFTER, _MOST_STEPS, _STRIDE = 20, 80, 5
_SPEED_TO_STOP = 0.1
_MEANS = (
    "no response would remove more harm than it causes",
    "limiting the sender's rate would remove about {:.0%} of the harm",
    "cutting the sender off would remove about {:.0%} of the harm",
    "slowing down on fallback values would remove about {:.0%} of the harm",
    "the attack has outlasted milder responses, and the hazard keeps growing",
)


def advised(incident: Incident, criticality: Criticality) -> Incident:
    ids = None if incident.kind in _OF_THE_WHOLE_BUS else [int(name, 16) for name in incident.ids[:64]]
    ecu, kmh = criticality.gravest(ids), incident.context["speed_kmh"]
    speed = float(risk.speed_share(UNKNOWN_SPEED if kmh is None else kmh))
    attack = _ATTACK_OF_KIND.get(incident.kind, ATTACKS.index("replay" if REPLAY in incident.threats else "spoofing"))
    steps = min(int((incident.end - incident.start) / STEP_SECONDS) // _STRIDE * _STRIDE + 1, _MOST_STEPS)
    # A stop is dangerous in itself, so it takes a check's proof, and a speed that the attacker did not choose.
    may_stop = kmh is not None and speed > _SPEED_TO_STOP and not incident.evidence.get("network", {}).get("alone")
    may_stop &= criticality.speed_id not in incident.ids[:1] or incident.kind in _OF_THE_WHOLE_BUS
    facts = round(incident.probability, 2), attack, ecu.criticality, round(speed, 2), max(steps, 1)
    action = _action(*facts, incident.kind not in _NOTHING_TO_CUT_OFF, may_stop)
    where = "at an unknown speed" if kmh is None else f"at {kmh:.0f} km/h"
    means = _MEANS[action].format(risk.EFFICACY[action, attack])
    why = f"{means} ({ecu.name}, criticality {ecu.criticality:g}, {where})"
    level = round(float(risk.risk(incident.probability, ecu.criticality, speed)), 3)
    evidence = incident.evidence
    if seen := evidence.get("network"):
        scores = operational_risk(
            incident.probability, float(risk.impact(ecu.criticality, speed)), seen["calibration_error"]
        )
        evidence = evidence | {"network": seen | scores}
    return replace(incident, evidence=evidence, risk=level, advice={"action": ACTIONS[action], "reason": why})


@lru_cache(maxsize=4096)
def _action(
    probability: float, attack: int, criticality: float, speed: float, steps: int, has_sender: bool, may_stop: bool
) -> int:
    """Play the incident to the policy. Its advice is assumed to be followed, so an attack that goes on has resisted."""
    policy, sensible, action = shipped_policy(), np.ones(len(ACTIONS), np.bool_), MONITOR
    sensible[[THROTTLE, ISOLATE]], sensible[STOP] = has_sender, may_stop
    highest = 1.0 if may_stop else 0.8 * HAZARD_TO_STOP  # beyond that the policy has only learned when to stop
    situation = Situation(0.0, 0.0, 0, attack, criticality, speed, 0.0, MONITOR, 0)
    for step in range(steps):
        situation.perceive(probability, attack)
        sensible[MONITOR] = action == MONITOR  # an attack that goes on is no reason to let go of it
        if (action := int(policy(situation, sensible))) == STOP:
            break
        harm = probability * risk.damage(action, attack, criticality, speed, step >= _PERSISTENT_AFTER)
        situation.previous, situation.hazard = action, min(highest, risk.next_hazard(situation.hazard, harm))
    return action
