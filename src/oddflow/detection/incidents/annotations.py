"""What others say of an incident or a host: the sensor's own alerts, and lists of indicators."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import polars as pl

from oddflow.detection.results import Incident, Match, SensorAlert, Story
from oddflow.detection.traffic.building import Partition
from oddflow.engine.runners import Runner
from oddflow.readers.records import ALERT, LOOKUP
from oddflow.readers.stitch.names import with_carriers

MOST_KEPT, MOST_TOLD = 20, 2

_RULE = ["detector", "signature"]
_LISTING = ["indicator", "type", "list", "label"]
_TOTALS = pl.sum("count"), pl.min("first"), pl.max("last")

Alerted = TypeVar("Alerted", Incident, Story)


def annotated(
    incidents: Sequence[Incident],
    stories: Sequence[Story],
    partitions: list[Partition],
    members: pl.DataFrame,
    runner: Runner,
) -> tuple[tuple[Incident, ...], tuple[Story, ...]]:
    """Add matches and alerts. `members` gives the place in `incidents` of each activity."""
    if listed := [part for part in partitions if "matches" in part.columns]:
        found = pl.concat(runner.map("Gathering matches", _matches, listed, members))
        matches = _by("incident", _strongest(found).drop("rise"), Match)
        incidents = [_with_matches(each, matches.get(n, ())) for n, each in enumerate(incidents)]
    if alerted := [part for part in partitions if ALERT in part.side_records]:
        hosts = [story.host for story in stories]
        parts = runner.map("Joining the sensor's alerts", _alerts, alerted, members, hosts)
        of_incident, of_host = (
            _by(key, _worst(pl.concat(tables), key), SensorAlert)
            for key, tables in zip(("incident", "host"), zip(*parts, strict=True), strict=True)
        )
        incidents = [_with_alerts(each, of_incident.get(n, ())) for n, each in enumerate(incidents)]
        stories = [_with_alerts(each, of_host.get(each.host, ())) for each in stories]
    return tuple(incidents), tuple(stories)


def _matches(part: Partition, members: pl.DataFrame) -> pl.DataFrame:
    found = part.conversations("activity", "visible", "matches").drop_nulls("matches")
    found = found.join(members, ["activity", "visible"]).select("incident", "matches")
    return found.explode("matches").unnest("matches")


def _strongest(matches: pl.DataFrame) -> pl.DataFrame:
    """Keep one row for each indicator of an incident, weightiest first."""
    order = [-pl.col("rise"), pl.col("first", *_LISTING, "field", "seen")]
    example = pl.first("rise", "field", "seen", "answered", "host_only")
    return matches.sort(order).group_by("incident", *_LISTING).agg(example, *_TOTALS).sort(order)


def _alerts(
    part: Partition, members: pl.DataFrame, hosts: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Sum up a partition's alerts for each incident, and for each host."""
    records, flows = part.records(), part.flows()
    alerts = with_carriers(records[ALERT], flows).with_row_index("alert")
    carried = alerts.select("alert", conversation=flows["conversation"].gather(alerts["row"]))
    # An alert on a look-up belongs with the name, and one with no port with the two hosts.
    asked = records[LOOKUP].select("src_ip", "flow_id", dst_name="query")
    on_names = alerts.join(asked, ["src_ip", "flow_id"]).select("alert", "src_ip", "dst_name")
    on_hosts = alerts.filter(pl.col("dst_port").is_null()).select("alert", "src_ip", "dst_ip")
    others = (
        rows.join(flows.select(*rows.columns[1:], "conversation").unique(), rows.columns[1:])
        for rows in (on_names, on_hosts)
    )
    links = pl.concat([carried, *(each.select(carried.columns) for each in others)])
    conversations = part.conversations("activity", "visible").with_row_index("conversation")
    links = links.cast({"conversation": pl.UInt32}).join(conversations, "conversation")
    links = links.join(members, ["activity", "visible"]).select("alert", "incident").unique()
    alerts = alerts.with_columns(count=1, first="start", last="start")
    ends = alerts.with_columns(host=pl.concat_list("src_ip", "dst_ip").list.unique()).explode(
        "host"
    )
    return (
        _worst(alerts.join(links, "alert"), "incident"),
        _worst(ends.filter(pl.col("host").is_in(hosts)), "host"),
    )


def _worst(alerts: pl.DataFrame, key: str) -> pl.DataFrame:
    totals = alerts.drop_nulls("signature").group_by(key, *_RULE).agg(pl.min("priority"), *_TOTALS)
    return totals.sort("priority", "first", *_RULE, nulls_last=True)


def _by(key: str, table: pl.DataFrame, make: Any) -> Mapping[Any, tuple[Any, ...]]:
    kept = table.filter(pl.int_range(pl.len()).over(key) < MOST_KEPT)
    groups = kept.rows_by_key(key, named=True)
    return {name: tuple(make(**row) for row in rows) for name, rows in groups.items()}


def _with_matches(incident: Incident, matches: tuple[Match, ...]) -> Incident:
    """The reason has only the weightiest match of the worst conversation, so name any others."""
    untold = [each for each in matches if f"{each.indicator} is in " not in incident.reason]
    listed = _some([f"{each.indicator} in {each.list}" for each in untold])
    reason = f"{incident.reason} It also matches {listed}." if untold else incident.reason
    return replace(incident, matches=matches, reason=reason)


def _some(texts: list[str]) -> str:
    more = " and others" if len(texts) > MOST_TOLD else ""
    return ", ".join(texts[:MOST_TOLD]) + more


def _with_alerts(subject: Alerted, alerts: tuple[SensorAlert, ...]) -> Alerted:
    if not alerts:
        return subject
    told = _some([f'{each.detector} "{each.signature}"' for each in alerts])
    return replace(subject, alerts=alerts, reason=f"{subject.reason} The sensor raised {told}.")
