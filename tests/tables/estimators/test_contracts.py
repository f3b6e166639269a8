"""What all the estimators promise: scikit-learn's contract, saving and clear errors."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import oddflow
from oddflow import (
    EKMC,
    SDMR,
    KNNClassifier,
    KNNRegressor,
    MetaCost,
    NNDVClassifier,
    OddflowError,
    load,
    save,
)

PUBLIC = [getattr(oddflow, name) for name in oddflow.__all__]
EXCEPTIONS = {
    "NNDV": {"check_outliers_fit_predict": "fit_predict leaves each row out, and predict cannot."}
}
CLASSIFIERS = [KNNClassifier(), NNDVClassifier(), MetaCost(), MetaCost(relabel=True), EKMC()]


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    labels = random.choice(["normal", "scan", "flood"], 240, p=[0.7, 0.2, 0.1])
    rows = random.normal(size=(240, 4))
    rows[:, 0] += 9 * (labels == "scan") - 9 * (labels == "flood")
    return pd.DataFrame(rows, columns=list("abcd")), labels


@pytest.mark.parametrize(
    "estimator",
    [
        *(kind() for kind in PUBLIC if hasattr(kind, "fit")),
        KNNClassifier(weights="distance"),
        NNDVClassifier("auto", distance_rank="auto", threshold="auto"),
        MetaCost(relabel=True, out_of_bag=True),
        MetaCost(DecisionTreeClassifier(), n_estimators=3),
    ],
    ids=repr,
)
def test_scikit_learns_checks_pass(estimator):
    excused = EXCEPTIONS.get(type(estimator).__name__)
    results = check_estimator(estimator, expected_failed_checks=excused, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=repr)
def test_a_saved_classifier_gives_the_same_answers(classifier, table, tmp_path):
    frame, labels = table
    fitted = clone(classifier).fit(frame[:180], labels[:180])
    save(fitted, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert np.array_equal(loaded.predict(frame), fitted.predict(frame))
    assert np.array_equal(loaded.anomaly_score(frame), fitted.anomaly_score(frame))
    assert loaded.score(frame[180:], labels[180:]) > 0.9


def test_the_selector_and_the_regressor_can_be_saved(table, tmp_path):
    frame, labels = table
    selector, regressor = SDMR().fit(frame, labels), KNNRegressor().fit(frame, frame["a"])
    save(selector, tmp_path / "selector")
    save(regressor, tmp_path / "regressor")
    assert load(tmp_path / "selector").weights_.equals(selector.weights_)
    assert np.array_equal(load(tmp_path / "regressor").predict(frame), regressor.predict(frame))


@pytest.mark.parametrize("classifier", [*CLASSIFIERS, MetaCost(DecisionTreeClassifier())], ids=repr)
def test_answers_ignore_column_order_batch_size_and_refitting(classifier, table):
    frame, labels = table
    expected = clone(classifier).fit(frame, labels).anomaly_score(frame)
    fitted = clone(classifier).fit(frame, labels)
    assert np.array_equal(fitted.anomaly_score(frame[list("dcab")]), expected)
    assert [fitted.anomaly_score(frame[row : row + 1])[0] for row in range(9)] == [*expected[:9]]


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=repr)
def test_a_constant_column_changes_nothing(classifier, table):
    frame, labels = table
    wider = frame.assign(constant=7.0)
    expected = clone(classifier).fit(frame, labels).predict(frame)
    assert np.array_equal(clone(classifier).fit(wider, labels).predict(wider), expected)


@pytest.mark.parametrize("classifier", [KNNClassifier(), MetaCost(), EKMC()], ids=repr)
def test_only_constant_columns_give_the_commonest_class(classifier):
    fitted = clone(classifier).fit(np.ones((40, 3)), [1] * 10 + [0] * 30)
    assert fitted.predict([[1, 1, 1], [5, 1, 1]]).tolist() == [0, 0]


@pytest.mark.parametrize("classifier", [MetaCost(), EKMC()], ids=repr)
def test_too_few_rows_are_refused_at_fit(classifier):
    with pytest.raises(OddflowError, match=r"n_neighbors=.* needs at least"):
        clone(classifier).fit([[0.0], [1], [2], [3]], [0, 0, 0, 1])


@pytest.mark.parametrize("estimator", [NNDVClassifier(), MetaCost(), SDMR(), EKMC()], ids=repr)
def test_one_class_is_refused(estimator, table):
    with pytest.raises(OddflowError, match="y has one class, 'normal'"):
        estimator.fit(table[0], ["normal"] * 240)


@pytest.mark.parametrize("estimator", [SDMR(), EKMC()], ids=repr)
def test_an_empty_frame_is_refused(estimator, table):
    with pytest.raises(OddflowError, match="no rows"):
        estimator.fit(table[0][:0], [])


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (KNNClassifier(0), "n_neighbors is 0"),
        (KNNClassifier(weights="gaussian"), "weights is 'gaussian'"),
        (NNDVClassifier(2.5), "n_neighbors is 2.5"),
        (NNDVClassifier(distance_rank="best"), "distance_rank is 'best'"),
        (NNDVClassifier(threshold="high"), "threshold is 'high'"),
        (NNDVClassifier(threshold=float("nan")), "threshold is nan"),
        (NNDVClassifier(normal_label="good"), "normal label 'good'"),
        (MetaCost(miss_cost=-1), "miss_cost is -1"),
        (MetaCost(max_samples=2), "max_samples is 2"),
        (MetaCost(max_samples=0.01), "rows in each bag"),
        (MetaCost(relabel="no"), "relabel is 'no'"),
        (MetaCost(out_of_bag=True), "set relabel=True"),
        (MetaCost("knn"), "estimator is 'knn'"),
        (MetaCost(KNNRegressor()), "give a classifier"),
        (MetaCost(cost_matrix=[[0, 1], [1, 0]]), "give 3 by 3"),
        (MetaCost(cost_matrix=[[0, 1], [1]]), "give 3 by 3"),
        (MetaCost(cost_matrix=np.ones((3, 3)), miss_cost=2), "not both"),
        (SDMR(nominal_correlation="paper"), "nominal_correlation is 'paper'"),
        (EKMC(variance=95), "variance is 95"),
    ],
)
def test_a_bad_parameter_is_named(estimator, message, table):
    with pytest.raises(OddflowError, match=message):
        estimator.fit(*table)


@pytest.mark.parametrize("labels", [["a", None, "b"], [0, np.nan, 1], [0, 0.5, 1]])
def test_a_bad_label_is_located(labels):
    with pytest.raises(OddflowError, match="in row 1"):
        KNNClassifier(1).fit([[0], [1], [2]], labels)


def test_selection_in_front_of_nndv_in_a_grid_search(table):
    frame, labels = table
    pipeline = make_pipeline(SDMR(n_estimators=5), MinMaxScaler(), NNDVClassifier())
    grid = {"nndvclassifier__distance_rank": [3, 11]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="roc_auc", error_score="raise")
    search.fit(frame, np.where(labels == "normal", "normal", "attack"))
    assert search.best_score_ > 0.99
    assert search.best_estimator_[:-1].get_feature_names_out().tolist() == ["a"]


def test_the_manuals_pipeline_takes_text_as_it_comes(table):
    frame, labels = table
    frame = frame.assign(state=np.where(labels == "normal", "SF", "S0"))
    pipeline = make_pipeline(SDMR(), MinMaxScaler(), NNDVClassifier())
    assert pipeline.fit(frame[:180], labels[:180]).score(frame[180:], labels[180:]) > 0.9
    assert pipeline[0].transform(frame[:1].assign(state="new"))["state"].tolist() == [2]
