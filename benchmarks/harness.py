"""What the benchmarks share: their options, a long log, and the clock around a command."""

import argparse
import statistics
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import axlewatch
from axlewatch.can.formats.writers import write_candump
from axlewatch.core.units import SECOND

QUICK = "--quick" in sys.argv
# A fresh interpreter starts the command, because a child's peak memory includes its parent's at the fork.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL).returncode
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def sized[Size](usual: Size, quick: Size) -> Size:
    return quick if QUICK else usual


def parser_for(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("--quick", action="store_true", help="Only show that it runs. The figures then mean nothing.")
    return parser


def command(*arguments: object, runs: int = sized(3, 1)) -> tuple[float, float]:
    """Median seconds and peak megabytes of the whole process."""
    line = [sys.executable, "-S", "-c", MEASURE, str(Path(sys.executable).with_name("axlewatch")), *map(str, arguments)]
    results = [subprocess.check_output(line, text=True).split() for _ in range(runs)]
    if any(int(status) > 1 for status, _, _ in results):
        raise SystemExit(f"failed: axlewatch {arguments}")
    return statistics.median(float(row[1]) for row in results), max(float(row[2]) for row in results)


def write_repeated(frames: axlewatch.Frames, count: int, path: Path) -> Path:
    span = int(frames.time[-1] - frames.time[0]) + SECOND // 10
    with path.open("wb") as stream:
        for repeat, start in enumerate(range(0, count, len(frames))):
            shift = 1_700_000_000 * SECOND + repeat * span - frames.time[0]
            write_candump([replace(frames, time=frames.time + shift)[: count - start]], stream)
    return path


def show(what: str, seconds: float, megabytes: float | None = None, frames: int = 0) -> None:
    rate = f"{frames / seconds / 1e6:6.2f} M frames/s" if frames else ""
    print(f"{what:52} {seconds:7.3f} s {f'{megabytes:5.0f} MB' if megabytes else '':8} {rate}", flush=True)
