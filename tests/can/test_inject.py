from dataclasses import replace

import numpy as np
import pytest

import axlewatch
from axlewatch import InputError
from axlewatch.can.attacks.injection import KINDS, MASQUERADES
from axlewatch.can.load import seconds_on_bus
from axlewatch.evaluation.labels import read_labels
from support import during, found, rows, scanned


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_changes_only_its_window_and_labels_what_it_sent(drive, drive_log, tmp_path, kind):
    injected = axlewatch.inject(drive_log, tmp_path / "out.log", attack=kind, start=20, duration=5, seed=1)
    frames = axlewatch.read_frames(tmp_path / "out.log")
    assert rows(frames) == rows(injected.frames) != rows(drive)
    assert np.array_equal(read_labels(tmp_path / "out.log", frames, True), injected.labels)
    assert rows(frames[~during(frames, 19.99, 25.1)]) == rows(drive[~during(drive, 19.99, 25.1)])
    assert injected.labels.any() == (kind != "suspension")
    genuine = {row[2:] for row in rows(drive)}
    assert all(row[2:] in genuine for row in rows(frames[~injected.labels]))
    if kind in MASQUERADES:
        assert np.array_equal(frames.time, drive.time)


@pytest.mark.parametrize("kind", ["flood", "id-fuzzing", "fabrication"])
def test_added_frames_take_their_turn_on_the_wire(drive, kind):
    frames = axlewatch.inject(drive, attack=kind, start=10, duration=2).frames
    assert (np.diff(frames.time) / 1e9 >= 0.98 * seconds_on_bus(frames.flags, frames.length, 500_000)[1:]).all()
    assert (frames.time % 1000 == 0).all()
    assert ((frames.id[during(frames, 10.1, 12)] > 0).mean() < 0.01) == (kind == "flood")


@pytest.mark.parametrize("tick", [1_000_000, 2_000_000])
def test_forged_frames_carry_the_loggers_habits(drive, tick):
    stamps = drive.time // tick * tick
    place = np.arange(len(drive)) - np.searchsorted(stamps, stamps)
    for times in (stamps, stamps + 1000 * place):  # a coarse clock; a logger that stamps in batches
        injected = axlewatch.inject(replace(drive, time=times), attack="id-fuzzing", start=10, duration=5)
        assert (injected.frames.time[injected.labels] % tick <= 1000 * (place.max() + 4)).mean() > 0.95
        assert (np.diff(injected.frames.time) >= 0).all()


@pytest.mark.parametrize("can_id", [0x0C4, 0x110, 0x1A0, 0x1C0, 0x230])
@pytest.mark.parametrize("kind", ["masquerade-playback", "masquerade-extreme"])
def test_repair_leaves_counters_and_checksums_valid(model, drive, kind, can_id):
    def broken(repair):
        frames = axlewatch.inject(drive, attack=kind, ids=[can_id], repair=repair).frames
        return {r for i in scanned(frames, model)[0].incidents for r in i.evidence["reasons"] if r.startswith("broken")}

    assert broken(True) == set()
    assert kind != "masquerade-extreme" or broken(False) == {"broken-checksum"}


@pytest.mark.parametrize("kind", ["fabrication", "replay", "payload-fuzzing", "suspension"])
def test_injected_attacks_are_found(model, drive, kind):
    assert [ids for _, *ids in found(axlewatch.inject(drive, attack=kind, ids=[0x1A0]).frames, model)] == [["0x1A0"]]


def test_what_cannot_be_injected_is_refused(drive_log, tmp_path):
    before = drive_log.read_bytes()
    (link := tmp_path / "link.log").symlink_to(drive_log)
    for options, cause in [
        ({"output": link, "attack": "flood"}, "also an input"),
        ({"attack": "kidnap"}, "no attack is called"),
        ({"attack": "flood", "start": 99}, "within the capture"),
        ({"attack": "flood", "rate": 1e9}, "at most"),
        ({"attack": "replay", "ids": [0x7AB]}, "0x7AB is not sent"),
        ({"attack": "masquerade-playback", "start": 1}, "as much of"),
    ]:
        with pytest.raises(InputError, match=cause):
            axlewatch.inject(drive_log, **options)
    assert drive_log.read_bytes() == before


def test_a_second_attack_keeps_the_labels_of_the_first(drive_log, tmp_path):
    first = axlewatch.inject(drive_log, tmp_path / "one.log", attack="fabrication", ids=[0x1B0], start=5, duration=2)
    both = axlewatch.inject(tmp_path / "one.log", attack="flood", start=20, duration=1)
    forged = both.frames.id[both.labels]
    assert (set(forged), (forged == 0x1B0).sum(), both.frames.flags.max()) == ({0, 0x1B0}, first.labels.sum(), 0)
