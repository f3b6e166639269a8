import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.screen import build_screen
from tests.neighbors.brute_force import awkward_rows, distances_from, neighborhood

SCALES = st.sampled_from([1e-90, 1e-8, 1.0, 1e9, 1e90])


@given(st.integers(0, 2**32), st.sampled_from([1, 9, 130]), SCALES, SCALES, st.booleans())
def test_no_point_is_nearer_than_the_bound_of_its_leaf(seed, width, scale, query_scale, awkward):
    rng = np.random.default_rng(seed)
    rows = awkward_rows(seed, 300, width) if awkward else rng.normal(size=(300, width)) * scale
    queries = np.vstack([rows[:20], rows[:20] + rng.normal(size=(20, width)) * query_scale])
    index = NeighborIndex(rows)
    screen = build_screen(index._tree, 1)
    for query, bounds in zip(queries, screen.leaf_bounds(queries), strict=True):
        least = np.minimum.reduceat(distances_from(query, index.points) ** 2, screen.edges[:-1])
        assert (bounds[: len(least)] <= least).all()


@pytest.mark.parametrize("grouped", [False, True])
def test_screened_neighborhoods_equal_brute_force_and_single_queries(grouped):
    rows = np.random.default_rng(0).integers(0, 4, (6000, 40)) / 10 + 1e6
    groups = np.arange(len(rows)) % (3 if grouped else len(rows))
    index = NeighborIndex(rows, groups=groups)
    found = index.search(rows[:300], 5, groups=groups[:300]).gather()
    assert "_screen" in vars(index)
    for row in range(0, 300, 20):
        others = np.flatnonzero(groups != groups[row])
        near, distances = neighborhood(rows[row], rows[others], 5)
        one = found.take(np.array([row]))
        assert one.distances.tolist() == distances.tolist()
        assert set(index.first_row[one.points]) == set(others[near])
        alone = index.search(rows[[row]], 5, groups=groups[[row]]).gather()
        assert alone.points.tolist() == one.points.tolist()
