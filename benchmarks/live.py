"""Load, loss, memory and alert latency of `watch` at 20,000 frames a second. Linux only.

    python benchmarks/live.py slcan|virtual [--seconds 600] [--dashboard]

The traffic is forty simulated cars on one bus. Every 1.2 s comes a diagnostic reset, which is proof on its own, and the
clock runs from just before that frame is sent until its alert has been read. `slcan` runs the command in a second
process behind a pseudo-terminal; `virtual` calls the Python function, and leaves the sending thread's time out.
"""

import contextlib
import json
import os
import signal
import sys
import tempfile
import threading
import time
import urllib.request
from dataclasses import replace
from pathlib import Path

import can
import numpy as np

import axlewatch
from axlewatch.can.frames import EXTENDED
from axlewatch.can.simulator import simulate
from harness import parser_for, sized

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from serial_bus import SerialBus, slcan_line, watch_serial

CARS, PROBE_EVERY, STEP, PORT = sized(40, 2), 1.2, 0.0005, 8759
RESET = bytes([2, 0x11, 1, 0, 0, 0, 0, 0])


def traffic(seconds, seed):
    cars = [simulate(seconds, seed=seed + car).frames for car in range(CARS)]
    frames = axlewatch.Frames.join(
        [
            replace(own, time=own.time + 250_000 * car, id=own.id | car + 1 << 11, flags=own.flags | EXTENDED)
            for car, own in enumerate(cars)
        ]
    )
    return frames[np.argsort(frames.time, kind="stable")]


def play(frames, send, probe, memory):
    """Returns when each probe was sent, and the memory in use at each."""
    due, sent, probes, megabytes, began = frames.time / 1e9, 0, [], [], time.perf_counter()
    while sent < len(frames):
        time.sleep(STEP)
        now = time.perf_counter() - began
        ready = int(due.searchsorted(now))
        send(frames[sent:ready])
        sent = ready
        if now > PROBE_EVERY * (len(probes) + 2):
            megabytes.append(memory())
            probes.append(time.perf_counter())
            probe(0x7E0 + len(probes) % 8)
    time.sleep(0.5)
    return probes, megabytes


def resident(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def cpu_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def browse():
    with contextlib.suppress(OSError):
        while urllib.request.urlopen(f"http://127.0.0.1:{PORT}/view").read():
            time.sleep(1)


def over_slcan(model, frames, folder, dashboard):
    bus, events = SerialBus(folder / "tty"), []
    more = ["--dashboard", "--port", PORT, "--evidence", folder / "evidence"] * dashboard
    process = watch_serial(model, bus, more=more)
    reader = threading.Thread(target=lambda: events.extend((time.perf_counter(), line) for line in process.stdout))
    reader.start()
    if dashboard:
        threading.Thread(target=browse, daemon=True).start()

    def send(part):
        columns = part.id.tolist(), part.flags.tolist(), part.length.tolist(), map(bytes, part.payload)
        bus.write(b"".join(map(slcan_line, *columns, strict=True)))

    idle = cpu_seconds(process.pid)
    played = play(
        frames, send, lambda can_id: bus.write(slcan_line(can_id, 0, 8, RESET)), lambda: resident(process.pid)
    )
    busy = cpu_seconds(process.pid) - idle
    process.send_signal(signal.SIGTERM)
    reader.join()
    events = [(when, json.loads(line)) for when, line in events]
    return *played, busy, [(when, e["kind"]) for when, e in events if e["event"] == "open"], events[-1][1]["counts"]


def over_virtual(model, frames, folder, dashboard):
    bus, stop, alerts, results = can.Bus("benchmark", "virtual"), threading.Event(), [], []

    def send(part):
        for can_id, length, payload in zip(part.id.tolist(), part.length.tolist(), part.payload, strict=True):
            bus.send(can.Message(arbitration_id=can_id, data=bytes(payload[:length])))

    def probe(can_id):
        bus.send(can.Message(arbitration_id=can_id, data=RESET, is_extended_id=False))

    def sender():
        idle = time.process_time()
        results.extend(play(frames, send, probe, lambda: resident(os.getpid())))
        results.append(time.process_time() - idle - time.thread_time())
        stop.set()

    def note(event):
        alerts.extend([(time.perf_counter(), event.about.kind)] if event.event == "open" else [])

    start = threading.Thread(target=sender).start
    result = axlewatch.watch(model, "virtual", "benchmark", on_event=note, on_notice=lambda _: start(), stop=stop)
    bus.shutdown()
    return *results, alerts, result.counts


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("interface", choices=("slcan", "virtual"))
    parser.add_argument("--seconds", type=int, default=sized(600, 4))
    parser.add_argument("--dashboard", action="store_true", help="with slcan: also a browser, and evidence files")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model, frames = Path(scratch, "car.axle"), traffic(options.seconds, 1000)
        axlewatch.learn(traffic(sized(120, 20), 0), model)
        run = over_slcan if options.interface == "slcan" else over_virtual
        probes, megabytes, busy, alerts, counts = run(model, frames, Path(scratch), options.dashboard)
    answers = np.array([when for when, kind in alerts if kind == "diagnostic-reset"] + [np.inf])
    latency = 1000 * (answers[answers.searchsorted(probes)] - probes)
    print(f"sent {len(frames) + len(probes):,} frames, {len(frames) / options.seconds:,.0f} a second; watch: {counts}")
    print(f"{busy / options.seconds:.0%} of one core; {len(alerts) - len(answers) + 1} incidents besides the probes")
    print("MB after a fifth, three fifths and all:", [round(megabytes[n * len(probes) // 5 - 1]) for n in (1, 3, 5)])
    print(f"ms to alert, median, 99% and most of {len(probes)}:", np.percentile(latency, (50, 99, 100)).round(2))
