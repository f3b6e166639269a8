import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from oddflow.errors import OddflowError
from oddflow.readers.text.frames import as_frame
from oddflow.tables.encoding.encoder import Encoder


def gaps(training, queries, **options):
    """Distances from each query cell to each training cell."""
    encoder = Encoder.fit(pl.DataFrame({"a": training}), **options)
    known, new = (encoder.transform(pl.DataFrame({"a": cells})) for cells in (training, queries))
    return np.linalg.norm(new[:, None] - known, axis=2)


@pytest.mark.parametrize(
    ("scaling", "reference"),
    [
        ("log", lambda rows: StandardScaler().fit_transform(np.log1p(rows))),
        ("standard", StandardScaler().fit_transform),
        ("minmax", MinMaxScaler().fit_transform),
        ("none", np.asarray),
    ],
)
def test_scalings_equal_scikit_learn(scaling, reference):
    rows = np.random.default_rng(0).lognormal(3, 2, (50, 3))
    encoded = Encoder.fit(rows, scaling=scaling).transform(rows)
    np.testing.assert_allclose(encoded, reference(rows), atol=1e-12)


def test_row_order_changes_no_bit():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"a": rng.lognormal(size=500), "b": rng.choice(list("xyz"), 500)})
    assert Encoder.fit(frame) == Encoder.fit(frame.reverse())


def test_a_constant_column_has_no_unit():
    same, small, large = gaps([0.0, 0.0], [0.0, 0.01, 1e6])[:, 0]
    assert same == 0
    assert small == large > 0


@pytest.mark.parametrize("scaling", ["log", "minmax"])
def test_values_past_the_training_maximum_keep_their_order(scaling):
    distances = gaps([0.0, 8656.0], [8656.0, 1e6, 1e12, 1e308], scaling=scaling)[:, 1]
    assert np.isfinite(distances).all()
    assert (np.diff(distances) > 0).all()


@pytest.mark.parametrize("state", [None, np.nan, np.inf, -np.inf])
def test_a_missing_or_infinite_cell_matches_only_its_like(state):
    assert gaps([1.0, 2.0, 9.0], [state, 1.0])[0].min() >= 1
    seen = gaps([1.0, 2.0, 9.0, state], [state, 1.0])[0]
    assert seen[-1] == 0
    assert seen[:-1].min() >= 1


def test_an_unseen_category_is_as_far_as_a_known_one():
    unseen, known, respelt = gaps(["dns", "dns", "ssh", None], ["irc", "ssh", " DNS"])
    assert unseen.min() >= known.max()
    assert respelt[0] == 0


def test_many_categories_stay_bounded():
    frame = pl.DataFrame({"id": [f"u{n}" for n in range(5000)], "host": np.arange(5000) % 900})
    assert Encoder.fit(frame.cast(pl.String)).transform(frame).shape == (5000, 1 + 101)


def test_codes_follow_first_appearance():
    encoder = Encoder.fit(pl.DataFrame({"a": ["udp", "tcp", "udp"]}), text="codes")
    assert encoder.transform(pl.DataFrame({"a": ["tcp", "udp", "gre"]})).tolist() == [[1], [0], [2]]


def test_columns_are_matched_by_name():
    frame = pl.DataFrame({"a": [1, 2], "b": ["x", "y"], "^c.*$": [5.0, 3.0]})
    encoder = Encoder.fit(frame)
    shuffled = frame[:, ::-1].rename({"a": " A"}).with_columns(extra=1)
    np.testing.assert_array_equal(encoder.transform(shuffled), encoder.transform(frame))
    with pytest.raises(OddflowError, match="lacks 'b'"):
        encoder.transform(frame.drop("b"))


def test_text_among_numbers_is_located():
    encoder = Encoder.fit(pl.DataFrame({"bytes": [1, 2]}))
    with pytest.raises(OddflowError, match="row 12: bytes is 'abc'"):
        encoder.select(pl.DataFrame({"bytes": ["1", "", "abc"]}), first_row=10)


def test_a_gap_in_a_plain_array_is_located():
    with pytest.raises(OddflowError, match="row 1, column 0"):
        as_frame(np.array([[1.0, 2.0], [np.nan, 3.0]]))


def test_pandas_types_convert():
    frame = pd.DataFrame(
        {
            "count": pd.array([1, None], dtype="Int64"),
            "text": ["a", None],
            "mixed": pd.Series([1, "b"], dtype=object),
            "numbers": pd.Series([1, 2.5], dtype=object),
            "port": pd.Categorical([80, 443]),
            "flag": pd.array([True, None], dtype="boolean"),
            "lasted": pd.to_timedelta([1, 2], unit="s"),
        }
    )
    assert as_frame(frame).drop("lasted").rows() == [
        (1, "a", "1", 1.0, "80", True),
        (None, None, "b", 2.5, "443", None),
    ]
    assert np.isfinite(Encoder.fit(frame).transform(frame)).all()


def test_pandas_needs_no_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None\n"
        "import pandas; from oddflow.readers.text.frames import as_frame\n"
        "assert as_frame(pandas.DataFrame({'a': ['x', None]})).rows() == [('x',), (None,)]"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
