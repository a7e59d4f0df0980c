"""How fast each format is read, beside python-can in the same run, and in how much memory.

    python benchmarks/reading.py [--log CLEAN.log] [--frames 5000000] [--keep DIR]

The files repeat one capture; without --log, a simulated drive. python-can's writers make the ASC, TRC and BLF files,
and the MF4 file has python-can's layout.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import can
import numpy as np
from asammdf import MDF, Signal, Source

import axlewatch
from axlewatch.can.simulator import simulate
from harness import parser_for, sized, write_repeated

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from log_formats import FORMATS

NAMES = {"candump": ".log", "asc": ".asc", "trc 2.1": ".trc", "blf": ".blf", "mf4": ".mf4"}
# Each side is timed in a fresh process, from opening the file. Ours includes loading the compiled code.
TIMED = """
import re, sys, time, pathlib, {module}
from {module} import LogReader
start = time.perf_counter()
count = sum({size} for each in LogReader(sys.argv[1]))
seconds = time.perf_counter() - start
print(count, seconds, re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""


def write_mf4(frames: axlewatch.Frames, path: Path) -> None:
    """python-can's own writer would take an hour."""
    records = np.zeros(len(frames), can.io.mf4.STD_DTYPE)
    columns = {"ID": frames.keys, "DLC": frames.length, "DataLength": frames.length}
    for name, column in (columns | {"DataBytes": frames.widened(64).payload}).items():
        records[f"CAN_DataFrame.{name}"] = column
    source = Source("CAN", "CAN", "", Source.SOURCE_BUS, Source.BUS_TYPE_CAN)
    with MDF(version="4.10") as mdf:
        mdf.append(Signal(records, (frames.time - frames.time[0]) / 1e9, name="CAN_DataFrame", source=source))
        mdf.save(path, overwrite=True, compression=2)


def write(name: str, frames: axlewatch.Frames, path: Path) -> Path:
    if not path.exists():
        writers = {"mf4": write_mf4, "blf": lambda *given: FORMATS[name].write(*given, max_container_size=1 << 17)}
        writers.get(name, FORMATS[name].write)(frames, path)
    return path


def measure(module: str, path: Path, count: int) -> tuple[float, float]:
    script = TIMED.format(module=module, size="len(each)" if module == "axlewatch" else "1")
    read, seconds, kilobytes = subprocess.check_output([sys.executable, "-c", script, path], text=True).split()
    if int(read) != count:
        raise SystemExit(f"{module} read {read} of the {count} frames in {path}")
    return float(seconds), int(kilobytes) / 1024


def main(log: Path | None, count: int, folder: Path) -> None:
    source = axlewatch.read_frames(log) if log else simulate(600).frames
    frames = axlewatch.read_frames(write_repeated(source, count, folder / "source.log"))
    print(f"{'':8} {'Axlewatch':>10} {'python-can':>11} {'ratio':>6}  MB at a fifth, and at all, of {count:,} frames")
    for name, suffix in NAMES.items():
        small, large = (write(name, frames[:size], folder / f"{size}{suffix}") for size in (count // 5, count))
        runs = sorted(measure("axlewatch", large, count) for _ in range(sized(3, 1)))  # the slowest may compile
        seconds, megabytes = runs[len(runs) // 2]
        theirs, less = measure("can", large, count)[0], measure("axlewatch", small, count // 5)[1]
        print(
            f"{name:8} {seconds:8.2f} s {theirs:9.1f} s {theirs / seconds:6.1f}  {less:.0f}, {megabytes:.0f}",
            flush=True,
        )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--log", type=Path)
    parser.add_argument("--frames", type=int, default=sized(5_000_000, 5000))
    parser.add_argument("--keep", type=Path, help="Keep the files here, and use those that are there already.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.log, options.frames, options.keep or Path(scratch))
