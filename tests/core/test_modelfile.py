import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import axlewatch
from axlewatch import InputError, load_model, save_model
from axlewatch.can.simulator import Attack, simulate
from axlewatch.core.files import replacing
from support import found


def rewritten(source, target, name, content):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        for member in old.namelist():
            new.writestr(member, content if member == name else old.read(member))
    return target


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def test_a_model_survives_a_round_trip_byte_for_byte(model_file, tmp_path):
    save_model(load_model(model_file), tmp_path / "again.axle")
    assert (tmp_path / "again.axle").read_bytes() == model_file.read_bytes()


def test_a_newer_model_asks_for_an_upgrade(model_file, tmp_path):
    manifest = json.dumps({"format": "axlewatch-model", "version": 99})
    with pytest.raises(InputError, match="format 99 is newer"):
        load_model(rewritten(model_file, tmp_path / "m", "manifest.json", manifest))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("manifest.json", b"[" * 100_000),
        ("manifest.json", b"[]"),
        ("streams/bus.npy", npy(np.full(13, 200, np.uint8))),
        ("streams/counter_byte.npy", npy(np.full((13, 3), 63, np.uint8))),
        ("streams/period.npy", npy(np.array([print] * 13, object))),
        ("step_costs.npy", npy(np.zeros(3, np.uint8))),
    ],
    ids=range(6),
)
def test_a_model_with_impossible_content_is_refused(model_file, tmp_path, name, content):
    with pytest.raises(InputError, match="damaged"):
        load_model(rewritten(model_file, tmp_path / "m", name, content))


@given(st.data())
def test_a_flipped_byte_is_refused_or_harmless(model_file, tmp_path, data):
    content = bytearray(model_file.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    (path := tmp_path / "m").write_bytes(content)
    try:
        save_model(load_model(path), path)
    except InputError:
        return
    assert path.read_bytes() == model_file.read_bytes()


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "m").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [(file.name, file.read_bytes()) for file in tmp_path.iterdir()] == [("m", b"old")]


def test_a_model_stored_in_format_1_still_opens_whole():
    """The file holds a minute of the simulated car. It must never be regenerated."""
    model = load_model(Path(__file__).parents[1] / "data" / "format-1.axle")
    assert (len(model.streams), model.bitrate, set(model.context)) == (12, 500_000, {"speed", "braking", "steering"})
    assert min(len(model.signals.pairs), len(model.fingerprints), len(model.nodes)) > 0
    frames = simulate(30, "town", [Attack("fabrication", 10, 5, 0x1A0)], seed=22).frames
    assert found(frames, model) == [("fabrication", "0x1A0")]


def test_a_hardened_model_with_gtt_rgf_in_format_1_still_opens_whole():
    """This file and the next must never be regenerated either."""
    model = load_model(Path(__file__).parents[1] / "data" / "format-1-gtt-rgf.axle")
    assert (
        min(len(model.network.edges), len(model.paces), len(model.previous), model.signals.rows["strictness"].sum()) > 0
    )
    frames = simulate(30, "town", [Attack("fabrication", 10, 5, 0x1A0)], seed=22).frames
    [incident] = axlewatch.scan(frames, model).incidents
    assert (incident.evidence["network"]["ids"][0], incident.evidence["network"]["ors"] > 0.3) == ("0x1A0", True)


def test_a_v2x_model_in_format_1_still_opens_whole(tmp_path):
    model = axlewatch.V2xModel.load(Path(__file__).parents[1] / "data" / "format-1-v2x.axle")
    assert (model.name, model.classes, model.reference.limit > 0) == ("gtt-rgf", (0, 1, 4, 7), True)
    axlewatch.v2x_simulate(tmp_path / "run", seconds=40, attacks=[4], receivers=3, seed=5)
    assert {
        each.evidence["network"]["family"] for each in axlewatch.v2x_scan(tmp_path / "run", model).misbehaviour
    } == {4}
