import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import axlewatch
from axlewatch.can.simulator import car_dbc, simulate
from support import write_log

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
