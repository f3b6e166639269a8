"""Build plus query, beside the other exact searches that Python has.

Speed-ups are over the fastest float64 peer. faiss works in float32 and is shown beside them. A peer
that would take long is timed on a sample of the queries, marked with "~".
"""

import os
import sys
import time
from dataclasses import replace

import faiss
import numpy as np
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn import neighbors

from benchmarks.harness import Result, Timing, main, time_call
from benchmarks.search.matrices import flow_tables, min_max, noise, nsl_kdd, numbers, one_hot
from oddflow import NearestNeighbors

AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+fma,+lzcnt,+popcnt,+sse4.2",
}


def pykdtree(rows, k):
    tree = KDTree(rows)
    return lambda queries: tree.query(queries, k)


def scipy(rows, k):
    tree = cKDTree(rows, balanced_tree=False, compact_nodes=False)  # Its quickest settings here.
    return lambda queries: tree.query(queries, k, workers=-1)


def scikit_learn(rows, k):
    return neighbors.NearestNeighbors(n_neighbors=k, n_jobs=-1).fit(rows).kneighbors


def faiss_flat(rows, k):
    index = faiss.IndexFlatL2(rows.shape[1])
    index.add(rows.astype(np.float32))
    return lambda queries: index.search(queries.astype(np.float32), k)


def time_peer(build, rows, queries, k, is_tree=False):
    start = time.perf_counter()
    query = build(rows, k)
    building = time.perf_counter() - start
    # A sample is fair to brute force. It slows a tree, whose cache stays cold, so trees get longer.
    longest = 30 if is_tree or build in (pykdtree, scipy) else 3
    for size in 200, 2000:
        sample = queries[np.random.default_rng(0).permutation(len(queries))[:size]]
        start = time.perf_counter()
        query(sample)
        expected = building + (time.perf_counter() - start) * len(queries) / len(sample)
        if expected > 200:
            break
    if expected > longest:
        return Timing(expected, 0, estimated=True)
    return time_call(lambda: build(rows, k)(queries))


def compare(name, rows, queries=None, k=17):
    queries = rows if queries is None else queries
    builds = {"SciPy": scipy, "scikit-learn": scikit_learn}
    if rows.shape[1] < 128:  # pykdtree's own limit
        builds["pykdtree"] = pykdtree
    ours = NearestNeighbors(k).fit(rows).kneighbors(queries)[0]
    np.testing.assert_allclose(ours[:50], scipy(rows, k)(queries[:50])[0].reshape(-1, k))
    return Result(
        "`NearestNeighbors`",
        f"{name}: {len(queries):,} in {len(rows):,} x {rows.shape[1]}, k = {k}",
        time_call(lambda: NearestNeighbors(k).fit(rows).kneighbors(queries)),
        {peer: time_peer(build, rows, queries, k) for peer, build in builds.items()},
        {"faiss": time_peer(faiss_flat, rows, queries, k)},
    )


def four_tables():
    for name, rows, queries in flow_tables():
        yield compare(name, rows, queries)


def other_inputs():
    train, test = nsl_kdd()
    yield compare("KDD Cup 99, all", min_max(numbers("KDD Cup 99")))
    yield compare("CIC-IDS2017", min_max(numbers("CIC-IDS2017")))
    yield compare("NF-UNSW", min_max(numbers("NF-UNSW")))
    yield compare("UNSW-NB15, unscaled", np.ascontiguousarray(numbers("UNSW-NB15")))
    yield compare("KDDTrain+, one-hot", np.hstack([train, one_hot("KDDTrain+")]))
    yield compare("KDDTest+ in KDDTrain+", train, test, k=1)
    yield compare("KDDTest+ in KDDTrain+", train, test, k=100)
    for n_rows in 1000, 2000:
        yield compare("KDDTrain+", train[:n_rows])
    yield compare("KDDTrain+", train, test[:1])
    for n_columns in 2, 3:
        yield compare("Noise", noise(500_000, n_columns), k=1)
    yield compare("Noise", noise(50_000, 8))
    for n_columns in 32, 128, 200:
        yield compare("Noise", noise(50_000, n_columns), noise(10_000, n_columns, seed=1))


def one_query(table, train, test):
    builds = {"pykdtree": pykdtree, "SciPy": scipy, "scikit-learn": scikit_learn}
    queries = {name: build(train, 17) for name, build in builds.items()}
    queries["oddflow"] = NearestNeighbors(17).fit(train).kneighbors
    rows = test[:300, None]
    each = {}
    for name, query in queries.items():
        timing = time_call(lambda query=query: [query(row) for row in rows])
        each[name] = replace(timing, seconds=timing.seconds / len(rows))
    yield Result(
        "`kneighbors`", f"one query a call, {table} already fitted", each.pop("oddflow"), each
    )


def results():
    speedups = []
    for result in four_tables():
        speedups.append(result.speedup)
        yield result
    yield from other_inputs()
    yield from one_query("KDDTrain+", *nsl_kdd())
    nine = min_max(np.log1p(numbers("UNSW-NB15")[:, :9]))
    yield from one_query("nine columns of UNSW-NB15", nine[1::2].copy(), nine[::274].copy())
    print(f"\nGeometric mean of the first four: {np.exp(np.log(speedups).mean()):.1f}x")


if __name__ == "__main__":
    if "avx2" not in sys.argv:
        main(results)
    elif AVX2.items() <= os.environ.items():
        main(four_tables)
    else:  # numba fixes its target when it is imported.
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2)
