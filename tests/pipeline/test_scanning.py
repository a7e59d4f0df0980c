import csv
from dataclasses import replace

import numpy as np
import pytest

import axlewatch
from axlewatch import InputError
from axlewatch.can.simulator import Attack, simulate
from axlewatch.outputs import frames_csv
from support import during, every, found, merged, scanned, sent, write_log


def two_buses(first, second, names):
    return replace(merged(first, replace(second, bus=second.bus + 1)), buses=names)


def test_the_same_id_on_two_buses_is_two_streams_matched_by_content(drive):
    other = merged(sent(0x110, every(0.05, 0, 40), "0102"), sent(0x666, every(0.02, 0, 40)))
    model = axlewatch.learn(two_buses(drive, other, ("can0", "can1"))).model
    assert found(two_buses(other, drive, ("can0", "can1")), model) == []
    attacked = merged(other, sent(0x110, every(0.05, 10.02, 15), "FFFF"))
    [incident] = axlewatch.scan(two_buses(attacked, drive, ("body", "drive")), model).incidents
    assert (incident.bus, incident.ids) == ("body", ("0x110",))


def test_a_bus_that_the_model_lacks_is_reported(model, drive):
    result = axlewatch.scan(two_buses(sent(0x666, every(0.02, 0, 40)), drive, ("can0", "can1")), model)
    assert result.incidents == []
    assert "no bus like can0" in result.notices[0]


def test_another_car_is_refused_but_a_sleepy_or_flooded_one_is_not(model, drive):
    with pytest.raises(InputError, match="another car"):
        axlewatch.scan(replace(drive, id=np.where(drive.id == 0x110, drive.id, drive.id + 1)), model)
    assert found(drive[np.isin(drive.id, [0x3A0, 0x510])], model) == []
    assert found(sent(0, every(0.00025, 0, 10)), model) == [("flood", "0x000")]
    assert found(simulate(20, attacks=[Attack("fuzzing", 0, 20, rate=3500)]).frames, model)[0][0] == "fuzzing"


def test_learn_first_scans_only_what_follows():
    frames = simulate(90, attacks=[Attack("flood", 10, 1), Attack("fabrication", 70, 5, 0x1B0)], seed=5).frames
    result = axlewatch.scan(frames, learn_first=60)
    assert [incident.ids for incident in result.incidents] == [("0x1B0",)]
    assert "not learned from 10.000 on" in result.notices[0]
    with pytest.raises(InputError, match="nothing would be left"):
        axlewatch.scan(frames, learn_first=100)


def test_frames_csv_has_every_frame_in_order_with_late_blame(model, tmp_path, monkeypatch):
    monkeypatch.setattr(frames_csv, "LOOK_BACK_FRAMES", 5000)
    frames = merged(simulate(120, seed=3).frames, sent(0x600, every(0.1, 50, 60)))
    log = write_log(replace(frames, buses=("=cmd",)), tmp_path / "a.log")
    axlewatch.scan([log, log], model, frames=tmp_path / "frames.csv")
    with (tmp_path / "frames.csv").open() as stream:
        header, *table = csv.reader(stream)
    _, flagged, scores = scanned(frames, model)
    assert header == ["time", "bus", "id", "score", "flagged"]
    assert [(row[0], row[1], int(row[2], 16)) for row in table] == 2 * [
        (f"{time / 1e9:.6f}", "'=cmd", can_id) for time, can_id in zip(frames.time, frames.id, strict=True)
    ]
    assert [row[4] == "1" for row in table] == 2 * flagged.tolist() == 2 * (frames.id == 0x600).tolist()
    assert np.allclose([float(row[3]) for row in table[: len(frames)]], scores, atol=1e-6)


def test_labels_in_a_file_change_nothing(model, drive, tmp_path):
    lines = write_log(drive[during(drive, 0, 10)], tmp_path / "a.log").read_text().splitlines()
    plain = axlewatch.scan(tmp_path / "a.log", model)
    (tmp_path / "a.log").write_text("".join(f"{line} 1\tTrue\n" for line in lines))
    assert axlewatch.scan(tmp_path / "a.log", model) == plain


def test_bus_load_needs_the_bit_rate():
    frames = sent(0x100, every(0.001, 0, 5))
    assert axlewatch.inspect(frames).buses[0].load is None
    assert axlewatch.inspect(frames, bitrate=500_000).buses[0].load == pytest.approx(111 / 500, abs=1e-3)
