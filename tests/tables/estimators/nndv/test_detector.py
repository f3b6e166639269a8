import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow import NNDV, OddflowError
from tests.neighbors import brute_force
from tests.neighbors.brute_force import awkward_rows

ORDINARY = np.random.default_rng(0).normal(size=(200, 3))
seeds = st.integers(0, 2**32)


@given(seeds, st.integers(1, 9), st.integers(1, 9), st.sampled_from(["count", "collapse"]))
def test_scores_follow_the_formula(seed, k, rank, duplicates):
    rows, queries = awkward_rows(seed, 80, 5), awkward_rows(seed + 1, 20, 5)
    detector = NNDV(k, rank, duplicates=duplicates).fit(rows)
    reference, places = rows, np.arange(len(rows))
    if duplicates == "collapse":
        reference, places = np.unique(rows, axis=0, return_inverse=True)
    training, scores = brute_force.nndv(reference, queries, k, rank)
    np.testing.assert_allclose(detector.training_scores_, training[places], rtol=1e-12)
    np.testing.assert_allclose(detector.anomaly_score(queries), scores, rtol=1e-12)


@given(seeds, st.sampled_from(["count", "collapse"]))
def test_scores_do_not_depend_on_row_order_batch_size_or_threads(seed, duplicates):
    rows, queries = awkward_rows(seed, 2500, 9), awkward_rows(seed + 1, 100, 9)
    order = np.random.default_rng(seed).permutation(len(rows))
    one = NNDV(duplicates=duplicates, n_jobs=1).fit(rows)
    other = NNDV(duplicates=duplicates, n_jobs=3).fit(rows[order])
    batches = [other.anomaly_score(batch) for batch in np.split(queries, [1, 30])]
    assert one.training_scores_[order].tobytes() == other.training_scores_.tobytes()
    assert one.anomaly_score(queries).tobytes() == np.concatenate(batches).tobytes()
    assert one.threshold_ == other.threshold_


@pytest.mark.parametrize("n_copies", [6, 60])
def test_copies_of_a_far_row_do_not_vouch_for_each_other(n_copies):
    rows = np.vstack([ORDINARY, np.full((n_copies, 3), 30.0)])
    assert (NNDV().fit_predict(rows)[200:] == -1).all()


@pytest.mark.parametrize("duplicates", ["count", "collapse"])
def test_the_far_row_ranks_above_rows_beside_a_heap_of_copies(duplicates):
    rows = np.concatenate([np.zeros(30), np.arange(1, 31) / 100, [100]])[:, None]
    assert NNDV(duplicates=duplicates).fit(rows).training_scores_.argmax() == 60


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.2])
def test_a_hair_away_from_a_heap_of_copies_is_not_flagged(rate):
    rows = np.concatenate([np.zeros(95), np.arange(1, 6)])[:, None]
    detector = NNDV(duplicates="count", false_alarm_rate=rate).fit(rows)
    assert detector.predict([[1e-9], [50]]).tolist() == [1, -1]


def test_further_out_scores_higher_even_in_a_column_that_never_varied():
    detector = NNDV().fit(ORDINARY * [1, 1, 0])
    scores = detector.anomaly_score([[0, 0, far] for far in (0.01, 8656, 1e6, 1e12)])
    assert (np.diff(scores) > 0).all()


def test_the_false_alarm_rate_holds_on_new_rows_and_changes_without_refitting():
    rows, new_rows = np.random.default_rng(1).normal(size=(2, 5000, 3))
    detector = NNDV().fit(rows)
    for rate in 0.01, 0.1:
        flagged = detector.set_params(false_alarm_rate=rate).predict(new_rows) == -1
        assert flagged.mean() == pytest.approx(rate, rel=0.35)


def test_a_missing_cell_is_named_by_row_and_column():
    with pytest.raises(OddflowError, match="Row 1, column 2 is nan"):
        NNDV().fit(ORDINARY).predict([[0, 0, 0], [0, 0, np.nan]])


@pytest.mark.parametrize("rate", [0.01, 0.05])
def test_fit_predict_flags_the_share_that_it_promises(rate):
    rows = np.random.default_rng(0).normal(size=(3000, 4))
    flagged = NNDV(false_alarm_rate=rate).fit_predict(rows) == -1
    assert flagged.mean() == pytest.approx(rate, abs=0.001)


def test_a_small_table_lowers_the_settings_and_says_so(caplog):
    expected = NNDV(9, 9).fit(ORDINARY[:10]).training_scores_
    assert not caplog.text
    assert NNDV().fit(ORDINARY[:10]).training_scores_.tolist() == expected.tolist()
    assert "n_neighbors is 17, but there are only 10 distinct rows. Using 9." in caplog.text
    with pytest.raises(OddflowError, match="at least 2 distinct rows"):
        NNDV().fit(np.ones((30, 2)))
