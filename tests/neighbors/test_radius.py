import numpy as np
import pytest

from oddflow.errors import OddflowError
from oddflow.neighbors.index import NeighborIndex
from tests.neighbors.brute_force import awkward_rows, distances_from


@pytest.mark.parametrize("metric", ["euclidean", "hamming"])
@pytest.mark.parametrize("own", [False, True])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(1, 1), (90, 2), (1500, 9), (300, 70)])
def test_every_row_within_the_radius_is_found_once(n_rows, n_columns, own, metric):
    rows = awkward_rows(n_rows, n_rows, n_columns)
    queries, index = (
        rows if own else awkward_rows(1, 60, n_columns),
        NeighborIndex(rows, metric=metric),
    )
    on_the_boundary = np.sort(distances_from(queries[0], rows, metric))[n_rows // 2]
    for radius, sort in (
        (0, False),
        (on_the_boundary, False),
        (on_the_boundary, True),
        (np.inf, True),
    ):
        offsets, near, distances = index.rows_within(None if own else queries, radius, sort=sort)
        for number in range(0, len(queries), 7):
            entries = slice(offsets[number], offsets[number + 1])
            truth = distances_from(queries[number], rows, metric)
            wanted = [row for row in np.flatnonzero(truth <= radius) if not own or row != number]
            assert sorted(near[entries]) == wanted
            assert distances[entries].tolist() == truth[near[entries]].tolist()
            assert not sort or (np.diff(distances[entries]) >= 0).all()


def test_more_pairs_than_memory_holds_are_refused_before_they_are_listed():
    with pytest.raises(OddflowError, match="Use a smaller radius"):
        NeighborIndex(np.zeros((100_000, 1))).rows_within(None, 1)
