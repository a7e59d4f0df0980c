import os
import secrets
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import axlewatch
from axlewatch.can.formats.options import EVERYTHING
from axlewatch.pipeline.bulk import running
from axlewatch.pipeline.bulk.jobs import Job, Settings
from axlewatch.pipeline.bulk.workers import on_cores
from support import eventually, write_log


@pytest.fixture
def fleet(tmp_path, monkeypatch, clean, attacked, attacked_log, drive_log, model_file):
    monkeypatch.chdir(tmp_path)
    for folder in ("vans", "cars"):
        Path(folder).mkdir()
    axlewatch.learn(replace(clean, id=clean.id * 2 // 3), "van.axle")
    write_log(replace(attacked, id=attacked.id * 2 // 3), Path("vans/1.log"))
    for source, name in ((model_file, "car.axle"), (attacked_log, "cars/1.log"), (drive_log, "cars/2.log")):
        shutil.copy(source, name)
    shutil.copy(drive_log, "vans/wrong car.log")
    Path("cars/notes.txt").write_text("washed on Monday\n")
    Path("fleet.csv").write_text("log,model,vehicle\ncars,car.axle,\nvans/*.log,van.axle,van 7\ngone.log,car.axle,\n")
    return axlewatch.scan(manifest="fleet.csv", workers=1)


def test_each_log_gets_its_model_and_bad_ones_are_passed(fleet):
    assert [(each.file, each.vehicle) for each in fleet.incidents[::3]] == [
        ("cars/1.log", "car"),
        ("vans/1.log", "van 7"),
    ]
    assert len({each.id for each in fleet.incidents}) == 6
    assert [failure.split(": ")[0] for failure in fleet.failures] == ["vans/wrong car.log", "gone.log"]
    assert fleet.notices[0].startswith("skipped cars/notes.txt")
    command = subprocess.run(
        [sys.executable, "-m", "axlewatch", "scan", "--manifest", "fleet.csv"], capture_output=True
    )
    assert (command.returncode, command.stdout.count(b"flood"), command.stderr.count(b"not scanned")) == (2, 2, 2)


def test_processes_give_the_same_result(fleet):
    assert axlewatch.scan(manifest="fleet.csv", workers=2) == fleet


def test_a_manifest_as_a_spreadsheet_saves_it(fleet):
    rows = '\ufeffOur fleet;;\n\nVehicle;Model;LOG\n;car.axle;cars\n;;\n"van 7"; van.axle; vans/*.log\n;;gone.log\n'
    Path("fleet.csv").write_text(rows, newline="\r\n")
    assert axlewatch.scan(model="car.axle", manifest="fleet.csv") == fleet


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("log,model\na.log,\n", "line 2: this row names no model"),
        ("log,model\na.log,a.axle\n\na.log,b.axle\n", "line 4: .*another model or vehicle in line 2"),
        ("log,model\na,b.log,a.axle\n", "line 2: this row does not fit"),
        ("a.log,a.axle\n", "needs a header"),
    ],
)
def test_a_bad_manifest(text, message, tmp_path):
    (tmp_path / "fleet.csv").write_text(text)
    with pytest.raises(axlewatch.InputError, match=message):
        axlewatch.scan(manifest=tmp_path / "fleet.csv")


@pytest.mark.parametrize("journal", [None, "journal"])
def test_an_interrupted_scan_goes_on_where_it_was(fleet, journal, monkeypatch, tmp_path):
    def interrupt(task, done, total):
        if done == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(running, "_LONG", 0)
    options = {"manifest": "fleet.csv", "workers": 1, "journal": journal, "report": "report.html"}
    with pytest.raises(KeyboardInterrupt), axlewatch.on_progress(interrupt):
        axlewatch.scan(**options)
    [path] = [Path(journal)] if journal else tmp_path.glob("state/journals/*")
    path.write_bytes(path.read_bytes()[:-50])
    resumed = axlewatch.scan(**options)
    assert resumed.notices[0] == "1 file had been scanned by an earlier run"
    assert replace(resumed, notices=resumed.notices[1:], views=[]) == fleet
    assert (Path("report.html").read_text().count('class="exhibit"'), path.exists()) == (6, bool(journal))


def test_a_journal_is_not_trusted_after_a_change(fleet):
    axlewatch.scan("cars", "car.axle", journal="journal")
    shutil.copy("cars/1.log", "cars/2.log")
    assert len(axlewatch.scan("cars", "car.axle", journal="journal").incidents) == 6
    with pytest.raises(axlewatch.InputError, match="not a journal"):
        axlewatch.scan("cars", "car.axle", journal="fleet.csv")


def test_a_log_that_kills_its_process_fails_alone(attacked_log, model_file):
    class Fatal(Job):
        def __getattribute__(self, name):
            return os._exit(1) if name == "log" and os.getpid() != parent else super().__getattribute__(name)

    parent, jobs = os.getpid(), {number: Job(attacked_log, model_file) for number in range(4)}
    results = dict(on_cores(jobs | {1: Fatal(attacked_log, model_file)}, Settings(EVERYTHING, None, None, False), 2))
    assert [(len(results[n].incidents), len(results[n].failures)) for n in range(4)] == [(3, 0), (0, 1), (3, 0), (3, 0)]


def test_a_ray_cluster_gives_the_same_result(fleet, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which keeps Ray on loopback, on Linux too
    # Without this file, a head asks the clouds' metadata addresses where it is, even with its statistics off.
    Path("ray_bootstrap_config.yaml").write_text("max_workers: 0\n")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    (token := Path("token").resolve()).write_text(secrets.token_hex(32))
    monkeypatch.setenv("RAY_AUTH_TOKEN_PATH", str(token))
    head = f"start --head --block --port {port} --num-cpus 2 --include-dashboard false --disable-usage-stats"
    head += " --object-store-memory 100000000"
    with subprocess.Popen([Path(sys.executable).with_name("ray"), *head.split()], cwd="/") as cluster:
        try:
            eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)) == 0)
            assert axlewatch.scan(manifest="fleet.csv", ray=f"127.0.0.1:{port}") == fleet
        finally:
            cluster.terminate()
