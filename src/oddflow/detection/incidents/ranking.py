"""From the leads of all partitions to one ranked list of incidents."""

import hashlib
from dataclasses import dataclass
from typing import Any

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.scores.candidates import PROBING, VISIBLE, worst_of_each
from oddflow.detection.space.axes import axis_names
from oddflow.detection.space.kinds import KINDS, SIZE_CLASS
from oddflow.detection.traffic.activities import ScanShape
from oddflow.units import HOUR_US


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
        leads = leads.with_columns(distributed_key=pl.when(flagged).then(_distributed_key()))
        shared = pl.when(pl.len().over("distributed_key") >= tuning.MIN_SCAN_CONVERSATIONS).then(
            "distributed_key"
        )
        merge_key = pl.when(flagged).then(pl.coalesce(shared, _merge_key())).otherwise("name")
        leads = leads.with_columns(merge_key=merge_key)
        shown = leads.filter(VISIBLE)
        hidden = leads.join(shown.filter(flagged), "merge_key", "anti").drop_nulls("hidden_by")
        # Named after its earliest activity, an incident keeps its id as more of the log arrives.
        earliest = pl.col("name").sort_by("first", "name").first().over("merge_key")
        peaks = pl.struct(pl.col(axis_names("behavior")).cast(pl.Float64).max().over("merge_key"))
        incidents = shown.with_columns(name=earliest, peaks=peaks).unique(
            "merge_key", keep="first", maintain_order=True
        )
        listed = incidents.filter(flagged) if top is None else incidents.head(top)
        listed = listed.with_row_index("incident").with_columns(
            id=pl.Series([_digest(name) for name in listed["name"]], dtype=pl.String)
        )
        counts = hidden.group_by("hidden_by").agg(pl.n_unique("merge_key")).sort("hidden_by")
        return cls(
            listed,
            shown.join(listed, "merge_key").select("activity", "incident"),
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


def _merge_key() -> pl.Expr:
    """Spell out what flagged activities must share to be one incident."""
    return pl.coalesce(
        *(
            pl.when(pl.col("kind") == name).then(_words("src_ip", *kind.merge_key))
            for name, kind in KINDS.items()
            if kind.merge_key
        ),
        pl.when(pl.col("fan") == ScanShape.NONE, pl.col("activity") != PROBING).then(
            _words("src_ip", "dst_ip", "kind")
        ),
        "name",
    )


def _distributed_key() -> pl.Expr:
    """Spell out what the parts of a spread attack share. Only many such make one incident."""
    alike = _words("kind", "protocol", "dst_port", SIZE_CLASS)
    return (
        pl.when((pl.col("fan") != ScanShape.NONE) | (pl.col("activity") == PROBING))
        .then(None)
        .when(~pl.col("from_inside"))
        .then(_words(pl.lit("to"), "dst_ip", alike, pl.col("first") // HOUR_US))
        .when(pl.col("kind") == "upload")
        .then(_words(pl.lit("from"), "src_ip", "inward", alike))
    )


def _words(*columns: Any) -> pl.Expr:
    return pl.concat_str(*columns, separator=" ", ignore_nulls=True)


def _digest(name: str) -> str:
    return hashlib.blake2b(name.encode(), digest_size=8).hexdigest()
