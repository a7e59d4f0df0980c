"""The checks on signals: jump, pinned, freeze, heartbeat, partners, states, playback and clock skew."""

import numpy as np
import pytest

import axlewatch
from axlewatch.can.signals.field import Field
from axlewatch.can.simulator import Attack, simulate
from axlewatch.core.statistics import frame_scores
from support import copied, during, every, found, merged, novelties, scanned, sent


@pytest.fixture(scope="module")
def motorway():
    return simulate(60, "motorway", seed=11).frames


@pytest.mark.parametrize(
    ("attack", "can_id", "signal", "reason"),
    [
        ("extreme", 0x320, "fuel_rate", "jump"),
        ("extreme", 0x1B0, "wheel_rl", "jump"),
        ("offset", 0x1A0, "speed", "left-partners"),
        ("drift", 0x1A0, "speed", "left-partners"),
        ("drift", 0x1B0, "wheel_fr", "left-partners"),
        ("freeze", 0x1B0, None, "frozen-signal"),
        ("playback", 0x1B0, None, "playback"),
    ],
)
def test_a_repaired_masquerade_is_blamed_on_its_own_id(model, motorway, dbc_file, attack, can_id, signal, reason):
    forged = axlewatch.inject(
        motorway, attack=f"masquerade-{attack}", start=35, duration=15, ids=[can_id], signal=signal, dbc=dbc_file
    )
    result, flagged, _ = scanned(forged.frames, model)
    [incident] = result.incidents
    assert (incident.kind, incident.ids) == ("masquerade", (f"0x{can_id:03X}",))
    assert reason in incident.evidence["reasons"]
    assert frame_scores(flagged, forged.labels).f1 > (0.6 if attack == "drift" else 0.95)


def test_a_drift_coordinated_over_two_ids_is_outvoted(model, motorway):
    forged = axlewatch.inject(motorway, attack="masquerade-coordinated", start=35, duration=15, ids=[0x1A0, 0x420])
    assert any("0x1A0" in incident or "0x420" in incident for incident in found(forged.frames, model))


def test_a_log_that_repeats_or_was_learned_is_no_playback(clean, model, motorway):
    assert found(clean, model) == []
    again = copied(motorway)
    again.time[:] += 61 * 10**9
    assert found(merged(motorway, again), model) == []


def test_what_an_injection_does_to_other_ids_is_not_blamed_on_them(model):
    drive = simulate(40, "motorway", [Attack("fabrication", 20, 10, 0x110, b"\x70" * 8)], seed=3)
    drive.frames.payload[during(drive.frames, 20.05, ids=[0x1B0])] = 0xEE
    assert found(drive.frames, model) == [("fabrication", "0x110")]


def sensor_bus(seed, change=lambda payload: None):
    """A noisy ten-bit sensor, and four IDs with status bits."""
    times, random = every(0.02, 0, 30), np.random.default_rng(seed)
    payload = np.zeros((len(times), 8), np.uint8)
    Field(0, 0, 16).write(payload, 520 + 200 * np.sin(times) + random.normal(0, 3, len(times)))
    change(payload[1000:])
    return merged(sent(0x100, times, payload), *(sent(0x200 + n, times + 0.001 * (n + 1), "00") for n in range(4)))


@pytest.fixture(scope="module")
def sensor_model():
    return axlewatch.learn(sensor_bus(1)).model


def test_a_flag_above_a_signal_is_a_novelty_not_a_jump(sensor_model):
    def press_brake(payload):
        payload[:, 1] |= 0x80

    assert ("new-values", "0x100") in novelties(sensor_bus(2, press_brake), sensor_model)


def test_going_to_not_available_is_excused_only_by_an_upheaval(sensor_model):
    frames = sensor_bus(2, lambda payload: Field(0, 0, 16).write(payload, np.array(0xFFFF)))
    assert found(frames, sensor_model) == [("masquerade", "0x100")]
    frames.payload[during(frames, 19.98) & (frames.id >= 0x200), 0] = 1
    assert found(frames, sensor_model) == []


def test_a_speed_pinned_from_standstill_is_no_wrap_around_unless_its_sender_says_not_available():
    def bus(top=False, status=0):
        times = every(0.02, 0, 60)
        payload = np.zeros((len(times), 8), np.uint8)
        Field(0, 0, 16).write(payload, (9000 * np.sin(times / 3)).clip(min=0))
        if top:
            payload[1750:, :2], payload[1750:, 5] = 0xFF, status
        return sent(0x100, times, payload)

    model = axlewatch.learn(bus()).model
    [incident] = scanned(bus(top=True), model)[0].incidents
    assert (incident.ids, "pinned" in incident.evidence["reasons"]) == (("0x100",), True)
    assert found(bus(top=True, status=1), model) == []


def coarse_sensor_bus(seed, *last_values):
    """An eight-bit sensor between about 10 and 90 that takes big steps. From 20 s on it stays at its last value."""
    times, random = every(0.02, 0, 30), np.random.default_rng(seed)
    values = (50 + 30 * np.sin(times) + random.uniform(-10, 10, len(times))).astype(np.uint8)
    for row, value in enumerate(last_values, 1000):
        values[row:] = value
    return sent(0x100, times, values[:, None])


def test_a_modest_leap_that_sticks_far_outside_the_range_is_a_jump():
    model = axlewatch.learn(coarse_sensor_bus(1)).model
    incidents = scanned(coarse_sensor_bus(2, 60, 255), model)[0].incidents
    assert [(incident.kind, "jumped" in incident.explanation) for incident in incidents] == [("masquerade", True)]


def test_a_first_small_step_below_zero_is_no_jump():
    model = axlewatch.learn(coarse_sensor_bus(1)).model
    incidents = scanned(coarse_sensor_bus(2, 60, 45, 30, 15, 5, 255), model)[0].incidents
    assert not any("jumped" in incident.explanation for incident in incidents)


def test_a_signal_at_zero_may_start_to_measure_but_not_stick_at_its_limit():
    def bus(last):
        times = every(0.02, 0, 30)
        values = np.round(20 * np.sin(times)).astype(np.int8)
        values[785:] = values[785:] if last is None else last
        values[780:785] = 0
        return sent(0x100, times, values.view(np.uint8)[:, None])

    model = axlewatch.learn(bus(None)).model
    assert found(bus(110), model) == []
    assert found(bus(127), model) == [("masquerade", "0x100")]


def beating_bus(*stops, pattern=(0xA0, 0xA0, 0x50), then=lambda beats: beats[0]):
    """Two IDs that repeat a short pattern; each stops at its frame in `stops`."""
    times, parts = every(0.05, 0, 40), []
    for number, stop in enumerate((*stops, None, None)[:2]):
        beats = np.resize(pattern, len(times)).astype(np.uint8)
        if stop:
            beats[stop:] = then(beats[stop:])
        parts.append(sent(0x100 + number, times + 0.001 * number, beats[:, None]))
    return merged(*parts)


def test_a_heartbeat_that_stops_alone_is_a_masquerade():
    model = axlewatch.learn(beating_bus()).model
    [incident] = scanned(beating_bus(400), model)[0].incidents
    assert (incident.ids, list(incident.evidence["reasons"])) == (("0x100",), ["heartbeat"])
    assert 20 < incident.detected_at < 21
    assert found(beating_bus(400, 402), model) == []
    assert found(beating_bus(400, then=lambda beats: beats & 0x30), model) == []


def test_a_rhythm_that_slows_before_it_stops_is_no_heartbeat():
    pattern, slowing = (0, 0, 5, 5), np.repeat([0, 5, 0, 5, 0], [3, 4, 6, 9, 378])
    model = axlewatch.learn(beating_bus(pattern=pattern)).model
    assert found(beating_bus(400, pattern=pattern), model) == [("masquerade", "0x100")]
    assert found(beating_bus(400, pattern=pattern, then=lambda beats: slowing), model) == []


def gear_bus(changes, ids, seconds=60, light=lambda times, on: on):
    times = every(0.02, 0, seconds)
    reversing = np.searchsorted(changes, times) % 2
    parts = [sent(0x300, times, [[8 * int(on)] for on in light(times, reversing)])]
    parts += [
        sent(0x310 + n, times + 0.001 * (n + 1), [[7 if on else n + 1] for on in reversing]) for n in range(ids - 1)
    ]
    return merged(*parts)


@pytest.mark.parametrize(
    ("ids", "switches", "caught"), [(4, 2, True), (3, 2, False), (3, 6, True), (2, 4, False), (2, 10, True)]
)
def test_a_light_that_leaves_the_gear_once_the_baseline_has_proved_their_bond(ids, switches, caught):
    model = axlewatch.learn(gear_bus(np.linspace(5, 55, switches), ids)).model
    assert found(gear_bus([10, 20, 30], ids), model) == []
    forged = gear_bus([], ids, light=lambda times, on: (times > 30) & (times < 40))
    assert found(forged, model) == [("masquerade", "0x300")] * caught


@pytest.mark.parametrize(("ids", "incidents"), [([0x1A0], [("masquerade", "0x1A0")]), (None, [])])
def test_one_id_on_another_clock_is_an_incident_but_a_logger_on_one_is_not(model, motorway, ids, incidents):
    frames, late = copied(motorway), during(motorway, 20, ids=ids)
    frames.time[late] += ((frames.time[late] - 20e9) * 200e-6).astype(np.int64)
    assert found(merged(frames), model) == incidents


def test_an_incident_ends_when_a_pinned_signal_comes_back(clean, dbc_file):
    drive = simulate(45, "town", seed=3).frames
    attacked = axlewatch.inject(drive, attack="masquerade-extreme", start=30, duration=5, signal="speed", dbc=dbc_file)
    [incident] = axlewatch.scan(attacked.frames, axlewatch.learn(clean, dbc=dbc_file).model).incidents
    assert 34.9 < incident.end < 35.2
