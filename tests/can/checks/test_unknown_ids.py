"""Floods, fuzzing and single new IDs."""

import numpy as np
import pytest

from axlewatch import Detector
from axlewatch.can.simulator import Attack, simulate
from axlewatch.core.grouping import MAX_IDS
from axlewatch.core.statistics import frame_scores
from support import every, found, merged, novelties, scanned, sent

RANDOM = np.random.default_rng(5)


@pytest.mark.parametrize(
    ("attack", "kind"),
    [
        (Attack("flood", 10, 3), "flood"),
        (Attack("flood", 10, 8, 0x200, rate=6000), "flood"),
        (Attack("flood", 0, 5, 0x7FF, rate=1000), "flood"),
        (Attack("flood", 10, 3, 0x110), "flood"),
        (Attack("fuzzing", 10, 10, rate=2000), "fuzzing"),
        (Attack("fuzzing", 5, 20, rate=20), "fuzzing"),
    ],
)
def test_one_incident_with_the_right_frames(model, attack, kind):
    drive = simulate(30, "town", [attack], seed=4)
    result, flagged, _ = scanned(drive.frames, model)
    assert [incident.kind for incident in result.incidents] == [kind]
    assert frame_scores(flagged, drive.attack).f1 > 0.99
    assert not any(novelty.kind == "new-ids" for novelty in result.novelties)


@pytest.mark.parametrize("payload", [bytes(8), b"\xff" * 8, b""])
def test_a_sweep_that_comes_round_again_stays_one_incident(model, drive, payload):
    times = every(0.002, 10, 25)
    frames = merged(drive, sent(0x600 + np.arange(len(times)) % 400, times, payload))
    result, flagged, _ = scanned(frames, model)
    assert [incident.kind for incident in result.incidents] == ["fuzzing"]
    assert flagged.sum() > 0.99 * len(times)


def test_endless_new_ids_are_held_in_fixed_tables(model, drive):
    times = every(0.0005, 5, 35)
    frames = merged(drive, sent(0x1000 + 7919 * np.arange(len(times)), times, b"\xff" * 8))
    detector = Detector(model)
    size = detector.traffic.slots.nbytes
    [incident] = detector.feed(frames).incidents + detector.finish().incidents
    assert (incident.frames, len(incident.ids), detector.traffic.slots.nbytes) == (len(times), MAX_IDS, size)


def test_ecus_that_wake_together_are_one_novelty(model, drive):
    waking = [sent(0x600 + n, every(0.02 * (1 + n % 5), 10 + n / 4000, 40), bytes([n, 0, 255, 3])) for n in range(60)]
    result = scanned(merged(drive, *waking), model)[0]
    assert result.incidents == []
    assert [len(novelty.ids) for novelty in result.novelties if novelty.kind == "new-ids"] == [60]


def test_a_new_id_is_an_incident_only_if_it_comes_alone_in_mid_drive_and_stays(model, drive):
    assert ("new-ids", "0x600") in novelties(merged(drive, sent(0x600, every(0.1, 0.05, 40))), model)
    assert ("new-ids", "0x600") in novelties(merged(drive, sent(0x600, every(0.1, 10, 11))), model)
    result, flagged, _ = scanned(merged(drive, sent(0x600, every(0.1, 10, 20))), model)
    assert ([(i.kind, i.ids, i.start) for i in result.incidents], flagged.sum()) == (
        [("unknown-id", ("0x600",), 10)],
        100,
    )


def test_a_new_id_with_random_payloads_is_an_incident(model, drive):
    times = np.cumsum(RANDOM.uniform(0.2, 1.8, 30))
    assert found(merged(drive, sent(0x600, times, [RANDOM.bytes(8) for _ in times])), model) == [("fuzzing", "0x600")]
