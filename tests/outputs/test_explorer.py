import json
import queue
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
import torch

import axlewatch
from axlewatch.assurance.verdicts import network_verdicts
from axlewatch.can.simulator import simulate
from axlewatch.core.calibration import Calibration
from axlewatch.nets.examples import Runs
from axlewatch.nets.features import WIDTH
from axlewatch.nets.fitting import Material, Recipe, stored
from axlewatch.outputs.explorer.insight import _opened
from axlewatch.outputs.explorer.scene import Scene
from axlewatch.outputs.explorer.subject import demo_subject, own_subject
from axlewatch.pipeline.learning import Capture
from explorer_controls import CONTROLS, work
from serial_bus import AXLEWATCH
from support import eventually, every, merged, sent, write_log

OPEN = build_opener(ProxyHandler({})).open


@pytest.fixture(scope="module")
def address():
    stop, ready = threading.Event(), queue.Queue()
    with ThreadPoolExecutor(1) as thread:
        thread.submit(axlewatch.explore, port=0, on_ready=ready.put, stop=stop).add_done_callback(ready.put)
        yield ready.get()
        stop.set()


@pytest.fixture(scope="module")
def fleet(address):
    """Waited for without a page, whose animation would take a core."""
    eventually(lambda: "waiting" not in json.load(OPEN(f"{address}fleet")), seconds=400, pause=0.5)
    return json.load(OPEN(f"{address}fleet"))


@pytest.mark.parametrize("width", [1280, 360])
def test_every_control_answers_to_the_keyboard_and_nothing_leaves_the_server(width, address, fleet, page):
    asked = []
    page.route("**/fleet", lambda route: route.fulfill(json={"waiting": True}), times=1)
    page.on("request", lambda request: asked.append(request.url))
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(address)
    page.wait_for_selector("#probes svg")
    assert [control for control in CONTROLS if work(page, *control) is None] == []
    names = page.eval_on_selector_all("input, button", "all => all.map(each => each.name || each.id)")
    assert set(names) - {"attack", "window", "speed"} <= {
        word.strip("#[]") for c, _, _ in CONTROLS for word in c.replace("]", "=").split("=")
    }
    assert [url for url in asked if not url.startswith(address)] == []
    assert page.evaluate("() => document.documentElement.scrollWidth") <= width


def test_the_frame_list_slows_and_pauses(address, page):
    def play(speed):
        page.check(f"[name=speed][value='{speed}']")
        before = float(page.inner_text("#frames td"))
        page.clock.run_for(1000)
        return float(page.inner_text("#frames td")) - before

    page.clock.install()
    page.goto(address)
    page.wait_for_selector("#memory svg")
    page.clock.pause_at(page.evaluate("() => Date.now()") / 1000 + 5)
    assert [play("0.1"), play("1")] == pytest.approx([0.1, 1], abs=0.05)
    page.check("[name=speed][value='0.1']")
    for _ in range(20):  # the list can span less than the 20 ms between two forged frames
        if page.locator("#frames .forged").count():
            break
        page.clock.run_for(50)
    assert page.locator("#frames .forged").count() and "0x1A0" in page.inner_text("#attention .forged")
    page.click("#pause")
    assert play("1") == 0


def test_the_playground_shows_what_the_defences_do(address, fleet, page):
    page.goto(address)
    page.wait_for_selector("#probes svg")
    adaptive = fleet["outcomes"]["adaptive"]
    assert (adaptive["fedavg"][4]["f1"] < 0.5, adaptive["trusted"][6]["f1"] > 0.9) == (True, True)
    assert page.locator("#probes circle").count() == len(adaptive["multi-krum"][4]["probes"]) == 2 + 7


@pytest.mark.parametrize("path", ["scene?attacks=x", "scene?window=-1", "scene?window=" + "9" * 5000, "..%2Froutes.py"])
def test_a_wrong_address_is_not_found(path, address):
    with pytest.raises(HTTPError, match="404"):
        OPEN(address + path)


def test_the_verdicts_are_those_of_a_scan():
    insight = Scene(subject := demo_subject(), ()).insight
    wanted = network_verdicts(subject.model, subject.clip).probability
    np.testing.assert_allclose(insight.verdicts()["probability"][7:], wanted, atol=1e-4)
    assert insight.of_window(30)["probability"] == pytest.approx(wanted[23], abs=1e-4)


def test_the_memory_is_what_mamba_recalls():
    runs = Runs(np.random.default_rng(0).random((1, 800, WIDTH), np.float32), np.zeros((1, 800), np.int8))
    material, recipe = Material(runs, runs, runs, ("benign", "flood"), np.arange(3)), Recipe("grama")
    network, tokens = recipe.network(material, 0).eval(), torch.randn(1, 8, 64)
    recalled = _opened(stored(network, recipe, material, Calibration()))[1]([tokens.numpy()])[1]
    block = network.memory
    x, gate = block.widen(tokens).split(128, 2)
    newest = torch.nn.functional.silu(block.convolve(x.transpose(1, 2))[..., 7])
    output = block.narrow(
        (torch.from_numpy(recalled).sum(1) + block.skip * newest) * torch.nn.functional.silu(gate[:, -1])
    )
    torch.testing.assert_close(output, block(tokens), atol=1e-5, rtol=1e-4)


def test_a_users_capture_borrows_the_network_and_keeps_its_vin(drive):
    parts = [b"\x01WAUZZZ8", b"\x02K9BA123", b"\x03456\0\0\0\0"]
    frames = merged(drive, sent(0x6B4, times := every(0.2, 0, 40), [parts[n % 3] for n in range(len(times))]))
    subject = own_subject(Capture("mine", frames), None)
    overview = Scene(subject, ["spoof"]).overview()
    assert (subject.borrowed, [each["kind"] for each in overview["incidents"]]) == (True, ["fabrication"])
    assert ("57 41 55" in json.dumps(overview), max(overview["windows"]["probability"][7:]) > 0.9) == (False, True)


def test_a_log_that_is_too_short_is_an_error(drive, model_file, tmp_path):
    command = [*AXLEWATCH, "explore", write_log(drive[:2000], tmp_path / "short.log"), "-m", model_file]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "try a longer log" in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_the_measured_figures_are_those_of_the_results_page():
    published = (Path(__file__).parents[2] / "docs/results.md").read_text()
    for each in json.loads((files("axlewatch.outputs.explorer") / "page/experiments.json").read_text()).values():
        assert [row for row in each["rows"] if f"{row[1]:.{each['places']}f}" not in published] == []


def test_it_reads_only_the_start_of_a_long_log(model, tmp_path):
    log, ready = write_log(simulate(900, seed=9).frames, tmp_path / "long.log"), []
    axlewatch.explore(log, model, port=0, duration=0.01, on_ready=ready.append)
    assert ready[0].startswith("http://127.0.0.1:")
