"""Time and memory of each command and of the Python API, beside python-can in the same run.

    python benchmarks/speed.py [--log CLEAN.log] [--frames 10000000]

The large input repeats one attack-free capture end to end; without --log, a simulated drive.
"""

import os
import tempfile
import time
from pathlib import Path

import can

import axlewatch
from axlewatch.can.simulator import Attack, simulate
from axlewatch.core.units import SECOND
from harness import command, parser_for, show, sized, write_repeated

FLEET = sized(2000, 2)


def checks_alone(frames: axlewatch.Frames, model: axlewatch.Baseline, batch: int) -> float:
    detector = axlewatch.Detector(model)
    start = time.perf_counter()
    for first in range(0, len(frames), batch):
        detector.feed(frames[first : first + batch])
    return time.perf_counter() - start


def main(log: Path | None, count: int, folder: Path) -> None:
    source = axlewatch.read_frames(log) if log else simulate(1200).frames
    per_hour = round(len(source) * sized(3600, 20) * SECOND / int(source.time[-1] - source.time[0]))
    sizes = {"small": 20_000, "tenth": count // 10, "large": count, "hour": per_hour}
    small, tenth, large, hour = (write_repeated(source, size, folder / f"{name}.log") for name, size in sizes.items())
    model = folder / "car.axle"
    axlewatch.scan(small, axlewatch.learn(source, model).model)

    show("axlewatch --help", *command("--help"))
    show("axlewatch scan, 20,000 frames", *command("scan", small, "-m", model))
    show(f"axlewatch scan, {count // 10:,} frames", *command("scan", tenth, "-m", model), count // 10)
    ours = command("scan", large, "-m", model)
    show(f"axlewatch scan, {count:,} frames", *ours, count)
    start = time.perf_counter()
    read = sum(1 for _ in can.LogReader(large))
    theirs = time.perf_counter() - start
    show(f"python-can {can.__version__}, only iterating over them", theirs, frames=read)
    print(f"{'scan against python-can':52} {theirs / ours[0]:7.1f} times as fast")
    show("axlewatch scan --frames", *command("scan", large, "-m", model, "--frames", os.devnull), count)
    report, stormy = folder / "report.html", folder / "stormy.log"
    write_repeated(axlewatch.inject(source, attack="id-fuzzing", duration=3).frames, count, stormy)
    show("axlewatch scan, with an attack in each repeat", *command("scan", stormy, "-m", model), count)
    show("the same with --report", *command("scan", stormy, "-m", model, "--report", report), count)
    print(f"{'the report':52} {report.stat().st_size / 1e6:7.2f} MB, {report.read_text().count('<article')} exhibits")
    (fleet := folder / "fleet").mkdir()
    for number in range(FLEET):
        (fleet / f"{number}.log").hardlink_to(small)
    for more in (("--workers", 1), ()):
        what = f"axlewatch scan, {FLEET:,} logs of 20,000 frames {' '.join(map(str, more))}"
        show(what, command("scan", fleet, "-m", model, *more, runs=1)[0], frames=FLEET * 20_000)
    show("axlewatch learn, 20,000 frames", *command("learn", small, "-o", folder / "small.axle"))
    show(f"axlewatch learn, an hour ({per_hour:,} frames)", *command("learn", hour, "-o", folder / "h.axle", runs=1))
    show("axlewatch inspect, 20,000 frames", *command("inspect", small))
    show("axlewatch inspect, an hour", *command("inspect", hour, runs=1))

    start = time.perf_counter()
    axlewatch.scan(large, model)
    show("axlewatch.scan() in a running process", time.perf_counter() - start, frames=count)
    frames, baseline = axlewatch.read_frames(large), axlewatch.load_model(model)
    show("the checks alone, on one core", checks_alone(frames, baseline, 1 << 16), frames=count)
    show("the checks alone, in batches of 20", checks_alone(frames[:200_000], baseline, 20), frames=200_000)

    simulated = axlewatch.learn(simulate(sized(300, 30)).frames).model
    for kind in ("flood", "fuzzing"):
        attacked = simulate(sized(300, 15), attacks=[Attack(kind, 5, sized(290, 5), rate=3000)], seed=1).frames
        seconds = checks_alone(attacked, simulated, 1 << 16)
        show(f"the checks alone, under simulated {kind}", seconds, frames=len(attacked))


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--log", type=Path)
    parser.add_argument("--frames", type=int, default=sized(10_000_000, 50_000))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.log, options.frames, Path(scratch))
