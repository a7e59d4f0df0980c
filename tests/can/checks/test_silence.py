import pytest

from axlewatch.can.simulator.car import MESSAGES
from support import during, found, novelties, scanned


def ids_of(*ecus):
    return [message.id for message in MESSAGES if message.ecu in ecus]


@pytest.mark.parametrize(("can_id", "seconds"), [(0x1B0, 0.5), (0x1B0, 10), (0x1B0, 99), (0x420, 3), (0x5E0, 12)])
def test_a_suspended_id_is_one_incident_over_its_silence(model, drive, can_id, seconds):
    [incident] = scanned(drive[~during(drive, 10, 10 + seconds, [can_id])], model)[0].incidents
    assert (incident.kind, incident.ids, incident.frames) == ("suspension", (f"0x{can_id:03X}",), 0)
    assert (incident.start, incident.end) == pytest.approx((10, min(10 + seconds, 40)), abs=1)


def test_a_suspension_is_noticed_quickly_while_its_ecu_still_talks(model, drive):
    [incident] = scanned(drive[~during(drive, 10, 20, [0x1B0])], model)[0].incidents
    assert incident.detected_at < 10.6


def test_a_silent_ecu_is_one_incident(model, drive):
    [incident] = scanned(drive[~during(drive, 10, 25, ids_of("Brakes"))], model)[0].incidents
    assert set(incident.ids) == {"0x1A0", "0x1B0", "0x1C0"}


def test_switching_off_in_stages_is_a_novelty(model, drive):
    off = during(drive, 20, ids=ids_of("Steering")) | during(drive, 22, ids=ids_of("Brakes", "Gearbox"))
    off |= during(drive, 30, ids=ids_of("Engine"))
    assert {("power-change", "0x0C4"), ("power-change", "0x110")} <= novelties(drive[~off], model)


def test_a_gap_in_the_log_is_no_silence(model, drive):
    assert found(drive[~during(drive, 10, 10.9) & ~during(drive, 20, 28)], model) == []
