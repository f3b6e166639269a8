import numpy as np
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from oddflow.errors import OddflowError
from oddflow.tables.evaluation import splits

LABELS = st.lists(st.sampled_from(["normal", "dos", "probe", "rare"]), min_size=5, max_size=60)


@given(LABELS.map(pl.Series), st.integers(2, 5))
def test_folds_test_each_row_once_and_share_each_label_evenly(labels, n_folds):
    folds = splits.folds(labels, n_folds, np.random.default_rng(0))
    assert (sum(fold.test.astype(int) for fold in folds) == 1).all()
    assert all(fold.test.any() and (fold.training != fold.test).all() for fold in folds)
    for label in labels.unique():
        assert np.ptp([(labels.filter(fold.test) == label).sum() for fold in folds]) <= 1


@given(LABELS.map(pl.Series))
def test_a_family_left_out_is_all_tested_and_never_trained_on(labels):
    attacks = set(labels) - {"normal"}
    assume(len(attacks) > 1)
    found = splits.by_family(labels, (labels != "normal").to_numpy(), np.random.default_rng(0))
    assert {split.name for split in found} == attacks
    assert (sum(split.test.astype(int) for split in found) <= 1).all()
    for split in found:
        assert set(labels.filter(split.test)) - {"normal"} == {split.name}
        assert split.name not in set(labels.filter(split.training))


@given(st.lists(st.integers(0, 9), min_size=2), st.floats(0.01, 0.99))
def test_every_test_row_is_later_than_every_training_row(times, share):
    assume(len(set(times)) > 1)
    (split,) = splits.by_time(pl.Series(times), share)
    assert np.array(times)[split.training].max() < np.array(times)[split.test].min()


def test_times_that_give_no_order_are_refused():
    with pytest.raises(OddflowError, match="same 'ts'"):
        splits.by_time(pl.Series("ts", [1, 1]), 0.3)
    with pytest.raises(OddflowError, match=r"row 1 .* has no usable time"):
        splits.by_time(pl.Series("ts", [1, None, 2]), 0.3)
