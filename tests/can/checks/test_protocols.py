"""Error frames, diagnostics and J1939."""

import numpy as np
import pytest

import axlewatch
from axlewatch.can.frames import ERROR
from support import during, every, found, merged, novelties, sent


def test_error_bursts_and_bus_off(model, drive):
    assert found(merged(drive, sent(0x88, every(2, 1, 39), flags=ERROR)), model) == []
    assert found(merged(drive, sent(0xA0, every(0.001, 10, 11), flags=ERROR)), model) == []
    burst = sent(0x88, every(0.01, 10, 10.32), flags=ERROR)
    assert found(merged(drive, burst), model) == [("error-burst",)]
    assert found(merged(drive, sent(0x40, 10, flags=ERROR)), model) == [("bus-off",)]
    victim_off = merged(drive[~during(drive, 10.3, 20, [0x230])], burst, sent(0x40, 10.33, flags=ERROR))
    assert found(victim_off, model) == [("bus-off", "0x230")]


def padded(text):
    return text.ljust(16, "A")


@pytest.mark.parametrize(
    ("request_id", "message", "kind"),
    [
        (0x7E0, "021101", "diagnostic-reset"),
        (0x7DF, "022701", "diagnostic-security-access"),
        (0x18DA10F1, "021002", "diagnostic-programming"),
        (0x7E0, "100B340044000100", "diagnostic-programming"),
        (0x720, "042F123403", "diagnostic-write"),
    ],
)
def test_requests_that_change_an_ecu(model, drive, request_id, message, kind):
    [(found_kind, found_id)] = found(merged(drive, sent(request_id, 10, padded(message))), model)
    assert (found_kind, int(found_id, 16)) == (kind, request_id)


@pytest.mark.parametrize(
    ("ids", "messages"),
    [
        (0x700 + np.arange(100), ["023E00"] * 100),
        (0x7E0, [f"01{service:02X}" for service in range(0x12, 0x27)] + ["013E"] * 79),
        (0x7E0, [f"0322{0xF100 + step:04X}" for step in range(100)]),
    ],
)
def test_scanning(model, drive, ids, messages):
    probes = sent(ids, every(0.05, 10, 15), list(map(padded, messages)))
    assert [kind for kind, *_ in found(merged(drive, probes), model)] == ["diagnostic-scan"]


def test_polling_and_long_answers_are_a_novelty(model, drive):
    times = every(0.05, 10, 39)
    polls = sent(0x7DF, times, [padded(f"0201{index % 64:02X}") for index in range(len(times))])
    answers = sent(0x7E8, times + 0.004, padded("04410C1AF8"))
    pieces = [bytes([0x20 | index % 16]) + bytes(range(index, index + 7)) for index in range(1, 100)]
    long_answer = sent(0x7E9, 20 + np.arange(100) / 2000, ["12BB62F190000102", *pieces])
    assert ("diagnostics", "0x7DF") in novelties(merged(drive, polls, answers, long_answer), model)


ENGINE = (0x0CF00400, 0x0CF00300, 0x18FEEE00)


@pytest.fixture(scope="module")
def truck():
    ids = (*ENGINE, 0x0CF00203, 0x18F0010B)
    return merged(*(sent(can_id, every(0.02, index / 1000, 30)) for index, can_id in enumerate(ids)))


@pytest.fixture(scope="module")
def truck_model(truck):
    return axlewatch.learn(truck).model


def test_a_torque_command_from_a_new_source(truck, truck_model, model, drive):
    command = "C97070DDFFF0FFFF"
    assert found(merged(truck, sent(0x0C00000B, 10, command)), truck_model) == [("j1939-command", "0x0C00000B")]
    assert found(merged(truck, sent(0x0C000003, every(0.01, 10, 11), command)), truck_model) == []  # a gear shift
    assert len(found(merged(truck, sent(0x0C000003, every(0.01, 10, 20), command)), truck_model)) == 1
    assert found(merged(drive, sent(0x0C00000B, 10, command)), model) == []  # not a J1939 bus


def test_request_floods(truck, truck_model):
    assert found(merged(truck, sent(0x1CEA00F9, every(0.5, 10, 25), "EBFE00")), truck_model) == []
    flood = sent(0x1CEA00F9, every(0.01, 10, 12), "EBFE00")
    assert found(merged(truck, flood), truck_model) == [("request-flood", "0x1CEA00F9")]


def test_an_address_claim_is_a_conflict_only_under_another_name(truck, truck_model):
    own = sent(0x18EEFF00, [1, 5], "F4B84E0100000000")
    assert ("address-claim", "0x18EEFF00") in novelties(merged(truck, own), truck_model)
    thief = sent(0x18EEFF00, 10, "0100000000000000")
    assert found(merged(truck, own, thief), truck_model) == [("address-claim", "0x18EEFF00")]
    surrendered = merged(truck[~during(truck, 10, ids=ENGINE)], thief, sent(0x18EEFFFE, 10.01, "F4B84E0100000000"))
    assert [incident[:2] for incident in found(surrendered, truck_model)] == [("address-claim", "0x18EEFF00")]


def transfer(start, clear_to_send):
    packets = [bytes([number]) + bytes(7) for number in (1, 2)]
    return [sent(0x1CEC00F9, start, clear_to_send), sent(0x1CEBF900, [start + 0.002, start + 0.003], packets)]


def test_transport_abuse(truck, truck_model):
    opened = merged(truck, sent(0x1CECF900, 10, "100E0002FFE3FE00"))
    honest = transfer(10.1, "110201FFFFE3FE00")
    assert found(merged(opened, *honest, *transfer(10.2, "110201FFFFE3FE00")), truck_model) == []
    again = [part for start in range(11, 18) for part in transfer(start, "110201FFFFE3FE00")]
    held = sent(0x1CEC00F9, every(0.5, 10.1, 20), "1100FFFFFFE3FE00")
    for abuse in (again, [held], [sent(0x1CEC00F9, 10.1, "11FF06FFFFE3FE00")]):
        assert found(merged(opened, *abuse), truck_model) == [("transport-abuse", "0x1CEC00F9")]
