from dataclasses import replace

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st

import axlewatch
from axlewatch.can.simulator import Attack, simulate
from axlewatch.response import risk, simple_policies
from axlewatch.response.advice import advised
from axlewatch.response.dqn import train_policy
from axlewatch.response.ecus import Criticality
from axlewatch.response.environment import ResponseEnv
from axlewatch.response.policy import shipped_policy
from axlewatch.response.world import DRAWS, DetectorErrors, World, play

ERRORS = DetectorErrors.assumed()
PERFECT = DetectorErrors([np.array([min(n, 1.0)]) for n in range(5)], [np.array([max(n - 1, 0)]) for n in range(5)])


def under_attack(attack, criticality, speed):
    world = World.start(5, ERRORS, np.random.default_rng(0))
    facts = {"attacked": True, "attack": risk.ATTACKS.index(attack), "criticality": criticality, "speed": speed}
    return replace(world, **{name: np.full(5, value) for name, value in facts.items()}, cruise=np.full(5, speed))


def test_the_published_range_of_risk():
    assert (risk.risk(0, 0.6, 0.5), risk.risk(1, 0.9, 1)) == pytest.approx((0.225, 0.975))


@pytest.mark.parametrize(
    ("case", "costs"),
    [
        (("spoofing", 0.9, 1), (0.95, 0.905, 0.745, 0.535, 1.1475)),
        (("spoofing", 0.6, 0.5), (0.45, 0.455, 0.195, 0.385, 0.8725)),
        (("flood", 0.6, 0.5), (0.45, 0.185, 0.24, 0.43, 0.8725)),
    ],
)
def test_the_cost_of_one_step(case, costs):
    world = replace(under_attack(*case), previous=np.arange(5))
    assert world.step(np.arange(5), ERRORS, np.full((DRAWS, 5), 0.5))[1] == pytest.approx(costs)


def test_doing_nothing_crashes_at_step_15():
    world, crashes = under_attack("spoofing", 0.9, 1), []
    for _ in range(15):
        world, _, _, crashed = world.step(np.zeros(5, int), ERRORS, np.full((DRAWS, 5), 0.5))
        crashes.append(crashed[0])
    assert crashes == [False] * 14 + [True]


def test_the_cost_of_an_episode():
    rule = simple_policies.Thresholds((risk.ISOLATE,) * 3, (0.5, 0.5, 0.5, 2, 0.85))
    costs = [play(policy, PERFECT, 3000, 0).cost for policy in (simple_policies.constant(risk.MONITOR), rule)]
    assert costs == pytest.approx([85, 21], rel=0.05)


def test_the_environment_keeps_to_gymnasium_and_to_the_mask():
    check_env(environment := ResponseEnv(), skip_render_check=True)
    environment.reset(seed=0)
    assert environment.step(risk.STOP)[1] == pytest.approx(-0.27)


def test_the_shipped_policy_is_near_the_rule_to_beat_and_a_short_training_beats_constants():
    rule = simple_policies.Thresholds((risk.ISOLATE,) * 3, (0.6, 0.6, 0.6, 2, 0.8))
    assert play(shipped_policy(), ERRORS, 4000, 1).cost < play(rule, ERRORS, 4000, 1).cost
    assert play(train_policy(ERRORS, 0, rounds=2), ERRORS, 1000, 1).cost < 45


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_no_stop_without_three_sure_steps(probabilities):
    world = replace(under_attack("spoofing", 0.9, 1), hazard=np.full(5, 0.95), sure_for=0)
    for probability in probabilities:
        world.perceive(np.full(5, probability), world.attack)
    assert world.allowed()[0, risk.STOP] == (len(probabilities) >= 3 and min(probabilities[-3:]) >= 0.9)


@pytest.fixture(scope="module")
def named(clean, dbc_file):
    return axlewatch.learn(clean, dbc=dbc_file).model


def test_a_stop_takes_a_long_proven_attack_at_a_speed_that_can_be_trusted(named):
    frames = simulate(30, "motorway", [Attack("fabrication", 18, 10, 0xC4, b"\xff" * 6)], seed=5).frames
    [incident] = axlewatch.scan(frames, named).incidents
    assert (incident.advice["action"], incident.risk > 0.9, incident.probability > 0.9) == (
        "emergency-stop",
        True,
        True,
    )
    for change in (
        {"end": incident.start + 1},
        {"probability": 0.85},
        {"context": {"speed_kmh": None}},
        {"ids": ("0x1A0",)},
        {"evidence": {"network": {"alone": True, "calibration_error": 0.01}}},
    ):
        action = advised(replace(incident, **change), Criticality(named, (), "")).advice["action"]
        assert action in ("isolate", "safe-mode"), change


def test_a_silent_ecu_is_never_isolated(attacked, model):
    assert axlewatch.scan(attacked, model).incidents[2].advice["action"] in ("monitor", "safe-mode")


def test_a_vehicle_file_sets_the_criticality(clean, attacked, named, dbc_file, tmp_path):
    axlewatch.learn(clean, dbc=dbc_file, vehicle_file=(path := tmp_path / "car.toml"))
    guessed, drafted = (axlewatch.scan(attacked, named, vehicle_file=given).incidents for given in (None, path))
    assert guessed == drafted
    path.write_text(path.read_text().replace('"Brakes"\ncriticality = 0.9', '"Wheels"\ncriticality = 0.5'))
    edited = axlewatch.scan(attacked, named, vehicle_file=path).incidents[1]
    assert (guessed[1].risk - edited.risk, "Wheels" in edited.advice["reason"]) == (pytest.approx(0.1, abs=0.002), True)
    with pytest.raises(axlewatch.InputError, match="in use"):
        axlewatch.learn(clean, vehicle_file=path)
    path.write_text('[[ecu]]\nname = "x"\ncriticality = nan\nids = []')
    with pytest.raises(axlewatch.InputError, match="ecu 1 criticality"):
        axlewatch.scan(attacked, named, vehicle_file=path)
