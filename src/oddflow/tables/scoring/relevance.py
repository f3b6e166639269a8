"""How much one column says about the class, and the SDMR rule that selects columns by it.

Every weight is read from a column's table of counts (distinct values by classes), so none of them
depends on the order of the rows.
"""

from collections.abc import Sequence

import numpy as np

from oddflow.kernels.arrays import Floats, Ints

WEIGHT_NAMES = (
    "information_gain", "gain_ratio", "correlation", "chi_squared", "gini", "uncertainty",
)  # fmt: skip
N_BINS = 10


def feature_weights(
    columns: Sequence[Floats],
    classes: Ints,
    *,
    nominal: Sequence[bool],
    correlate_codes: bool = False,
) -> dict[str, Floats]:
    """Weigh each column in the six ways of `WEIGHT_NAMES`, before any rescaling.

    `classes` numbers each row's class from 0. A nominal column holds category codes and has one
    part for each. A numeric column is cut once, at its best place, for the gains and Gini, and into
    ten equal-width bins for chi-squared and uncertainty. Cells that are not finite form a part of
    their own, which correlation leaves out. `correlate_codes` correlates codes as if they were
    amounts, as RapidMiner does.

    >>> column, classes = np.array([1.0, 2, 8, 9]), np.array([0, 0, 1, 1])
    >>> weights = feature_weights([column], classes, nominal=[False])
    >>> weights["information_gain"], weights["gini"]
    (array([1.]), array([0.5]))
    """
    members = [np.flatnonzero(classes == code) for code in np.unique(classes)]
    rows = []
    for column, is_nominal in zip(columns, nominal, strict=True):
        counted = count_values(column, members)
        rows.append(_weigh_nominal(*counted) if is_nominal else _weigh_numeric(*counted))
        if is_nominal and correlate_codes:
            rows[-1]["correlation"] = _weigh_numeric(*counted)["correlation"]
    # Rounding leaves dust where a column says nothing, and rescaling would magnify it.
    return {name: np.array([row[name] for row in rows]).round(12) + 0.0 for name in WEIGHT_NAMES}


def rescale(weights: Floats) -> Floats:
    """Rescale one kind of weight to run from 0 to 1; equal weights all become 1."""
    spread = np.ptp(weights)
    return (weights - weights.min()) / spread if spread else np.ones_like(weights)


def sdmr_threshold(mean_weights: Floats) -> float:
    """The level that a column's mean weight must exceed: the sample deviation of all the means."""
    return float(np.std(mean_weights, ddof=1)) if len(mean_weights) > 1 else 0.0


def count_values(column: Floats, members: Sequence[Ints]) -> tuple[Floats, Floats, Floats]:
    """Give a column's finite values, their counts by class, and the counts of its other cells."""
    counted = [np.unique(column[rows], return_counts=True) for rows in members]
    values = np.unique(np.concatenate([seen for seen, _ in counted]))
    table = np.zeros((len(members), len(values)))
    for row, (seen, counts) in zip(table, counted, strict=True):
        row[np.searchsorted(values, seen)] = counts
    finite = np.isfinite(values)
    return values[finite], table[:, finite], table[:, ~finite].sum(axis=1, keepdims=True)


def entropy(counts: Floats) -> Floats:
    """The entropy in bits of counts that run along the first axis."""
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    bits: Floats = -(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=0)
    return bits


def symmetrical_uncertainty(table: Floats) -> float:
    """The information that a table's rows and columns share, from 0 (none) to 1 (all)."""
    apart = entropy(table.sum(axis=0)) + entropy(table.sum(axis=1))
    return float(2 * (apart - entropy(table.ravel())) / apart) if apart else 0.0


def _weigh_nominal(_: Floats, table: Floats, missing: Floats) -> dict[str, float]:
    parts = np.hstack([table, missing])
    return {
        **_best_split(parts[:, :, None]),
        "correlation": _cramers_v(table),
        "chi_squared": _chi_squared(parts),
        "uncertainty": symmetrical_uncertainty(parts),
    }


def _weigh_numeric(values: Floats, table: Floats, missing: Floats) -> dict[str, float]:
    if len(values) < 2:
        return _weigh_nominal(values, table, missing)
    values = values / np.abs(values).max()  # so that no square or range overflows
    below = table.cumsum(axis=1)
    sides = [below, below[:, -1:] - below]
    if missing.any():
        sides.append(np.broadcast_to(missing, below.shape))
    inner_edges = np.linspace(values[0], values[-1], N_BINS + 1)[1:-1]
    # The margin keeps a value that lies on an edge in the lower bin, however it was rounded.
    bins = np.searchsorted(inner_edges + 1e-12 * (values[-1] - values[0]), values)
    binned = np.hstack([[np.bincount(bins, counts, N_BINS) for counts in table], missing])
    return {
        **_best_split(np.stack(sides, axis=1)),
        "correlation": _correlation_ratio(values, table),
        "chi_squared": _chi_squared(binned),
        "uncertainty": symmetrical_uncertainty(binned),
    }


def _best_split(splits: Floats) -> dict[str, float]:
    """Let each criterion pick its best of some splits, of shape (classes, parts, splits)."""
    whole = splits[:, :, 0].sum(axis=1)
    sizes = splits.sum(axis=0)
    shares = sizes / whole.sum()
    gain = entropy(whole) - (shares * entropy(splits)).sum(axis=0)
    cost = entropy(sizes)
    return {
        "information_gain": gain.max(),
        "gain_ratio": (gain / np.where(cost > 0, cost, 1)).max(),
        "gini": (_impurity(whole) - (shares * _impurity(splits)).sum(axis=0)).max(),
    }


def _impurity(counts: Floats) -> Floats:
    impurity: Floats = 1 - (counts**2).sum(axis=0) / np.maximum(counts.sum(axis=0), 1) ** 2
    return impurity


def _chi_squared(table: Floats) -> float:
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1)
    possible = expected > 0
    return float(((table - expected)[possible] ** 2 / expected[possible]).sum())


def _cramers_v(table: Floats) -> float:
    """Association of categories with classes; for two classes, the correlation ratio."""
    freedom = min(np.count_nonzero(table.sum(axis=axis)) for axis in (0, 1)) - 1
    return float(np.sqrt(_chi_squared(table) / table.sum() / freedom)) if freedom > 0 else 0.0


def _correlation_ratio(values: Floats, table: Floats) -> float:
    """The share of a column's spread that lies between classes; for two, Pearson's abs(r)."""
    copies, sizes = table.sum(axis=0), table.sum(axis=1)
    centered = values - np.average(values, weights=copies)
    between = ((table * centered).sum(axis=1) ** 2 / np.maximum(sizes, 1)).sum()
    return float(np.sqrt(between / (copies * centered**2).sum()))
