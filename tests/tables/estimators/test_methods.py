import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from oddflow.errors import OddflowError
from oddflow.tables.estimators.methods import METHODS, SUPERVISED_METHODS, make_detector
from tests.tables.evaluation.flows import labeled_flows

TRAINING, TEST = labeled_flows(1000), labeled_flows(200, seed=1)


def fitted(method, **options):
    return make_detector(method, **options).fit(TRAINING.drop("label"), TRAINING["label"])


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_a_raw_frame_and_explains_its_own_answers(method):
    detector = fitted(method)
    reordered = TEST[TEST.columns[::-1]]
    explained = detector.explain(reordered, first_row=7)
    assert explained["row"].to_list() == list(range(7, 207))
    assert explained["verdict"].to_list() == detector.predict(TEST).tolist()
    assert explained["is_attack"].to_list() == detector.is_attack(TEST).tolist()
    assert explained["score"].to_list() == detector.anomaly_score(TEST).tolist()
    assert not explained["reason"].has_nulls()
    assert (explained["is_attack"] == (TEST["label"] != "normal")).mean() > 0.85


def test_knn_scores_and_names_the_rows_that_scikit_learn_finds():
    detector = fitted("knn")
    rows, queries = map(detector.encoder_.transform, (TRAINING, TEST))
    peer = KNeighborsClassifier().fit(rows, TRAINING["label"] != "normal")
    explained = detector.explain(TEST)
    # A tie at the fifth place gives us more voters.
    assert np.isclose(explained["score"], peer.predict_proba(queries)[:, 1]).mean() > 0.97
    named = explained["reason"].str.extract(r"training row (\d+)").cast(int).to_numpy()
    distances = np.linalg.norm(rows[named] - queries, axis=1)
    np.testing.assert_allclose(distances, peer.kneighbors(queries, 1)[0][:, 0], atol=1e-6)


def test_nndv_cites_normal_rows_and_takes_a_new_budget_without_refitting():
    detector = fitted("nndv")
    named = detector.explain(TEST)["reason"].str.extract(r"training row (\d+)").cast(int)
    assert set(TRAINING["label"][named]) == {"normal"}
    strict = detector.is_attack(TEST)
    detector.false_alarm_rate = 0.2
    assert detector.is_attack(TEST).sum() > strict.sum()
    assert (detector.is_attack(TEST) == fitted("nndv", false_alarm_rate=0.2).is_attack(TEST)).all()


@pytest.mark.parametrize("method", SUPERVISED_METHODS)
def test_a_vote_needs_attacks_and_has_no_budget(method):
    with pytest.raises(OddflowError, match="use hybrid or nndv"):
        make_detector(method).fit(TRAINING.drop("label"))
    with pytest.raises(OddflowError, match="no false-alarm rate"):
        make_detector(method, false_alarm_rate=0.1)
