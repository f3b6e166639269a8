from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.errors import OddflowError
from oddflow.neighbors import dedupe
from oddflow.neighbors.index import NeighborIndex
from tests.neighbors.brute_force import awkward_rows, distances_from, neighborhood

seeds = st.integers(0, 2**32)
sizes = st.sampled_from([1, 2, 31, 33, 200, 900])
widths = st.sampled_from([1, 2, 5, 9, 57, 130])
ranks = st.sampled_from([1, 2, 17, 70, 1000])
METRICS = [
    {"metric": "euclidean"},
    {"metric": "manhattan"},
    {"metric": "hamming"},
    {"metric": "chebyshev"},
]


def found_rows(index, found, number):
    """Describe one neighbourhood as how many rows of which values lie at which distance."""
    span = slice(found.offsets[number], found.offsets[number + 1])
    entries = zip(found.distances[span], index.values_of(found.points[span]), strict=True)
    keys = [(distance, *values) for distance, values in entries]
    assert [key[0] for key in keys] == sorted(key[0] for key in keys)
    return dict(zip(keys, found.counts[span], strict=True))


def expected_rows(query, rows, k, duplicates="count", **metric):
    rows = np.unique(rows, axis=0) if duplicates == "collapse" else rows
    near, distances = neighborhood(query, rows, k, **metric)
    return Counter((distance, *rows[row]) for row, distance in zip(near, distances, strict=True))


@pytest.mark.parametrize("metric", METRICS, ids=lambda metric: metric["metric"])
@given(seeds, sizes, widths, ranks, st.sampled_from(["count", "collapse"]))
def test_neighborhoods_equal_brute_force_bit_for_bit(metric, seed, n, width, k, duplicates):
    rows, queries = awkward_rows(seed, n, width), awkward_rows(seed + 1, 6, width)
    index = NeighborIndex(rows, duplicates=duplicates, **metric)
    found = index.search(queries, k).gather()
    for number, query in enumerate(queries):
        assert found_rows(index, found, number) == expected_rows(
            query, rows, k, duplicates, **metric
        )


@pytest.mark.parametrize("power", [1.5, 3, 40])
def test_minkowski_distances_equal_brute_force(power):
    rows, queries = np.random.default_rng(0).normal(size=(2, 400, 6))
    distances, near = (
        NeighborIndex(rows, metric="minkowski", power=power).search(queries, 5).nearest_rows()
    )
    for number, query in enumerate(queries[:50]):
        expected_near, expected = neighborhood(query, rows, 5, metric="minkowski", power=power)
        np.testing.assert_array_equal(near[number], expected_near)
        np.testing.assert_allclose(distances[number], expected, rtol=1e-14)


@given(seeds, sizes, widths, ranks, st.sampled_from(["count", "collapse"]))
def test_a_row_leaves_itself_out(seed, n, width, k, duplicates):
    rows = awkward_rows(seed, n, width)
    index = NeighborIndex(rows, duplicates=duplicates)
    found = index.search_self(k).gather()
    for row in range(min(n, 6)):
        is_itself = np.arange(n) == row if duplicates == "count" else (rows == rows[row]).all(1)
        expected = expected_rows(rows[row], rows[~is_itself], k, duplicates)
        assert found_rows(index, found, row) == expected


@given(seeds, sizes, widths, ranks, st.sampled_from(["count", "collapse"]), st.booleans())
def test_a_query_leaves_out_its_own_group(seed, n, width, k, duplicates, by_place):
    rows = awkward_rows(seed, n, width)
    groups = (
        (rows[:, 0] > rows[0, 0]) * 7 if by_place else np.random.default_rng(seed).integers(0, 3, n)
    )
    index = NeighborIndex(rows, duplicates=duplicates, groups=groups)
    asked = np.resize([0, 7, 1, -1, 99], n)
    for search, left_out in (
        (index.search_self(k), groups),
        (index.search(rows, k, groups=asked), asked),
    ):
        found = search.gather()
        for row in range(min(n, 5)):
            expected = expected_rows(rows[row], rows[groups != left_out[row]], k, duplicates)
            assert found_rows(index, found, row) == expected


@given(seeds, widths, st.sampled_from([1, 17]))
def test_results_do_not_depend_on_row_order_batch_size_or_threads(seed, width, k):
    rows, queries = awkward_rows(seed, 3000, width), awkward_rows(seed + 1, 300, width)
    whole = NeighborIndex(rows, n_jobs=1).search(queries, k).gather()
    shuffled = NeighborIndex(np.random.default_rng(seed).permutation(rows), n_jobs=3)
    parts = [shuffled.search(batch, k).gather() for batch in np.split(queries, [1, 2, 40])]
    for field in "points", "distances", "counts":
        joined = np.concatenate([getattr(part, field) for part in parts])
        assert joined.tobytes() == getattr(whole, field).tobytes()


def test_a_large_tree_is_the_same_on_any_number_of_threads():
    rows = np.random.default_rng(0).lognormal(size=(60_000, 4)).round(1)
    one, many = (NeighborIndex(rows, n_jobs=n).search_self(5).nearest_rows() for n in (1, 4))
    np.testing.assert_array_equal(one, many)
    for row in range(0, len(rows), 6000):
        assert one[0][row].tolist() == np.sort(distances_from(rows[row], rows))[1:6].tolist()


@given(seeds, widths)
def test_a_narrower_neighborhood_equals_a_narrower_search(seed, width):
    index = NeighborIndex(awkward_rows(seed, 400, width))
    wide, narrow = index.search_self(20).gather(), index.search_self(6).gather()
    np.testing.assert_array_equal(wide.within(6).points, narrow.points)
    np.testing.assert_array_equal(wide.distance_at(6), index.search_self(6).nearest_rows()[0][:, 5])


def test_a_million_copies_are_one_entry():
    rows = np.zeros((1_000_001, 2))
    rows[-1] = 1
    found = NeighborIndex(rows).search([[0.0, 0.0], [1.0, 1.0]], 17).gather()
    assert found.counts.tolist() == [1_000_000, 1, 1_000_000]


def test_thousands_of_tied_points_are_all_included():
    rows = np.random.default_rng(0).random((3000, 3))
    search = NeighborIndex(rows, metric="hamming").search(rows[:9] + 5, 2)
    assert search.map(lambda found: found.lengths).tolist() == [3000] * 9


def test_rows_that_share_a_hash_are_still_told_apart(monkeypatch):
    def hash_nothing(matrix, first, largest, row_bits, keys):
        keys[:] = np.arange(first, first + len(keys))
        return True

    monkeypatch.setattr(dedupe, "_hash", hash_nothing)
    rows = awkward_rows(0, 300, 3)
    index = NeighborIndex(rows)
    assert len(index.points) == len(np.unique(rows, axis=0))
    np.testing.assert_array_equal(index.rows(), rows)
    np.testing.assert_array_equal(index.points, NeighborIndex(rows[::-1]).points)


def test_negative_zero_is_a_copy_of_zero():
    assert NeighborIndex([[0.0], [-0.0]]).counts.tolist() == [2]


def test_values_too_close_or_too_spread_to_split_well_are_searched():
    rows = np.concatenate([5e-324 * np.arange(200), 1.5 ** np.arange(800.0)])[:, None]
    distances, _ = NeighborIndex(rows, metric="manhattan").search(rows, 2).nearest_rows()
    np.testing.assert_array_equal(distances, np.sort(np.abs(rows - rows.T))[:, :2])


def test_no_queries_give_no_results():
    search = NeighborIndex(np.eye(3)).search(np.empty((0, 3)), 2)
    assert search.map(lambda found: found.distance_at(2)).shape == (0,)
    assert search.nearest_rows()[1].shape == (0, 2)


@pytest.mark.parametrize(
    ("value", "cause"), [(np.nan, "NaN"), (-np.inf, "inf"), (1e200, "overflow")]
)
def test_an_unusable_cell_is_named(value, cause):
    rows = np.ones((5, 3))
    rows[3, 1] = value
    with pytest.raises(OddflowError, match=f"Row 3, column 1 .*{cause}"):
        NeighborIndex(np.eye(3)).search(rows, 1)


@pytest.mark.parametrize("n_rows", [1, 32, 33, 513, 9000])
def test_points_can_take_the_numbers_of_an_earlier_index(n_rows):
    rng = np.random.default_rng(0)
    rows, first_row = rng.random((n_rows, 3)), rng.permutation(n_rows)
    index = NeighborIndex(rows)
    index.renumber(first_row)
    np.testing.assert_array_equal(index.points, rows[first_row])
    np.testing.assert_array_equal(index.search(rows, 1).nearest_rows()[1][:, 0], np.arange(n_rows))


@pytest.mark.parametrize("width", [7, 60, 120])
def test_columns_that_are_mostly_constant_are_searched_exactly(width):
    rng = np.random.default_rng(width)
    is_set = rng.random((20_100, width)) < rng.random(width) ** 6
    queries, rows = np.split(is_set * rng.integers(-3, 40, is_set.shape) / 7, [100])
    index = NeighborIndex(rows)
    np.testing.assert_array_equal(index.rows(), rows)
    found = index.search(queries, 17).gather()
    for number in range(0, len(queries), 10):
        assert found_rows(index, found, number) == expected_rows(queries[number], rows, 17)
