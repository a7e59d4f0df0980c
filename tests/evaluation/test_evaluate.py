import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import axlewatch
from axlewatch import InputError
from axlewatch.can.simulator import Attack, simulate
from axlewatch.core.statistics import ranking_scores
from support import rows, shifted, write_log

FORGED = bytes.fromhex("595945450000FFFF")


@given(st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=2, max_size=40))
def test_ranking_scores_agree_with_scikit_learn(pairs):
    scores, attack = np.array([*pairs, (2, 0), (3, 1)]).T
    theirs = metrics.roc_auc_score(attack, scores), metrics.average_precision_score(attack, scores)
    assert ranking_scores(scores, attack > 0) == pytest.approx(theirs)


@pytest.fixture(scope="module")
def attacked():
    return simulate(30, "town", [Attack("fabrication", 20, 5, 0x1B0, FORGED)], seed=4)


def write_table(path, drive, header, line):
    table = zip(rows(drive.frames), drive.attack, strict=True)
    lines = [line(row[0] / 1e9, row[2], row[5].ljust(row[4], b"\0"), label) for row, label in table]
    path.write_text("\n".join([*header, *lines, ""]))


LAYOUTS = {
    "Car-Hacking": ([], lambda t, i, d, y: f"{t:.6f},{i:04x},{len(d)},{d.hex(',')},{'T' if y else 'R'}"),
    "Survival": ([], lambda t, i, d, y: f"{t:.6f},{i:04x},{len(d)},{d.hex(' ')},{'T' if y else 'R'}"),
    "CrySyS": ([], lambda t, i, d, y: f"({t:.6f}) can0 {i:03x}#{d.hex()} {1 if y else False}\tFalse"),
    "DAGA": (
        ["timestamp,CAN_ID,DLC,PAYLOAD_HEX,ANOMALY"],
        lambda t, i, d, y: f"{t:.6f},{i:X},{8 * len(d)},{d.hex()},{y}",
    ),
    "a user's": (["Label;Time;ID;Data"], lambda t, i, d, y: f"{'spoof' if y else 'normal'};{t:.6f};0x{i:x};{d.hex()}"),
    "quoted": (["Note,Time,ID,Data,Label"], lambda t, i, d, y: f'"a, ""b""",{t:.6f},0x{i:x},{d.hex()},"{y}"'),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_labels_are_found_in_each_layout(attacked, drive_log, tmp_path, layout):
    shutil.copy(drive_log, tmp_path / "clean.log")
    write_table(tmp_path / "spoofing.csv", attacked, *LAYOUTS[layout])
    row, clean = axlewatch.evaluate(tmp_path, ["axlewatch"]).rows
    assert (row.attack, row.learned_from, row.episodes, row.episode_recall) == ("spoofing", ["clean"], 1, 1)
    assert min(row.f1, row.auroc, row.pr_auc) > 0.98
    assert row.time_to_detect < 0.04
    assert (clean.false_incidents, round(clean.clean_minutes * 60)) == (0, 16)
    assert clean.false_per_hour_bound == pytest.approx(2.996 * 3600 / 16, rel=0.01)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_broken_line_cannot_make_labels_slip(attacked, drive_log, tmp_path, layout):
    write_table(path := tmp_path / "a.csv", attacked, *LAYOUTS[layout])
    lines = path.read_text().splitlines()
    path.write_text("\n".join([*lines[:9000], "garbage", *lines[9000:], ""]))
    with pytest.raises(InputError, match="labels would slip"):
        axlewatch.evaluate(path, ["rules"], baseline=[drive_log])


def test_roads_published_layout(attacked, drive, tmp_path):
    for folder, name, frames in (("ambient", "ambient_drive", drive), ("attacks", "wheel_attack_1", attacked.frames)):
        (tmp_path / folder).mkdir()
        write_log(shifted(frames, 1e9), tmp_path / folder / f"{name}.log")
    entry = {"injection_id": "0x1b0", "injection_data_str": "5959XXXX0000FFFF", "injection_interval": [19.9, 25]}
    (tmp_path / "attacks" / "capture_metadata.json").write_text(json.dumps({"wheel_attack_1": entry}))
    row = axlewatch.evaluate(tmp_path, ["axlewatch"]).rows[0]
    assert (row.learned_from, row.recall) == (["ambient_drive"], 1)


def test_a_shared_background_is_split_by_time_or_refused(drive, drive_log, tmp_path):
    write_log(shifted(drive, 5000), tmp_path / "under another name and clock.log")
    axlewatch.inject(drive_log, tmp_path / "attack.log", attack="fabrication", start=30, duration=5)
    row = axlewatch.evaluate(tmp_path, ["rules"]).rows[0]
    assert row.learned_from == ["under another name and clock to 24.0 s"]
    with pytest.raises(InputError, match="shares traffic"):
        axlewatch.evaluate(tmp_path / "attack.log", ["rules"], baseline=[drive_log])


def test_a_threshold_comes_from_unfitted_clean_traffic_alone(attacked, drive_log, tmp_path):
    calls = []

    class FirstByte:
        def fit(self, captures):
            calls.append(("fit", captures[0].time[-1] // 10**9))

        def score(self, frames):
            calls.append(("score", frames.time[0] // 10**9, len(frames) == len(attacked.frames)))
            return (frames.id == 0x1B0) * frames.payload[:, 0]

    write_table(tmp_path / "a.csv", attacked, *LAYOUTS["DAGA"])
    [row] = axlewatch.evaluate(tmp_path / "a.csv", {"first byte": FirstByte}, baseline=[drive_log]).rows
    assert calls == [("fit", 32), ("score", 32, False), ("score", 0, True)]
    assert row.recall == 1


def test_the_example_plugs_in_by_entry_point_beside_the_baselines(attacked, drive_log, tmp_path, monkeypatch):
    import tomllib

    example = Path(__file__).parents[2] / "examples" / "hamming_detector"
    [(group, points)] = tomllib.loads((example / "pyproject.toml").read_text())["project"]["entry-points"].items()
    (info := tmp_path / "example-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Name: example\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nhamming = {points['hamming']}\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(example)
    write_table(tmp_path / "a.csv", attacked, *LAYOUTS["DAGA"])
    found = axlewatch.evaluate(tmp_path / "a.csv", ["hamming", "rules", "isolation-forest"], baseline=[drive_log]).rows
    assert [(row.detector, row.episodes) for row in found] == [("hamming", 1), ("rules", 1), ("isolation-forest", 1)]
    assert (found[1].recall, found[2].auroc > 0.7) == (1, True)
    with pytest.raises(InputError, match=r"choose from .*hamming"):
        axlewatch.evaluate(tmp_path / "a.csv", ["nonesuch"])


def test_injected_attacks_are_reported_as_such(drive_log):
    found = {row.attack: row for row in axlewatch.evaluate(drive_log, ["axlewatch"], inject=2).rows}
    assert (found["suspension"].data, found["suspension"].episodes, found["suspension"].f1) == ("injected", 2, None)
    assert found["fabrication"].episode_recall == 1
