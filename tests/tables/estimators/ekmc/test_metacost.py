import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import ExtraTreeClassifier

from oddflow import KNNClassifier, MetaCost, OddflowError
from oddflow.tables.estimators.ekmc.metacost_bags import SeparateBags, SharedBags
from tests.tables.estimators.search.test_knn import WEIGHTINGS, grid_table


class OwnSearch(KNNClassifier):
    """MetaCost cannot tell what a subclass does, so it fits one for each bag."""


@pytest.mark.parametrize("weighting", WEIGHTINGS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bootstrap": False, "max_samples": 0.9},
        {"max_samples": 0.05, "miss_cost": 3},
        {"relabel": True, "miss_cost": 2},
        {"relabel": True, "out_of_bag": True, "n_estimators": 3},
    ],
)
def test_one_shared_search_equals_fitting_the_bags_one_by_one(weighting, options):
    rows, labels, queries = grid_table(0)
    shared = MetaCost(KNNClassifier(weights=weighting), **options).fit(rows, labels)
    separate = MetaCost(OwnSearch(weights=weighting), **options).fit(rows, labels)
    if "relabel" not in options:
        assert (type(shared.bags_), type(separate.bags_)) == (SharedBags, SeparateBags)
    assert shared.predict_proba(queries) == pytest.approx(separate.predict_proba(queries), 1e-12)
    assert np.array_equal(shared.predict(queries), separate.predict(queries))


def test_the_search_widens_until_it_reaches_a_distant_bag():
    rows, codes, classes = np.arange(400.0)[:, None], np.arange(400) // 200, np.arange(2)
    draws = np.array([2 - 2 * codes, 2 * codes])
    bags = SharedBags.fit(KNNClassifier(), rows, classes, codes, draws)
    assert bags.probabilities(rows[[0, 399]]).tolist() == [[[1, 0], [0, 1]]] * 2


@pytest.mark.parametrize("labels", [("normal", "attack"), ("Benign", "worm"), (0, 1)])
def test_an_alert_needs_more_than_the_break_even_probability(labels):
    rows, codes, queries = grid_table(1)
    model = MetaCost(miss_cost=7, false_alarm_cost=3).fit(rows, np.take(labels, codes == 1))
    flagged = model.predict(queries) == labels[1]
    assert np.array_equal(flagged, model.anomaly_score(queries) > 0.3)
    assert 0 < flagged.mean() < 1


def test_the_rows_of_a_cost_matrix_are_the_true_classes():
    rows, labels = np.zeros((90, 1)), np.arange(90) % 3
    model = MetaCost(cost_matrix=[[0, 1, 1], [1, 0, 1], [50, 50, 0]]).fit(rows, labels)
    assert model.predict([[0]]).tolist() == [2]


def test_unequal_costs_need_to_know_the_normal_class():
    with pytest.raises(OddflowError, match="Set normal_label"):
        MetaCost(miss_cost=2).fit(np.zeros((10, 1)), ["good", "bad"] * 5)


def test_relabelling_gives_each_row_its_cheapest_class_and_retrains():
    rows, labels, queries = grid_table(2)
    cheapest = MetaCost(miss_cost=2).fit(rows, labels).predict(rows)
    model = MetaCost(miss_cost=2, relabel=True).fit(rows, labels)
    assert np.array_equal(model.relabeled_, cheapest)
    assert not np.array_equal(cheapest, labels)
    assert np.array_equal(
        model.predict(queries), KNNClassifier().fit(rows, cheapest).predict(queries)
    )


def test_out_of_bag_keeps_a_row_from_vouching_for_itself():
    rows, labels = np.arange(40.0)[:, None], (np.arange(40) == 20).astype(int)
    model = MetaCost(KNNClassifier(1), relabel=True, n_estimators=40)
    assert model.fit(rows, labels).relabeled_[20] == 1
    assert model.set_params(out_of_bag=True).fit(rows, labels).relabeled_[20] == 0


@pytest.mark.parametrize("relabel", [False, True])
@pytest.mark.parametrize("base", [LogisticRegression(), RidgeClassifier(), ExtraTreeClassifier()])
def test_any_classifier_serves_even_when_a_bag_misses_a_class(base, relabel):
    rows = np.append(np.random.default_rng(0).normal(size=30), 50)[:, None]
    labels = np.array(["normal"] * 30 + ["attack"])
    model = MetaCost(base, miss_cost=3, relabel=relabel)
    queries = np.linspace(0, 50, 20)[:, None]
    first = model.fit(rows, labels).predict_proba(queries)
    assert model.predict([[0], [50]]).tolist() == ["normal", "attack"]
    assert np.array_equal(model.fit(rows, labels).predict_proba(queries), first)


def test_a_frame_reaches_the_classifier_with_its_names_and_text():
    frame = pd.DataFrame({"state": ["SF", "S0"] * 15})
    base = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["state"])), LogisticRegression()
    )
    assert MetaCost(base, n_estimators=2).fit(frame, [0, 1] * 15).score(frame, [0, 1] * 15) == 1
