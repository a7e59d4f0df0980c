import contextlib
import json
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axlewatch import Columns, InputError
from axlewatch.v2x.formats import veremi
from axlewatch.v2x.formats.envelopes import from_packet
from axlewatch.v2x.formats.fields import UnreadableError
from axlewatch.v2x.formats.reader import logs_in
from axlewatch.v2x.messages import OUT_OF_RANGE, sender_text
from axlewatch.v2x.plane import Plane
from beacons import UNSECURED, WSMP, bsm_frame, enveloped, proofs, samples


def read(path, **options):
    notices = []
    [log] = logs_in(path, notices, Columns(**options))
    return log.messages, notices


@given(
    st.integers(0, 2**32 - 1),
    st.integers(1, 9 * 10**8),
    st.integers(-(18 * 10**8) + 1, 18 * 10**8),
    st.integers(0, 8190),
    st.integers(0, 3),
)
def test_a_bsm_in_each_envelope(sender, latitude, longitude, speed, depth):
    data = bsm_frame(sender, 59_900, latitude, longitude, speed, 7200)
    data = enveloped(UNSECURED, data) if depth else data
    data = b"\x03\x81\x00\x40" + data + bytes(70) if depth > 1 else data
    row = from_packet(enveloped(WSMP, data) if depth > 2 else data, 120.05)
    assert sender_text(row["sender"], {}) == f"{sender:08X}"
    assert [row[name] for name in ("sent", "y", "x", "vx")] == pytest.approx(
        [119.9, latitude / 1e7, longitude / 1e7, speed / 50]
    )


def test_unavailable_is_not_a_number_and_out_of_range_is_marked():
    row = from_packet(bsm_frame(1, 65_535, 900_000_001, 1_800_000_001, 8191, 28_800, 2001), 7)
    assert (row["sent"], {"x", "vx", "acceleration"} & set(row), row["flags"] & OUT_OF_RANGE) == (7, set(), 0)
    assert from_packet(bsm_frame(1, 0, 1, 1, acceleration=2002), 0)["flags"] & OUT_OF_RANGE


@given(
    st.sampled_from([b"", b"\0\x14", b"\3\0", b"\3\x81\0\x40", b"\2\2", b"\x11\0\0\0\x20\x50", b"\x12\0\0\0\3\x80"]),
    st.binary(max_size=90),
)
def test_any_packet_is_read_or_counted(head, rest):
    with contextlib.suppress(UnreadableError):
        assert np.isfinite(from_packet(head + rest, 1e9)["sent"])


@given(
    st.lists(st.floats(-1e15, 1e15).filter(lambda x: not 0 < abs(x) < 1e-200), min_size=4, max_size=4),
    st.sampled_from([(",", ":"), (", ", ": ")]),
)
def test_veremi_numbers_agree_with_json(numbers, separators):
    line = json.dumps(
        {"type": 3, "note": "pos", "pos": [*numbers[:2], 9], "RSSI": numbers[2], "rcvTime": numbers[3]},
        separators=separators,
    )
    row, at = veremi.lines_of(line.encode())[0], veremi.COLUMN
    assert row[[at["pos"], at["pos"] + 1, at["RSSI"], at["rcvTime"]]] == pytest.approx(numbers, rel=1e-14)


@given(st.text('{}[]":,.-+eE019 \ntypos', max_size=60))
def test_any_text_keeps_its_lines(text):
    lines = veremi.lines_of(text.encode() + b'\n{"type":2,"pos":[1,2]}')
    assert (len(lines), lines[-1, 0]) == (text.count("\n") + 2, 2)


@pytest.mark.parametrize(("layout", "content"), samples().items(), ids=samples())
def test_a_layout_is_known_by_its_content(layout, content, tmp_path):
    (tmp_path / "log").write_bytes(content)
    [log] = logs_in(tmp_path / "log", notices := [])
    assert (log.format, len(log.messages), notices) == (layout.replace("pcapng", "pcap"), 2, [])


def test_a_veremi_log_with_a_broken_line(tmp_path):
    fix = '{"type":2,"rcvTime":1.0,"pos":[10,20,0],"spd":[2,0,0]}\r\n\r\n'
    beacon = (
        '{"type":3,"rcvTime":1.5,"sender":7,"senderPseudo":107,"messageID":5,"pos":[1,2,0],"spd":[3,4,0],"RSSI":1e-9}'
    )
    (path := tmp_path / "log").write_text("\ufeff" + fix + beacon[:-5] + "\n" + beacon)
    messages, notices = read(path)
    assert messages[["sender", "own_x", "rssi", "vy"]].tolist() == [(107, 11, -90, 4)]
    assert notices == [f"{path}: left out 1: broken lines, first at line 3"]


TABLE = "time,sender,lat,lon,speed,heading\n10.5,car a,48.5,9.25,10,90\n11.5,7,48.5,9.2501,,\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (
            "\ufeffMy drive\r\n\r\n"
            + TABLE.upper()
            .replace("CAR A", "car a")
            .replace(",", ";")
            .replace(".", ",")
            .replace("\n", "\r\n;;;;;\r\n"),
            {},
        ),
        (TABLE.replace("\n", "\r"), {}),
        (TABLE.replace("48.5", "485000000").replace("9.2501", "92501000").replace("9.25", "92500000"), {}),
        (TABLE.replace("10.5", "1970-01-01 00:00:10.5").replace("11.5", "1970-01-01 00:00:11.5"), {}),
        (
            "t\twho\tB\tL\tv\theading\n10500\tcar a\t48.5\t9.25\t36\t90\n11500\t7\t48.5\t9.2501\tn/a\t\n",
            {
                "roles": {"time": "t", "sender": "who", "lat": "B", "lon": "L", "speed": "v"},
                "time_unit": "ms",
                "speed_unit": "km/h",
            },
        ),
    ],
)
def test_a_table_as_users_save_it(text, options, tmp_path):
    (tmp_path / "clean").write_text(TABLE)
    (tmp_path / "saved").write_text(text, newline="")
    (clean, _), (saved, notices) = read(tmp_path / "clean"), read(tmp_path / "saved", **options)
    for name in ("time", "sender", "x", "y", "vx"):
        np.testing.assert_allclose(saved[name], clean[name], rtol=1e-6)
    assert (notices, clean["vx"][0]) == ([], 10)


@pytest.mark.parametrize("speed", ["1000", "1e308", "inf"])
def test_an_impossible_speed_is_found_however_large(speed, tmp_path):
    (path := tmp_path / "table").write_text(f"time,sender,lat,lon,speed,heading\n1.5,7,48.5,9.25,{speed},0\n")
    [log] = logs_in(path, [])
    Plane().project(log.messages)
    assert proofs(log.messages) == {(7, "limits")}


def test_a_bad_table(tmp_path):
    (path := tmp_path / "table").write_text(TABLE + "12,7,north,9,1,1\n13,7,48,5,9,1,1\n")
    assert read(path)[1] == [f"{path}: left out 2: broken lines, first at line 4"]
    for text, cause in (
        ("a,b,c\n1,2,3", "name the sender"),
        ("sender,a,b\n1,2,3", "needs columns"),
        ("bsmTmpId,X,Y\n1,2,3", "needs columns"),
        (TABLE.replace("10.5", "1.7e12"), "--time-unit"),
    ):
        path.write_text(text)
        with pytest.raises(InputError, match=cause):
            read(path)


@pytest.mark.parametrize("name", ["bsmLogDuringEvent", "bsmTx"])
def test_bsms_agree_with_the_reference_json(name, data):
    folder = data / "v2x/wyoming-ode"
    ours = np.sort(read(folder / f"{name}.bin")[0], order=["time", "sender", "id"])
    lines = subprocess.check_output(["zcat", folder / f"{name}.json.gz"]).splitlines()
    cores = [json.loads(line)["payload"]["data"]["coreData"] for line in lines]
    wanted = {
        (c["id"], c["msgCnt"], c["secMark"]): (
            c["position"]["latitude"],
            c["position"]["longitude"],
            c["speed"],
            c["accelSet"]["accelLong"],
        )
        for c in cores
    }
    assert len(ours) == len(cores)
    for each in ours:
        key = sender_text(int(each["sender"]), {}), each["id"], round(each["sent"] * 1000) % 60_000
        assert (each["y"], each["x"], np.hypot(each["vx"], each["vy"]), each["acceleration"]) == pytest.approx(
            wanted[key], abs=1e-6
        )
    again = np.sort(read(folder / f"{name}.json.gz")[0], order=["time", "sender", "id"])
    for column in ("sent", "x", "y", "vx", "vy", "position_error"):
        np.testing.assert_allclose(np.sort(again[column]), np.sort(ours[column]), atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["CAM_Recording", "etsi-its-cam-unsecured"])
def test_cams_agree_with_tshark(name, data):
    if not shutil.which("tshark"):
        pytest.skip("tshark is not installed")
    path = data / f"v2x/etsi-cam/{name}.pcapng"
    fields = "frame.time_epoch its.stationID cam.generationDeltaTime"
    fields += " its.latitude its.longitude its.speedValue its.headingValue"
    command = ["tshark", "-r", path, "-T", "fields", "-E", "occurrence=f", *(f"-e{field}" for field in fields.split())]
    theirs, ours = np.loadtxt(subprocess.check_output(command, text=True).splitlines()), read(path)[0]
    motion = 100 * np.hypot(ours["vx"], ours["vy"]), 10 * (np.degrees(np.arctan2(ours["vx"], ours["vy"])) % 360)
    columns = ours["time"], ours["sender"], ours["id"], 1e7 * ours["y"], 1e7 * ours["x"], *motion
    np.testing.assert_allclose(np.stack(columns, axis=1), theirs, atol=0.01, rtol=0)


def test_other_and_cut_messages_are_counted_while_the_rest_go_on(data, tmp_path):
    messages, [notice] = read(data / "v2x/wyoming-ode/rxMsg_BSM_and_TIM.gz")
    assert (len(messages), "left out 150: other J2735 messages" in notice) == (243, True)
    for name, whole in (("wyoming-ode/bsmTx.bin", 15), ("etsi-cam/CAM_Recording.pcapng", 8)):
        (tmp_path / "cut").write_bytes((data / "v2x" / name).read_bytes()[:-120])
        messages, [notice] = read(tmp_path / "cut")
        assert (len(messages), "cut or damaged" in notice) == (whole, True)
