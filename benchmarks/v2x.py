"""The speed of the V2X checks, of `v2x scan` beside json.loads in the same run, and of `v2x watch`.

AXLEWATCH_DATA=... python benchmarks/v2x.py [--seconds 30]
"""

import json
import os
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import axlewatch
from axlewatch.v2x.formats.reader import logs_in
from axlewatch.v2x.tracker import Tracker
from harness import command, parser_for, show, sized

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from beacons import bsm_frame

RATE, SENDERS = 10_000, 1000


def scanning(archives: list[Path], folder: Path) -> None:
    for archive in archives:
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
    logs = [log.messages for log in logs_in(folder, [])]
    count = sum(map(len, logs))
    lines = [line for path in folder.rglob("JSONlog*") for line in path.read_text().splitlines()]
    axlewatch.v2x_scan(next(folder.iterdir()))
    began = time.perf_counter()
    for line in lines:
        json.loads(line)
    show(f"json.loads over {len(lines):,} lines", time.perf_counter() - began)
    show(f"axlewatch v2x scan, {count:,} messages", *command("v2x", "scan", folder), count)
    show("the same with --pool", *command("v2x", "scan", folder, "--pool"), count)
    show("the same from the archives", *command("v2x", "scan", *archives), count)
    show("axlewatch v2x scan, one log", *command("v2x", "scan", next(folder.rglob("JSONlog-0-*"))))
    began = time.perf_counter()
    for messages in logs:
        Tracker(1, False, len(set(messages["sender"].tolist()))).judge(messages)
    show("the checks alone, on one core", time.perf_counter() - began, frames=count)


def watching(seconds: int) -> None:
    line = [sys.executable, "-m", "axlewatch", "v2x", "watch", "--port", "0", "--position", "48", "9"]
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        port = int(next(each for each in process.stderr if "listening" in each).split("port ")[1].split(";")[0])
        radio, began = socket.socket(type=socket.SOCK_DGRAM), time.time()
        for number in range(seconds * RATE):
            if number % 10 == 0:
                time.sleep(max(0, began + number / RATE - time.time()))
            sender, mark = number % SENDERS, round(time.time() * 1000) % 60_000
            frame = bsm_frame(sender, mark, 480_000_000 + sender // 32 * 900, 90_000_000 + sender % 32 * 900, 0)
            radio.sendto(frame, ("127.0.0.1", port))
        print(f"sent {seconds * RATE:,} BSMs over UDP in {time.time() - began:.1f} s")
        process.send_signal(signal.SIGTERM)
        print(process.stderr.read(), end="")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--seconds", type=int, default=30)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scanning(sorted(Path(os.environ["AXLEWATCH_DATA"], "v2x/veremi").glob(sized("*", "Small1A1.*"))), Path(scratch))
    watching(sized(options.seconds, 1))
