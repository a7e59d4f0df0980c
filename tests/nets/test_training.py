import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import axlewatch
from axlewatch import InputError
from axlewatch.assurance.verdicts import checks_verdicts, network_verdicts
from axlewatch.core.calibration import Calibration
from axlewatch.nets.catalogue import DESIGNS
from serial_bus import AXLEWATCH
from support import during, every, merged, scanned, sent, write_log


@pytest.fixture(scope="module")
def trained(clean, model):
    return axlewatch.train(clean, model, detector="cnn", epochs=5)


def test_a_network_trained_without_labels_names_the_family_and_the_id(trained, attacked, drive):
    incidents = axlewatch.scan(attacked, trained.model).incidents
    assert [each.kind for each in incidents] == ["flood", "fabrication", "suspension"]
    testimony = [(each.evidence["network"]["family"], each.evidence["network"]["ids"][0]) for each in incidents[:2]]
    assert testimony == [("flood", "0x000"), ("fabrication", "0x1B0")]
    assert (axlewatch.scan(drive, trained.model).incidents, trained.f1 > 0.7) == ([], True)


def test_it_cannot_overrule_the_checks_proof(trained, attacked):
    network = trained.model.network
    deaf = replace(trained.model, network=replace(network, calibration=replace(network.calibration, threshold=500.0)))
    proven = checks_verdicts(deaf, attacked, DESIGNS["cnn"].windowing).flagged
    assert proven.any() and np.array_equal(network_verdicts(deaf, attacked).flagged, proven)


def test_scan_and_watch_run_it_without_pytorch(trained, attacked_log, tmp_path):
    axlewatch.save_model(trained.model, path := tmp_path / "car.axle")
    script = f"""import sys, axlewatch; sys.modules["torch"] = None
log = {str(attacked_log)!r}
for result in axlewatch.scan(log, "car.axle"), axlewatch.watch("car.axle", replay=log, speed=0):
    print(result.incidents[0].evidence["network"]["name"])
axlewatch.train(log, "car.axle")"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, "pip install 'axlewatch[train]'" in result.stderr) == ("cnn\ncnn\n", True)
    assert (
        axlewatch.learn(attacked_log, extend=path, reading=axlewatch.Reading(end=3)).model.network
        == trained.model.network
    )


@settings(max_examples=5)
@given(st.integers(0, 2**32), st.integers(5, 400))
def test_any_batching_gives_the_same_incidents(trained, attacked, seed, most):
    cuts = np.random.default_rng(seed).integers(1, most, len(attacked)).cumsum()
    batches = [attacked[a:b] for a, b in pairwise([0, *cuts[cuts < len(attacked)], len(attacked)])]
    (whole, flagged, _), (split, also_flagged, _) = (scanned(attacked, trained.model, b) for b in (None, batches))
    assert [replace(each, probability=0) for each in split.incidents] == [
        replace(e, probability=0) for e in whole.incidents
    ]
    assert np.array_equal(flagged, also_flagged)


def test_labelled_logs_teach_what_the_checks_let_pass(clean, drive, model, model_file, tmp_path):
    def unlocked(frames, *starts):
        frames, during_any = frames[np.arange(len(frames))], np.any([during(frames, at, at + 4) for at in starts], 0)
        frames.payload[labels := during_any & (frames.id == 0x2D0), 2:4] = 0xEE
        return frames, labels

    frames, labels = unlocked(clean, *range(3, 170, 11))
    log = write_log(frames, tmp_path / "labelled.log")
    (tmp_path / "labelled.log.labels.csv").write_text("\n".join(["label", *map(str, labels * 1)]))
    command = [
        *AXLEWATCH,
        "train",
        log,
        "-m",
        model_file,
        "-o",
        tmp_path / "new.axle",
        "--detector",
        "cnn",
        "--epochs",
        "12",
    ]
    assert "labelled" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    [incident] = axlewatch.scan(
        test := unlocked(drive, 20)[0], tmp_path / "new.axle", report=tmp_path / "r.html"
    ).incidents
    assert (incident.kind, incident.ids[0], incident.evidence["network"]["alone"]) == ("anomaly", "0x2D0", True)
    assert axlewatch.scan(test, model).incidents == []


def test_an_interrupted_run_goes_on_to_the_same_network(drive, model, few_drills):
    def interrupt(task, done, total):
        if task == "training" and done > 0.6 * total:
            raise KeyboardInterrupt

    options = {"detector": "cnn", "epochs": 2}
    with pytest.raises(KeyboardInterrupt), axlewatch.on_progress(interrupt):
        axlewatch.train(drive, model, **options)
    resumed, fresh = (axlewatch.train(drive, model, **options) for _ in range(2))
    assert (resumed.model.network == fresh.model.network, resumed.notices[1:]) == (True, fresh.notices)
    assert "interrupted" in resumed.notices[0]


def test_bad_training_leaves_the_model_as_it_was(drive, model_file, tmp_path, few_drills):
    before, log = model_file.read_bytes(), write_log(drive, tmp_path / "all.log")
    (tmp_path / "all.log.labels.csv").write_text("label\n" + "1\n" * len(drive))
    for logs, options, cause in (
        (drive[:3000], {}, "too little data"),
        (log, {}, "two classes"),
        (drive, {"rate": 1e30}, "diverged"),
        (drive, {"device": "abacus"}, "--device abacus"),
        (merged(*(sent(0x600 + n, every(0.01, 0, 20)) for n in range(9))), {}, "another car"),
    ):
        with pytest.raises(InputError, match=cause):
            axlewatch.train(logs, model_file, detector="cnn", **options)
    assert model_file.read_bytes() == before


def external(tensor):
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    tensor.external_data.add(key="location", value="secret")


def greedy(graph):
    graph.initializer.append(onnx.numpy_helper.from_array(np.array([1 << 30]), "size"))
    graph.node.append(onnx.helper.make_node("ConstantOfShape", ["size"], ["huge"]))
    graph.output.add(name="huge")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (greedy, "cannot be run"),
        (lambda graph: external(graph.initializer[0]), "outside the model"),
        (lambda graph: external(next(n for n in graph.node if n.op_type == "Constant").attribute[0].t), "outside"),
        (lambda graph: graph.sparse_initializer.add(), "never writes"),
        (lambda graph: graph.node[0].attribute.add(name="body").g.node.add(), "nests"),
        (lambda graph: graph.node.add(op_type="EPContext", domain="com.microsoft"), "operator"),
        (lambda graph: graph.output.pop(), "wrong shape"),
    ],
)
def test_a_model_cannot_make_the_runtime_read_files_or_fill_memory(spoil, cause, trained, drive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "secret").write_bytes(bytes(1 << 20))
    spoil((graph := onnx.load_from_string(trained.model.network.encoder)).graph)
    network = replace(trained.model.network, encoder=graph.SerializeToString())
    axlewatch.save_model(replace(trained.model, network=network), "car.axle")
    with pytest.raises(InputError, match=cause):
        axlewatch.scan(drive, "car.axle")


@pytest.mark.parametrize(
    "change",
    [{"evidence_version": 0}, {"name": "x"}, {"head": b"\xff"}, {"calibration": Calibration(0)}, {"classes": ()}],
)
def test_a_damaged_network_is_an_error(change, trained, drive, tmp_path):
    axlewatch.save_model(replace(trained.model, network=replace(trained.model.network, **change)), tmp_path / "m")
    with pytest.raises(InputError):
        axlewatch.scan(drive, tmp_path / "m")


def test_an_experiment_without_its_data(tmp_path):
    result = subprocess.run(
        [*AXLEWATCH, "evaluate", "grama", "--data", tmp_path, "--json"], capture_output=True, text=True
    )
    assert (result.returncode, "has no can/road" in result.stderr) == (2, True)
