import shutil

from oddflow.detection.saved.learn import learn
from oddflow.detection.saved.marking import list_marks
from oddflow.detection.scanning import scan
from tests.daily.network import CAROL, beacon, day, incident_of, port_scan, together
from tests.daily.version_1.make import MODEL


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
