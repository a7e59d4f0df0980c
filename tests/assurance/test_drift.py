import subprocess
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import axlewatch
from axlewatch import InputError
from axlewatch.assurance import updating
from axlewatch.can.simulator import simulate
from axlewatch.can.simulator.firmware import reflashed
from axlewatch.core.drift import BLOCK, Monitor, Reference, distance
from serial_bus import AXLEWATCH
from support import copied, during, found, merged, scanned, shifted, write_log

WHEELS = 0x1B0  # every 20 ms, without a counter


def doubled(frames):
    return merged(frames, shifted(frames[frames.id == WHEELS], 0.01))


@pytest.fixture(scope="module")
def new_firmware(model):
    return doubled(reflashed(simulate(200, seed=7).frames, model, 0.15, seed=1))


@pytest.fixture(scope="module")
def update(new_firmware, model_file, tmp_path_factory):
    return axlewatch.update(new_firmware, model_file, path := tmp_path_factory.mktemp("update") / "new.axle"), path


def test_the_distance_of_disjoint_histograms_is_two():
    assert (distance(np.array([[3, 0]]), np.array([[0, 9]])), distance(np.array([[1, 2]]), np.array([[2, 4]]))) == (
        2,
        0,
    )


@given(st.integers(1, 3 * BLOCK))
@settings(max_examples=10)
def test_three_blocks_in_a_row_trigger_in_any_batching(size):
    random = np.random.default_rng(0)
    reference = Reference.fit(random.normal(size=(4 * BLOCK, 9)), 0.01)
    for moved, triggers in (([1, 1, 0, 1, 1], False), ([0, 1, 1, 1, 0], True)):
        rows, monitor = random.normal(size=(5 * BLOCK, 9)) + np.repeat(moved, BLOCK)[:, None], Monitor(reference)
        for start in range(0, len(rows), size):
            monitor.push(rows[start : start + size])
        distances = list(monitor.distances)
        assert (np.greater(distances, reference.limit).tolist(), monitor.triggered_by is not None) == (moved, triggers)
    assert Reference.fit(rows[: 2 * BLOCK - 1], 0.01) is None


def test_new_firmware_gives_one_notice_and_no_incident(new_firmware, model, drive):
    result, events = axlewatch.scan(new_firmware, model), []
    [drift], [notice] = result.drifts, [each for each in result.notices if "drifted" in each]
    assert (result.incidents, "0x1B0" in drift.retimed, len(drift.new), drift.distance > 0.25) == ([], True, 2, True)
    axlewatch.watch(model, replay=new_firmware[:40_000], speed=0, on_event=events.append)
    assert [each.about.status for each in events if each.event != "heartbeat"].count("drift") == 1
    assert ("axlewatch update" in notice, axlewatch.scan(drive, model).drifts) == (True, [])


def test_an_attack_is_no_drift(attacked, model):
    assert axlewatch.scan(attacked, model).drifts == []


@pytest.mark.parametrize("start", [0, 15])
def test_a_second_sender_cannot_pass_for_a_new_cycle(start, drive, model):
    second = copied(shifted(drive[drive.id == WHEELS], 0.01))
    second.payload[during(second, start, start + 5)] = 0x33
    assert found(merged(drive, second), model) == [("fabrication", "0x1B0")]


def test_a_cycle_that_doubles_in_mid_drive_is_still_an_incident(drive, model):
    assert found(merged(drive, shifted(drive[during(drive, 20, ids=[WHEELS])], 0.01)), model) == [
        ("fabrication", "0x1B0")
    ]


@given(st.integers(0, 2**32), st.integers(2, 300))
@settings(max_examples=6)
def test_retiming_is_the_same_in_any_batching(new_firmware, model, seed, most):
    frames = copied(new_firmware[:12_000])
    frames.payload[np.flatnonzero(during(frames, 6, 8, [WHEELS]))[::2]] = 0x33
    cuts = np.random.default_rng(seed).integers(1, most, len(frames)).cumsum()
    batches = [frames[a:b] for a, b in pairwise([0, *cuts[cuts < len(frames)], len(frames)])]
    (whole, *columns), (split, *also) = (scanned(frames, model, each) for each in (None, batches))
    assert (len(whole.incidents), whole.incidents, whole.drifts) == (1, split.incidents, split.drifts)
    np.testing.assert_array_equal(columns, also)


def test_an_update_ends_the_notice_and_can_be_rolled_back(update, model, model_file, tmp_path):
    result, path = update
    later = axlewatch.scan(doubled(reflashed(simulate(60, seed=8).frames, model, 0.15, seed=1)), path)
    assert (all(gate.holds for gate in result.gates), later.incidents, later.drifts) == (True, [], [])
    axlewatch.rollback(path, tmp_path / "old.axle")
    assert (tmp_path / "old.axle").read_bytes() == model_file.read_bytes()
    with pytest.raises(InputError, match="holds no earlier model"):
        axlewatch.rollback(model_file, tmp_path / "older.axle")


def test_an_update_trusts_no_known_payload_further(update, model, drive):
    new, known = update[0].model, len(model.streams)
    assert np.array_equal(new.signals.rows[: len(model.signals.rows)], model.signals.rows)
    assert np.array_equal(new.step_costs[:known], model.step_costs)
    # The doubled ID has no counter, so whoever doubled it may have been lying in wait.
    second = copied(shifted(drive[drive.id == WHEELS], 0.01))
    second.payload[during(second, 15, 20)] = 0x33
    assert ("fabrication", "0x1B0") in found(merged(drive, second), new)


def test_logs_with_an_attack_are_refused(attacked_log, model_file, tmp_path):
    command = [*AXLEWATCH, "update", attacked_log, "-m", model_file, "-o", tmp_path / "new.axle"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "has 3 incidents" in result.stdout, list(tmp_path.glob("*.axle"))) == (1, True, [])


def test_a_model_that_detects_less_is_refused(new_firmware, model, monkeypatch, tmp_path):
    blind = replace(model, streams=model.streams.copy())
    blind.streams["margin"] = blind.streams["period"]
    monkeypatch.setattr(updating, "_refitted", lambda *arguments: (blind, ()))
    result = axlewatch.update(new_firmware, model, tmp_path / "new.axle")
    assert (result.model, "attacks caught" in result.reason, list(tmp_path.glob("*.axle"))) == (None, True, [])


def test_an_update_needs_enough_traffic_and_a_new_file(drive, model_file, tmp_path):
    with pytest.raises(InputError, match="not enough data"):
        axlewatch.update(drive[:8000], model_file)
    with pytest.raises(InputError, match="would be overwritten"):
        axlewatch.update(write_log(drive, tmp_path / "drive.log"), model_file, model_file)
