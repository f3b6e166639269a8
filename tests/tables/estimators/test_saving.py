import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

import oddflow
from oddflow.neighbors import dedupe
from oddflow.storage.container import write_model
from oddflow.tables.estimators.saving import TYPES, load_with_notes
from tests.tables.estimators.version_1.make import MODEL, SCORES, answers, fitted_estimators
from tests.tables.evaluation.flows import labeled_flows

RECORDED = json.loads(SCORES.read_text())


@pytest.fixture(scope="module")
def estimators():
    return fitted_estimators(labeled_flows())


@pytest.fixture(scope="module")
def version_1():
    return load_with_notes(MODEL)[1]


@pytest.mark.parametrize("name", RECORDED)
def test_answers_are_identical_after_loading(estimators, name, tmp_path):
    queries, saved = labeled_flows(100, seed=1), estimators[name]
    before = answers(saved, queries)
    oddflow.save(saved, tmp_path / "model")
    loaded = oddflow.load(tmp_path / "model")
    assert type(loaded) is type(saved)
    assert answers(loaded, queries) == before
    if hasattr(saved, "explain"):
        assert loaded.explain(queries).equals(saved.explain(queries))


@pytest.mark.parametrize("name", RECORDED)
def test_the_version_1_file_gives_its_recorded_scores(version_1, name):
    said = answers(version_1["estimators"][name], version_1["queries"])
    for method, recorded in RECORDED[name].items():
        # Logarithms may differ in the last bit from one processor to another.
        is_number = isinstance(recorded[0], float)
        assert said[method] == (pytest.approx(recorded, rel=1e-9) if is_number else recorded)


def test_the_version_1_file_holds_every_type_of_its_time():
    later = {"crowding", "k-neighbors-transformer", "radius-transformer"}
    with zipfile.ZipFile(MODEL) as archive:
        stored = {each["type"] for each in json.loads(archive.read("model.json"))["objects"]}
    assert stored | later == {*TYPES, "neighbor-index", "random-state"}


def test_a_version_1_voter_lists_its_neighbours(version_1):
    assert version_1["estimators"]["KNNRegressor"].kneighbors_graph().shape == (80, 80)


def test_a_file_outlives_a_change_in_how_points_are_numbered(estimators, tmp_path, monkeypatch):
    queries, saved = labeled_flows(100, seed=1), estimators["KNNClassifier"]
    oddflow.save(saved, tmp_path / "model")

    def backwards(*arguments):
        found = dedupe.find_duplicates(*arguments)
        return found.reordered(np.arange(len(found.counts))[::-1])

    before = answers(saved, queries)
    monkeypatch.setattr("oddflow.neighbors.index.find_duplicates", backwards)
    assert (type(saved.index_)(saved.index_.rows()).first_row != saved.index_.first_row).any()
    assert answers(oddflow.load(tmp_path / "model"), queries) == before


@pytest.mark.parametrize(
    ("name", "state"),
    [
        ("os.system", {"command": "true"}),
        ("oddflow.tables.estimators.nndv.detector.NNDV", {}),
        ("nndv", {"fit": 1}),
        ("nndv", {"__class__": 1}),
        ("encoder", {"columns": (), "transform": 1}),
        ("encoder", {}),
        ("neighbor-index", {"rows": "many"}),
    ],
)
def test_a_file_can_name_only_known_types_and_fields(name, state, tmp_path):
    contents = {"estimator": object()}
    write_model(tmp_path / "model", "estimator", contents, describe=lambda value: (name, state))
    with pytest.raises(oddflow.OddflowError, match="cannot be loaded"):
        oddflow.load(tmp_path / "model")


def test_what_cannot_be_saved_is_named_and_leaves_no_file(tmp_path):
    rows, labels = np.arange(20.0).reshape(-1, 1), [0, 1] * 10
    tree = DecisionTreeClassifier().fit(rows, labels)
    for estimator, message in [
        (oddflow.MetaCost(tree).fit(rows, labels), "DecisionTreeClassifier inside"),
        (tree, "takes an oddflow estimator"),
        (oddflow.NNDV(), "not fitted"),
    ]:
        with pytest.raises(oddflow.OddflowError, match=message):
            oddflow.save(estimator, tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_the_default_detector_loads_without_scikit_learn(estimators, tmp_path):
    oddflow.save(estimators["IntrusionDetector"], tmp_path / "model")
    script = (
        "import sys; from oddflow.tables.estimators.saving import load_with_notes\n"
        "load_with_notes(sys.argv[1], plain=True); assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "model"], check=True)
