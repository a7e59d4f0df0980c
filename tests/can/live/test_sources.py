import socket
import time
from itertools import pairwise
from types import SimpleNamespace

import can
import pytest
from hypothesis import given
from hypothesis import strategies as st

from axlewatch.can.frames import BUS_ERROR, ERROR, EXTENDED, FD, LENGTH_OF_CODE, REMOTE
from axlewatch.can.live.adapter import Adapter
from axlewatch.can.live.slcan import SlcanLines
from axlewatch.can.live.source import unpacked
from axlewatch.core.socket_queue import SocketQueue
from serial_bus import SerialBus, slcan_line, slcan_lines
from support import rows


@st.composite
def frame(draw):
    flags = draw(st.sampled_from([0, REMOTE, FD])) | draw(st.sampled_from([0, EXTENDED]))
    length = draw(st.sampled_from(LENGTH_OF_CODE[: 16 if flags & FD else 9].tolist()))
    data = b"" if flags & REMOTE else draw(st.binary(min_size=length, max_size=length))
    return draw(st.integers(0, 0x1FFFFFFF if flags & EXTENDED else 0x7FF)), flags, length, data


def parsed(data, cuts=()):
    lines, packed, garbled = SlcanLines(), [], 0
    for start, end in pairwise([0, *sorted(cuts), len(data)]):
        frames, bad = lines.parse(data[start:end], 0)
        packed, garbled = packed + frames, garbled + bad
    return [row[2:] for row in rows(unpacked(packed, "bus").checked())], garbled


@given(st.lists(frame(), max_size=8), st.lists(st.integers(0, 300), max_size=5), st.sampled_from([b"", b"\a", b"z\r"]))
def test_slcan_lines_give_their_frames_however_they_are_cut(frames, cuts, answer):
    data = b"".join(answer + slcan_line(*each) for each in frames)
    assert parsed(data, cuts) == ([(*each[:3], each[3].rstrip(b"\0")) for each in frames], 0)


@given(st.text("tTrRdDbx0128F\xff\0", max_size=400), st.lists(st.integers(0, 400), max_size=4))
def test_garbage_costs_one_line_and_no_more(garbage, cuts):
    frames, garbled = parsed(b"?" + garbage.encode("latin-1") + b"\rt1231AB\r", cuts)
    assert (frames, garbled) == ([(0x123, 0, 1, b"\xab")], 1)


def test_slcan_agrees_with_python_can(drive, tmp_path):
    wire = SerialBus(tmp_path / "tty")
    data = b"".join(slcan_lines(drive[:100])) + b"R1234567F3\rt0012ABCD1F40\r"
    with can.Bus(str(wire.link), "slcan", sleep_after_open=0) as bus:
        wire.write(data)
        theirs = [(m.arbitration_id, m.dlc, bytes(m.data).rstrip(b"\0")) for m in iter(lambda: bus.recv(0.2), None)]
    assert [(can_id, length, payload) for can_id, _, length, payload in parsed(data)[0]] == theirs


def test_odd_messages_become_frames():
    adapter = Adapter("virtual", "odd", {})
    adapter.open()
    with can.Bus("odd", "virtual", preserve_timestamps=True) as bus:
        bus.send(can.Message(float("nan"), 2**32 - 1, data=bytes(range(1, 101))))
        bus.send(can.Message(5.000001, 0x900, is_extended_id=False, is_remote_frame=True, dlc=99))
        bus.send(can.Message(6, is_error_frame=True))
    first, second, third = rows(adapter.read().frames.checked())
    adapter.close()
    assert (abs(first[0] - time.time_ns()) < 60e9, *first[2:5]) == (True, 0x1FFFFFFF, EXTENDED | FD, 64)
    assert (second[0], *second[2:5]) == (5_000_001_000, 0x900, EXTENDED | REMOTE, 8)
    assert third[2:4] == (BUS_ERROR, ERROR)


@pytest.mark.parametrize("interface", ["pcan", "vector", "kvaser"])
def test_listen_only_cannot_be_turned_off(interface, monkeypatch):
    opened = []
    monkeypatch.setattr(can, "Bus", lambda **options: opened.append(options))
    assert Adapter(interface, "0", {"listen_only": False}).open() == []
    assert "acknowledges" in Adapter("ixxat", "0", {}).open()[0]
    assert [options["listen_only"] for options in opened] == [True, False]


def test_one_driver_error_is_a_loss_and_many_are_a_lost_adapter(monkeypatch):
    def overrun(timeout):
        raise can.CanOperationError("overrun")

    monkeypatch.setattr(can, "Bus", lambda **options: SimpleNamespace(recv=overrun))
    adapter = Adapter("pcan", "0", {})
    adapter.open()
    assert adapter.read().lost == 1
    with pytest.raises(can.CanOperationError):
        for _ in range(100):
            adapter.read()


def test_what_the_kernel_drops_is_counted():
    with socket.socket(type=socket.SOCK_DGRAM) as receiver, socket.socket(type=socket.SOCK_DGRAM) as sender:
        receiver.bind(("127.0.0.1", 0))
        queue = SocketQueue(receiver)
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        receiver.settimeout(0.2)
        for _ in range(200):
            sender.sendto(bytes(16), receiver.getsockname())
        received = 0
        with pytest.raises(TimeoutError):
            while receiver.recv(16):
                received += 1
        assert (queue.newly_dropped(), queue.newly_dropped()) == (200 - received, 0)
        assert received < 200
