import numpy as np
import pytest

from oddflow.neighbors.index import NeighborIndex
from oddflow.scoring.nndv import NNDVReference
from oddflow.tables.scoring.nndv_grid import NNDVGrid

COUNTS, RANKS = [1, 3, 6], [1, 2, 7]


def one_by_one(rows, queries, duplicates):
    index = NeighborIndex(rows, duplicates=duplicates)
    scores = [
        [NNDVReference(index, n_neighbors=k, distance_rank=rank).score(queries) for rank in RANKS]
        for k in COUNTS
    ]
    return np.transpose(scores, (2, 0, 1))


@pytest.mark.parametrize("duplicates", ["collapse", "count"])
@pytest.mark.parametrize("span", [4, 7, 1000])
def test_the_grid_equals_a_reference_for_each_setting_and_each_left_out_row(span, duplicates):
    rows, queries = np.random.default_rng(span).integers(span, size=(2, 30, 2)).astype(float)
    grid = NNDVGrid(NeighborIndex(rows, duplicates=duplicates), COUNTS, RANKS)
    assert grid.score(queries) == pytest.approx(one_by_one(rows, queries, duplicates))
    reference = NNDVReference(
        NeighborIndex(rows, duplicates=duplicates), n_neighbors=6, distance_rank=2
    )
    assert grid.training_scores()[:, 2, 1] == pytest.approx(reference.training_scores)
    refitted = [
        one_by_one(np.delete(rows, row, 0), rows[[row]], duplicates)[0] for row in range(30)
    ]
    assert grid.leave_one_out() == pytest.approx(np.array(refitted))
