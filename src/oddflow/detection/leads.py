"""From scored conversations to a ranked list: the worst conversation of each incident leads it."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from oddflow.detection.activities import Fan
from oddflow.detection.baseline import Baseline
from oddflow.detection.conversations import NAMES
from oddflow.detection.groups import Groups
from oddflow.detection.kinds import kind
from oddflow.detection.reference import Jury
from oddflow.detection.shelf import load
from oddflow.detection.traffic import Partition

Review = Callable[[pl.DataFrame], pl.DataFrame]
"""Amends scored conversations, keeping their number and order. It must be picklable.

It gets the names, measures, `kind` and `score` of each. It may change `score`, set `hidden_by` to
what hides a conversation, and set `remark` to a sentence for the reason.
"""

FAMILIAR = 0.55  # What is left of the score of an activity that the baseline already has.
STANDS_OUT = 1.5  # Probing at this many times the threshold is an incident of its own.
PROBING = 0  # The activity that all other probing joins.
THRESHOLD = 2.5
VISIBLE = pl.col("hidden_by").is_null().alias("visible")


@dataclass(frozen=True)
class Ruling:
    """What a partition needs to pick its leads."""

    scores: pl.DataFrame  # cell, score
    threshold: float
    top: int | None
    review: Review | None


def score_points(
    points: pl.DataFrame, baseline: Baseline | None, threshold: float | None
) -> tuple[Jury, pl.DataFrame, float]:
    jury = Jury(points, baseline and baseline.points)
    scores = points.select("cell", score=jury.scores(points))
    return jury, scores, THRESHOLD if threshold is None else threshold


def pick_leads(part: Partition, ruling: Ruling) -> tuple[Partition, pl.DataFrame]:
    """Score a partition, and return the leads of activities that may be shown or were hidden."""
    table = with_scores(load(part.conversations), ruling)
    in_summary = pl.col("background") & (pl.col("worst") < STANDS_OUT * ruling.threshold)
    table = table.with_columns(activity=pl.when(in_summary).then(PROBING).otherwise("activity"))

    wanted = pl.col("score") > ruling.threshold
    if ruling.top:
        # Whatever merges above the threshold, this many more below it are enough.
        below = table.filter(VISIBLE, ~wanted, pl.col("score") == pl.col("worst"))
        scores = below.group_by("activity").agg(pl.max("score"))["score"]
        wanted |= VISIBLE & (pl.col("score") >= (scores.top_k(ruling.top).min() or 0))
    leads = _worst_of_each(table.filter(wanted).with_columns(kind=kind()))
    if ruling.top:
        flagged = pl.col("score") > ruling.threshold
        leads = leads.filter(flagged | ((~flagged).cum_sum() <= ruling.top))
    return part.holding(table.select(*MEMBER_COLUMNS, VISIBLE)), leads


MEMBER_COLUMNS = [
    "activity", "source", "destination", "port", "protocol", "dst_port", "first", "last",
    "flow_count", "src_bytes", "dst_bytes",
]  # fmt: skip


def with_scores(table: pl.DataFrame, ruling: Ruling) -> pl.DataFrame:
    """Add each conversation's `score`, and the `worst` that is not hidden in its activity."""
    scores = table.select("cell").join(ruling.scores, "cell", "left", maintain_order="left")
    table = table.with_columns(
        score=(scores["score"] * pl.when("familiar").then(FAMILIAR).otherwise(1)).round(2),
        hidden_by=pl.lit(None, pl.String),
        remark=pl.lit(None, pl.String),
    )
    if ruling.review is not None:
        named = pl.when("background").then(pl.lit("probing")).otherwise(kind())
        table = ruling.review(table.with_columns(kind=named))
    activities = Groups(table["activity"])
    worst = np.zeros(len(activities))
    np.maximum.at(
        worst, activities.of_row, table.select(pl.col("score") * VISIBLE).to_numpy()[:, 0]
    )
    return table.with_columns(worst=worst[activities.of_row])


def _worst_of_each(table: pl.DataFrame) -> pl.DataFrame:
    ranked = table.sort("score", "flow_count", *NAMES, descending=[True] * 2 + [False] * 4)
    return ranked.unique(["activity", "hidden_by"], keep="first", maintain_order=True)


@dataclass(frozen=True)
class Ranking:
    """Incidents, numbered from the worst."""

    leads: pl.DataFrame  # One row for each incident to show, with its `id`.
    members: pl.DataFrame  # activity, incident
    above_threshold: int
    hidden: dict[str, int]

    @classmethod
    def of(cls, parts: list[pl.DataFrame], threshold: float, top: int | None) -> "Ranking":
        is_summary, flagged = pl.col("activity") == PROBING, pl.col("score") > threshold
        leads = _worst_of_each(pl.concat(parts)).with_columns(
            kind=pl.when(is_summary).then(pl.lit("probing")).otherwise("kind")
        )
        leads = leads.with_columns(name=_name()).with_columns(
            story=pl.when(flagged).then(_story()).otherwise("name")
        )
        shown = leads.filter(VISIBLE)
        hidden = leads.join(shown.filter(flagged), "story", "anti").drop_nulls("hidden_by")
        # Named after its earliest activity, an incident keeps its id as more of the log arrives.
        earliest = pl.col("name").sort_by("first", "name").first().over("story")
        incidents = shown.with_columns(name=earliest).unique(
            "story", keep="first", maintain_order=True
        )
        listed = incidents.filter(flagged) if top is None else incidents.head(top)
        listed = listed.with_row_index("incident").with_columns(
            id=pl.Series([_digest(name) for name in listed["name"]], dtype=pl.String)
        )
        counts = hidden.group_by("hidden_by").agg(pl.n_unique("story")).sort("hidden_by")
        return cls(
            listed,
            shown.join(listed, "story").select("activity", "incident"),
            len(incidents.filter(flagged)),
            dict(counts.iter_rows()),
        )


def _name() -> pl.Expr:
    """Spell out which activity a lead belongs to."""
    fan, port = pl.col("fan"), _words("protocol", "dst_port")
    return pl.coalesce(
        pl.when(pl.col("activity") == PROBING).then(pl.lit("probing")),
        pl.when(fan == Fan.CROWD).then(_words(pl.lit("crowd"), "dst_ip")),
        pl.when(fan == Fan.NONE).then(_words("src_ip", "dst_ip", port)),
        pl.when(fan == Fan.HOSTS).then(_words("src_ip", "fan", "dst_local", port)),
        _words("src_ip", "fan", "dst_local"),
    )


def _story() -> pl.Expr:
    """Spell out what flagged activities must share to be one incident."""
    return pl.coalesce(
        pl.when(pl.col("kind").is_in(["port-scan", "sweep"])).then(
            _words("src_ip", pl.lit("scan"))
        ),
        pl.when(pl.col("fan") == Fan.NONE, pl.col("activity") != PROBING).then(
            _words("src_ip", "dst_ip", "kind")
        ),
        "name",
    )


def _words(*columns: Any) -> pl.Expr:
    return pl.concat_str(*columns, separator=" ", ignore_nulls=True)


def _digest(name: str) -> str:
    return hashlib.blake2b(name.encode(), digest_size=8).hexdigest()
