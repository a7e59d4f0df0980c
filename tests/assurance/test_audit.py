import json
import math
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import axlewatch
from axlewatch.assurance.bench import Bench, quiet_stretches
from axlewatch.assurance.hardening import hardened
from axlewatch.assurance.search import smallest_caught
from axlewatch.assurance.updating import replay_weight
from axlewatch.can.attacks.lies import STYLES, Lie, data_signals, told
from axlewatch.can.simulator import simulate
from axlewatch.core.calibration import Calibration, calibration_error, operational_risk
from serial_bus import AXLEWATCH
from support import found, scanned, write_log


@pytest.fixture(scope="module")
def named(clean, dbc_file):
    return axlewatch.learn(clean, dbc=dbc_file).model


@pytest.fixture(scope="module")
def audited(named, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    axlewatch.v2x_simulate(folder / "v2x", seconds=40, attacks=(), receivers=2)
    files = {"report": folder / "audit.html", "harden": folder / "hard.axle", "v2x": folder / "v2x"}
    return axlewatch.audit(simulate(150, seed=11).frames, named, vehicle="<b>van</b>", **files), folder


def test_the_methods_figures():
    assert operational_risk(0.93, 1, 0.03) == {"ors": 0.9021, "expected_impact": 0.93}
    assert replay_weight(0.5, 0.9) == pytest.approx(0.1)
    attack = np.arange(100) < 10
    assert [calibration_error(np.full(100, 0.1), attack, each) for each in (False, True)] == pytest.approx([0, 0.4])


def test_each_load_band_has_its_own_threshold():
    loads = np.linspace(1, 2, 3000)
    calibration = Calibration.fit(np.array([-1.0, 1]), np.array([False, True]), 3 * loads, loads=loads)
    assert calibration.flags(np.full(3, 4.5), np.array([0.5, 1.5, 9])).tolist() == [True, False, False]


@given(st.lists(st.integers(1, 1200), min_size=1, max_size=4))
def test_the_search_brackets_the_hardest_moment(limits):
    limit = smallest_caught([lambda size, own=own: 1.0 if size >= own else math.inf for own in limits], 1, 1000)
    hardest = max((own for own in limits if own <= 1000), default=math.inf)
    assert (limit.blind, limit.probes) == (sum(own > 1000 for own in limits), len(limits))
    assert limit.missed < hardest <= limit.caught <= max(1.25 * hardest, hardest + 1)


@pytest.mark.parametrize("style", STYLES)
def test_a_lie_is_valid_and_of_its_size(style, drive, named):
    speed, shaft = (named.signals.names.index(name) for name in ("speed", "shaft_speed"))
    injected = told(Lie((speed, shaft), 0.1, style, 10 * 10**9, 14 * 10**9), drive, named, np.random.default_rng(0))
    reasons = {name for each in scanned(injected.frames, named)[0].incidents for name in each.evidence["reasons"]}
    assert "broken-checksum" not in reasons and (style == "added" or "broken-counter" not in reasons)
    forged = injected.frames[injected.labels & (injected.frames.id == 0x1A0)][-1:]
    genuine, row = drive[(drive.id == 0x1A0) & (drive.time <= forged.time[0])][-1:], named.signals.rows[speed]
    values = [named.signals.signal(speed).field.read(each.payload)[0] for each in (forged, genuine)]
    assert abs(values[0] - values[1]) == pytest.approx(0.1 * (row["high"] - row["low"]), rel=0.02)


def test_what_an_audit_says_of_a_signal_holds_on_another_drive(audited, named, drive):
    signals = {each.signal: each for each in audited[0].signals}
    assert (signals["stalk"].summary, signals["stalk"].unseen_with) == ("unprotected", ("0x470",))
    speed, bench = signals["speed"], Bench.of(named)
    assert speed.summary.startswith("offsets from") and "km/h within" in speed.summary
    [stretch] = quiet_stretches([drive], bench.alarms, 1)[0]
    delays = [
        bench.delay(stretch, (speed.number,), times * speed.caught["drift"].share, "drift") for times in (0.3, 1.5)
    ]
    assert [delay < math.inf for delay in delays] == [False, True]


def test_hardening_finds_smaller_lies_and_raises_nothing(audited, named):
    stricter, other = axlewatch.load_model(audited[1] / "hard.axle"), simulate(120, seed=12).frames
    [stretch], wheel = quiet_stretches([other], lambda frames: (), 1)[0], named.signals.names.index("wheel_fl")
    caught = [Bench.of(each).delay(stretch, (wheel,), 0.08, "drift") < math.inf for each in (named, stricter)]
    assert (caught, found(other, stricter)) == ([False, True], [])


def test_the_drive_that_was_learned_hardens_nothing(clean, named):
    assert not hardened(named, data_signals(named), [clean]).signals.rows["strictness"].any()


def test_the_report_has_every_part(audited, page):
    record = json.loads(json.dumps(audited[0].record, allow_nan=False))
    assert sum(each["priority"] for each in record["ranking"]["town"]) == pytest.approx(1)
    assert (len(record["drift"][0]["distances"]), record["drift"][0]["notice"]) == (2, None)
    in_mid_track, _, from_the_start = (each["size"] or math.inf for each in record["v2x"][:3])
    assert in_mid_track < from_the_start
    page.goto((audited[1] / "audit.html").as_uri())
    assert "can be falsified unseen" in page.inner_text("h1") and "<b>van</b>" in page.inner_text("header")
    assert min(page.locator(each).count() for each in (".ring .chord", "circle.point", "rect.point", ".share")) > 1


def test_a_short_capture_gets_no_made_up_number(drive, model_file, tmp_path):
    log = write_log(drive[:2500], tmp_path / "short.log")
    command = [*AXLEWATCH, "audit", log, "-m", model_file, "--report", tmp_path / "audit.html"]
    record = json.loads(subprocess.run([*command, "--format", "json"], capture_output=True, check=True).stdout)
    parts = [record["graph"], record["calibration"], *record["ranking"].values(), record["drift"][0]["distances"]]
    assert {*parts, *(each["summary"] for each in record["signals"])} == {"not enough data"}
    assert "Calibration: not enough data" in subprocess.run(command, capture_output=True, text=True).stdout


def test_recorded_attacks_are_ranked_and_left_out_of_the_trials(attacked, model, tmp_path):
    (path := tmp_path / "attacks.csv").write_text("start,end,family\n4,5,flood\n12,14,fabrication")
    result = axlewatch.audit(attacked, model, intervals=path)
    assert ({each["family"] for each in result.record["ranking"]["all"]}, result.record["attacks"]) == (
        {"flood", "fabrication"},
        "recorded",
    )
    assert (result.record["seconds"] < 15, list(result.record["ranking"])) == (True, ["all", "unknown"])


def test_any_detector_can_be_searched(drive, named):
    class Speeding:
        def fit(self, captures):
            pass

        def score(self, frames):
            return (frames.id == 0x1A0) * (frames.payload[:, 1] >= 0x50)  # 204.8 km/h

    signals = {each.signal: each for each in axlewatch.audit(drive, named, detector=Speeding).signals if each.caught}
    assert list(signals) == ["speed"] and 140 < signals["speed"].caught["offset"].size < 246
