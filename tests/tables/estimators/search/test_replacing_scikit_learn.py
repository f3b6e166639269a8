"""The search gives scikit-learn's answers, and drives its estimators to the same results."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.manifold import TSNE
from sklearn.metrics import pairwise_distances
from sklearn.pipeline import make_pipeline

from oddflow import (
    KNeighborsTransformer,
    KNNClassifier,
    KNNRegressor,
    NearestNeighbors,
    OddflowError,
    RadiusNeighborsTransformer,
    load,
    save,
)

ROWS, QUERIES = np.random.default_rng(0).normal(size=(2, 300, 5))


@pytest.mark.parametrize("queries", [QUERIES, None], ids=["new", "training"])
@pytest.mark.parametrize("options", [{"radius": 1.5}, {"metric": "cosine", "radius": 0.2}], ids=str)
def test_radius_queries_equal_scikit_learns(options, queries):
    both = [kind(**options).fit(ROWS) for kind in (NearestNeighbors, neighbors.NearestNeighbors)]
    ours, theirs = (one.radius_neighbors(queries, sort_results=True) for one in both)
    assert ours[1].shape == (300,)
    assert [rows.tolist() for rows in ours[1]] == [rows.tolist() for rows in theirs[1]]
    np.testing.assert_allclose(np.concatenate(ours[0]), np.concatenate(theirs[0]))
    for mode in "distance", "connectivity":
        graphs = (one.radius_neighbors_graph(queries, mode=mode).toarray() for one in both)
        np.testing.assert_allclose(*graphs)


def test_cosine_takes_rows_of_any_length_and_survives_saving(tmp_path):
    rows = np.vstack([ROWS[:20] * 1e-200, ROWS[20:40] * 1e100, np.zeros(5)])
    save(NearestNeighbors(41, metric="cosine").fit(rows), tmp_path / "model")
    expected = pairwise_distances(QUERIES, np.vstack([ROWS[:40], np.zeros(5)]), metric="cosine")
    for queries in QUERIES, QUERIES[:2]:
        distances, _ = load(tmp_path / "model").kneighbors(queries)
        np.testing.assert_allclose(distances, np.sort(expected[: len(queries)]))


def test_lof_gives_the_same_factors():
    lof = neighbors.LocalOutlierFactor(metric="precomputed")
    make_pipeline(KNeighborsTransformer(n_neighbors=20), lof).fit(ROWS)
    expected = neighbors.LocalOutlierFactor().fit(ROWS).negative_outlier_factor_
    np.testing.assert_allclose(lof.negative_outlier_factor_, expected)


def test_dbscan_gives_the_same_clusters_with_copies():
    rows = np.vstack([ROWS, ROWS[:50], ROWS[:10]])
    ours = make_pipeline(RadiusNeighborsTransformer(radius=1), DBSCAN(1, metric="precomputed"))
    expected = DBSCAN(1).fit_predict(rows)
    assert len(set(expected)) > 2
    assert ours.fit_predict(rows).tolist() == expected.tolist()


def test_t_sne_keeps_groups_apart():
    rows = ROWS[:40] + 50 * (np.arange(40) % 2)[:, None]
    tsne = TSNE(metric="precomputed", init="random", perplexity=5, max_iter=300, random_state=0)
    placed = make_pipeline(KNeighborsTransformer(n_neighbors=17), tsne).fit_transform(rows)
    nearest = NearestNeighbors(1).fit(placed).kneighbors(return_distance=False)[:, 0]
    assert np.mean(nearest % 2 == np.arange(40) % 2) > 0.9


@pytest.mark.parametrize("options", [{"p": 1}, {"algorithm": "brute", "leaf_size": 9}], ids=str)
def test_the_voters_take_scikit_learns_parameters_and_list_neighbours(options):
    labels = ROWS[:, 0] > 0
    pairs = (
        (KNNClassifier, neighbors.KNeighborsClassifier),
        (KNNRegressor, neighbors.KNeighborsRegressor),
    )
    for pair in pairs:
        ours, theirs = (kind(**options).fit(csr_array(ROWS), labels) for kind in pair)
        np.testing.assert_allclose(ours.predict(QUERIES), theirs.predict(QUERIES))
        np.testing.assert_allclose(ours.kneighbors(QUERIES), theirs.kneighbors(QUERIES))
        assert ours.effective_metric_ == theirs.effective_metric_


def test_rows_of_no_weight_are_not_neighbours_and_keep_their_numbers():
    model = KNNClassifier(1).fit([[0], [1], [2]], [0, 1, 1], sample_weight=[0, 1, 1])
    assert model.kneighbors_graph([[0], [5]]).toarray().tolist() == [[0, 1, 0], [0, 0, 1]]


@pytest.mark.parametrize("kind", [NearestNeighbors, KNNClassifier, KNNRegressor])
def test_a_small_table_fits_and_only_too_large_a_query_is_refused(kind):
    model = kind().fit(ROWS[:3], [0, 1, 1])
    assert model.kneighbors(ROWS[:1], 3)[1].shape == (1, 3)
    with pytest.raises(OddflowError, match="n_neighbors=5 needs at least 5 rows"):
        getattr(model, "predict", model.kneighbors)(ROWS)


@pytest.mark.parametrize("kind", [KNeighborsTransformer, RadiusNeighborsTransformer])
def test_a_transformer_can_be_saved(kind, tmp_path):
    fitted = kind().fit(ROWS)
    save(fitted, tmp_path / "model")
    assert (load(tmp_path / "model").transform(QUERIES) != fitted.transform(QUERIES)).nnz == 0


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(None, None), (lambda d: 1 / d, "distance"), (lambda d: 2 - d / d[:, -1:],) * 2],
)
def test_weights_may_be_a_function_of_each_querys_distances(ours, theirs):
    rows, labels, queries = ROWS, ROWS[:, 0] > 0, np.vstack([QUERIES, ROWS[:9]])
    expected = neighbors.KNeighborsClassifier(weights=theirs).fit(rows, labels)
    found = KNNClassifier(weights=ours).fit(rows, labels).predict_proba(queries)
    np.testing.assert_allclose(found, expected.predict_proba(queries), atol=1e-9)
