"""From the leads of all partitions to one ranked list of incidents."""

import hashlib
from dataclasses import dataclass
from typing import Any

import polars as pl

from oddflow.detection.scores.candidates import PROBING, VISIBLE, worst_of_each
from oddflow.detection.space.axes import BEHAVIOR_NAMES
from oddflow.detection.traffic.activities import SMALLEST_FAN, ScanShape
from oddflow.detection.traffic.timing import HOUR

_SIZE = (pl.col("src_bytes") / pl.col("flow_count") + 1).log(2).round()


@dataclass(frozen=True)
class Ranking:
    """Incidents, numbered from the worst."""

    leads: pl.DataFrame  # One row for each incident to show, with its `id`.
    members: pl.DataFrame  # activity, incident
    above_threshold: int
    hidden: dict[str, int]

    @classmethod
    def of(cls, parts: list[pl.DataFrame], threshold: float, top: int | None) -> "Ranking":
        flagged = pl.col("score") > threshold
        leads = worst_of_each(pl.concat(parts)).with_columns(name=_name())
        leads = leads.with_columns(effort=pl.when(flagged).then(_effort()))
        shared = pl.when(pl.len().over("effort") >= SMALLEST_FAN).then("effort")
        story = pl.when(flagged).then(pl.coalesce(shared, _story())).otherwise("name")
        leads = leads.with_columns(story=story)
        shown = leads.filter(VISIBLE)
        hidden = leads.join(shown.filter(flagged), "story", "anti").drop_nulls("hidden_by")
        # Named after its earliest activity, an incident keeps its id as more of the log arrives.
        earliest = pl.col("name").sort_by("first", "name").first().over("story")
        peaks = pl.struct(pl.col(BEHAVIOR_NAMES).cast(pl.Float64).max().over("story"))
        incidents = shown.with_columns(name=earliest, peaks=peaks).unique(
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
        pl.when(fan == ScanShape.CROWD).then(_words(pl.lit("crowd"), "dst_ip")),
        pl.when(fan == ScanShape.NONE).then(_words("src_ip", "dst_ip", port)),
        pl.when(fan == ScanShape.HOSTS).then(_words("src_ip", "fan", "dst_local", port)),
        pl.when(fan == ScanShape.PORTS).then(_words("src_ip", "fan", "dst_ip")),
        _words("src_ip", "fan", "dst_local"),
    )


def _story() -> pl.Expr:
    """Spell out what flagged activities must share to be one incident."""
    kind = pl.col("kind")
    pace = (2 * (pl.col("interval") + 1).log(2)).round()
    return pl.coalesce(
        pl.when(kind.is_in(["port-scan", "sweep"])).then(
            _words("src_ip", pl.lit("scan"), pl.when(~pl.col("inward")).then("protocol"))
        ),
        # One program that calls several addresses keeps to one pace and one size.
        pl.when(kind.is_in(["beacon", "dead-channel"])).then(
            _words("src_ip", "protocol", "dst_port", "inward", kind, pace, _SIZE)
        ),
        pl.when(pl.col("fan") == ScanShape.NONE, pl.col("activity") != PROBING).then(
            _words("src_ip", "dst_ip", "kind")
        ),
        "name",
    )


def _effort() -> pl.Expr:
    """Spell out what the parts of a spread attack share. Only many such make one incident."""
    alike = _words("kind", "protocol", "dst_port", _SIZE)
    return (
        pl.when((pl.col("fan") != ScanShape.NONE) | (pl.col("activity") == PROBING))
        .then(None)
        .when(~pl.col("from_inside"))
        .then(_words(pl.lit("to"), "dst_ip", alike, pl.col("first") // HOUR))
        .when(pl.col("kind") == "upload")
        .then(_words(pl.lit("from"), "src_ip", "inward", alike))
    )


def _words(*columns: Any) -> pl.Expr:
    return pl.concat_str(*columns, separator=" ", ignore_nulls=True)


def _digest(name: str) -> str:
    return hashlib.blake2b(name.encode(), digest_size=8).hexdigest()
