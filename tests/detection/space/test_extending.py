"""An axis and a kind are each added in one place, and stored models still open."""

import gzip
import shutil
from pathlib import Path

import polars as pl
import pytest

from oddflow import learn, scan
from oddflow.detection.space.axes import AXES
from oddflow.detection.space.axis import Axis, doublings
from oddflow.detection.space.kinds import KINDS, Kind
from oddflow.store.model import Model
from oddflow.synthetic.profiles import Profile
from tests.network import CAROL, day, host, incident_of, together

STORED = Path(__file__).parents[2] / "store" / "version_1"
BULKY = Axis(
    name="flow_size",
    label="Bytes in a flow",
    unit="bytes",
    about="Bytes received in a flow",
    measure=pl.col("dst_bytes") / pl.col("flow_count"),
    scale=doublings("flow_size", 1e6, 1e12),
    weight=2,
    phrase="fetched {} at a time",
)
FETCH = Kind(
    name="big-fetch",
    about="Very large flows",
    rules={0: pl.col("flow_size") > 1e9},
    defining_axis="flow_size",
    technique=None,
    next_step="Ask what it was.",
)
ATTACK = host(CAROL).upload("203.0.113.9", size=900, profile=Profile(443, "ssl", 900, 9e9, 9, 0))


@pytest.fixture
def extended(monkeypatch):
    monkeypatch.setitem(AXES, BULKY.name, BULKY)
    monkeypatch.setitem(KINDS, FETCH.name, FETCH)


@pytest.mark.usefixtures("extended")
def test_a_new_axis_and_kind_are_scored_worded_and_stored(tmp_path):
    learn(day(0), model := tmp_path / "model")
    assert "flow_size" in Model.read(model).baseline.axes
    incident = incident_of(scan(together(day(1), ATTACK), model=model), ATTACK)
    assert incident.kind == "big-fetch"
    assert incident.reason.startswith("Fetched 9.")


@pytest.mark.usefixtures("extended")
def test_a_stored_model_scans_and_updates_with_an_axis_that_it_never_measured(tmp_path):
    model = shutil.copy(STORED / "office.model", tmp_path)
    (log := tmp_path / "log").write_bytes(gzip.decompress((STORED / "tuesday.log.gz").read_bytes()))
    assert "flow_size" not in Model.read(model).baseline.axes
    for _ in ("as it was saved", "after an update"):
        result = scan([log, ATTACK], model=model)
        assert incident_of(result, ATTACK).kind == "big-fetch"
        assert result.hidden == {"marks": 1}
        assert any("an implant" in incident.reason for incident in result)
        learn(day(2), model, update=True)


def test_an_axis_that_the_baseline_never_measured_is_not_read_as_zero(model, monkeypatch):
    before = {incident.id: incident.score for incident in scan(day(1), model=model, top=30)}
    # Every conversation is equally far along this axis, so it sets none apart.
    level = Axis(
        name="level", label="Level", unit="share", about="", role="side",
        measure=pl.lit(1), scale=pl.col("level"), weight=9,
    )  # fmt: skip
    monkeypatch.setitem(AXES, level.name, level)
    after = scan(day(1), model=model, top=30)
    assert max(incident.score for incident in after) < max(before.values()) + 1
