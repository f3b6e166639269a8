import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import frozen
from oddflow.neighbors.index import NeighborIndex
from tests.neighbors.brute_force import awkward_rows

ROWS, QUERIES = awkward_rows(0, 900, 6), awkward_rows(1, 200, 6)


@pytest.mark.parametrize("k", [1, 5, 32, 33, 900])
def test_one_query_a_call_equals_one_search_from_any_thread(k):
    index = NeighborIndex(ROWS)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda query: index.nearest_rows(query, k), QUERIES[:, None]))
    np.testing.assert_array_equal(np.hstack(found), index.search(QUERIES, k).nearest_rows())


def test_a_cell_that_cannot_be_used_is_refused():
    with pytest.raises(OddflowError, match="Row 0, column 0 is nan"):
        NeighborIndex(ROWS).nearest_rows(QUERIES[:1] * np.nan, 1)


def test_the_buffers_are_not_pickled():
    index = NeighborIndex(ROWS)
    index.nearest_rows(QUERIES[:1], 1)
    assert b"FewQueries" not in pickle.dumps(index)


def test_queries_may_be_read_only_strided_or_whole_numbers():
    index, queries = NeighborIndex(ROWS), np.arange(24).reshape(4, 6)
    expected = index.search(queries, 3).nearest_rows()
    for given in queries, frozen(queries * 1.0), np.asfortranarray(queries * 1.0):
        np.testing.assert_array_equal(index.nearest_rows(given, 3), expected)
