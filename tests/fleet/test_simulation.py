import json
import subprocess
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import axlewatch
from axlewatch.evaluation.fleets import Drives, Vehicle, trial
from axlewatch.evaluation.recording import Recording
from axlewatch.fleet.clusters import Cluster, ClusterManager, regions_of
from axlewatch.fleet.courses import course_for, learner_for
from axlewatch.fleet.defences.defence import Updates
from axlewatch.fleet.defences.trusted import Trusted
from axlewatch.fleet.garage import CanGarage
from axlewatch.fleet.scenario import Scenario, alone
from axlewatch.fleet.trusted_sets import simulated_runs
from axlewatch.pipeline.learning import Capture
from axlewatch.pipeline.training.trainer import gather
from axlewatch.v2x.simulator.traffic import STATE
from serial_bus import AXLEWATCH


@pytest.fixture(scope="module")
def drives(drive):
    vehicle = Vehicle.of(Recording("town", drive, np.zeros(len(drive), np.bool_)), 0)
    return Drives([vehicle], simulated_runs(0), course_for("cnn", 12, 4, 0))


def test_the_default_holds_without_an_honest_majority_where_averaging_does_not(drives):
    scenarios = (Scenario(5, 5, 10, defence, "targeted-flip", 0.6) for defence in ("trusted", "fedavg"))
    (held, training), (fallen, _) = (trial(drives, scenario, 0) for scenario in scenarios)
    assert (held > 0.9, fallen < 0.6) == (True, True)
    assert training.honest_rejected < 0.1


def test_copies_are_rejected_offenders_remembered_and_a_bad_step_not_taken(drives):
    learner, examples = drives.learner(0), drives.recipe.examples(drives.trusted)
    weights, defence, memory = alone(learner, examples, 1), Trusted(learner, examples), {}
    honest = [learner.update(weights, examples, 11, car) for car in range(4)]
    blind = learner.update(weights, examples, 0, 9, np.zeros_like)

    def decided(*deltas, number=0):
        return defence(Updates(list("abcde"), np.array(deltas), np.ones(5), weights, (0, number)), memory)

    assert decided(*honest[:3], blind, 3 * blind).rejected == {3: "copy of another", 4: "copy of another"}
    for _ in range(3):
        decided(*honest, blind)
    assert decided(*honest, 0 * blind, number=1).rejected == {4: "harmful"}
    alone_and_new = defence(Updates(["f"], blind[None], np.ones(1), weights, (0, 0)), {})
    assert alone_and_new.rejected or not np.allclose(alone_and_new.combine(), blind, atol=1e-4)


@pytest.mark.parametrize("detector", ["grama", "cnn-bigru", "lstm", "cnn-bilstm"])
def test_any_network_gives_a_seeded_update(drives, detector):
    learner = learner_for(course := course_for(detector, 1, 1, 0))
    examples = Drives([], drives.trusted, course).recipe.examples(drives.trusted)
    first, again, other = (learner.update(learner.first_weights, examples, 0, car) for car in (1, 1, 2))
    assert (np.array_equal(first, again), np.array_equal(first, other), abs(first).max() > 0) == (True, False, True)


def test_the_command_clusters_v2x_receivers():
    options = ["--detector", "mtnn", "--pool", "--rounds", "8", "--steps", "8", "--per-round", "5", "--json"]
    result = json.loads(
        subprocess.run([*AXLEWATCH, "fleet", "simulate", *options], capture_output=True, check=True).stdout
    )
    assert (result["data"], result["macro_f1"] > 0.85, len(result["rounds"])) == ("simulated", True, 8)
    with pytest.raises(axlewatch.InputError, match="no attack is called"):
        axlewatch.fleet_simulate(attack="sybil")


def test_gtt_rgf_learns_with_its_teachers_in_every_round(model, drive, attacked, tmp_path):
    course, material = (
        course_for("gtt-rgf", 4, 15, 0),
        cache(partial(gather, model, [Capture("", drive)], [np.zeros(len(drive), bool)], 0)),
    )
    learner, garage = learner_for(course), CanGarage(model, material, tmp_path / "car.axle")
    weights, teacher = learner.first_weights, learner.network.distiller.verdicts[0].weight.clone()
    for round in range(course.rounds):
        weights = weights + learner.update(weights, garage.examples(course), round, 0)
    assert garage.install(course, network := learner.load(weights)) > 0.7
    assert not network.distiller.verdicts[0].weight.equal(teacher)
    assert axlewatch.scan(attacked, tmp_path / "car.axle").incidents[0].evidence["network"]["name"] == "gtt-rgf"


def platoon(first, count, x, y=0, speed=20):
    return np.array([(first + n, 0, x + 15 * n, y, speed, 0) for n in range(count)], STATE)


def test_clusters_follow_their_vehicles_and_keep_their_numbers():
    manager = ClusterManager()
    before = manager.regroup(np.concatenate([platoon(0, 5, 100), platoon(10, 4, 120, 4, -20), platoon(20, 1, 9000)]))
    assert sorted(cluster.members for cluster in before.values()) == [(0, 1, 2, 3, 4), (10, 11, 12, 13), (20,)]
    after = manager.regroup(np.concatenate([platoon(10, 4, 20, 4, -20), platoon(1, 6, 1200)]))
    number = next(number for number, cluster in before.items() if cluster.head == 2)
    assert (after[number].members, after[number].place[0] // 1000, len(after), manager.moves) == (
        (1, 2, 3, 4, 5, 6),
        1,
        2,
        0,
    )


@given(st.lists(st.integers(0, 70), min_size=1, max_size=3), st.sampled_from([0, 100, 3000]))
def test_each_vehicle_is_always_in_one_cluster_of_at_most_thirty(counts, spread):
    manager, random = ClusterManager(), np.random.default_rng(spread)
    for count in counts:
        states = platoon(0, count, 0)
        states["x"], states["y"] = random.uniform(0, spread, (2, count))
        clusters = manager.regroup(states).values()
        assert sorted(member for cluster in clusters for member in cluster.members) == list(range(count))
        assert all(len(cluster.members) <= 30 and cluster.head in cluster.members for cluster in clusters)


@pytest.mark.parametrize("metres_apart", [100, 700, 5000])
def test_regions_grow_where_traffic_is_sparse(metres_apart):
    places = [(metres_apart * (x - 6), metres_apart * y) for x in range(12) for y in range(12)]
    assert 1 < len(set(regions_of([Cluster((0,), 0, place) for place in places]))) <= len(places) // 6
