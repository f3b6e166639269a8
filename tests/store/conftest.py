import pytest

from oddflow.store.workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    with Workspace.open(tmp_path / "empty.model") as workspace:
        yield workspace
