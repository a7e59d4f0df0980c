"""Length, checksum, counter and new bits."""

import numpy as np
import pytest

import axlewatch
from axlewatch.can.checksum_forms import FORMS, residuals, seal
from support import copied, during, every, found, merged, novelties, scanned, sent


def test_a_wrong_length_is_an_incident(model, drive):
    frames = copied(drive)
    frames.length[during(frames, 10, 10.1, [0x320])] = 5
    [incident] = scanned(frames, model)[0].incidents
    assert (incident.kind, incident.explanation) == ("wrong-length", "0x320 had length 5 in 1 frame; learned 8")


@pytest.mark.parametrize("can_id", [0x0C4, 0x110, 0x1A0, 0x1C0, 0x230])
def test_a_broken_checksum_blames_exactly_its_frames(model, drive, can_id):
    frames, forged = copied(drive), during(drive, 10, 11, [can_id])
    frames.payload[forged, 1] ^= 1
    result, flagged, _ = scanned(frames, model)
    assert [incident.kind for incident in result.incidents] == ["checksum"]
    assert np.array_equal(flagged, forged)


def bitwise_crc(data, polynomial, crc):
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = (crc << 1 ^ polynomial * (crc >> 7)) & 0xFF
    return crc


def nibbles(data):
    return sum((byte >> 4) + (byte & 15) for byte in data)


MAKERS = {
    "sum": lambda data, count: [*data, count, (sum(data) + count + 0x2E) & 0xFF],
    "negated sum": lambda data, count: [*data, count, -(sum(data) + count) & 0xFF],
    "negated nibble sum": lambda data, count: [*data, 0, count << 4 | (8 - nibbles(data) - count) & 15],
    "nibble sum, high": lambda data, count: [*data, 0, (nibbles(data) + count & 15) << 4 | count],
    "CRC-8 0x1D": lambda data, count: [*data, count, bitwise_crc([*data, count], 0x1D, 0xFF) ^ 0xFF],
    # AUTOSAR profile 2: the CRC comes first and covers a secret byte that depends on the counter.
    "CRC-8 0x2F with data ID": lambda data, count: [
        bitwise_crc([count, *data, 37 * count**2 & 0xFF], 0x2F, 0xFF),
        count,
        *data,
    ],
}


def sealed_bus(make, seed, spread=256):
    times, random = every(0.01, 0, 10), np.random.default_rng(seed)
    data = [[int(random.integers(spread)), 7, int(random.integers(spread)), 0, 0, 0] for _ in times]
    return sent(0x100, times, [make(row, index % 16) for index, row in enumerate(data)])


@pytest.mark.parametrize("name", MAKERS)
def test_checksums_written_independently_are_learned_and_hold(name):
    model = axlewatch.learn(sealed_bus(MAKERS[name], 1)).model
    assert FORMS[model.streams["checksum"][0]].name == name
    frames = sealed_bus(MAKERS[name], 2)
    assert found(frames, model) == []
    frames.payload[500:520, 2] ^= 1
    assert found(frames, model) == [("checksum", "0x100")]


@pytest.mark.parametrize("name", MAKERS)
def test_a_parked_baseline_does_not_alarm_when_the_data_moves(name):
    parked = axlewatch.learn(sealed_bus(MAKERS[name], 1, spread=1)).model
    frames = sealed_bus(MAKERS[name], 2)
    frames.payload[:300] = sealed_bus(MAKERS[name], 2, spread=1).payload[:300]
    assert ("new-values", "0x100") in novelties(frames, parked)


@pytest.mark.parametrize("form", FORMS[1:], ids=lambda form: form.name)
def test_sealing_gives_the_wanted_residual(form):
    payload = np.random.default_rng(0).integers(0, 256, (50, 6), np.uint8)
    seal(form, payload, 3, np.array(9))
    assert (residuals(form, payload, 3) == 9).all()


def counting_bus(counts):
    # The counter straddles two bytes.
    return sent(0x100, every(0.01, 0, len(counts) / 100), [(count % 16 << 7).to_bytes(2) for count in counts])


def test_a_counter_may_skip_or_lose_frames_but_not_freeze():
    counts = np.arange(1000)
    model = axlewatch.learn(counting_bus(counts.tolist())).model
    assert found(counting_bus((counts + counts // 100 * 5).tolist()), model) == []
    assert found(counting_bus(counts.tolist())[counts % 7 < 4], model) == []
    counts[500:600] = counts[499]
    result, flagged, _ = scanned(counting_bus(counts.tolist()), model)
    assert [incident.kind for incident in result.incidents] == ["counter"]
    assert flagged[500:600].all()
    assert flagged.sum() <= 101


def authenticated_bus(seed):
    times, random = every(0.01, 0, 20), np.random.default_rng(seed)
    return sent(0x100, times, [bytes([index % 200]) + bytes(19) + random.bytes(12) for index in range(len(times))])


def test_a_mac_in_an_fd_frame_is_opaque_and_hides_no_attack():
    learned = axlewatch.learn(authenticated_bus(1))
    assert np.flatnonzero(learned.model.streams["opaque"][0].view(np.uint8)).tolist() == list(range(20, 32))
    frames = authenticated_bus(2)
    assert novelties(frames, learned.model) == set()
    forged = sent(0x100, every(0.05, 5.004, 8), bytes(17) + b"\x90" + bytes(14))
    assert scanned(merged(frames, forged), learned.model)[1].sum() == len(forged)
