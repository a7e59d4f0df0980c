"""Servers and cars as separate processes, on loopback."""

import http.client
import shutil
import signal
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from itertools import cycle

import pytest

import axlewatch
from axlewatch.fleet.flower.envelopes import envelope
from axlewatch.fleet.flower.link import Link
from axlewatch.fleet.flower.node import Uplink
from axlewatch.fleet.keys import Pass, enrolled
from serial_bus import AXLEWATCH

_MOST_SECONDS = 240


@pytest.fixture
def start():
    processes, timers = [], []

    def start(*arguments):
        command = [*AXLEWATCH, "fleet", *map(str, arguments)]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        timers.append(threading.Timer(_MOST_SECONDS, processes[-1].kill))  # a car would wait long for a dead server
        timers[-1].start()
        return processes[-1]

    yield start
    for process, timer in zip(processes, timers, strict=True):
        timer.cancel()
        process.kill()
        process.communicate()


def line_with(text, process):
    for line in process.stdout:
        print(line, end="", file=sys.stderr)
        if text in line:
            return line
    pytest.fail(f"the process ended without saying {text!r}")


def port_of(server):
    return int(line_with("listening", server).split("port ")[1].split(";")[0])


def test_training_outlasts_a_killed_car_and_a_killed_server(start, tmp_path, model_file, drive_log, attacked_log):
    passes = dict(zip("abc", axlewatch.fleet_keys(keys := tmp_path / "keys", list("abc")), strict=True))
    serve = "serve", keys, "--rounds", 6, "--steps", 25, "--min-cars"
    port = port_of(server := start(*serve, 3, "--port", 0))
    join = "join", drive_log, "-m", model_file, "--server", f"127.0.0.1:{port}"
    cars = {name: start(*join, "--key", key, "-o", tmp_path / f"{name}.axle") for name, key in passes.items()}
    line_with("round 2 of 6", cars["c"])
    cars["c"].send_signal(signal.SIGKILL)
    line_with("not c (no answer)", server)
    server.send_signal(signal.SIGKILL)
    server.wait()
    line_with("going on after round", server := start(*serve, 2, "--port", port))
    line_with("went to 2 cars", server)
    assert [process.wait() for process in (server, cars["a"], cars["b"])] == [0, 0, 0]
    model, result = axlewatch.load_model(tmp_path / "a.axle"), axlewatch.scan(attacked_log, tmp_path / "a.axle")
    assert (model.network.inputs, len(result.incidents), "network" in result.incidents[0].evidence) == (
        "evidence",
        3,
        True,
    )
    entries = list(axlewatch.ledger_show(ledger := keys / "state/ledger.jsonl"))
    assert [entry.note["round"] for entry in entries if entry.evt == "round"] == list(range(6))
    assert [entry.note["reason"] for entry in axlewatch.ledger_show(ledger, sender="c")] == ["no answer"]


def test_a_region_passes_up_one_update_for_its_v2x_cars(start, tmp_path):
    axlewatch.v2x_simulate(run := tmp_path / "run", seconds=40, attacks=(), receivers=10)
    [region_pass], [car_pass] = (
        axlewatch.fleet_keys(tmp_path / "centre", "north"),
        axlewatch.fleet_keys(tmp_path / "north", "a"),
    )
    common = "--port", 0, "--min-cars", 1, "--defence", "clipping"
    centre = start("serve", tmp_path / "centre", *common, "--detector", "mtnn", "--rounds", 3, "--steps", 40)
    region = start(
        "serve",
        tmp_path / "north",
        *common,
        "--upstream",
        f"127.0.0.1:{port_of(centre)}",
        "--upstream-key",
        region_pass,
    )
    address = f"127.0.0.1:{port_of(region)}"
    result = axlewatch.fleet_join(run, key=car_pass, server=address, output=tmp_path / "v2x.axle", clip=100, noise=1e-6)
    assert (result.updates, result.f1 > 0.7, result.epsilon > 100, region.wait(), centre.wait()) == (
        3,
        True,
        True,
        0,
        0,
    )
    assert axlewatch.v2x_scan(run, tmp_path / "v2x.axle").convicted == []


def test_only_enrolled_cars_get_in_and_only_to_what_a_car_needs(tmp_path):
    known, revoked = axlewatch.fleet_keys(keys := tmp_path / "keys", ["known", "revoked"])
    [foreign] = axlewatch.fleet_keys(tmp_path / "other", "known")
    (keys / "cars/revoked.pub").unlink()
    with closing(Link("127.0.0.1", 0, keys / "server.pem", enrolled(keys), 1000)) as link:
        for key, cause in ((revoked, "its key is unknown"), (foreign, "is not the server")):
            with (
                closing(Uplink(f"127.0.0.1:{link.port}", Pass.load(key), 5, print)) as car,
                pytest.raises(axlewatch.InputError, match=cause),
            ):
                car.next_task(lambda: False)
        assert link.online() == []
        with closing(Uplink(f"127.0.0.1:{link.port}", Pass.load(known), 5, print)) as car:
            assert (car.next_task(link.online), link.online()) == (None, ["known"])
        trusting = ssl.create_default_context(cadata=Pass.load(known).server_certificate)
        trusting.check_hostname = False
        for call, size, status in (
            ("control/start-run", 0, 404),
            ("fleet/push-messages", 2000, 413),
            ("fleet/pull-messages", 0, 401),
        ):
            with closing(http.client.HTTPSConnection("127.0.0.1", link.port, context=trusting)) as connection:
                connection.request("POST", f"/v1/{call}", bytes(size), {"Content-Type": "application/protobuf"})
                assert connection.getresponse().status == status


def test_a_car_takes_a_task_once_and_only_from_the_server(tmp_path):
    from flwr.common.serde import message_to_proto  # only once our package has turned its telemetry off
    from flwr.proto.fleet_pb2 import PushMessagesRequest

    passes, enough = axlewatch.fleet_keys(tmp_path, ["a", "b"]), lambda: cycle([False, False, True]).__next__
    with ExitStack() as stack:
        link = stack.enter_context(closing(Link("127.0.0.1", 0, tmp_path / "server.pem", enrolled(tmp_path), 1000)))
        a, b = (
            stack.enter_context(closing(Uplink(f"127.0.0.1:{link.port}", Pass.load(key), 5, print))) for key in passes
        )
        assert [car.next_task(enough()) for car in (a, b)] == [None, None]
        asking = stack.enter_context(ThreadPoolExecutor()).submit(link.ask, ["a"], b"task", lambda: False)
        try:
            assert (a.next_task(lambda: False), a.next_task(enough())) == (b"task", None)
            forged, tree = envelope(b"forged", a._task.metadata.run_id, a._node.node_id, b._node.node_id, 60)
            parts = {"messages_list": [message_to_proto(forged)], "message_object_trees": [tree]}
            a._client.PushMessages(PushMessagesRequest(node=a._node, **parts))
            assert b.next_task(enough()) is None
        finally:
            a.reply(b"update")
        assert asking.result() == {"a": b"update"}


def test_keys_are_private_and_never_replaced(tmp_path):
    [key] = axlewatch.fleet_keys(tmp_path, "a")
    assert [path.stat().st_mode & 0o077 for path in (key, tmp_path / "server.pem")] == [0, 0]
    for names, cause in ((["b", "a"], "already has a key"), (["../x"], "a car's name")):
        with pytest.raises(axlewatch.InputError, match=cause):
            axlewatch.fleet_keys(tmp_path, names)
    assert list(enrolled(tmp_path)) == ["a"]
    with pytest.raises(axlewatch.InputError, match="not a key"):
        Pass.load(shutil.copy(tmp_path / "cars/a.pub", tmp_path / "wrong.pem"))
