import shutil
from pathlib import Path

from oddflow.jobs.learn import learn
from oddflow.jobs.mark import list_marks
from oddflow.jobs.scan import scan
from tests.network import CAROL, beacon, day, incident_of, port_scan, together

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
