"""Time every command, and the Python function inside it, on a small input and on ten times the usual one.

    python benchmarks/commands.py [--folder DIR] [NAME...]

Each command runs once, as a fresh process with compiled code cached. A `--folder` keeps the inputs for another run.
"""

import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import axlewatch
from axlewatch.can.formats.writers import write_candump
from axlewatch.can.simulator import Crowd, simulate
from harness import parser_for, sized

# Seconds of a 280-ID car at 2,000 frames a second; seconds and receivers of V2X; cars of a fleet.
SIZES = sized({"small": (150, 30, 6, 4), "large": (6000, 1000, 300, 200)}, {"tiny": (15, 30, 6, 2)})
COMMANDS = {
    "inspect": "inspect drive.log",
    "learn": "learn drive.log -o learned.axle",
    "scan": "scan drive.log -m ../car.axle --report report.html",
    "watch": "watch -m ../car.axle --replay drive.log --speed 0",
    "convert": "convert drive.log drive.parquet",
    "inject": "inject drive.log -o attacked.log --attack fabrication",
    "train": "train drive.log -m ../car.axle -o trained.axle --detector gtt-rgf",
    "audit": "audit drive.log -m ../car.axle --report audit.html",
    "update": "update drive.log -m learned.axle -o updated.axle",
    "rollback": "rollback -m updated.axle -o earlier.axle",
    "evaluate": "evaluate detectors drive.log --detector axlewatch",
    "explore": "explore drive.log -m ../car.axle --port 0 --duration 0.01",
    "v2x_simulate": "v2x simulate -o run --seconds {seconds} --receivers {receivers}",
    "v2x_scan": "v2x scan run --ledger ledger.jsonl",
    "v2x_train": "v2x train run -o v2x.axle",
    "v2x_watch": "v2x watch --port 0 --ledger ledger.jsonl --duration 0.01",
    "ledger_show": "ledger show ledger.jsonl",
    "ledger_verify": "ledger verify ledger.jsonl",
    "ledger_reverse": "ledger reverse ledger.jsonl {convict}",
    "fleet_keys": "fleet keys keys {names}",
    "fleet_join": "fleet join drive.log -m ../car.axle -o joined.axle --key keys/passes/car0.pem",
    "fleet_simulate": "fleet simulate drive.log --cars {cars}",
    "demo": "demo",
}
QUICK_ONES = ["scan", "v2x_simulate", "v2x_scan", "ledger_reverse", "fleet_keys"]
SERVE = "fleet serve keys --min-cars 1 --rounds 10"
# Runs the command line with a clock around its function. The function's time includes the imports that it makes late.
TIMED = """
import inspect, sys, time, axlewatch
from axlewatch.cli import main
name = sys.argv.pop(1)
def timed(*arguments, **options):
    del vars(axlewatch)[name]
    function, start = getattr(axlewatch, name), time.perf_counter()
    result = function(*arguments, **options)
    result = list(result) if inspect.isgenerator(result) else result
    peak = next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM"))
    print("TIMED", time.perf_counter() - start, peak, file=sys.stderr)
    return result
setattr(axlewatch, name, timed)
main()
"""


def started(name: str, line: str, folder: Path) -> subprocess.Popen:
    command = [sys.executable, "-c", TIMED, name, *shlex.split(line)]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def figures(process: subprocess.Popen, start: float) -> str:
    said = process.communicate()[1]
    if "TIMED" not in said:
        raise SystemExit(said)
    inside, kilobytes = map(float, said.rpartition("TIMED")[2].split()[:2])
    return f"{time.perf_counter() - start:6.1f} s {inside:6.1f} s {kilobytes / 1024:6.0f} MB"


def measure(name: str, size: str, folder: Path) -> dict[str, str]:
    _, seconds, receivers, cars = SIZES[size]
    convict = axlewatch.v2x_scan(folder / "run").convicted[0] if name == "ledger_reverse" else ""
    facts = {"seconds": seconds, "receivers": receivers, "cars": cars, "convict": convict}
    line = COMMANDS[name].format(names=" ".join(f"car{number}" for number in range(cars)), **facts)
    for made in {"v2x_simulate": ["run"], "fleet_keys": ["keys"], "fleet_join": ["keys/state"]}.get(name, ()):
        shutil.rmtree(folder / made, ignore_errors=True)
    start, server = time.perf_counter(), name == "fleet_join" and started("fleet_serve", SERVE, folder)
    return {name: figures(started(name, line, folder), start)} | (
        {"fleet_serve": figures(server, start)} if server else {}
    )


def main(names: list[str], root: Path) -> None:
    for size, (seconds, *_) in SIZES.items():
        if not (log := root / size / "drive.log").exists():
            log.parent.mkdir(parents=True)
            with log.open("wb") as stream:
                write_candump([simulate(seconds, seed=77, crowd=Crowd(busy=0.3)).frames], stream)
    axlewatch.learn(simulate(sized(600, 15), seed=78, crowd=Crowd(busy=0.3)).frames, root / "car.axle")
    print(f"{'':16}" + "".join(f"{f'{size}: command, function, memory':36}" for size in SIZES))
    for name in names or sized(COMMANDS, QUICK_ONES):
        rows = [measure(name, size, root / size) for size in list(SIZES)[: 1 if name == "demo" else None]]
        for each in rows[0]:
            print(f"{each:16}" + "".join(f"{row[each]:36}" for row in rows), flush=True)


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("names", nargs="*", choices=COMMANDS)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.names, (arguments.folder or Path(scratch)).resolve())
