"""Who is convicted, and who must never be."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axlewatch.evaluation.experiments import Setup
from axlewatch.evaluation.experiments.trust_logs import on_recorded_logs
from axlewatch.trust.inspector import Inspector
from axlewatch.trust.judge import CONVICTED, IMPERSONATED
from axlewatch.trust.retuning import Retuner
from axlewatch.trust.rules import PRESETS, Rules
from axlewatch.trust.zones.best_response import Strategy, honesty_premium
from axlewatch.trust.zones.profiles import PROFILES
from axlewatch.trust.zones.road import Road
from axlewatch.trust.zones.run import run_zones
from axlewatch.v2x.messages import BSM, CAM
from axlewatch.v2x.tracker import Tracker
from beacons import driving, heard, scanned


def rulings_of(messages, cuts=()):
    tracker = Tracker(2, False, 64)
    inspector = Inspector(Retuner(Rules()), tracker.size, 2, False)
    return np.concatenate([inspector.inspect(part, tracker.judge(part))[1] for part in np.split(messages, cuts)])


def bystanders(**options):
    return [driving(10 + n, y=-40.0 * n, speed=9 + 3 * n, seconds=30, **options) for n in range(4)]


def verdicts(*parts, **options):
    return {each.ids[0]: each.verdict for each in scanned(*parts, **options).misbehaviour}


def lie(kind, owner, every, phase, random):
    forged = driving(1, seconds=20, start=5 + phase, every=every, x=15 * (5 + phase), flags=owner["flags"][0])
    if kind == "another track":
        forged["y"] += 80
    elif kind == "frozen":
        forged["x"] = -200
    elif kind == "scattered":
        forged["x"], forged["y"] = random.uniform(-400, 400, (2, len(forged)))
    elif kind == "too fast":
        forged["vx"] = 150
    elif kind == "old copies":
        forged["sent"], forged["x"] = forged["sent"] - 4, forged["x"] - 60
    else:
        forged["sent"], forged["x"] = forged["sent"] + 3, 5000
    return forged


@given(
    st.sampled_from(["another track", "frozen", "scattered", "too fast", "old copies", "post-dated"]),
    st.sampled_from([(1.0, 0), (0.5, 0), (0.1, 0), (0.1, BSM), (0.4, CAM)]),
    st.sampled_from([1.0, 0.5, 0.1]),
    st.floats(0.002, 0.99),
    st.booleans(),
    st.integers(0, 99),
)
def test_nobody_is_convicted_for_what_another_sends_in_their_name(kind, radio, every, phase, company, seed):
    random, options = np.random.default_rng(seed), {"every": radio[0], "flags": radio[1]}
    owner = driving(1, seconds=30, **options)
    others = bystanders(**options) * company
    messages = heard(owner[random.random(len(owner)) > 0.1], lie(kind, owner, every, phase, random), *others)
    assert CONVICTED not in rulings_of(messages)["announces"]


@pytest.mark.parametrize("kind", ["another track", "frozen", "scattered", "too fast"])
def test_two_tracks_under_one_name_are_an_impersonation(kind):
    owner = driving(1, seconds=30)
    forged = lie(kind, owner, 1.0, 0.4, np.random.default_rng(0))
    [found] = scanned(owner, forged).misbehaviour
    assert (found.verdict, found.kind, found.sender, found.ids) == ("impersonated", "impersonation", None, ("1",))
    assert verdicts(forged) == ({} if kind == "another track" else {"1": "convicted"})


def test_an_owner_that_turns_up_later_is_cleared():
    messages = heard(driving(1, seconds=40, x=0.0, vx=150), driving(1, start=20.3, y=-90.0))
    announced = rulings_of(messages)["announces"]
    assert (announced[announced > 0].tolist(), verdicts(messages)) == ([CONVICTED, IMPERSONATED], {"1": "impersonated"})


def test_a_receiver_that_hears_only_the_impostor_does_not_outvote_one_that_hears_both():
    forged = driving(1, vx=150, start=0.5, y=-90.0)
    elsewhere = forged.copy()
    elsewhere["receiver"] = 1
    assert verdicts(driving(1), forged, elsewhere) == {"1": "impersonated"}


def test_a_lie_in_place_of_every_sixth_beacon_convicts():
    liar = driving(1, seconds=30, every=0.5)
    liar["x"][5::6] -= 12
    assert verdicts(liar, *bystanders(every=0.5)) == {"1": "convicted"}


def test_a_wrong_clock_at_the_receiver_convicts_only_who_is_late_against_the_rest():
    messages = heard(driving(1, seconds=30), *bystanders())
    messages["time"] += 4
    assert verdicts(messages) == {}
    messages["sent"][messages["sender"] == 1] -= 0.5
    assert verdicts(messages) == {"1": "convicted"}


def test_a_majority_with_false_clocks_or_slow_beacons_convicts_nobody_else():
    gang = heard(*bystanders())
    gang["sent"] += 30
    assert "convicted" not in verdicts(driving(1, seconds=30, every=0.5), gang).values()


@pytest.mark.parametrize("quirk", ["motorway", "one bad fix", "new fix", "slow fixes", "silence", "stalls", "far away"])
def test_an_honest_driver_is_left_alone(quirk):
    every = 1.0 if quirk in ("one bad fix", "new fix") else 0.1
    honest = driving(
        1, x=1500.0 if quirk == "far away" else -700.0, speed=50 if quirk == "motorway" else 25, seconds=28, every=every
    )
    honest["x"][10] += 60 * (quirk == "one bad fix")
    honest["y"][10:] += 30 * (quirk == "new fix")
    honest["x"] = honest["x"][::10].repeat(10) if quirk == "slow fixes" else honest["x"]
    messages = heard(honest[honest["time"] % 9 < (1 if quirk == "silence" else 9)], *bystanders(every=every))
    if quirk == "stalls":
        messages["time"] = np.maximum(messages["time"], (messages["time"] // 4) * 4 + 1.5)
    assert verdicts(messages) == {}


def test_pooled_receivers_with_their_own_clocks_see_one_sender():
    other = driving(1, receiver=1)
    other["time"] = other["sent"] = other["time"] + 0.003
    assert verdicts(driving(1), other, pool=True) == {}


@given(st.lists(st.integers(0, 300), max_size=8), st.integers(0, 20))
def test_any_batching_gives_the_same_rulings(cuts, seed):
    random = np.random.default_rng(seed)
    messages = heard(driving(1, seconds=30, every=0.5), driving(1, y=90.0, start=9.2), *bystanders(every=0.5))
    messages["receiver"] = messages["time"] > 20
    for name in ("x", "vx", "sent", "rssi"):
        messages[name][random.integers(len(messages), size=9)] = random.choice([np.nan, 0, 1e12, 17], 9)
    whole = rulings_of(messages)
    assert (whole.tolist() == rulings_of(messages, sorted(cuts)).tolist(), np.isfinite(whole["suspicion"]).all()) == (
        True,
        True,
    )


@pytest.mark.parametrize("name", sorted(set(PROFILES) - {"rational"}))
def test_each_profile_is_convicted_in_the_zone_and_no_honest_vehicle_is(name):
    vehicles = run_zones(Road(12), dict.fromkeys(range(0, 12, 2), PROFILES[name]), Rules(), 1000).vehicles
    assert (vehicles["convicted"] > 0).tolist() == [True, False] * 6


def test_the_published_preset_has_its_blind_spots_and_its_speed_limit():
    attackers = {0: PROFILES["composite"], 1: PROFILES["speed only"], 2: PROFILES["timestamp only"]}
    published = run_zones(Road(6), attackers, PRESETS["published"], 1000, cloud=False)
    assert published.vehicles["convicted"].tolist() == [1, 0, 0, 0, 0, 0]
    fast = [run_zones(Road(6, 2, 1.6), {}, rules, 1000).standings["warnings"].min() for rules in PRESETS.values()]
    assert (fast[0], fast[1] > 0) == (0, True)


def test_a_rational_vehicle_lies_only_if_that_is_likely_to_pass():
    cast = dict.fromkeys(range(3), PROFILES["rational"])
    lies = [run_zones(Road(6), cast, Rules(), 1000, flag_rate=rate).vehicles["lied"].sum() for rate in (1, 0)]
    assert (lies[0], lies[1] > 0) == (0, True)


def test_a_small_steady_lie_pays_only_under_the_published_preset():
    only = {Strategy(0.4, 1, False): (0.0, 0.0), Strategy(0.55, 1, False): (-1.0, 1.0)}
    assert honesty_premium(only, Rules(), 1000) > 100
    assert honesty_premium(only, PRESETS["published"], 1000) < 100


def test_recorded_logs(data):
    rows = {row["data"]: row for row in on_recorded_logs(Setup(data, 0, True)) if row["preset"] == "default"}
    assert [row["honest_named"] for row in rows.values()] == [0, 0, 0]
    assert rows["veremi"]["attackers_convicted"] >= 0.95 * rows["veremi"]["attackers"] > 0
