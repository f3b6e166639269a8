"""Which points are ordinary, and so may be the neighbours of others.

If every point could be a neighbour, a few attackers would excuse one another, and so would the
many servers of one infection. So the reference starts from what many hosts do, takes in what lies
just beyond that, and drops whatever it would still flag.
"""

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.scores.reference import Reference
from oddflow.detection.space.grid import excess_over, origins, positions
from oddflow.kernels.arrays import Array
from oddflow.neighbors.index import NeighborIndex


def ordinary_points(points: pl.DataFrame) -> pl.DataFrame:
    """Keep the ordinary ones among points that have `voters` and an `owner`."""
    points = points.filter(pl.col("sources") > 0)
    if points.is_empty():
        return points
    places = positions(points)
    chosen = _excess_over_other_hosts(points, places) <= tuning.MAX_SUPPORTED_SCORE

    def scores() -> Array:
        reference = Reference(points.filter(chosen), places[chosen], origins())
        return reference.compare(places, points["owner"]).scores()

    for _ in range(tuning.N_WIDENINGS):
        chosen |= scores() <= tuning.MAX_WIDENING_SCORE
    points = points.with_columns(score=scores())
    score, is_lone = pl.col("score"), pl.col("sources") == 1
    # A host that is flagged for one thing does not vouch with milder things of the same kind.
    is_serious = (
        (is_lone & (score >= tuning.SEVERITY_SCORES["medium"])).any().over("src_ip", "kind")
    )
    is_tainted = is_lone & is_serious & (pl.col("kind") != "unusual").fill_null(False)
    return points.filter(
        pl.Series(chosen), score <= tuning.USUAL_THRESHOLD_SCORE, ~is_tainted
    ).drop("score")


def _excess_over_other_hosts(points: pl.DataFrame, places: Array) -> Array:
    """Give each point's mean excess over the nearest hosts, of which each counts once.

    Where too few other hosts are near, no traffic at all takes their place.
    """
    index, wanted = NeighborIndex(places), tuning.N_SUPPORTING_HOSTS
    found = index.search(places, min(tuning.N_SUPPORT_POINTS, len(places))).gather()
    rows = index.first_row[found.points]
    entries = pl.DataFrame(
        {
            "query": found.owners,
            "distance": found.distances,
            "excess": np.linalg.norm(excess_over(places[found.owners], places[rows]), axis=1),
            "row": rows,
        }
    )
    voters = points.select(row=pl.int_range(pl.len()), voter="voters").explode("voter")
    own = pl.lit(points["src_ip"].hash()).gather(pl.col("query"))
    nearest = (
        entries.lazy()
        .sort("query", "distance", "excess")
        .join(voters.lazy().with_columns(pl.col("voter").hash()), "row", maintain_order="left")
        .filter(pl.col("voter") != own)
        .filter(pl.struct("query", "voter").is_first_distinct())
        .group_by("query")
        .agg(total=pl.col("excess").head(wanted).sum(), count=pl.len().clip(upper_bound=wanted))
        .collect()
    )
    beyond_nothing = np.linalg.norm(excess_over(places, np.zeros(1)), axis=1)
    totals, queries = beyond_nothing * wanted, nearest["query"].to_numpy()
    totals[queries] += (
        nearest["total"].to_numpy() - nearest["count"].to_numpy() * beyond_nothing[queries]
    )
    return np.asarray((totals / wanted).round(6))
