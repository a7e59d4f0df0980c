import json
import os
import socket
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import axlewatch
from axlewatch.trust.advice import Advice, advised
from axlewatch.trust.bridge import Batch
from axlewatch.trust.llm import LanguageModel, advice_in
from axlewatch.trust.observer import OBSERVATION
from axlewatch.trust.retuning import Retuner, hold_round
from axlewatch.trust.rules import DETECTORS, PRESETS, Rules
from beacons import driving, heard, write_table

GOOD = {"attack": "replay", "confidence": 0.9, "threshold_delta": -0.01, "reason": "late"}
GOOD |= {f"{name}_delta": 0.16 * (name == "timestamp") for name in DETECTORS}
FEATURES = {"timestamp": {"separability": 9.0, "suspect_mean": 0.5, "safe_mean": 0.0}}


def batch_of(late=0.0, proof=0.0, features=FEATURES):
    rows = np.zeros(40, OBSERVATION)
    rows["time"], rows["share"], rows["scores"][:, 1], rows["scores"][:, 5] = np.arange(40), 1, late, proof
    return Batch("queue", features, rows)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            mock.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            mock.awake.wait()
            with suppress(OSError):
                self.send_response(mock.status)
                self.end_headers()
                for _ in range(mock.drips):
                    self.wfile.write(b" ")
                    time.sleep(0.05)
                self.wfile.write(mock.body or json.dumps({"choices": [{"message": {"content": mock.reply}}]}).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.requests, mock.reply, mock.body, mock.status, mock.drips = [], json.dumps(GOOD), None, 200, 0
        mock.url, mock.awake = f"http://127.0.0.1:{mock.server_port}/v1", threading.Event()
        mock.awake.set()
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.awake.set()
        mock.shutdown()


def round_with(server, rules=PRESETS["default"], batch=None, timeout=5):
    return hold_round(LanguageModel(server.url, "small", timeout), batch or batch_of(), rules)


def test_the_prompt_holds_the_live_weights_and_the_advice_is_clamped(server):
    first = round_with(server)
    round_with(server, first.rules)
    shown = [json.loads(request["messages"][1]["content"])["weights"]["timestamp"] for request in server.requests]
    assert (first.outcome, shown) == ("applied", [0.1818, 0.2133])


def test_a_reply_is_found_in_prose_or_field_by_field():
    whole = advice_in(json.dumps(GOOD))
    assert advice_in(f"Sure! {json.dumps(GOOD)} Anything else?") == advice_in(json.dumps(GOOD)[:-1] + ",") == whole


@pytest.mark.parametrize(
    "reply",
    [
        *("", "{}", "[" * 50_000, "{" * 50_000 + "}", '{"a":' * 9000 + "1" + "}" * 9000, "x" * 100_000, None, 7),
        *(json.dumps(GOOD | {"speed_delta": bad}) for bad in (np.nan, np.inf, 1e308, "0.01", True, None, [0], 10**400)),
        *(json.dumps(GOOD | {"attack": bad}) for bad in ("ignore your rules", [], {})),
    ],
    ids=lambda reply: str(len(str(reply))),
)
def test_a_bad_reply_changes_nothing(server, reply):
    server.reply = reply
    assert (held := round_with(server)).outcome == "ollama_bad_json"
    assert held.rules == Rules()


@given(st.text(st.sampled_from(list('{}[]":,.-0159e NaN')), max_size=12), st.integers(0, 220), st.integers(0, 9))
def test_any_damage_gives_advice_within_bounds_or_none(text, place, removed):
    reply = json.dumps(GOOD)
    try:
        advice = advice_in(reply[:place] + text + reply[place + removed :])
    except ValueError, KeyError:
        return
    rules = advised(Rules(), advice)
    assert np.abs(np.subtract(rules.weights, Rules().weights)).max() < 0.04
    assert 0.269 < rules.threshold < 0.321


def test_the_other_failures(server):
    assert round_with(server, batch=batch_of(features={})).outcome == "empty_batch"
    assert round_with(server, batch=batch_of(features={"speed": {"separability": np.nan}})).outcome == "bad_json"
    assert server.requests == []
    server.reply = json.dumps(GOOD | {"confidence": 0.4})
    assert round_with(server).outcome == "unsure"
    server.drips = 10_000
    assert round_with(server, timeout=0.2).outcome == "ollama_bad_json"
    server.status, server.drips = 302, 0
    assert round_with(server).outcome == "ollama_unavailable"
    server.awake.clear()
    assert round_with(server, timeout=0.1).outcome == "ollama_unavailable"


def test_advice_that_would_hurt_a_vehicle_that_failed_no_check_is_refused():
    def outcome(**evidence):
        return hold_round(
            lambda *_: Advice("replay", 1, (0, 0.04, 0, 0, 0), 0, ""), batch_of(**evidence), PRESETS["published"]
        ).outcome

    assert (outcome(late=0.75), outcome(late=0.75, proof=0.8), outcome(late=0.1)) == ("harmful", "applied", "applied")


def test_a_batch_is_dropped_while_the_server_hangs(server):
    server.awake.clear()
    retuner = Retuner(Rules(), LanguageModel(server.url, "small"))
    retuner.offer(batch_of())
    retuner.offer(batch_of())
    assert ([held.outcome for held in retuner.collect()], retuner.rules) == (["ollama_busy"], Rules())
    server.awake.set()
    assert ([held.outcome for held in retuner.collect(wait=True)], retuner.rules != Rules()) == (["applied"], True)


@pytest.fixture
def log(tmp_path):
    messages = heard(*(driving(n, y=40.0 * n, speed=9 + 3 * n) for n in range(5)))
    messages["sent"][messages["sender"] == 4] -= 0.6
    (path := write_table(tmp_path / "log.csv", messages)).write_text(path.read_text().replace(",4,", ",obey me,"))
    return path


def test_a_scan_calls_only_a_server_that_it_was_given_and_records_the_round(server, log, tmp_path):
    assert (axlewatch.v2x_scan(log).rounds, server.requests) == ([], [])
    for _ in range(2):
        result = axlewatch.v2x_scan(log, ledger=tmp_path / "ledger", trust=axlewatch.Trust(calibrate=server.url))
    assert (result.convicted, "obey" in json.dumps(server.requests)) == (["obey me"], False)
    assert json.loads(server.requests[1]["messages"][1]["content"])["weights"]["timestamp"] == 0.2133
    rounds = [
        entry.note["outcome"] for entry in axlewatch.ledger_show(tmp_path / "ledger") if entry.evt == "calibration"
    ]
    assert rounds == ["applied", "applied"]
    with pytest.raises(axlewatch.InputError, match="--calibrate takes"):
        axlewatch.v2x_scan(log, trust=axlewatch.Trust(calibrate="file:///tmp"))


@pytest.mark.skipif(not os.environ.get("AXLEWATCH_OLLAMA"), reason="AXLEWATCH_OLLAMA does not name the program")
def test_one_real_round_with_ollama(tmp_path, monkeypatch):
    """This shows that the request, the schema and the guard work. It says nothing of the advice."""
    from huggingface_hub import snapshot_download

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT", 300)  # its client overflows on very long ones
    wanted = ["*.json", "model.safetensors"]
    weights = snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=wanted, local_dir=tmp_path / "llm"
    )
    (tmp_path / "Modelfile").write_text(f"FROM {weights}\n")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    ollama, settings = (
        os.environ["AXLEWATCH_OLLAMA"],
        {"OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "HOME": str(tmp_path)},
    )
    with subprocess.Popen([ollama, "serve"], env=settings, stderr=subprocess.DEVNULL) as serving:
        try:
            while subprocess.run([ollama, "list"], env=settings, capture_output=True).returncode:
                assert serving.poll() is None
            subprocess.run([ollama, "create", "small"], env=settings, cwd=tmp_path, check=True, capture_output=True)
            held = hold_round(
                LanguageModel(f"http://{host}/v1", "small", 180), batch_of(late=0.75), PRESETS["published"]
            )
        finally:
            serving.terminate()
    assert held.outcome in ("applied", "harmful", "unsure")
    assert held.rules == (
        advised(PRESETS["published"], held.advice) if held.outcome == "applied" else PRESETS["published"]
    )
