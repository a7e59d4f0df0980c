import contextlib

import can
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from axlewatch import Frames, InputError, LogReader, read_frames
from axlewatch.can.frames import EXTENDED, FD, LENGTH_OF_CODE, REMOTE
from log_formats import FORMATS, TEXT_FORMATS, written
from support import rows, sent, write_log


@st.composite
def captures(draw, kinds, tick=1000):
    frames = Frames.zeros(draw(st.integers(1, 12)), 64)
    time = draw(st.integers(1, 10**12 // tick)) * tick
    for row in range(len(frames)):
        time += draw(st.integers(1, 10**10 // tick)) * tick
        flags = draw(st.sampled_from(kinds))
        length = draw(st.sampled_from(LENGTH_OF_CODE.tolist()[: 16 if flags & FD else 9]))
        frames.time[row], frames.flags[row], frames.length[row] = time, flags, length
        frames.id[row] = draw(st.integers(0, 0x1FFFFFFF if flags & EXTENDED else 0x7FF))
        if not flags & REMOTE:
            frames.payload[row, :length] = list(draw(st.binary(min_size=length, max_size=length)))
    return frames


@pytest.mark.filterwarnings("ignore:.*its numbers were read as")
@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=30)
@given(st.data())
def test_every_format_round_trips(tmp_path, name, data):
    frames = data.draw(captures(FORMATS[name].kinds, FORMATS[name].tick))
    read = read_frames(written(name, frames, tmp_path))
    assert [row[2:] for row in rows(read)] == [row[2:] for row in rows(frames)]
    # python-can's writers count from the first frame, and go through floats.
    assert np.diff(read.time) == pytest.approx(np.diff(frames.time), abs=FORMATS[name].tick // 2)


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=25)
@given(st.floats(0, 1))
def test_a_cut_file_gives_a_beginning_and_no_frame_of_its_own(drive, tmp_path, name, share):
    path = written(name, drive[:150], tmp_path)
    whole, content = rows(read_frames(path)), path.read_bytes()
    path.write_bytes(content := content[: round(share * len(content))])
    reader = LogReader(path)
    with contextlib.suppress(InputError):
        read = [row[2:] for batch in reader for row in rows(batch)]
        assert read == [row[2:] for row in whole[: len(read)]]
        at_a_record = reader.is_text or "pcap" in name  # these do not say how long they are
        assert reader.notices or len(read) == len(whole) or at_a_record


@pytest.mark.parametrize("name", TEXT_FORMATS)
@pytest.mark.parametrize("first", [True, False])
def test_no_cut_in_a_last_line_makes_up_a_frame(tmp_path, name, first):
    count = 1 if first and name not in ("candump", "crtd") else 3  # in these, only earlier frames tell the length
    path = written(name, sent(0x1C0, [1.5, 2.5, 3.5][:count], "0000D00719080604"), tmp_path)
    whole, content = rows(read_frames(path))[0][2:], path.read_bytes()
    for lost in range(1, min(70, len(content))):
        path.write_bytes(content[:-lost])
        with contextlib.suppress(InputError):
            assert {row[2:] for batch in LogReader(path) for row in rows(batch)} <= {whole}, content[:-lost]


@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_a_whole_last_line_that_ends_in_zero_needs_no_line_break(tmp_path, name):
    path = written(name, sent(0x1C0, [1.5, 2.5, 3.5], "0000D00719080600"), tmp_path)
    path.write_bytes(path.read_bytes().rstrip(b"\r\n"))
    assert len(read_frames(path)) == 3


@given(captures((0, EXTENDED, FD)))
def test_python_can_reads_the_same_frames(tmp_path, frames):
    path = write_log(frames, tmp_path / "a.log")
    theirs = [(m.arbitration_id, m.is_extended_id, m.is_fd, bytes(m.data).rstrip(b"\0")) for m in can.LogReader(path)]
    assert theirs == [(r[2], bool(r[3] & EXTENDED), bool(r[3] & FD), r[5]) for r in rows(read_frames(path))]


@given(
    captures((0,)),
    st.sampled_from(",;\t|"),
    st.permutations(range(4)),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([str.upper, str.lower]),
    st.booleans(),
)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, frames, separator, order, newline, case, quoted):
    table = [("Timestamp", "ID", "DLC", "Data")]
    for time, _, can_id, _, length, payload in rows(frames):
        seconds = f"{time // 10**9}{',' if separator != ',' or quoted else '.'}{time % 10**9:09}"
        table.append((seconds, f"0x{can_id:x}", str(length), payload.ljust(length, b"\0").hex(" ")))
    lines = [separator.join(f'"{row[i]}"' if quoted else row[i] for i in order) for row in table]
    (path := tmp_path / "log").write_bytes(case(newline.join(["A title", *lines, separator * 3, ""])).encode())
    assert rows(read_frames(path)) == rows(frames)


@given(st.integers(1, 300_000))
def test_block_size_does_not_matter(drive, drive_log, block_bytes):
    frames = Frames.join(list(LogReader(drive_log, block_bytes=max(block_bytes, 2000))))
    assert np.array_equal(frames.time, drive.time)
    assert np.array_equal(frames.payload, drive.payload)


SAMPLES = [
    b"(1.0) can0 123##1AABB\n(2020-01-01 00:00:00.5)  can0  123  [2]  AA BB\n" * 2,
    b'time,id,dlc,data\n1.0e-1,"0x123",2,AA BB\n' + b"1.5,124,1,CC\n" * 2,
    b";$FILEVERSION=2.0\n;$STARTTIME=44548.6\n1 1.0 FD 0123 Rx 12" + b" 11" * 12 + b"\n2 2.0 RR 0123 Rx 1\n",
    b"1.0,can0,123,1,01010101\n" * 3,
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(
    st.sampled_from(SAMPLES),
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 9), st.text('0189aFxeR#.,-:[]() "\n', max_size=30))),
)
def test_damaged_text_gives_valid_frames_or_a_clear_error(tmp_path, text, edits):
    for at, removed, inserted in edits:
        text = text[:at] + inserted.encode() + text[at + removed :]
    (path := tmp_path / "log").write_bytes(text)
    with contextlib.suppress(InputError):
        frames = read_frames(path).checked()
        assert not (frames.payload * (np.arange(frames.payload.shape[1]) >= frames.length[:, None])).any()
        assert len(frames) <= len(text.splitlines())
