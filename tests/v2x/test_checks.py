from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axlewatch.v2x.formats.reader import logs_in
from axlewatch.v2x.messages import CAM, GEODETIC, MESSAGE, blank
from axlewatch.v2x.plane import Plane
from axlewatch.v2x.sequences import Sequences
from axlewatch.v2x.tracker import Tracker
from beacons import driving, heard, proofs

HONEST = [driving(number, -100, 30 * number, 10 + number) for number in range(1, 6)]
SECONDS = np.arange(20)


def with_radio(messages, true_distance=None, power=13):
    distance = np.hypot(messages["x"], messages["y"]) if true_distance is None else true_distance
    messages = messages.copy()
    messages["rssi"] = power - 47.9 - 20 * np.log10(distance)
    return messages


@pytest.mark.parametrize(
    ("lie", "checks"),
    [
        (driving(9, y=-1500), {"range"}),
        (driving(9, y=-50, speed=120, seconds=4), {"limits"}),
        (driving(9, y=-50, vx=24), {"motion"}),
        (driving(9, y=-50, vx=0, vy=15), {"motion"}),
        (driving(9, y=-50, speed=0, vx=0.5), {"frozen", "replay"}),
        (driving(9, y=-50, every=0.25), {"rate"}),
        (driving(9, y=-50, every=0.25, flags=CAM), set()),
        (driving(9, y=-50, every=0.02, flags=CAM), {"rate"}),
        (driving(9, y=-50, sent=SECONDS - 40), {"stale"}),
        (driving(9, -100, 30, 11, start=0.5), {"replay"}),
    ],
)
def test_each_lie_is_proved_against_the_liar_alone(lie, checks):
    assert proofs(*HONEST, lie) == {(9, name) for name in checks}


def test_stated_confidence_is_respected():
    wander = np.random.default_rng(0).normal(-50, 7, 20)
    assert proofs(driving(9, y=wander, position_error=1)) == {(9, "motion")}
    assert proofs(driving(9, y=wander, position_error=20)) == set()
    for error, wanted in ((0.2, {(9, "overlap")}), (3, set())):
        assert proofs(driving(1), driving(9, 45.3, start=3, seconds=15, position_error=error)) == wanted


def test_ghosts_are_a_group_and_a_queue_is_not():
    ghosts = [driving(20 + n, -4 * (n // 2), -50 + 2.5 * (n % 2), start=4) for n in range(5)]
    assert {(20 + n, "sybil") for n in range(1, 5)} <= proofs(*HONEST, *ghosts)
    assert proofs(*(driving(20 + n, -6.1 * n, speed=1.5) for n in range(6))) == set()


@pytest.mark.parametrize("power", [13, 23, 33])
def test_a_signal_too_strong_for_its_distance_whatever_the_radios_power(power):
    others = [with_radio(each, power=power) for each in HONEST]
    assert proofs(*others, with_radio(driving(9, y=-400), 80, power)) == {(9, "signal")}
    assert proofs(*others, with_radio(driving(9, y=-100), 600, power)) == set()


def test_a_new_pseudonym_is_no_sudden_appearance():
    def strength_of_newcomer(x):
        messages = heard(*HONEST, driving(8, -150, -20, seconds=10), driving(9, x, -20, start=10))
        return Tracker().judge(messages).strength[messages["sender"] == 9][0]

    assert strength_of_newcomer(0) == 0 < strength_of_newcomer(40) < 1


def test_reordering_repeats_and_missing_fields_are_no_misbehaviour():
    messages = driving(1, every=0.1, seconds=10)
    messages["time"][10::7] += 0.25
    messages["x"][30:35], messages["vx"][50:60] = np.nan, np.nan
    assert proofs(messages, messages[::5]) == set()


def test_a_flood_of_pseudonyms_does_not_push_out_a_known_liar():
    flood = driving(0, seconds=4, start=6, every=1e-4, y=np.linspace(100, 700, 40_000))
    flood["sender"] = 1000 + np.arange(len(flood))
    messages = heard(driving(9, y=-50, vx=30), flood)
    judged = Tracker(most_senders=256).judge(messages)
    assert judged.is_first[messages["sender"] == 9].sum() == 1


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.booleans())
def test_any_batching_gives_the_same(run, seed, pooled):
    messages = max((log.messages for log in logs_in(run, [])), key=len)
    cuts = np.sort(np.random.default_rng(seed).integers(len(messages), size=30))
    results = []
    for ends in ([0, len(messages)], [0, *cuts, len(messages)]):
        tracker = Tracker(1, pooled, 200)
        sequences = Sequences(tracker.size, 1)
        parts = [(messages[a:b], tracker.judge(messages[a:b], True)) for a, b in pairwise(ends)]
        results.append(
            np.concatenate([np.c_[sequences.of(part, each).sum(axis=1), each.strength] for part, each in parts])
        )
    np.testing.assert_array_equal(*results)


@given(st.lists(st.tuples(*[st.floats(width=32)] * 8, st.integers(0, 2)), max_size=12))
def test_any_numbers_give_finite_scores_and_features(rows):
    messages = blank(len(rows))
    for name, column in zip(
        ("sent", "x", "y", "vx", "vy", "rssi", "own_x", "position_error", "sender"),
        zip(*rows, strict=True),
        strict=False,
    ):
        messages[name] = column
    messages["time"], messages["own_y"] = np.arange(len(rows)), 0
    judged = Tracker(most_senders=4).judge(messages, True)
    assert np.isfinite(judged.strength).all()
    assert np.isfinite(judged.features).all()


def test_features_hold_no_identity_time_or_place():
    messages = heard(*map(with_radio, HONEST))
    moved = messages.copy()
    for names, shift in ((("x", "own_x", "y", "own_y"), 12_000), (("time", "sent"), 4096), (("sender", "id"), 77)):
        for name in names:
            moved[name] += shift
    np.testing.assert_allclose(*(Tracker().judge(each, True).features for each in (messages, moved)), atol=1e-3)


@given(st.floats(-75, 75), st.floats(-180, 180), st.floats(-3, 3), st.floats(-3, 3))
def test_the_plane_keeps_motion_true_far_from_its_origin(latitude, longitude, north, east):
    messages, plane = np.zeros(2, MESSAGE), Plane()
    plane.origin = longitude, latitude
    messages["flags"], messages["vx"], messages["y"] = GEODETIC, 20, latitude + north
    messages["x"] = longitude + east + np.array([0, np.degrees(20 / 6_371_000) / np.cos(np.radians(latitude + north))])
    plane.project(messages)
    assert (np.diff(messages["x"])[0], np.diff(messages["y"])[0]) == pytest.approx(
        messages[["vx", "vy"]][0].tolist(), abs=0.01
    )
    assert plane.degrees(messages["x"][0], messages["y"][0])[0] == pytest.approx(latitude + north, abs=1e-6)


@pytest.mark.parametrize("speed", [10, -10])
def test_a_car_that_goes_north_or_south_from_the_origin_replays_nothing(speed):
    assert proofs(driving(7, speed=0, seconds=5, y=speed * np.arange(5), vy=speed)) == set()
