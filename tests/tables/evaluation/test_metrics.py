import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from oddflow.tables.evaluation.metrics import Confusion, Ranking, proportion

ROWS = st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=2, max_size=40)


@given(ROWS)
def test_rates_and_areas_equal_scikit_learns_on_tied_scores(rows):
    truth, scores = map(np.array, zip(*rows, strict=True))
    flagged = scores > 2
    assume(0 < truth.sum() < len(truth) and flagged.any())
    ranking = Ranking.of(truth, scores)
    ours = Confusion.of(truth, flagged).rates()
    ours |= {"roc": ranking.roc_area(), "pr": ranking.pr_area()}
    assert {name: estimate.value for name, estimate in ours.items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, flagged),
            "precision": metrics.precision_score(truth, flagged),
            "recall": metrics.recall_score(truth, flagged),
            "f1": metrics.f1_score(truth, flagged),
            "false_alarm_rate": flagged[~truth].mean(),
            "miss_rate": 1 - flagged[truth].mean(),
            "true_negative_rate": 1 - flagged[~truth].mean(),
            "roc": metrics.roc_auc_score(truth, scores),
            "pr": metrics.average_precision_score(truth, scores),
        }
    )
    assert all(0 <= each.low <= each.value <= each.high <= 1 for each in ours.values())
    expected = metrics.roc_curve(truth, scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(ranking.roc_curve(), expected)


@pytest.mark.parametrize(("hits", "total"), [(0, 7), (3, 10), (500, 500), (30, 9000)])
def test_the_interval_of_a_proportion_is_wilsons(hits, total):
    expected = binomtest(hits, total).proportion_ci(method="wilson")
    share = proportion(hits, total)
    assert (share.low, share.high) == pytest.approx(tuple(expected))


def test_what_cannot_be_measured_is_none():
    rates = Confusion.of([False] * 3, [False] * 3).rates()
    absent = {name for name, rate in rates.items() if rate is None}
    assert absent == {"precision", "recall", "f1", "miss_rate"}
    ranking = Ranking.of([False] * 3, [1, 2, 3])
    assert ranking.roc_area() is ranking.pr_area() is None


@pytest.mark.parametrize("attack_share", [0.15, 0.8])
def test_intervals_hold_the_truth_about_95_times_in_100(attack_share):
    random = np.random.default_rng(0)

    def measure(n_rows):
        truth = random.random(n_rows) < attack_share
        scores = random.normal(1.5 * truth)
        ranking = Ranking.of(truth, scores)
        return ranking.roc_area(), ranking.pr_area(), Confusion.of(truth, scores > 1).rates()["f1"]

    truths = [estimate.value for estimate in measure(500_000)]
    held = [
        [each.low <= truth <= each.high for each, truth in zip(measure(500), truths, strict=True)]
        for _ in range(600)
    ]
    assert np.mean(held, axis=0) == pytest.approx([0.95] * 3, abs=0.03)
