"""Slow, obvious versions of the search and of NNDV."""

import numpy as np


def distances_from(query, rows, metric="euclidean", power=2):
    total = np.zeros(len(rows))
    for gap in np.abs(rows - query).T:
        if metric == "chebyshev":
            total = np.maximum(total, gap)
        else:
            terms = {"euclidean": gap * gap, "manhattan": gap, "hamming": gap != 0}
            total = total + terms.get(metric, gap**power)
    if metric == "minkowski":
        return np.array([value ** (1 / power) for value in total.tolist()])
    return {"euclidean": np.sqrt(total), "hamming": total / rows.shape[1]}.get(metric, total)


def neighborhood(query, rows, k, **metric):
    """Give the positions and distances of the k nearest rows and their ties, nearest first."""
    distances = distances_from(query, rows, **metric)
    order = np.argsort(distances, kind="stable")
    if len(order) > k:
        order = order[distances[order] <= distances[order[k - 1]]]
    return order, distances[order]


def nndv(rows, queries, k, rank):
    """Give the training rows' scores, each left out, and the queries' scores."""
    others = [np.delete(np.arange(len(rows)), row) for row in range(len(rows))]

    def rank_distance(query, among):
        return np.sort(distances_from(query, rows[among]))[rank - 1]

    known = np.array([rank_distance(*pair) for pair in zip(rows, others, strict=True)])

    def score(query, among):
        near = among[neighborhood(query, rows[among], k)[0]]
        return np.mean((rank_distance(query, among) - known[near]) ** 2)

    training = [score(*pair) for pair in zip(rows, others, strict=True)]
    return np.array(training), np.array([score(query, np.arange(len(rows))) for query in queries])


def awkward_rows(seed, n_rows, n_columns):
    """Make rows full of ties, copies, constant columns and large offsets."""
    rng = np.random.default_rng(seed)
    layout = np.random.default_rng(n_columns)
    steps = layout.choice([1.0, 1.0, 0.1, 0.0], n_columns)
    offsets = layout.choice([0.0, 0.0, 1e9, -1e12], n_columns)
    steps[0] = 1
    grid = rng.integers(-3, 4, (n_rows, n_columns)) * (
        rng.random((n_rows, n_columns)) < 3 / n_columns
    )
    rows = grid * steps + offsets
    rows[rng.random(n_rows) < 0.2] = rows[0]
    return rows
