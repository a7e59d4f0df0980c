from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import axlewatch
from axlewatch.assurance.verdicts import checks_verdicts, window_verdicts
from axlewatch.can.evidence import HINDSIGHT, PROOF
from axlewatch.can.simulator import Crowd, simulate
from axlewatch.can.simulator.firmware import reflashed
from axlewatch.core.units import SECOND
from axlewatch.nets.architectures.distiller import STUDENT, reliabilities
from axlewatch.nets.architectures.fusion import Fusion
from axlewatch.nets.architectures.gtt_rgf import DILATIONS
from axlewatch.nets.catalogue import NODES, STRIDE
from axlewatch.nets.digest import FRAMES_A_UNIT, SEEN, Digest
from axlewatch.nets.distilling import emphasis
from axlewatch.nets.features import FIRST_EVIDENCE, NODE, SHARE, WIDTH
from support import scanned


@pytest.fixture(scope="module")
def trained(clean, model):
    return axlewatch.train(clean, model, detector="gtt-rgf", epochs=4)


def test_the_convolutions_see_31_steps_and_no_later_one():
    fusion, tokens = Fusion(2, DILATIONS, 20), torch.randn(1, 50, STUDENT + 3, requires_grad=True)
    for taps in fusion.taps:
        torch.nn.init.normal_(taps.weight)
    fusion(tokens)[0, 10, 0].backward()
    assert tokens.grad[0].abs().sum(1).nonzero().flatten().tolist() == list(range(10, 41))


def test_reliability_and_emphasis():
    teachers, student = torch.tensor([[[30.0, 0], [0, 30], [0, 0]]]), torch.tensor([[30.0, 0]])
    assert reliabilities(teachers, student)[0].tolist() == pytest.approx([1, 0, 0.6887], abs=1e-3)
    flagged = np.array([[0, 0, 0], [1, 0, 0]], bool)
    weights = emphasis(flagged, np.array([0, 1]), np.zeros(2), np.array([[0, 1.0]]))
    assert weights[0] == pytest.approx(0.25 + 0.25 * np.array([np.e, 1, 1]) / (np.e + 2))


@given(st.integers(0, 2**32), st.integers(1, 40))
def test_a_digest_holds_each_windows_loudest_ids_in_any_batching(seed, nodes):
    random, seen = np.random.default_rng(seed), np.zeros(400, SEEN)
    seen["number"], seen["label"] = np.arange(400), random.random(400) < 0.02
    seen["now"] = (random.exponential(4e6, 400) * np.where(random.random(400) < 0.01, 90, 1)).cumsum()
    rows = np.zeros((400, WIDTH), np.float32)
    rows[:, NODE], rows[:, FIRST_EVIDENCE] = random.integers(nodes, size=400), random.random(400)
    whole, about = Digest(links := random.integers(2, size=(nodes, nodes), dtype=np.uint8)).push(rows, seen)
    digest, cuts = Digest(links), np.unique([0, *random.integers(400, size=30), 400])
    assert np.array_equal(np.concatenate([digest.push(rows[a:b], seen[a:b])[0] for a, b in pairwise(cuts)]), whole)
    for window, facts in zip(whole.reshape(-1, NODES, WIDTH), about.reshape(-1, NODES), strict=True):
        strides = seen["now"] // 10**8
        own = np.flatnonzero(np.isin(strides[facts["at"][0] - 1] - strides, (0, 1)))
        assert (facts["first"][0], round(window[-1, SHARE] * FRAMES_A_UNIT)) == (own[0], len(own))
        assert (facts["number"][0], facts["label"].max()) == (
            own[rows[own, FIRST_EVIDENCE].argmax()],
            seen["label"][own].max(),
        )


def test_an_alert_has_its_risk_family_reliabilities_and_part_of_the_graph(trained, attacked, drive, tmp_path):
    axlewatch.save_model(trained.model, path := tmp_path / "car.axle")
    incident = axlewatch.scan(attacked, path, report=tmp_path / "report.html").incidents[1]
    seen = incident.evidence["network"]
    assert (seen["name"], seen["ids"][0], list(seen["reliabilities"])) == (
        "gtt-rgf",
        "0x1B0",
        ["timing", "payload", "topology"],
    )
    ecu = trained.model.sender_name(trained.model.stream(0, 0x1B0)["sender"])
    assert seen["graph"] and {"0x1B0", ecu} & set(seen["graph"][0].values())
    impact = 2 * incident.risk - incident.probability
    assert seen["ors"] == pytest.approx(incident.probability * impact * (1 - trained.calibration_error), abs=2e-3)
    assert "operational risk" in (tmp_path / "report.html").read_text()
    assert (axlewatch.scan(drive, path).incidents, trained.f1 > 0.85) == ([], True)


@settings(max_examples=3)
@given(st.integers(0, 2**32), st.integers(20, 400))
def test_any_batching_gives_the_same_incidents(trained, attacked, seed, most):
    cuts = np.random.default_rng(seed).integers(1, most, len(attacked)).cumsum()
    batches = [attacked[a:b] for a, b in pairwise([0, *cuts[cuts < len(attacked)], len(attacked)])]
    whole, split = (scanned(attacked, trained.model, each)[0].incidents for each in (None, batches))
    facts = [[(each.id, each.frames, each.evidence["reasons"]) for each in own] for own in (whole, split)]
    assert facts[0] == facts[1]


def test_an_update_judges_the_network_too(trained, model):
    result = axlewatch.update(reflashed(simulate(150, seed=7).frames, model, 0.15, seed=1), trained.model, retrain=True)
    assert (result.model.network != trained.model.network, result.gates[0].after > 0.85) == (True, True)


def test_it_needs_the_evidence(clean, model):
    with pytest.raises(axlewatch.InputError, match="by their evidence"):
        axlewatch.train(clean, model, detector="gtt-rgf", inputs="published")


def test_it_judges_v2x_senders_and_notices_other_traffic(tmp_path):
    for seed in range(2):
        axlewatch.v2x_simulate(tmp_path / str(seed), seconds=60, attacks=(1, 4, 7), receivers=25, seed=seed)
    result = axlewatch.v2x_train(tmp_path / "0", path := tmp_path / "v2x.axle", detector="gtt-rgf", epochs=3)
    scanned = axlewatch.v2x_scan(tmp_path / "1", path)
    seen = [each.evidence["network"] for each in scanned.misbehaviour if "network" in each.evidence]
    assert result.f1 > 0.85 and any(each["graph"] for each in seen) and not any("drifted" in n for n in scanned.notices)
    assert all(each["family"] in (1, 4, 7) and 0 < each["ors"] < 1 and len(each["reliabilities"]) == 3 for each in seen)
    moved = replace(result.model.reference, centre=result.model.reference.centre + 1)
    assert "drifted" in axlewatch.v2x_scan(tmp_path / "1", replace(result.model, reference=moved)).notices[-1]


@pytest.mark.parametrize(
    ("column", "value", "proves"), [(PROOF, 1, True), (HINDSIGHT, 1, True), (HINDSIGHT, 0.9, False)]
)
def test_proof_on_arrival_or_in_hindsight_marks_its_windows(column, value, proves):
    rows, seen = np.zeros((4, WIDTH), np.float32), np.zeros(4, SEEN)
    rows[0, FIRST_EVIDENCE + column], seen["now"] = value, np.arange(4) * STRIDE
    about = Digest(np.zeros((1, 1), np.uint8)).push(rows, seen)[1]
    assert about["proof"].reshape(-1, NODES).any(axis=1).tolist() == [proves, proves, False]


def test_no_threshold_overrules_proof(trained, attacked):
    calibration = replace(trained.model.network.calibration, bands=((0.0, 500.0),))
    deaf = replace(trained.model, network=replace(trained.model.network, calibration=calibration))
    proven, flagged = (verdicts(deaf, attacked).flagged for verdicts in (checks_verdicts, window_verdicts))
    assert 0 < proven.sum() <= flagged.sum() < 1.2 * proven.sum()


def test_a_car_that_wakes_up_is_no_flood():
    frames = simulate(200, seed=8, crowd=Crowd(busy=0.5)).frames
    asleep, since = frames.id % 8 > 0, (frames.time - frames.time[0]) / SECOND
    baseline, waking = frames[~asleep & (since < 160)], frames[(since >= 160) & (~asleep | (since > 165))]
    model = axlewatch.train(baseline, axlewatch.learn(baseline).model, detector="gtt-rgf", epochs=2).model
    assert window_verdicts(model, waking).flagged[140:].mean() < 0.05  # once even the slow IDs have sent eight frames
