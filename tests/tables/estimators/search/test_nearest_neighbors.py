import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import neighbors

from oddflow import NearestNeighbors, OddflowError
from tests.neighbors.brute_force import awkward_rows, distances_from

ROWS, QUERIES = np.random.default_rng(0).normal(size=(2, 300, 5))


@pytest.mark.parametrize("queries", [QUERIES, None], ids=["new", "training"])
@pytest.mark.parametrize("options", [{}, {"p": 1}, {"p": 3}, {"metric": "chebyshev"}], ids=str)
def test_equals_scikit_learn_where_nothing_ties(options, queries):
    ours = NearestNeighbors(7, **options).fit(ROWS)
    theirs = neighbors.NearestNeighbors(n_neighbors=7, **options).fit(ROWS)
    np.testing.assert_allclose(ours.kneighbors(queries), theirs.kneighbors(queries))
    graphs = (one.kneighbors_graph(queries, 2, "distance").toarray() for one in (ours, theirs))
    np.testing.assert_allclose(*graphs)


def test_copies_are_named_by_different_rows_and_never_by_the_query_itself():
    rows = awkward_rows(0, 300, 3)
    distances, near = NearestNeighbors(9).fit(rows).kneighbors()
    for row, values in enumerate(rows):
        everyone = distances_from(values, rows)
        assert len(set(near[row]) - {row}) == 9
        assert distances[row].tolist() == everyone[near[row]].tolist() == sorted(everyone)[1:10]


def test_a_column_near_a_billion_does_not_drown_the_others():
    offset = np.array([1e9, 0, 0, 0, 0])
    near = NearestNeighbors(1).fit(ROWS + offset).kneighbors(QUERIES + offset, None, False)
    expected = [distances_from(query + offset, ROWS + offset).argmin() for query in QUERIES]
    assert near[:, 0].tolist() == expected


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_reordered_columns_are_matched_by_name(frame):
    table = frame(dict(zip("abcde", ROWS.T, strict=True)))
    search = NearestNeighbors().fit(table)
    np.testing.assert_array_equal(search.kneighbors(table[list("edcba")]), search.kneighbors(table))


@pytest.mark.parametrize(
    "options",
    [
        {"n_neighbors": 0},
        {"metric": "jaccard"},
        {"radius": -1},
        {"algorithm": "lsh"},
        {"metric_params": {"w": 2}},
        {"p": 0.5},
        {"n_jobs": 1.5},
    ],
    ids=str,
)
def test_a_bad_parameter_is_quoted(options):
    with pytest.raises(OddflowError, match=str(*options.values())):
        NearestNeighbors(**options).fit(ROWS)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_text_column_is_named(frame):
    with pytest.raises(OddflowError, match=r"Column 'service' holds text.*http"):
        NearestNeighbors(1).fit(frame({"bytes": [1, 2], "service": ["http", "ssh"]}))
