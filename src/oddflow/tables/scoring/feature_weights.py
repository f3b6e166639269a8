"""A weight for each coordinate, by which it is multiplied before distances are measured.

Rows come in random order and only the first few thousand are looked at, so the time does not
grow with the table.
"""

import numpy as np
from numpy.typing import NDArray

from oddflow.kernels.arrays import Floats
from oddflow.neighbors.index import NeighborIndex

SAMPLE_SIZE = 15_000  # rows of each class among which neighbours are sought
_FLOOR = 0.3
_ROUNDS, _STEPS, _STEP_SIZE, _DECAY = 3, 20, 0.22, 2e-4
_CANDIDATES = 8

Gaps = NDArray[np.float32]


def steadiness(normal: Floats, *, n_jobs: int | None = None) -> Floats:
    """Weigh each coordinate, up to 1, by how little it differs between neighbouring normal rows.

    A sequence number differs as much between neighbours as between any two rows, so a gap in it
    means little. A gap in a column on which neighbours always agree means much.
    """
    index = NeighborIndex(normal[:SAMPLE_SIZE], duplicates="collapse", n_jobs=n_jobs)
    if len(index.counts) <= _CANDIDATES:
        return np.ones(normal.shape[1])
    probes = normal[:2000]
    _, nearest = index.search(probes, 3).nearest_rows()
    jitter = np.sqrt(((normal[nearest[:, 1:]] - probes[:, None]) ** 2).mean(axis=(0, 1)))
    floor = _FLOOR * np.sqrt((jitter[jitter > 0] ** 2).mean())
    return np.asarray(floor / (jitter + floor))


def joint_steadiness(weights: Floats) -> float:
    """Give the one weight that `steadiness` would for some coordinates taken as a whole.

    >>> joint_steadiness(np.array([1.0, 0.25, 0.2]))  # Jitters of 0, 3 and 4 floors make 5.
    0.16666666666666666
    """
    return float(1 / (1 + np.linalg.norm(1 / weights - 1)))


def relevance(
    normal: Floats, attacks: Floats, *, n_probes: int, n_jobs: int | None = None
) -> Floats:
    """Weigh each coordinate so that the first `n_probes` rows of a class are voted into it.

    This is neighbourhood component analysis with one weight a coordinate. Each round finds the
    probes' nearest rows of both classes, then descends on the log-likelihood of their vote.
    """
    classes = normal[:SAMPLE_SIZE], attacks[:SAMPLE_SIZE]
    log_weights = np.zeros(normal.shape[1])  # of squared gaps
    if min(map(len, classes)) <= _CANDIDATES:
        return np.ones_like(log_weights)
    for _ in range(_ROUNDS):
        gaps = _candidate_gaps(classes, np.exp(log_weights / 2), n_probes, n_jobs)
        power = np.zeros_like(log_weights)
        for step in range(1, _STEPS + 1):  # RMSprop, since the slopes differ by orders of size.
            slope = _slope(gaps, np.exp(log_weights)) + _DECAY * log_weights
            power = 0.9 * power + 0.1 * slope**2
            log_weights -= _STEP_SIZE * slope / (np.sqrt(power / (1 - 0.9**step)) + 1e-4)
    return np.exp(log_weights / 2)


def _candidate_gaps(
    classes: tuple[Floats, Floats], weights: Floats, n_probes: int, n_jobs: int | None
) -> Gaps:
    """Give squared gaps of shape (probes, candidates, coordinates), the probe's own class first."""
    indexes = [NeighborIndex(rows * weights, n_jobs=n_jobs) for rows in classes]

    def gaps_to(side: int, probes: Floats, skip: int) -> Gaps:
        _, nearest = indexes[side].search(probes * weights, _CANDIDATES + skip).nearest_rows()
        return np.square(classes[side][nearest[:, skip:]] - probes[:, None], dtype=np.float32)

    return np.concatenate(
        [
            np.hstack([gaps_to(side, rows[:n_probes], 1), gaps_to(1 - side, rows[:n_probes], 0)])
            for side, rows in enumerate(classes)
        ]
    )


def _slope(gaps: Gaps, weights: Floats) -> Floats:
    """Give the slope of the loss against the log of each weight."""
    # einsum sums in one order, where a matrix product's last bits depend on the thread count.
    squares = np.einsum("pcd,d->pc", gaps, weights.astype(np.float32)).astype(np.float64)
    squares += 1e-3 * np.median(squares) + 1e-12
    votes = squares**-2
    votes /= votes.sum(axis=1, keepdims=True)
    right = votes[:, :_CANDIDATES].sum(axis=1, keepdims=True)
    # The 0.1 damps the gradient of a probe that lies deep among the other class.
    pulls = votes * ((np.arange(2 * _CANDIDATES) < _CANDIDATES) - right) / (right + 0.1)
    slopes = np.einsum("pc,pcd->d", (2 * pulls / squares).astype(np.float32), gaps)
    return np.asarray(slopes * weights / len(gaps))
