import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import axlewatch
from axlewatch.core.ledger.entries import Event, line_of
from axlewatch.core.ledger.writing import Ledger
from beacons import driving, write_table
from serial_bus import AXLEWATCH


def write(path, commits=3, tag="x"):
    with closing(Ledger(path)) as ledger:
        for commit in range(commits):
            ledger.append([Event("test", tag, 0.5, {"n": [commit, number, "é"]}) for number in range(3)])
    return path


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    return write(tmp_path_factory.mktemp("ledger") / "ledger").read_bytes().splitlines(keepends=True)


@pytest.fixture(scope="module")
def fault_in(tmp_path_factory, lines):
    folder = tmp_path_factory.mktemp("copy")
    (folder / "kept").write_bytes(lines[-1])

    def fault_in(data, kept=False):
        (folder / "ledger").write_bytes(data)
        try:
            return axlewatch.ledger_verify(folder / "ledger", checkpoint=folder / "kept" if kept else None).fault
        except axlewatch.InputError as error:
            return str(error)

    return fault_in


@given(st.data())
def test_any_edit_removal_or_reordering_is_found(lines, fault_in, data):
    whole, numbers = b"".join(lines), st.integers(0, len(lines) - 1)
    place, bit = data.draw(st.integers(0, len(whole) - 2)), data.draw(st.integers(0, 7))
    removed, order = data.draw(numbers), data.draw(st.permutations(lines))
    assert fault_in(whole[:place] + bytes([whole[place] ^ 1 << bit]) + whole[place + 1 :])
    assert fault_in(b"".join(lines[:removed] + lines[removed + 1 :]))
    assert bool(fault_in(b"".join(order))) == (order != lines)
    assert fault_in(whole[:place], kept=True)


def test_a_chain_rebuilt_without_the_key_is_found(lines, fault_in, tmp_path):
    rebuilt, previous = [], "0" * 64
    for entry in map(json.loads, lines):
        line, previous = line_of(
            entry["blk"],
            entry["t"],
            Event(entry["evt"], entry["cid"].replace("x", "y"), entry["scr"], entry["note"]),
            previous,
        )
        rebuilt.append(line)
    assert "line 6: the lines up to here are not signed" in fault_in(b"".join(rebuilt))
    added = line_of(len(lines), 1.0, Event("test", "", 0, {}), json.loads(lines[-1])["hash"])[0]
    assert "no checkpoint signs it" in fault_in(b"".join(lines) + added)
    other = write(tmp_path / "other").read_bytes()
    assert (fault_in(other), "is another one" in fault_in(other, kept=True)) == (None, True)


def test_a_torn_write_is_mended_but_a_cut_ledger_or_another_file_is_left_alone(tmp_path):
    whole = (path := write(tmp_path / "ledger")).read_bytes()
    path.write_bytes(whole + b'{"blk":14,"ci')
    assert axlewatch.ledger_verify(path).fault is None
    assert (write(path, 1).read_bytes().startswith(whole), axlewatch.ledger_verify(path).entries) == (True, 18)
    (other := tmp_path / "notes").write_text("time,sender")
    path.write_bytes(whole)
    for file, cause in ((path, "cut short"), (other, "not a ledger")):
        before = file.read_bytes()
        with pytest.raises(axlewatch.InputError, match=cause):
            Ledger(file)
        assert file.read_bytes() == before


def test_one_writer_with_its_own_private_key(tmp_path):
    with closing(Ledger(tmp_path / "one")), pytest.raises(axlewatch.InputError, match="another process"):
        Ledger(tmp_path / "one")
    assert (tmp_path / "one.key").stat().st_mode & 0o077 == 0
    write(tmp_path / "two")
    for key, cause in (("two.key", "another ledger"), ("lost.key", "cannot read the ledger's key")):
        with pytest.raises(axlewatch.InputError, match=cause):
            Ledger(tmp_path / "one", tmp_path / key)


WRITER = """
import itertools, os, sys, pathlib
from axlewatch.core.ledger.writing import Event, Ledger
ledger = Ledger(pathlib.Path(sys.argv[1]))
for number in itertools.count():
    ledger.append([Event("test", f"{sys.argv[2]} {number}", 0, {})] * 40)
    os.write(1, f"{sys.argv[2]} {number}\\n".encode())  # in one piece, or the kill could cut it
"""


def test_no_acknowledged_entry_is_lost_to_a_kill(tmp_path):
    acknowledged = set()
    for life in range(6):
        with subprocess.Popen(
            [sys.executable, "-c", WRITER, tmp_path / "ledger", str(life)], stdout=subprocess.PIPE, text=True
        ) as writer:
            first = writer.stdout.readline()
            time.sleep(0.0037 * life)
            writer.kill()
            acknowledged.update((first + writer.stdout.read()).splitlines())
    write(tmp_path / "ledger", 0)
    assert {entry.cid for entry in axlewatch.ledger_show(tmp_path / "ledger")} >= acknowledged >= {"5 0"}
    assert axlewatch.ledger_verify(tmp_path / "ledger").fault is None


def day(tmp_path, number, lies=False, **options):
    start = {"start": 1000.0 * number}
    log = write_table(
        tmp_path / "log.csv", driving(777_001, vx=150 if lies else 15, y=4321.5, **start), driving(2, **start)
    )
    return axlewatch.v2x_scan(log, ledger=tmp_path / "ledger", **options)


def notes(tmp_path, sender):
    return [(entry.evt, entry.note) for entry in axlewatch.ledger_show(tmp_path / "ledger", sender=sender)]


def test_standing_outlasts_a_restart_until_an_operator_reverses_it(tmp_path):
    assert day(tmp_path, 0, lies=True).convicted == ["777001"]
    assert [(each.sender, each.kind) for each in day(tmp_path, 1).misbehaviour] == [("777001", "earlier conviction")]
    assert [note["balance"] for _, note in notes(tmp_path, "2")] == [20, 40]
    command = [*AXLEWATCH, "ledger", "reverse", tmp_path / "ledger", "777001", "--reason", "a faulty\x1b unit"]
    assert [subprocess.run(command, capture_output=True).returncode for _ in range(2)] == [0, 2]
    assert day(tmp_path, 2).misbehaviour == []
    events, filed = zip(*notes(tmp_path, "777001"), strict=True)
    assert (events, filed[0]["until"] == filed[1]["until"]) == (
        ("conviction", "standing", "reversal", "standing"),
        True,
    )
    assert (filed[1]["balance"] < 0, filed[3]["balance"]) == (True, 20)
    assert [text in (tmp_path / "ledger").read_text() for text in ('"777001', "4321.5")] == [False, False]
    shown = subprocess.run([*AXLEWATCH, "ledger", "show", tmp_path / "ledger"], capture_output=True, text=True).stdout
    assert ("verdict convicted, kind" in shown, "faulty\\x1b unit" in shown) == (True, True)


def test_a_name_that_was_impersonated_is_protected_and_the_impostor_still_reported(tmp_path):
    log = write_table(tmp_path / "log.csv", driving(777_001), driving(777_001, y=-90.0, start=0.4))
    results = axlewatch.v2x_scan(log, ledger=tmp_path / "ledger"), day(tmp_path, 1, lies=True), day(tmp_path, 2)
    assert [[each.verdict for each in result.misbehaviour] for result in results] == [["impersonated"]] * 2 + [[]]


def test_a_conviction_expires(tmp_path, monkeypatch):
    day(tmp_path, 0, lies=True, trust=axlewatch.Trust(conviction_hours=2))
    now = time.time()
    for hours, convicted in ((1.9, ["777001"]), (2.1, [])):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + 3600 * hours)
        assert day(tmp_path, hours).convicted == convicted


def test_scanning_a_log_again_does_not_count_its_evidence_twice(tmp_path):
    log = write_table(tmp_path / "log.csv", driving(1, vx=150, seconds=3))
    assert [axlewatch.v2x_scan(log, ledger=tmp_path / "ledger").convicted for _ in range(3)] == [[]] * 3
    assert [max(note["evidence"]) for _, note in notes(tmp_path, "1")] == [2.25] * 3
    with pytest.raises(axlewatch.InputError, match="also an input"):
        axlewatch.v2x_scan(log, ledger=log)


def test_a_watch_files_a_conviction_before_it_tells_of_it(tmp_path):
    command = [*AXLEWATCH, "v2x", "watch", "--port", "0", "--format", "jsonl", "--ledger", tmp_path / "ledger"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        port = int(next(line for line in process.stderr if "listening" in line).split("port ")[1].split(";")[0])
        with socket.socket(type=socket.SOCK_DGRAM) as radio:
            for second in range(10):
                beacon = {"type": 3, "rcvTime": second, "sendTime": second, "sender": 777_001, "messageID": second}
                radio.sendto(json.dumps(beacon | {"pos": [5, 5, 0], "spd": [20, 0, 0]}).encode(), ("127.0.0.1", port))
        assert json.loads(process.stdout.readline())["sender"] == "777001"
        process.kill()
    assert day(tmp_path, 1).convicted == ["777001"]
    verify = [*AXLEWATCH, "ledger", "verify", tmp_path / "ledger"]
    assert subprocess.run(verify, capture_output=True).returncode == 0
    (tmp_path / "ledger").write_text((tmp_path / "ledger").read_text().replace("convicted", "trusted"))
    assert subprocess.run(verify, capture_output=True).returncode == 1


def test_the_stored_sample_still_opens(tmp_path, monkeypatch):
    """Its key is public, and is for this test alone."""
    for suffix in ("", ".key"):
        shutil.copy(Path(__file__).parents[1] / f"data/ledger-1.jsonl{suffix}", tmp_path / f"ledger{suffix}")
    written = next(axlewatch.ledger_show(tmp_path / "ledger")).t
    monkeypatch.setattr(time, "time", lambda: written + 60)
    assert (day(tmp_path, 1).convicted, notes(tmp_path, "2")[-1][1]["balance"]) == (["777001"], 40)
