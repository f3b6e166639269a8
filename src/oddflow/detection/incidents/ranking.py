"""From the leads of all partitions to one ranked list of incidents."""

import hashlib
from dataclasses import dataclass
from typing import Any

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.scores.candidates import PROBING, worst_of_each
from oddflow.detection.space.axes import axis_names
from oddflow.detection.space.kinds import KINDS, SIZE_CLASS
from oddflow.detection.traffic.activities import ScanShape
from oddflow.units import DAY_US, HOUR_US

_SHAPE, _IS_PROBING = pl.col("fan"), pl.col("activity") == PROBING
_GROUP = ["merge_key", "visible"]
_DESTINATION = pl.coalesce("target", "dst_ip")


@dataclass(frozen=True)
class Ranking:
    """Incidents, numbered from the worst. Any hidden ones come after those that are shown."""

    leads: pl.DataFrame  # One row for each incident to assemble, with its `id`.
    members: pl.DataFrame  # activity, visible, incident, is_lead
    findings: pl.DataFrame  # The lead of all that is visible, listed or not.
    above_threshold: int
    hidden: dict[str, int]

    @classmethod
    def of(
        cls, candidates: pl.DataFrame, threshold: float, top: int | None, *, show_hidden: bool
    ) -> "Ranking":
        flagged, visible = pl.col("score") > threshold, pl.col("visible")
        leads = _with_merge_keys(_worst_with_peaks(candidates), flagged)
        # Named after its earliest activity, an incident keeps its id as more of the log arrives.
        earliest = pl.col("name").sort_by("first", "name").first().over(_GROUP)
        merged = leads.with_columns(
            name=pl.when("is_rest").then("merge_key").otherwise(earliest),
            peaks=_peaks(_GROUP),
            began=pl.col("first").min().over(_GROUP),
            ended=pl.col("last").max().over(_GROUP),
        ).unique(_GROUP, keep="first", maintain_order=True)
        findings, worst = merged.filter(visible), merged.filter(visible, flagged)
        hidden = merged.filter(~visible, flagged).join(worst, "merge_key", "anti")
        listed = worst if top is None else findings.head(top)
        listed = pl.concat([listed, hidden if show_hidden else hidden.clear()])
        listed = _with_ids(listed).with_row_index("incident")
        members = leads.join(listed.select(*_GROUP, "incident", lead="activity"), _GROUP).select(
            "activity", "visible", "incident", is_lead=pl.col("activity") == pl.col("lead")
        )
        counts = hidden.group_by("hidden_by").len().sort("hidden_by")
        return cls(
            listed,
            members.unique(["activity", "visible"]),
            pl.concat([_with_ids(worst), findings.filter(~flagged)], how="diagonal"),
            len(worst),
            dict(counts.iter_rows()),
        )


def _worst_with_peaks(leads: pl.DataFrame) -> pl.DataFrame:
    return worst_of_each(leads.with_columns(peaks=_peaks(["activity", "visible"])))


def _peaks(group: list[str]) -> pl.Expr:
    return pl.struct(pl.col("peaks").struct.field(*axis_names("behavior")).max().over(group))


def _with_merge_keys(leads: pl.DataFrame, flagged: pl.Expr) -> pl.DataFrame:
    """Add `name`, `merge_key` and `is_rest` to leads, which come worst first."""
    leads = leads.with_columns(name=_name(), spread=pl.when(flagged).then(_distributed_key()))
    is_spread = pl.len().over("spread") >= tuning.MIN_SCAN_CONVERSATIONS
    key = pl.coalesce(pl.when(is_spread).then("spread"), _merge_key())
    leads = leads.with_columns(merge_key=pl.when(flagged).then(key).otherwise("name"))
    # No host may fill the list: after its worst few, all of one kind are one incident.
    opens = pl.struct(_GROUP).is_first_distinct()
    place = opens.cum_sum().over("src_ip", "visible")
    leads = leads.with_columns(place=place).with_columns(
        pl.first("place", "kind").over(_GROUP).name.prefix("first_")
    )
    is_extra = (
        flagged
        & (pl.col("first_place") > tuning.MAX_HOST_INCIDENTS)
        & ~_IS_PROBING
        & (_SHAPE != ScanShape.CROWD)
    )
    rest = _words(pl.lit("rest of"), pl.first("src_ip").over(_GROUP), "first_kind")
    leads = leads.with_columns(rest=pl.when(is_extra).then(rest))
    is_rest = pl.col("rest").is_not_null() & (
        pl.col("merge_key").n_unique().over("rest", "visible") > 2
    )
    return leads.with_columns(
        is_rest=is_rest, merge_key=pl.when(is_rest).then("rest").otherwise("merge_key")
    )


def _name() -> pl.Expr:
    """Spell out which activity a lead belongs to."""
    port = _words("protocol", "dst_port")
    return pl.coalesce(
        pl.when(_IS_PROBING).then(_words(pl.lit("probing"), "dst_ip", pl.col("first") // DAY_US)),
        pl.when(_SHAPE == ScanShape.CROWD).then(_words(pl.lit("crowd"), "dst_ip", "crowd_start")),
        pl.when(_SHAPE == ScanShape.NONE).then(_words("src_ip", _DESTINATION, port)),
        pl.when(_SHAPE == ScanShape.HOSTS).then(_words("src_ip", "fan", "dst_local", port)),
        pl.when(_SHAPE == ScanShape.PORTS).then(_words("src_ip", "fan", _DESTINATION)),
        _words("src_ip", "fan", "dst_local"),
    )


def _merge_key() -> pl.Expr:
    """Spell out what flagged activities must share to be one incident."""
    kind = pl.col("kind")
    by_kind = (
        pl.when(kind == name).then(_words("src_ip", *each.merge_key))
        for name, each in KINDS.items()
        if each.merge_key
    )
    to_one_host = _words("src_ip", _DESTINATION, kind)
    return pl.coalesce(
        *by_kind, pl.when(_SHAPE == ScanShape.NONE, ~_IS_PROBING).then(to_one_host), "name"
    )


def _distributed_key() -> pl.Expr:
    """Spell out what the parts of a spread attack share. Only many such make one incident."""
    alike = _words("kind", "protocol", "dst_port", SIZE_CLASS)
    return (
        pl.when((_SHAPE != ScanShape.NONE) | _IS_PROBING)
        .then(None)
        .when(~pl.col("from_inside"))
        .then(_words(pl.lit("to"), "dst_ip", alike, pl.col("first") // HOUR_US))
        .when(pl.col("kind") == "upload")
        .then(_words(pl.lit("from"), "src_ip", "inward", alike))
    )


def _words(*columns: Any) -> pl.Expr:
    return pl.concat_str(*columns, separator=" ", ignore_nulls=True)


def _with_ids(leads: pl.DataFrame) -> pl.DataFrame:
    ids = [hashlib.blake2b(name.encode(), digest_size=8).hexdigest() for name in leads["name"]]
    return leads.with_columns(id=pl.Series(ids, dtype=pl.String))
