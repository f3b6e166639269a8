"""Radius queries beside other exact searches, and scikit-learn's LOF and DBSCAN on our search.

Each result is checked against the peer's before it is timed. `small` runs a tenth of the rows.
"""

import sys

import numpy as np
from scipy.spatial import cKDTree
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.pipeline import make_pipeline

from benchmarks.harness import Result, main, time_call
from benchmarks.search.matrices import distinct, flow_tables
from benchmarks.search.nearest import time_peer
from oddflow import KNeighborsTransformer, NearestNeighbors, RadiusNeighborsTransformer

STEP = 10 if "small" in sys.argv else 1
ROWS_A_QUERY = 100
PIPELINE_ROWS = 40_000 // STEP


def radius_for(rows, queries) -> float:
    """Find the radius that takes in ROWS_A_QUERY rows on average, or as near as copies allow."""
    sample = queries[:: max(len(queries) // 500, 1)]
    distances = NearestNeighbors(min(5000, len(rows))).fit(rows).kneighbors(sample)[0]
    levels = np.unique(distances.round(9))
    place = np.searchsorted(levels, np.sort(distances.ravel())[ROWS_A_QUERY * len(sample)])
    return float(levels[place : place + 2].mean())  # Between two distances, so that none ties.


def scipy(rows, radius):
    tree = cKDTree(rows, balanced_tree=False, compact_nodes=False)
    return lambda queries: tree.query_ball_point(queries, radius, workers=-1, return_sorted=False)


def scikit_learn(algorithm):
    def build(rows, radius):
        search = neighbors.NearestNeighbors(radius=radius, algorithm=algorithm, n_jobs=-1)
        return search.fit(rows).radius_neighbors

    return build


def radius_queries():
    builds = {
        "SciPy": scipy,
        "scikit-learn": scikit_learn("auto"),
        "its k-d tree": scikit_learn("kd_tree"),
    }
    for name, rows, queries in flow_tables():
        rows, queries = (np.ascontiguousarray(each[::STEP]) for each in (rows, queries))
        radius = radius_for(rows, queries)

        def ours(rows=rows, queries=queries, radius=radius):
            return NearestNeighbors(radius=radius).fit(rows).radius_neighbors(queries)

        found = ours()[1]
        assert [*map(set, found[:300])] == [*map(set, scipy(rows, radius)(queries[:300]))]
        mean = np.mean([len(each) for each in found])
        yield Result(
            "`radius_neighbors`",
            f"{name}: {len(queries):,} in {len(rows):,}, {mean:,.0f} rows a query",
            time_call(ours),
            {
                peer: time_peer(build, rows, queries, radius, is_tree=peer != "scikit-learn")
                for peer, build in builds.items()
            },
        )


def pipelines():
    for name, rows, queries in flow_tables():
        if rows is queries:
            rows = np.random.default_rng(0).permutation(distinct(rows))[:PIPELINE_ROWS]
            yield local_outlier_factor(f"{name}: {len(rows):,} distinct rows", rows)
            yield dbscan(f"{name}: {len(rows):,} distinct rows", rows)


def local_outlier_factor(name, rows) -> Result:
    def ours(rows=rows):
        lof = neighbors.LocalOutlierFactor(metric="precomputed")
        make_pipeline(KNeighborsTransformer(n_neighbors=20), lof).fit(rows)
        return lof.negative_outlier_factor_

    def theirs(algorithm, rows=rows):
        lof = neighbors.LocalOutlierFactor(algorithm=algorithm, n_jobs=-1)
        return lof.fit(rows).negative_outlier_factor_

    # Which of several rows tied with the 20th is taken is arbitrary, so break the ties to compare.
    untied = rows + np.random.default_rng(0).normal(0, 1e-9, rows.shape)
    np.testing.assert_allclose(ours(untied), theirs("kd_tree", untied))
    return Result("LOF, same factors", name, time_call(ours), time_algorithms(theirs))


def dbscan(name, rows) -> Result:
    radius = radius_for(rows, rows)

    def ours():
        steps = RadiusNeighborsTransformer(radius=radius), DBSCAN(radius, metric="precomputed")
        return make_pipeline(*steps).fit_predict(rows)

    def theirs(algorithm):
        return DBSCAN(radius, algorithm=algorithm, n_jobs=-1).fit_predict(rows)

    np.testing.assert_array_equal(ours(), theirs("kd_tree"))
    return Result("DBSCAN, same clusters", name, time_call(ours), time_algorithms(theirs))


def time_algorithms(run):
    names = {"scikit-learn": "auto", "its k-d tree": "kd_tree"}
    return {name: time_call(lambda choice=choice: run(choice)) for name, choice in names.items()}


if __name__ == "__main__":
    main(radius_queries, pipelines)
