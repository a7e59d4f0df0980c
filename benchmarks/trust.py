"""The time of a verdict, also while a language model hangs, and the ledger's rate.

python benchmarks/trust.py
"""

import socket
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

import axlewatch
from axlewatch.core.ledger.writing import Event, Ledger
from axlewatch.pipeline.v2x.court import Court, Hearing
from axlewatch.pipeline.v2x.screen import Screen
from axlewatch.trust.zones.road import Road, traffic_on
from axlewatch.v2x.messages import Log
from harness import parser_for, sized

ENTRIES = sized(100_000, 4000)


def verdicts(what: str, trust: axlewatch.Trust, batch: int, count: int) -> None:
    traffic = traffic_on(Road(200), 0)
    messages = traffic.messages[traffic.heard][:count]
    messages["sent"] -= 0.5 * (messages["sender"] % 10 == 0)
    court, screen, times = Court(trust), Screen(None, False), []
    hearing = Hearing(court, Log("", "", messages, ["edge"]), screen, bounded=True)
    for start in range(0, len(messages) - batch, batch):
        began = time.perf_counter()
        checked = screen.feed(messages[start : start + batch])
        between = time.perf_counter()
        hearing.hear(checked)
        court.retune()
        times.append((time.perf_counter() - between, time.perf_counter() - began))
    trusting, whole = 1000 * np.median(times[2:], axis=0) / batch
    busy = sum(held.outcome == "ollama_busy" for held in court.rounds)
    print(f"{what}, {batch} at a time: {trusting:.4f} ms a message, {whole:.4f} with the checks; {busy} rounds dropped")


def ledger(folder: Path, batch: int, count: int) -> None:
    note = {f"field {number}": 123.456 for number in range(14)} | {"evidence": [0.125] * 7}
    with closing(Ledger(path := folder / f"ledger-{batch}")) as writer:
        began = time.perf_counter()
        for start in range(0, count, batch):
            writer.append([Event("standing", writer.key.hidden(str(start + n)), 0.1, note) for n in range(batch)])
        written = time.perf_counter()
    checked = axlewatch.ledger_verify(path).entries / (time.perf_counter() - written)
    print(f"ledger, {batch} to a commit: {count / (written - began):,.0f} written a second, {checked:,.0f} verified")


if __name__ == "__main__":
    parser_for(__doc__).parse_args()
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        hanging = axlewatch.Trust(calibrate=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        for size, total in sized(((1, 10_000), (50, 40_000), (4096, 40_000)), ((50, 2000),)):
            verdicts("no calibration", axlewatch.Trust(), size, total)
            verdicts("the model hangs", hanging, size, total)
    with tempfile.TemporaryDirectory() as scratch:
        for size, total in ((1, ENTRIES // 100), (100, ENTRIES), (4000, ENTRIES)):
            ledger(Path(scratch), size, total)
