import numpy as np
import polars as pl
import pytest
from scipy.stats import norm

from oddflow import KNNClassifier, KNNRegressor
from oddflow.tables.papers.cfs import discretize, select_by_cfs
from oddflow.tables.papers.nndv_worth import RankDistance
from oddflow.tables.papers.paper_baselines import (
    CLASSIFIERS,
    ENSEMBLES,
    ERCRTV,
    ClassificationByRegression,
    KernelNaiveBayes,
)
from oddflow.tables.papers.rule_learners import CHAID, RuleInduction
from oddflow.tables.papers.tables import printed


def test_every_printed_classifier_has_a_row():
    assert len(CLASSIFIERS) == 20
    names = [entry.name for entry in CLASSIFIERS + ENSEMBLES[:3]]
    assert names == printed("classifiers")["method"].to_list()


def test_only_cuts_that_pay_for_themselves_are_made():
    column = np.arange(90.0)
    assert np.array_equal(discretize(column, np.repeat([0, 1, 0], 30)), np.repeat([0, 1, 2], 30))
    assert not discretize(column, np.arange(90) % 2).any()


def test_cfs_drops_copies_noise_and_constants():
    first, second, noise = np.random.default_rng(0).random((3, 600))
    classes = ((first > 0.7) | (second > 0.7)).astype(int)
    matrix = np.column_stack([noise, first, 2 * first, np.ones(600), second > 0.7])
    assert select_by_cfs(matrix, classes, nominal=[False] * 4 + [True]) == [1, 4]


def test_ercrtv_selects_inside_its_training_rows():
    frame = pl.DataFrame({"noise": np.arange(60) // 2, "state": ["SF", "S0"] * 30})
    labels = np.arange(60) % 2
    model = ERCRTV().fit(frame, labels)
    assert (model.features_, model.score(frame, labels)) == (["state"], 1)


def test_classification_by_knn_regression_is_knn():
    rows, queries = np.random.default_rng(0).normal(size=(2, 100, 2))
    labels = np.arange(100) % 3
    regression = ClassificationByRegression(KNNRegressor(weights="distance")).fit(rows, labels)
    vote = KNNClassifier(weights="distance").fit(rows, labels)
    assert np.array_equal(regression.predict(queries), vote.predict(queries))


def test_kernel_naive_bayes_agrees_with_a_sum_of_kernels():
    rows, queries = np.random.default_rng(0).normal(size=(2, 400, 2))
    labels = (np.abs(rows[:, 0]) > 0.8).astype(int)

    def evidence(members):
        widths = np.ptp(members, axis=0) / np.sqrt(len(members))
        return len(members) * norm.pdf(queries[:, None], members, widths).mean(axis=1).prod(axis=1)

    expected = evidence(rows[labels == 1]) > evidence(rows[labels == 0])
    assert KernelNaiveBayes().fit(rows, labels).score(queries, expected) >= 0.98


@pytest.mark.parametrize("learner", [CHAID, RuleInduction])
def test_a_rule_learner_finds_two_boxes(learner):
    rows = np.random.default_rng(0).random((6000, 3))
    labels = (rows[:, 0] < 0.2) | ((rows[:, 0] > 0.5) & (rows[:, 1] > 0.7))
    assert learner().fit(rows[:4000], labels[:4000]).score(rows[4000:], labels[4000:]) > 0.95


def test_chaid_splits_three_ways_at_once_and_ignores_noise():
    rows = np.c_[np.arange(1000.0), np.arange(1000) % 7]
    model = CHAID().fit(rows, (rows[:, 0] >= 300) & (rows[:, 0] < 600))
    assert model.rules_ == [([(0, 0, 2)], 0), ([(0, 3, 5)], 1), ([(0, 6, 9)], 0)]


def test_rule_induction_stops_on_rows_that_nothing_tells_apart():
    model = RuleInduction().fit(np.ones((10, 2)), np.arange(10) < 7)
    assert model.rules_ == [([], 1)]


def test_the_plain_distance_flags_what_is_far_from_normal_rows():
    rows = np.c_[[*range(40), 200, 300]].astype(float)
    model = RankDistance().fit(rows, np.arange(42) // 40)
    assert model.predict(np.c_[[20.5, 250]]).tolist() == [0, 1]
