"""Which points are ordinary, and so may be the neighbours of others.

If every point could be a neighbour, a few attackers would excuse one another, and so would the
many servers of one infection. So the reference starts from what many hosts do, takes in what lies
just beyond that, and drops whatever it would still flag.
"""

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.scores.reference import Points, Reference
from oddflow.detection.space.grid import excess_over
from oddflow.kernels.arrays import Array
from oddflow.neighbors.index import NeighborIndex


def ordinary_points(points: Points) -> Points:
    """Keep the ordinary ones among points that have `voters`."""
    points = points[points.table["sources"].to_numpy() > 0]
    extents = np.linalg.norm(excess_over(points.places, np.zeros(1)), axis=1)
    # No point can go further beyond its neighbours than beyond no traffic at all.
    doubtful = extents > tuning.MAX_ORDINARY_EXCESS_SCORE
    if not doubtful.any():
        return points
    asked, excess = points[doubtful], np.zeros(len(extents))
    excess[doubtful] = _excess_over_other_hosts(asked, points, extents[doubtful])
    chosen = excess <= tuning.MAX_ORDINARY_EXCESS_SCORE
    excess[doubtful] = Reference(points[chosen]).compare(asked).mean_excess()
    chosen |= excess <= tuning.MAX_ORDINARY_EXCESS_SCORE
    excess[doubtful] = Reference(points[chosen]).compare(asked).mean_excess()
    return points[chosen & (excess <= tuning.USUAL_THRESHOLD_SCORE) & ~_is_tainted(points, excess)]


def _is_tainted(points: Points, excess: Array) -> Array:
    """A host that is flagged for one thing does not vouch with milder things of the same kind."""
    is_lone, is_named = pl.col("sources") == 1, (pl.col("kind") != "unusual").fill_null(False)
    is_serious = is_lone & (pl.col("excess") >= tuning.SEVERITY_SCORES["medium"])
    table = points.table.select("src_ip", "kind", "sources", excess=excess)
    tainted = is_lone & is_named & is_serious.any().over("src_ip", "kind")
    return table.select(tainted).to_series().to_numpy()


def _excess_over_other_hosts(asked: Points, points: Points, extents: Array) -> Array:
    """Give each point's mean excess over the nearest other hosts, of which each counts once.

    Where too few hosts are near, no traffic at all takes their place.
    """
    index, wanted = NeighborIndex(points.places), tuning.N_SUPPORTING_HOSTS
    found = index.search(asked.places, min(tuning.N_SUPPORT_POINTS, len(points.places))).gather()
    rows = index.first_row[found.points]
    excess = excess_over(asked.places[found.owners], points.places[rows])
    entries = pl.LazyFrame(
        {
            "query": found.owners,
            "distance": found.distances,
            "excess": np.sqrt(np.einsum("ij,ij->i", excess, excess)),
            "own": asked.table["src_ip"].hash().gather(found.owners),
            "row": rows,
        }
    )
    voters = points.table.lazy().select(row=pl.int_range(pl.len()), voter="voters").explode("voter")
    nearest = (
        entries.sort("query", "distance", "excess")
        .join(voters.with_columns(pl.col("voter").hash()), "row", maintain_order="left")
        .filter(pl.col("voter") != pl.col("own"))
        .filter((pl.col("query").hash() ^ pl.col("voter")).is_first_distinct())
        .group_by("query")
        .agg(total=pl.col("excess").head(wanted).sum(), count=pl.len().clip(upper_bound=wanted))
        .collect()
    )
    totals, queries = extents * wanted, nearest["query"].to_numpy()
    totals[queries] += nearest["total"].to_numpy() - nearest["count"].to_numpy() * extents[queries]
    return np.asarray((totals / wanted).round(6))
