"""How long each of the explorer's controls takes to answer, from the key to the painted page, in headless Chromium.

python benchmarks/explore.py [LOG]
"""

import queue
import shutil
import statistics
import sys
import threading
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import axlewatch
from harness import parser_for, sized

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from explorer_controls import CONTROLS, work
from support import QUIET_BROWSER

if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("log", nargs="?")
    stop, ready, start = threading.Event(), queue.Queue(), time.perf_counter()
    options = {"port": 0, "on_ready": ready.put, "stop": stop}
    threading.Thread(target=axlewatch.explore, args=[parser.parse_args().log], kwargs=options).start()
    try:
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET_BROWSER).new_page()
            page.goto(ready.get())
            for part, drawn in (("parts 1 to 5", "#memory svg"), ("the fleet", "#probes svg"))[: sized(2, 1)]:
                page.wait_for_selector(drawn, timeout=300_000)
                print(f"{part} after {time.perf_counter() - start:.1f} s")
            times = [(work(page, *control), control[0]) for control in CONTROLS[: sized(None, 3)]]
    finally:
        stop.set()
    slowest, control = max(times)
    print(f"median {statistics.median(took for took, _ in times):.0f} ms; slowest {slowest:.0f} ms, {control}")
