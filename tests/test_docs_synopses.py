"""Each synopsis of the reference is run with all of its options, and so are the service's command and the policy's."""

import re
import runpy
import shlex
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import axlewatch
from axlewatch.can.simulator import simulate
from axlewatch.response.policy import Policy
from manual import GUIDES, PAGES, ROOT, lines_of, status_of
from serial_bus import AXLEWATCH
from support import write_log

REFERENCE = [page for page in PAGES if page not in GUIDES and page.stem != "results" and lines_of(page)]
# What stands for a placeholder: after that word, or else anywhere.
AFTER = {
    **{"--report": "report.html", "--harden": "strict.axle", "--export-dbc": "found.dbc"},
    **{"--dbc": "car.dbc", "--manifest": "fleet.csv", "--ledger": "ledger.jsonl", "--scenario": "roads.tar.gz"},
    **{"-i": "virtual", "-c": "bus", "--id": "1B0", "--bitrate": "500000", "--host": "127.0.0.1", "--port": "0"},
    **{
        "--learn-first": "15",
        "--speed": "0",
        "--attack": "fabrication",
        "--baseline": "other.log",
        "--key": "keys/passes/a.pem",
    },
}
ANYWHERE = {"LOG": "drive.log", "DATASET": "drive.log", "MODEL": "car.axle", "OUT": "out.log", "PATH": "run"}
ANYWHERE |= {"FILE": "ledger.jsonl", "DIR": "keys", "CAR": "a", "N": "1", "S": "5", "X": "1", "SECONDS": "0.1"}
ANYWHERE |= {"LAT": "48.1", "LON": "11.5"}
# By command: other values, and options that make it brief.
FOR = {
    "train": ({"--detector": "cnn"}, "--epochs 1 -o trained.axle"),
    "update": ({"update": "other.log", "-o": "updated.axle"}, ""),
    "rollback": ({"-m": "updated.axle"}, ""),
    "watch": ({}, "--duration 0.2"),
    "inject": ({"-o": "out.log"}, ""),
    "evaluate detectors": ({"--detector": "rules"}, ""),
    "fleet serve": ({}, "--rounds 2 --steps 40 --defence median"),
    "fleet simulate": ({}, "--rounds 1 --steps 1"),
    "v2x scan": ({"-m": "v2x.axle"}, ""),
    "v2x watch": ({}, "--duration 0.2"),
    "v2x train": ({"--detector": "mtnn", "-o": "made.axle"}, "--epochs 1"),
    "v2x simulate": ({"-o": "simulated"}, "--seconds 5"),
    "demo": ({"-o": "demo"}, ""),
    "learn": ({"-o": "learned.axle"}, ""),
}


def examples(synopsis):
    """One for each command that it offers, with the first of each option's choices."""
    words = re.sub(r"\[|\]|\.\.\.", "", synopsis).split()
    for second in words[1].split("|") if words[0] == "ledger" else words[1:2]:
        words[1] = second
        values, more = FOR.get(" ".join(words[:2])) or FOR.get(words[0], ({}, ""))
        filled = [
            (AFTER | values).get(before) or ANYWHERE.get(word, word) if word.isupper() or before == "--port" else word
            for before, word in zip(["", *words], words, strict=False)
        ]
        yield [word.partition("|")[0] for word in filled] + more.split()


@pytest.fixture
def folder(tmp_path, monkeypatch, drive_log, dbc_file, model_file):
    monkeypatch.chdir(tmp_path)
    for name, source in {"drive.log": drive_log, "car.dbc": dbc_file, "car.axle": model_file}.items():
        source.copy(name)
    write_log(simulate(120, seed=6).frames, Path("other.log"))
    Path("fleet.csv").write_text("log,model\ndrive.log,car.axle\n")
    axlewatch.v2x_simulate("run", seconds=40, attacks=(1,), receivers=8)


def run_fleet(serve, join):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    with ThreadPoolExecutor() as threads:
        server = threads.submit(subprocess.run, [*AXLEWATCH, *serve, "--port", port], timeout=240)
        car = status_of([*join, "--server", f"127.0.0.1:{port}", "--patience", "90"])
    return [server.result().returncode, car]


@pytest.mark.parametrize("page", REFERENCE, ids=lambda page: page.name)
def test_each_synopsis_runs(page, folder, request, few_drills):
    waiting = []
    for words in (each for line in lines_of(page) if "--data" not in line for each in examples(line)):
        if "--scenario" in words:
            (request.getfixturevalue("data") / "v2x/sumo-bologna/acosta.tar.gz").copy("roads.tar.gz")
        if "v2x.axle" in words:
            axlewatch.v2x_train("run", "v2x.axle", pool=True, epochs=1)
        if "SENDER" in words:
            words[words.index("SENDER")] = axlewatch.v2x_scan("run").convicted[0]
        if words[:2] == ["fleet", "serve"]:
            waiting = words
        elif words[:2] == ["fleet", "join"]:
            assert run_fleet(waiting, words) == [0, 0]
        else:
            assert status_of(words) == (words[:2] == ["v2x", "scan"]), words


def test_the_services_command_waits_for_its_bus(model_file, tmp_path, capsys):
    unit = (ROOT / "docs/watching.md").read_text().replace("\\\n", "")
    line = re.search(r"ExecStart=\S+ (.*)", unit)[1].replace("/etc/axlewatch/car.axle", str(model_file))
    with socket.create_server(("127.0.0.1", 0)) as siem:
        line = line.replace("soc.example.com", f"127.0.0.1:{siem.getsockname()[1]}").replace("can0", "no-such-bus")
        words = shlex.split(line.replace("${STATE_DIRECTORY}", str(tmp_path)))
        status = status_of([*words, "--port", 0, "--duration", 0.2])
    assert (status, "never connected" in capsys.readouterr().err) == (2, True)


def test_the_policy_can_be_rebuilt(monkeypatch):
    [module], saved = re.findall(r"^    python -m (\S+)$", (ROOT / "docs/response.md").read_text(), re.MULTILINE), []
    monkeypatch.setattr("axlewatch.core.progress.tracked", lambda task, rounds: rounds[:1])
    monkeypatch.setattr(Policy, "save", lambda policy, path: saved.append(path.name))
    runpy.run_module(module, run_name="__main__")
    assert saved == ["policy.npz"]
