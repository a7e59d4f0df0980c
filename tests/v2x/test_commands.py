import json
import shutil
import signal
import socket
import subprocess
import time

import numpy as np
import polars as pl
import pytest

import axlewatch
from axlewatch.core.statistics import frame_scores
from axlewatch.evaluation.v2x_baselines import BASELINES, summaries
from axlewatch.evaluation.v2x_labels import labelled_logs
from axlewatch.pipeline.v2x.training import held_out, samples_of
from beacons import bsm_frame
from serial_bus import AXLEWATCH


def truth_of(run):
    return pl.read_ndjson(next(run.glob("*GroundTruth*"))).rename({"messageID": "message_id"})


def scores_of(run, tmp_path, *arguments, **options):
    axlewatch.v2x_scan(run, *arguments, messages=tmp_path / "messages.csv", **options)
    table = pl.read_csv(tmp_path / "messages.csv").join(truth_of(run), "message_id")
    flagged, attack = table["flagged"].to_numpy() > 0, table["attackerType"].to_numpy() > 0
    return frame_scores(flagged, attack).f1, flagged[~attack].mean()


def test_scan_names_liars_without_reading_the_truth(run, tmp_path, page):
    blind = shutil.copytree(run, tmp_path / "<img src=x>", ignore=shutil.ignore_patterns("*GroundTruth*"))
    outputs = ["--report", tmp_path / "report.html", "--etsi-reports", tmp_path / "reports.jsonl"]
    result = subprocess.run(
        [*AXLEWATCH, "v2x", "scan", blind, "--format", "jsonl", *outputs], capture_output=True, text=True
    )
    found = [json.loads(line) for line in result.stdout.splitlines()]
    assert [each["id"] for each in found] == [each.id for each in axlewatch.v2x_scan(run).misbehaviour]
    liars = set(truth_of(run).filter(pl.col("attackerType") > 0)["senderPseudo"].cast(str))
    assert (
        (convicted := {each["sender"] for each in found} - {None}) <= liars,
        len(convicted) > 10,
        result.returncode,
    ) == (True, True, 1)
    assert "Signatures are not verified" in result.stderr
    report = json.loads((tmp_path / "reports.jsonl").read_text().splitlines()[0])
    assert list(report) == ["version", "generationTime", "observationLocation", "report"]
    assert len(report["report"]["content"]["v2xPduEvidence"][0]["v2xPdus"]) == 4
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("h1").inner_text() == f"{len(convicted)} senders convicted"
    assert (page.locator("img").count(), page.locator(".map .blamed").get_attribute("d").count("M") > 100) == (0, True)


def test_training_beats_the_checks_on_another_run(run, tmp_path):
    axlewatch.v2x_simulate(other := tmp_path / "other", seconds=60, share=0.25, receivers=25, seed=1)
    subprocess.run([*AXLEWATCH, "v2x", "train", run, "-o", model := tmp_path / "v2x.axle", "--epochs", "3"], check=True)
    (plain, false), (pooled, _) = (scores_of(other, tmp_path, pool=pool) for pool in (False, True))
    assert (0.8 < plain < min(pooled, scores_of(other, tmp_path, model)[0]), false < 0.005) == (True, True)
    with pytest.raises(axlewatch.InputError, match="without --pool"):
        axlewatch.v2x_scan(other, model, pool=True)
    with pytest.raises(axlewatch.InputError, match="V2X model"):
        axlewatch.load_model(model)


def test_training_needs_attacks_and_their_truth(run, tmp_path):
    axlewatch.v2x_simulate(tmp_path / "honest", seconds=20, attacks=(), receivers=5)
    assert axlewatch.v2x_scan(tmp_path / "honest").misbehaviour == []
    for path, cause in ((tmp_path / "honest", "one class"), (next(run.glob("traceJSON*")), "ground truth is missing")):
        with pytest.raises(axlewatch.InputError, match=cause):
            axlewatch.v2x_train(path)


@pytest.mark.parametrize("name", BASELINES)
def test_each_baseline_learns(name, run):
    samples = samples_of(labelled_logs(run, []), False, most=2500)
    rows, attack, later = summaries(samples.sequences), samples.classes > 0, held_out(samples)
    assert (
        frame_scores(BASELINES[name][0](0).fit(rows[~later], attack[~later]).predict(rows[later]), attack[later]).f1
        > 0.6
    )


def test_the_simulator_writes_every_type_and_no_known_leak(run):
    truth = truth_of(run)
    assert set(truth["attackerType"]) == set(range(20))
    assert truth["pos_noise"].list.first().min() > 0
    assert abs(np.corrcoef(truth["sender"], truth["senderPseudo"])[0, 1]) < 0.3
    with pytest.raises(axlewatch.InputError, match="not empty"):
        axlewatch.v2x_simulate(run)


def test_traffic_from_sumo(data, tmp_path):
    run = axlewatch.v2x_simulate(
        tmp_path / "run", scenario=data / "v2x/sumo-bologna/acosta.tar.gz", begin=60, seconds=30, attacks=[3]
    )
    assert (run.vehicles > 100, scores_of(tmp_path / "run", tmp_path)[0] > 0.95) == (True, True)


def test_real_data(data, tmp_path):
    for pattern in ("tampa-thea/*", "fhwa-v2xhub/*", "wyoming-ode/[br]*", "etsi-cam/*cam*", "etsi-cam/CAM*"):
        for path in (data / "v2x").glob(pattern):
            result = axlewatch.v2x_scan(path)
            assert (result.flagged <= 0.005 * result.messages, result.misbehaviour) == (True, []), path
    assert axlewatch.v2x_scan(next(data.glob("v2x/wyoming-ode/*.coer"))).flagged == 1
    result = axlewatch.v2x_scan(data / "v2x/veremi/Small1A8.tar.gz")
    assert (result.messages, len(result.convicted), result.notices) == (3118, 4, [])


def test_watch_over_udp():
    command = [*AXLEWATCH, "v2x", "watch", "--port", "0", "--format", "etsi", "--position", "48", "9"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        port = int(next(line for line in process.stderr if "listening" in line).split("port ")[1].split(";")[0])
        with socket.socket(type=socket.SOCK_DGRAM) as radio:
            radio.connect(("127.0.0.1", port))
            radio.send(b"\xff\xfe")
            for _ in range(40):
                mark = round(time.time() * 1000) % 60_000
                radio.send(bsm_frame(0xA, mark, 480_000_000, 90_000_000, 0))
                radio.send(bsm_frame(0xB, mark, 481_000_000, 90_000_000, 0))
                time.sleep(0.1)
        report = json.loads(process.stdout.readline())
        process.send_signal(signal.SIGTERM)
        notices = process.stderr.read()
    assert report["report"]["content"]["v2xPduEvidence"][0]["sender"] == "0000000B"
    assert (report["observationLocation"]["latitude"], report["report"]["aid"]) == (480_000_000, 32)
    assert ("40 of 80 messages" in notices, "left out 1" in notices, process.returncode) == (True, True, 1)
