"""The test values of the published method, and its rules one by one."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from axlewatch.core.statistics import clopper_pearson, paired_test
from axlewatch.trust import ensemble, game
from axlewatch.trust.advice import Advice, advised
from axlewatch.trust.bridge import Bridge, fisher
from axlewatch.trust.judge import BAN, CONVICTED, RULING, WARN, Judge
from axlewatch.trust.observer import OBSERVATION
from axlewatch.trust.rules import FIRST_WEIGHTS, PRESETS, Rules

PUBLISHED = PRESETS["published"]
CLEAN, COMPOSITE, LATE = (0,) * 5, (0, 0.7497, 0.55, 0.8, 0.35), (0, 1, 0, 0, 0)


def beacons(*scores, sender=0):
    rows = np.zeros(len(scores), OBSERVATION)
    rows["scores"][:, :5], rows["share"], rows["time"] = scores, 1, np.arange(len(scores)) / 2
    rows["sender"], rows["slot"], rows["first"][0] = sender, sender, True
    return rows


def judged(rules, *scores):
    judge = Judge(1, 1)
    return judge.judge(beacons(*scores), rules), judge.standings[0]


def test_the_game():
    assert (game.ban_threshold(1.5, 1), game.ban_threshold(1.5, 1, 0.37)) == approx((0.40, 0.3273), abs=1e-4)
    assert game.deterred_temptation(0.863, 0.5) == approx(3.150, abs=1e-3)
    assert game.deterred_temptation(0.863, 0.396) < 2.5 < game.deterred_temptation(0.863, 0.397)
    assert game.deterred_temptation(0.863, 0.5 * (1 - game.trust_credit(100))) == approx(2.20, abs=0.01)
    assert game.attack_utility(2, 2 / 2.5, 0.5) == approx(0)
    assert [game.banning_pays(p, 1.5, 0.5, 1, 1) for p in (0.374, 0.376)] == [False, True]
    assert game.suspicion_of(ensemble.ENOUGH, 1.5, 1) == approx(0.4)


def test_the_ensemble():
    def score(*scores, weights=FIRST_WEIGHTS, wins=0):
        return ensemble.ensemble_score(scores, weights, wins)

    assert ensemble.timestamp_score(0.5) == approx(0.7497, abs=1e-4)
    assert (score(0, 0.768, 0, 0, 0), score(0, 0, 0.55, 0, 0)) == approx((0.140, 0.125), abs=5e-4)
    assert (
        score(0, 0, 0.55, 0, 0, weights=(0, 0, 0.545, 0, 0))
        < 0.3
        < score(0, 0, 0.55, 0, 0, weights=(0, 0, 0.546, 0, 0))
    )
    late = ensemble.history_score(0.5, -6, 0)
    assert score(0, 0.7497, ensemble.heading_score(0), ensemble.freeze_score(0), late) == approx(0.454, abs=1e-3)
    assert score(0, 0.7497, 0, 0, late) == approx(0.184, abs=1e-3)
    assert [score(1, 0, 0, 0, 0, weights=(raw, 0, 0, 0, 0), wins=50) for raw in (0.14, 0.2, 0.3)] == approx(
        [0.04, 0.165, 0.3]
    )
    assert [ensemble.speed_score(excess) for excess in (0, 2, np.nan)] == approx([0, 0.557, 0], abs=1e-3)


@pytest.mark.parametrize(("period", "score", "fires"), [(1, 0.55, 7), (6, 0.7497, 42)])
def test_the_accumulator(period, score, fires):
    evidence, beacon = 0.0, 0
    while round(evidence, 9) <= ensemble.ENOUGH:
        beacon += 1
        evidence = ensemble.accumulated(evidence, score * (beacon % period == 0))
    assert beacon == fires


def test_the_statistics():
    assert clopper_pearson(0, 1584)[1] == approx(0.00189, abs=1e-5)
    assert clopper_pearson(0, 55)[1] == approx(0.053, abs=1e-3)
    test = paired_test(np.array([0, 1, 1, 1, 2]) / 19)
    assert (test["t"], test["p"]) == approx((3.162, 0.0341), abs=5e-4)
    assert fisher(np.ones((3, 1)), np.zeros((3, 1))) == approx(31_622.78)


def test_advice_is_clamped():
    rules = advised(Rules(), Advice("replay", 1, (-1, 0.9, 0, 0, 0), 0.5, ""))
    assert (FIRST_WEIGHTS[1], rules.weights[1], sum(rules.weights), rules.threshold) == approx(
        (0.1818, 0.2133, 1, 0.32), abs=1e-4
    )
    for _ in range(200):
        rules = advised(rules, Advice("replay", 1, (0, 1, 0, 0, 0), -1, ""))
    assert (min(rules.weights) > 0.04, rules.threshold) == (True, 0.1)


def test_the_published_gate_waits_for_fifteen_beacons_and_two_bans():
    assert np.flatnonzero(judged(PUBLISHED, *[COMPOSITE] * 20)[0]["announces"]).tolist() == [14]
    assert not judged(PUBLISHED, *[COMPOSITE, CLEAN, CLEAN, CLEAN] * 9)[0]["announces"].any()
    assert judged(replace(PUBLISHED, gate=False), COMPOSITE)[0]["announces"].tolist() == [CONVICTED]


def test_payoffs_clawback_and_probation():
    rulings, standing = judged(PUBLISHED, *[CLEAN] * 8, LATE, *[CLEAN] * 16)
    score = rulings["suspicion"][8]
    assert (rulings["signal"][8], rulings["paid"][9:].tolist()) == (WARN, [0] * 15 + [1])
    assert standing["balance"] == approx(8 * 0.25 - (0.5 * score + 1) + 1)
    assert judged(replace(PUBLISHED, clawback=False), *[CLEAN] * 8, LATE)[1]["balance"] == approx(8 - 0.5 * score - 1)
    rulings, standing = judged(replace(PUBLISHED, gate=False), *[CLEAN] * 30, COMPOSITE, CLEAN)
    assert (rulings["signal"][30], standing["balance"]) == (BAN, -5.5)


def test_a_conviction_lapses():
    rulings, standing = judged(Rules(conviction_seconds=5), *[COMPOSITE] * 6, *[CLEAN] * 40)
    assert (CONVICTED in rulings["announces"], standing["verdict"], rulings["paid"][-1]) == (True, 0, 1)


@pytest.mark.parametrize(("handover", "kept"), [(0.3, 0.3), (0, 0)])
def test_evidence_follows_a_vehicle_into_the_next_zone(handover, kept):
    rows = beacons(*[LATE] * 3, CLEAN)
    rows["slot"][3], rows["zone"][3], rows["first"][3] = 1, 1, True
    (judge := Judge(2, 2)).judge(rows, Rules(handover=handover))
    assert judge.standings["evidence"][:, 1] == approx([2.85, 2.85 * kept])


def triggers(suspects, lateness, seconds=70, start=0):
    bridge, sent = Bridge(), []
    for tick in range(2 * seconds):
        rows, rulings = beacons(*[CLEAN] * 8), np.zeros(8, RULING)
        rows["time"], rows["sender"], rulings["signal"][: suspects * (tick >= 2 * start)] = tick / 2, range(8), WARN
        rows["features"][:, 0], rulings["suspicion"] = lateness * rulings["signal"], 0.1 + 0.01 * rulings["signal"]
        sent += [(tick / 2, batch.trigger)] if (batch := bridge.hear(rows, rulings)) else []
    return sent


def test_the_bridge_sends_only_what_separates_and_otherwise_keeps_time():
    assert triggers(0, 0) == triggers(5, 0.001) == [(8, "start"), (38, "heartbeat"), (68, "heartbeat")]
    assert triggers(1, 0.5) == [(0.5, "change"), (30.5, "heartbeat"), (60.5, "heartbeat")]
    assert triggers(4, 0.5, 2) == [(0.5, "queue"), (1, "queue"), (1.5, "queue")]
