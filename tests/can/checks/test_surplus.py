from dataclasses import replace

import numpy as np
import pytest

import axlewatch
from axlewatch.can.frames import REMOTE
from axlewatch.can.simulator import Attack, simulate
from axlewatch.core.statistics import frame_scores
from support import copied, during, every, found, merged, novelties, scanned, sent, shifted


@pytest.mark.parametrize(("can_id", "rate"), [(0x1B0, 50), (0x1B0, 7), (0x110, 500), (0x320, 100), (0x5E0, 20)])
def test_fabricated_frames_are_told_from_the_genuine(model, can_id, rate):
    payload = bytes.fromhex("F1E2D3C4B5A69788")[: model.stream(0, can_id)["length"]]
    drive = simulate(30, "town", [Attack("fabrication", 10.003, 8, can_id, payload, rate)], seed=3)
    result, flagged, _ = scanned(drive.frames, model)
    assert [(incident.kind, incident.ids) for incident in result.incidents] == [("fabrication", (f"0x{can_id:03X}",))]
    assert frame_scores(flagged, drive.attack).f1 > 0.99


def test_an_echo_with_one_bit_changed_is_blamed_and_not_the_original(model, drive):
    echoes = shifted(drive[during(drive, 10, 20, [0x1B0])], 0.001)
    echoes.payload[:, 0] ^= 0x80
    frames = merged(drive, echoes)
    result, flagged, _ = scanned(frames, model)
    assert np.array_equal(frames.time[flagged], echoes.time)
    assert "0x1B0 arrived 100 times a second for 10.0 s; learned 50" in result.incidents[0].explanation
    assert result.incidents[0].detected_at - echoes.time[0] / 1e9 < 0.045


@pytest.mark.parametrize(("can_id", "delay"), [(0x1B0, 0.01), (0x110, 0.002), (0x320, 0.03)])
def test_exact_duplicates_are_an_incident_once_they_persist(model, drive, can_id, delay):
    duplicates = shifted(drive[during(drive, 10, 20, [can_id])], delay)
    assert found(merged(drive, duplicates), model) == [("fabrication", f"0x{can_id:03X}")]


def test_one_replayed_frame_is_an_incident(model, drive):
    old = drive[during(drive, 10, 10.01, [0x110])]
    assert found(merged(drive, shifted(old, 10.004)), model) == [("fabrication", "0x110")]


def test_a_replay_of_the_whole_bus_is_one_incident(model, drive):
    assert len(found(merged(drive, shifted(drive[during(drive, 5, 10)], 20.0037)), model)) == 1


@pytest.mark.parametrize("stall", [0.03, 0.08, 0.7])
def test_a_logger_that_stalls_and_catches_up_is_quiet(model, drive, stall):
    frames = copied(drive)
    for start in (5, 12, 19, 26):
        held = during(frames, start, start + stall)
        frames.time[held] = (start + stall) * 1e9 - 1000 * np.arange(held.sum())[::-1]
    assert found(frames, model) == []


def test_a_logger_that_stamps_in_batches_or_loses_frames_is_quiet(model, drive):
    assert found(replace(drive, time=drive.time // 15_625_000 * 15_625_000), model) == []
    assert found(drive[np.random.default_rng(0).random(len(drive)) > 0.1], model) == []


def body_bus(times, payloads):
    return merged(sent(0x100, every(0.01, 0, 30)), sent(0x300, times, payloads))


@pytest.fixture(scope="module")
def body_model():
    return axlewatch.learn(body_bus(every(0.1, 0, 30), bytes(4))).model


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("repeats", [1, 3])
def test_a_sender_that_also_reports_changes_is_a_novelty(body_model, restarts, repeats):
    events = np.cumsum(np.random.default_rng(1).uniform(0.15, 0.9, 50))
    times = [event + 0.02 * repeat for event in events for repeat in range(repeats)]
    if restarts:
        times += [t for a, b in zip([0, *events], [*events, 30], strict=True) for t in every(0.1, a + 0.14, b)]
    else:
        times += list(every(0.1, 0, 30))
    times = np.sort(times)
    states = [[np.searchsorted(events, time, "right") % 2, 0, 0, 0] for time in times]
    assert ("hurried", "0x300") in novelties(body_bus(times, states), body_model)


def test_a_sender_that_speeds_up_is_a_novelty(body_model):
    times = np.append(every(0.1, 0, 10), every(0.02, 10, 30))
    noise = np.random.default_rng(2).integers(100, 116, len(times))
    assert ("hurried", "0x300") in novelties(body_bus(times, [[value, 0, 0, 0] for value in noise]), body_model)


def test_answers_to_remote_frames_are_not_surplus(body_model):
    asked = every(0.3, 1.03, 29)
    frames = merged(body_bus(every(0.1, 0, 30), bytes(4)), sent(0x300, asked + 0.001, bytes(4)))
    assert found(frames, body_model) == [("fabrication", "0x300")]
    assert found(merged(frames, sent(0x300, asked, b"", REMOTE)), body_model) == []


def test_fabrication_on_an_event_driven_id(model, drive):
    forged = sent(0x470, every(0.005, 10, 14), "0300")
    result, flagged, _ = scanned(merged(drive, forged), model)
    assert [incident.ids for incident in result.incidents] == [("0x470",)]
    assert flagged.sum() > 0.95 * len(forged)


def test_a_frame_that_need_not_queue_for_once_is_no_surplus():
    def queued(seconds, delay):
        times = np.arange(0, seconds, 0.01)
        return sent(0x600, times + delay(np.arange(len(times))), b"\x01\x02")

    noise = np.random.default_rng(0).uniform(0, 0.005, 6000)
    model = axlewatch.learn(queued(60, lambda numbers: noise[numbers] * (numbers % 20 > 16))).model
    assert found(queued(20, lambda numbers: 0.0045 * (numbers % 25 > 0)), model) == []
