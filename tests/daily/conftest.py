import shutil

import pytest

from oddflow.detection.saved.learn import learn
from tests.daily.network import day


@pytest.fixture(scope="session")
def monday_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "office.model"
    learn(day(0), path)
    return path


@pytest.fixture
def model(monday_model, tmp_path):
    """A model of Monday that the test may change."""
    (tmp_path / "models").mkdir()
    return shutil.copy(monday_model, tmp_path / "models" / "office.model")
