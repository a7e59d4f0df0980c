import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import axlewatch
from axlewatch.can.simulator import Attack, car_dbc, simulate
from support import QUIET_BROWSER, write_log

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run side by side
gc.set_threshold(500_000)  # as the command does: Numba and PyTorch make millions of objects that stay
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# The workers start on files that compile different kernels, and end on quick ones.
FIRST = (
    *("can/formats/test_properties", "can/checks/", "trust/test_verdicts", "test_docs_", "evaluation/", "outputs/"),
    *("fleet/", "nets/", "real/", "trust/", "v2x/", "cli/", "pipeline/", "assurance/"),
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: [item.nodeid.startswith(f"tests/{start}") for start in FIRST], reverse=True)


@pytest.fixture(scope="session")
def clean():
    return simulate(180, seed=1).frames


@pytest.fixture(scope="session")
def model(clean):
    return axlewatch.learn(clean).model


@pytest.fixture(scope="session")
def drive():
    """Forty seconds that the model has not seen."""
    return simulate(40, "town", seed=2).frames


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "car.axle"
    axlewatch.save_model(model, path)
    return path


@pytest.fixture(scope="session")
def drive_log(drive, tmp_path_factory):
    return write_log(drive, tmp_path_factory.mktemp("log") / "drive.log")


@pytest.fixture(scope="session")
def dbc_file(tmp_path_factory):
    (path := tmp_path_factory.mktemp("dbc") / "car.dbc").write_text(car_dbc())
    return path


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("AXLEWATCH_DATA"):
        pytest.skip("AXLEWATCH_DATA is not set")
    return Path(os.environ["AXLEWATCH_DATA"])


@pytest.fixture(autouse=True)
def _own_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("STATE_DIRECTORY", str(tmp_path / "state"))


@pytest.fixture
def few_drills(monkeypatch):
    """For tests in which training must work, but need not learn much."""
    for name in ("_FEWEST_DRILLS", "_MOST_DRILLS"):
        monkeypatch.setattr(f"axlewatch.pipeline.training.trainer.{name}", 15)
    for name, size in {"_SECONDS": 40, "_DRILLS": 15, "_RECEIVERS": 4, "_SAMPLES": 500}.items():
        monkeypatch.setattr(f"axlewatch.fleet.trusted_sets.{name}", size)


@pytest.fixture(scope="session")
def attacked():
    """Thirty seconds with a flood, a fabrication and a suspension."""
    attacks = [Attack("flood", 4, 1), Attack("fabrication", 12, 2, 0x1B0, b"\x5d\xc0" * 4)]
    return simulate(30, "town", [*attacks, Attack("suspension", 21, 2, 0x110)], seed=3).frames


@pytest.fixture(scope="session")
def attacked_log(attacked, tmp_path_factory):
    return write_log(attacked, tmp_path_factory.mktemp("log") / "attacked.log")


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)


@pytest.fixture
def page(browser):
    """Fails the test if the page logs anything or opens a dialog."""
    page, trouble = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: trouble.append(what))
    yield page
    page.close()
    assert trouble == []
