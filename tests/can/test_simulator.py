import cantools
import numpy as np
import pytest

from axlewatch.can.simulator import Attack, car_dbc, simulate
from axlewatch.can.simulator.car import CLOCK_SKEW_PPM, MESSAGES
from support import during


def decoded(frames, message_name, signal):
    message = cantools.database.load_string(car_dbc()).get_message_by_name(message_name)
    own = frames[frames.id == message.frame_id]
    values = [message.decode(row[: message.length].tobytes())[signal] for row in own.payload]
    return np.interp(np.arange(1, 59) * 1e9, own.time, values)


def test_the_dbc_decodes_coupled_signals():
    frames = simulate(60, "junction", seed=1).frames
    left, right = (decoded(frames, "WheelSpeeds", name) for name in ("wheel_fl", "wheel_fr"))
    assert (left + right) / 2 == pytest.approx(decoded(frames, "VehicleSpeed", "speed"), abs=0.3)
    assert np.corrcoef(abs(right - left), abs(decoded(frames, "Dynamics", "yaw_rate")))[0, 1] > 0.95


def test_contexts_differ_in_speed():
    speeds = [decoded(simulate(60, c).frames, "VehicleSpeed", "speed").mean() for c in ("motorway", "town", "junction")]
    assert speeds[0] > 90 > 50 > speeds[1] > speeds[2]


def test_learning_recovers_the_ecus_clocks_counters_and_checksums(model):
    senders = {}
    for message in MESSAGES:
        stream = model.stream(0, message.id)
        assert (stream["checksum"] > 0) == bool(message.checksum)
        assert stream["counter_modulus"][0] == message.counter_modulus
        if message.period_ms and not message.on_change:
            assert (stream["clock_period"] / message.period_ms - 1e6) == pytest.approx(
                CLOCK_SKEW_PPM[message.ecu], abs=2
            )
            senders.setdefault(int(stream["sender"]), set()).add(message.ecu)
    assert sorted(map(len, senders.values())) == [1] * 5


def test_a_flood_starves_only_the_ids_above_it():
    frames = simulate(10, attacks=[Attack("flood", 4, 2, 0x150)]).frames
    assert set(frames.id[during(frames, 4.01, 6)].tolist()) == {0x0C4, 0x110, 0x150}
    assert np.diff(frames.time).min() > 100_000
