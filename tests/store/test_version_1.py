import gzip
import hashlib
import json
import shutil
from pathlib import Path

import pytest

from oddflow.detection.results import SEVERITIES
from oddflow.jobs.learn import learn
from oddflow.jobs.mark import list_marks, mark
from oddflow.jobs.scan import scan
from oddflow.readers.records import FLOW
from oddflow.store.locations import state_folder
from oddflow.store.version_1 import recent_cases
from tests.network import CAROL, beacon, day, incident_of, port_scan, together
from tests.watch.watching import incidents_into, watch_of

MODEL = Path(__file__).with_name("version_1") / "small.model"


def test_a_model_from_the_first_release_still_scans_and_updates(tmp_path):
    model = shutil.copy(MODEL, tmp_path)
    assert [(each.verdict, each.note) for each in list_marks(model)] == [
        ("malicious", "an implant"),
        ("benign", "our own audit"),
    ]
    implant, audit = beacon(CAROL, on=2), port_scan(on=2)
    for _ in ("as it was saved", "after an update"):
        result = scan(together(day(2), implant, audit), model=model)
        assert "an implant" in incident_of(result, implant).reason
        assert (incident_of(result, audit), result.hidden) == (None, {"marks": 1})
        learn(day(1), model, update=True)


@pytest.fixture
def office(tmp_path):
    """The model, with its recent incidents beside it."""
    model = Path(shutil.copy(MODEL.with_name("office.model"), tmp_path))
    state_folder(model).mkdir()
    shutil.copy(MODEL.with_name("state") / "incidents", state_folder(model))
    return model


def test_every_recent_incident_can_still_be_marked_by_its_id(office):
    stored = [json.loads(text) for text in recent_cases(state_folder(office))]
    assert len(stored) >= 4
    marks = mark([each["id"][:8] for each in stored], "benign", model=office)
    for new, old in zip(marks, stored, strict=True):
        assert (new.case.kind, list(new.case.ports)) == (old["kind"], old["ports"])
        assert new.case.peaks["upload"] == old["peaks"]["upload"]


@pytest.mark.parametrize("elsewhere", [False, True], ids=["beside the model", "under --state"])
def test_a_watch_that_stopped_in_mid_log_carries_on(office, tmp_path, elsewhere):
    expected = json.loads(MODEL.with_name("expected.json").read_text())
    log, state = tmp_path / "tuesday.log", tmp_path / "state" if elsewhere else None
    log.write_bytes(gzip.decompress(MODEL.with_name("tuesday.log.gz").read_bytes()))
    digest = hashlib.blake2b(bytes(log), digest_size=6).hexdigest()
    old = (state or state_folder(office)) / f"watch-{digest}"
    shutil.copytree(MODEL.with_name("state") / "watch", old)
    with watch_of(log, office, state=state) as watch:
        assert len(watch.window.records[FLOW]) == 6_246
        reported = {each.id: each.severity for each in watch.alerts}
    assert set(reported) == {each["id"] for each in expected["alerts_before"]}
    assert not list(old.glob("flows-*"))
    news = []
    with watch_of(log, office, state=state, once=True) as watch:
        watch.run(incidents_into(news), lambda: False)
    flows = watch.window.records[FLOW]
    assert len(flows) == flows["flow_id"].n_unique() == expected["flow_count"]
    (sweep,) = (each for each in news if each.kind == "sweep" and each.src_ip == "10.1.0.22")
    assert all(SEVERITIES.index(each.severity) > reported.get(each.id, -1) for each in news)
    assert mark(sweep.id, "malicious", model=office)
