"""The manual's commands other than `axlewatch`: each benchmark in miniature, the fuzzer, and setting up a bus."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from manual import ROOT

RESULTS = (ROOT / "docs/results.md").read_text()
BENCHMARKS = dict(re.findall(r"^    .*python benchmarks/(\w+)\.py(.*)$", RESULTS, re.MULTILINE))
# A figure near the end of each one's output.
LAST_FIGURE = {
    "accuracy": r"== held-out\n.*\nall +clean, same capture .* \d",
    "commands": r"fleet_keys +[\d.]+ s +[\d.]+ s +\d+ MB",
    "explore": r"median \d+ ms; slowest \d+ ms",
    "fleet": r"10 updates in [\d.]+ s",
    "live": r"ms to alert.*: \[ *\d",
    "networks": r"[\d.]+ times as long",
    "reading": r"mf4 +[\d.]+ s +[\d.]+ s",
    "speed": r"under simulated fuzzing +[\d.]+ s",
    "trust": r"4000 to a commit: [\d,]+ written",
    "v2x": r"sent 10,000 BSMs.*\d messages",
}


def output_of(*words, folder=ROOT):
    # A child of this process would inherit its peak memory, which the fuzzer holds against its limit.
    line = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, *words]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout + done.stderr


@pytest.mark.parametrize("name", sorted({path.stem for path in ROOT.glob("benchmarks/*.py")} - {"harness"}))
def test_a_benchmark_runs_as_the_manual_gives_it(name, data):
    if name == "explore" and not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    options = shlex.split(os.path.expandvars(BENCHMARKS[name]))
    assert re.search(LAST_FIGURE[name], output_of(f"benchmarks/{name}.py", *options, "--quick"), re.DOTALL)


def test_the_fuzzer_is_guided_through_the_readers(tmp_path):
    pytest.importorskip("atheris")
    said = output_of(ROOT / "tests/fuzz.py", "text", "-runs=100", folder=tmp_path)
    assert int(re.search(r"DONE +cov: (\d+)", said)[1]) > 100


@pytest.mark.skipif(not shutil.which("ip"), reason="iproute2 is not installed")
def test_ip_understands_the_line_that_sets_up_a_bus():
    [line] = re.findall(r"^    (ip link .*)$", (ROOT / "docs/watching.md").read_text(), re.MULTILINE)
    said = subprocess.getoutput(f"unshare --map-root-user --net {line.replace('can0', 'lo')}")
    if "unshare" in said:
        pytest.skip("no network namespace can be made here")
    assert said.startswith("RTNETLINK answers")  # it got as far as the kernel, whose loopback is no CAN adapter
