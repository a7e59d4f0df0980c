"""The round, the attacks and the defences, on made-up updates."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import axlewatch
from axlewatch.fleet.courses import course_for
from axlewatch.fleet.defences import DEFAULT, DEFENCES, defence_named
from axlewatch.fleet.defences.averages import fedavg
from axlewatch.fleet.defences.defence import Updates
from axlewatch.fleet.poisoning import alie_deviations, poisoned, probes, relabelling
from axlewatch.fleet.privacy import Privacy
from axlewatch.fleet.progress import restore_progress, save_progress
from axlewatch.fleet.rounds import Federation, Tier
from axlewatch.fleet.simulation import skewed
from axlewatch.fleet.wire import Receipt, RefusedError, Task, packed, task_in, update_in

COURSE = course_for("cnn", 5, 1, 0)
TASK, WEIGHTS = Task(course=COURSE, round=3), np.zeros(4, np.float32)


def update(value, samples=10, round=3, size=4):
    return packed(Receipt(round=round, samples=samples), np.full(size, value))


def gathered(replies, missing=()):
    return Tier(fedavg).gather(TASK, WEIGHTS, [*replies, *missing], lambda names, data: replies)


def test_each_bad_update_is_rejected_by_name_and_the_round_goes_on():
    bad = {
        "wrong shape": [update(1, size=3), update(1, size=5)],
        "not finite": [update(np.nan), update(np.inf)],
        "oversized": [update(1, size=4000), update(1e30)],
        "stale": [update(1, round=2)],
        "absurd sample count": [update(1, samples) for samples in (0, -5, 10**30, 10**6)],
        "malformed": [b"", b"[" * 900 + b"\n", update(1)[:-1], b'{"round":3,"samples":"9"}\n' + bytes(16)],
    }
    replies = {f"{reason} {number}": data for reason, own in bad.items() for number, data in enumerate(own)}
    delta, samples, report = gathered(replies | {"a": update(1), "b": update(3)}, ["no answer 0"])
    assert (delta.tolist(), samples) == ([2] * 4, 20)
    assert report.rejected == {name: name[:-2] for name in (*replies, "no answer 0")}
    assert gathered({}, ["gone"])[0].tolist() == [0] * 4


@given(st.binary(max_size=20), st.integers(0, 45), st.integers(0, 6))
def test_a_damaged_update_is_refused_or_is_sound(junk, place, removed):
    try:
        delta, samples = update_in(update(1)[:place] + junk + update(1)[place + removed :], TASK, 4)
    except RefusedError:
        return
    assert (delta.shape, np.isfinite(delta).all(), samples > 0) == ((4,), True, True)


def test_a_car_refuses_a_task_that_is_too_large():
    with pytest.raises(axlewatch.InputError, match="malformed"):
        task_in(packed(TASK, WEIGHTS).replace(b'"steps":1', b'"steps":1000000000'))


@pytest.mark.parametrize("regions", [["abc"], ["a", "bc"], ["ac", "b"], ["a", "b", "c"]])
def test_regions_give_the_flat_average(regions):
    replies = {"a": update(1, 10), "b": update(2, 30), "c": update(4, 60)}
    relayed = {own: Tier(fedavg).relay(TASK, WEIGHTS, list(own), lambda *_: replies)[0] for own in regions}
    assert gathered(relayed)[0] == approx([3.1] * 4)


def test_the_attacks():
    assert [alie_deviations(10, hacked) for hacked in (1, 2, 3, 4)] == approx([0, 0.2533, 0.5244, 0.8416], abs=1e-4)
    assert (relabelling("label-flip", 3)(np.arange(3)).tolist(), relabelling("alie", 3)) == ([1, 2, 0], None)
    assert (probes(lambda boost: True), len(probes(lambda boost: False))) == ([(10, True)], 9)
    deltas, hacked = np.array([[0.0], [2.0], [5.0], [3.0]]), np.array([False, False, True, True])
    for limit, sent in ((100, 31), (13, 13), (2.5, 2.5), (0, 1)):
        result = poisoned("adaptive", deltas, hacked, lambda tried, limit=limit: tried.max() <= limit, 0)
        assert result[:, 0] == approx([0, 2, sent, sent], abs=0.22)
    assert poisoned("magnitude", deltas, hacked, None, 0)[:, 0].tolist() == [0, 2, 50, 30]


@pytest.mark.parametrize("name", [name for name in DEFENCES if name != DEFAULT])
def test_each_published_defence_but_fedavg_withstands_two_loud_liars(name):
    deltas = np.random.default_rng(0).normal(1, 0.3, (10, 200)).astype(np.float32)
    deltas[:2] *= -10
    decision = defence_named(name, None, None)(Updates(list("abcdefghij"), deltas, np.ones(10), deltas[0], (0, 0)), {})
    assert (decision.combine().mean() > 0.5) == (name != "fedavg")
    assert ({0, 1} <= set(decision.rejected)) == (name in ("multi-krum", "flame", "grama", "pca"))


@given(st.sampled_from([0.001, 0.05, 100]), st.integers(0, 99))
def test_skew_deals_every_example_once_and_leaves_no_car_empty(alpha, seed):
    classes = np.arange(600) % 3
    parts = skewed(classes, 20, alpha, np.random.default_rng(seed))
    assert (np.sort(np.concatenate(parts)).tolist(), min(map(len, parts)) > 0) == (list(range(600)), True)
    assert (np.mean([len(set(classes[part])) for part in parts]) > 2.5) == (alpha > 1)


def test_privacy_clips_adds_noise_and_keeps_count():
    random, delta = np.random.default_rng(0), np.ones(10_000, np.float32)
    assert np.linalg.norm(Privacy(2).protected(delta, random)) == approx(2, rel=1e-3)
    assert Privacy(2, 3).protected(delta, random).std() == approx(6, rel=0.05)
    # One Gaussian step with a deviation equal to its sensitivity has an exact epsilon of 4.38.
    assert (Privacy(2).epsilon(5), 4.38 < Privacy(2, 2).epsilon(1) < 5 < Privacy(2, 2).epsilon(2)) == (None, True)
    with pytest.raises(axlewatch.InputError, match="--clip"):
        Privacy(noise=1)


def test_progress_is_restored_only_into_the_same_training(tmp_path):
    save_progress(Federation(COURSE, WEIGHTS + 1, Tier(fedavg, {"a": 0.5}), 4), tmp_path / "progress")
    restore_progress(again := Federation(COURSE, WEIGHTS, Tier(fedavg)), tmp_path / "progress")
    assert (again.round, again.weights.tolist(), again.centre.memory) == (4, [1] * 4, {"a": 0.5})
    with pytest.raises(axlewatch.InputError, match="with rounds 5"):
        restore_progress(Federation(course_for("cnn", 6, 1, 0), WEIGHTS, Tier(fedavg)), tmp_path / "progress")
