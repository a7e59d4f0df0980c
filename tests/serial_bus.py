"""The far end of a serial-line adapter: a pseudo-terminal that frames are played into."""

import os
import subprocess
import sys
import time
import tty

import numpy as np

from axlewatch.can.frames import CODE_OF_LENGTH, EXTENDED, FD, REMOTE

AXLEWATCH = [sys.executable, "-m", "axlewatch"]


def slcan_line(can_id, flags, length, payload):
    letter = "r" if flags & REMOTE else "d" if flags & FD else "t"
    head = f"{letter.upper()}{can_id:08X}" if flags & EXTENDED else f"{letter}{can_id:03X}"
    return f"{head}{CODE_OF_LENGTH[length]:X}{'' if flags & REMOTE else payload[:length].hex()}\r".encode()


def slcan_lines(frames):
    columns = frames.id.tolist(), frames.flags.tolist(), frames.length.tolist(), map(bytes, frames.payload)
    return list(map(slcan_line, *columns, strict=True))


class SerialBus:
    def __init__(self, link):
        self.link = link
        self.plug_in()

    def plug_in(self):
        self.master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.link.symlink_to(os.ttyname(self._slave))

    def unplug(self):
        self.link.unlink()
        os.close(self.master)
        os.close(self._slave)

    def commands(self):
        return os.read(self.master, 1000).decode().split()

    def write(self, data):
        while data:
            data = data[os.write(self.master, data) :]

    def play(self, frames):
        lines, due, sent = slcan_lines(frames), np.maximum.accumulate(frames.time - frames.time[0]) / 1e9, 0
        began = time.perf_counter()
        while sent < len(lines):
            time.sleep(max(0, due[sent] - (time.perf_counter() - began)))
            ready = max(sent + 1, int(due.searchsorted(time.perf_counter() - began)))
            self.write(b"".join(lines[sent:ready]))
            sent = ready


def start_watch(*arguments, channels=()):
    """Returns once the watch has said that it listens on each channel."""
    line = [*AXLEWATCH, "watch", "--format", "jsonl", *map(str, arguments)]
    process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    for _ in channels:
        assert any("listening on" in notice for notice in iter(process.stderr.readline, ""))
    return process


def watch_serial(model, *buses, more=()):
    channels = [word for bus in buses for word in ("-c", bus.link)]
    return start_watch("-m", model, "-i", "slcan", *channels, "--option", "sleep_after_open=0", *more, channels=buses)
