"""Going back to the flows of the incidents that will be shown: totals, timelines and samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from oddflow.detection.incidents.timelines import TimeAxes, onset_of
from oddflow.detection.results import Coverage, SampleFlow, Timeline
from oddflow.detection.space.kinds import KINDS
from oddflow.detection.traffic.building import Partition
from oddflow.engine.runners import Runner
from oddflow.engine.spill import detached, load
from oddflow.kernels.arrays import Array
from oddflow.readers.schema import FLOW_SCHEMA
from oddflow.units import microseconds

N_SAMPLES = 20
N_CANDIDATES = 1000  # The samples of a large incident are picked from about this many flows.
MOST_ADDRESSES = 100
MOST_USERS = 7  # More users of a destination are counted, and not listed.

_IS_LEAD = pl.col("is_lead")
_DISTINCT = {
    "destinations": pl.col("destination"),
    "protocols": pl.col("protocol"),
    "dst_ports": pl.col("dst_port"),
    "addresses": pl.col("address"),
    "domains": pl.col("domain").hash(),
    "names": pl.col("dst_name").hash(),
    "own_hosts": pl.col("destination").filter(_IS_LEAD),
    "own_ports": pl.col("dst_port").filter(_IS_LEAD),
}
_SUMS = ("flow_count", "source_count", "conversation_count", "own_failures", "roaming")


@dataclass(frozen=True)
class Evidence:
    """What is known of each incident, in order of rank, and the timeline of the whole log."""

    totals: list[dict[str, Any]]  # With the number of each of `_DISTINCT`.
    samples: list[tuple[SampleFlow, ...]]
    timelines: list[Timeline]
    users: dict[int, list[str]]  # Of each rare site, by its key.
    timeline: Timeline


def collect(
    partitions: list[Partition],
    leads: pl.DataFrame,
    members: pl.DataFrame,
    log: Coverage,
    runner: Runner,
) -> Evidence:
    """Gather evidence. `members` gives the incident of each activity."""
    rare = leads.filter(pl.col("clients").is_between(2, MOST_USERS))["site"]
    counted = runner.map("Counting", _totals, partitions, members, rare)
    totals = _add_up(pl.concat(table for table, _ in counted))
    users = pl.concat(table for _, table in counted).sort("src_ip").group_by("site").agg("src_ip")
    assert log.start
    assert log.end
    # The whole log is plotted as one more incident, after the others.
    firsts = np.append(totals["first"].to_numpy(), microseconds(log.start))
    axes = TimeAxes.over(firsts, np.append(totals["last"].to_numpy(), microseconds(log.end)))
    strides = np.maximum(totals["flow_count"].to_numpy() // N_CANDIDATES, 1)
    parts = runner.map(
        "Gathering evidence", _flows, partitions, members, axes, strides, log.flow_count
    )
    counts: Any = sum(part[0] for part in parts)
    earliest = np.minimum.reduce([part[1] for part in parts])

    onsets = [
        onset_of(counts[:, n], KINDS[kind].begins_with) for n, kind in enumerate(leads["kind"])
    ]
    rows = totals.to_dicts()
    for number, (row, onset) in enumerate(zip(rows, onsets, strict=True)):
        flows, sent, received = counts[:, number, onset:].sum(axis=1).tolist()
        row.update(
            first=int(earliest[number, onset]), flow_count=flows, src_bytes=sent, dst_bytes=received
        )
    began = pl.lit(pl.Series([row["first"] for row in rows], dtype=pl.Int64)).gather(
        pl.col("incident")
    )
    candidates = [part[2].filter(pl.col("start") >= began) for part in parts]
    return Evidence(
        rows,
        _samples(partitions, candidates, runner),
        [axes.timeline(number, counts, onset) for number, onset in enumerate(onsets)],
        dict(users.iter_rows()),
        axes.timeline(len(rows), counts),
    )


def _with_incidents(conversations: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    is_member = pl.col("activity").is_in(members["activity"].implode())
    return conversations.with_row_index().filter(is_member).join(members, ["activity", "visible"])


def _totals(
    part: Partition, members: pl.DataFrame, rare: pl.Series
) -> tuple[pl.DataFrame, pl.DataFrame]:
    conversations = part.conversations(
        "activity", "visible", "source", "src_ip", "destination", "address", "addresses", "site",
        "domain", "dst_name", "protocol", "dst_port", "first", "last", "flow_count", "failed_flows",
        "relayed", "fan", "dst_ip",
    )  # fmt: skip
    totals = (
        _with_incidents(conversations, members)
        .group_by("incident")
        .agg(
            pl.min("first"),
            pl.max("last"),
            pl.sum("flow_count"),
            *(values.unique().alias(name) for name, values in _DISTINCT.items()),
            source_count=pl.n_unique("source"),
            conversation_count=pl.len(),
            own_failures=pl.col("failed_flows").filter(_IS_LEAD).sum(),
            roaming=pl.col("addresses").is_not_null().sum(),
            dst_ips=pl.col("dst_ip").unique().bottom_k(MOST_ADDRESSES),
        )
    )
    uses = pl.col("site").is_in(rare.implode()) & ~pl.col("relayed") & (pl.col("fan") == 0)
    return totals, detached(
        conversations.select("site", "src_ip")
        .filter(conversations.select(uses).to_series())
        .unique()
    )


def _add_up(totals: pl.DataFrame) -> pl.DataFrame:
    distinct = pl.col(*_DISTINCT).explode(empty_as_null=False).n_unique()
    dst_ips = pl.col("dst_ips").explode().unique().sort().head(MOST_ADDRESSES)
    added = totals.group_by("incident").agg(
        pl.min("first"), pl.max("last"), pl.sum(*_SUMS), distinct, dst_ips
    )
    return added.sort("incident")


def _flows(
    part: Partition, members: pl.DataFrame, axes: TimeAxes, strides: Array, log_flow_count: int
) -> tuple[Array, Array, pl.DataFrame]:
    conversations = part.conversations("activity", "visible")
    found = _with_incidents(conversations, members)
    of_conversation = np.full(len(conversations), -1)
    of_conversation[found["index"].to_numpy()] = found["incident"].to_numpy()
    links = load(
        *part.links, columns=["start", "src_bytes", "dst_bytes", "conversation", "is_logged"]
    )
    logged = links.filter("is_logged") if log_flow_count and not links["is_logged"].all() else links
    starts, sent, received = (logged[name].to_numpy() for name in links.columns[:3])
    counts = axes.count(axes.bins(len(strides), starts), sent, received)

    rows = np.flatnonzero((of_conversation >= 0)[links["conversation"].to_numpy()])
    starts, sent, received, own = (links[name].to_numpy()[rows] for name in links.columns[:4])
    incidents = of_conversation[own]
    bins = axes.bins(incidents, starts)
    earliest = axes.earliest(bins, starts)
    # Thinned by a scramble of the start time, so that the choice is the same in any partition.
    scramble = (starts.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33)
    is_picked = scramble.astype(np.int64) % strides[incidents] == 0
    candidates = pl.DataFrame(
        {"incident": incidents, "start": starts, "row": rows, "is_picked": is_picked}
    )
    kept = is_picked | (starts == earliest.ravel()[bins])
    return counts + axes.count(bins, sent, received), earliest, candidates.filter(kept)


def _samples(
    partitions: list[Partition], candidates: list[pl.DataFrame], runner: Runner
) -> list[tuple[SampleFlow, ...]]:
    """Pick each incident's samples at even steps from its first flow to its last."""
    place, gaps = pl.int_range(pl.len()), pl.max_horizontal(pl.len().cast(pl.Int64) - 1, 1)
    begins_step = place * (N_SAMPLES - 1) // gaps != (place - 1) * (N_SAMPLES - 1) // gaps
    wanted = (
        pl.concat(table.with_columns(part=number) for number, table in enumerate(candidates))
        .filter(pl.col("is_picked") | (pl.col("start") == pl.min("start").over("incident")))
        .sort("incident", "start")
        .with_columns(chosen=begins_step.over("incident"))
        # Flows that start together are all fetched, since only their other fields can order them.
        .filter(pl.col("chosen").any().over("incident", "start"))
    )
    requests = [(partitions[n], rows) for (n,), rows in wanted.sort("row").group_by("part")]
    samples: dict[int, list[SampleFlow]] = {}
    if fetched := runner.map("Fetching samples", _fetch, requests):
        flows = pl.concat(fetched).sort("incident", "order", *FLOW_SCHEMA).filter(wanted["chosen"])
        for flow in flows.drop("order").iter_rows(named=True):
            flow["flow_id"] = flow["flow_id"] or _describe(flow)
            samples.setdefault(flow.pop("incident"), []).append(SampleFlow(**flow))
    return [tuple(flows) for flows in samples.values()]


def _fetch(request: tuple[Partition, pl.DataFrame]) -> pl.DataFrame:
    part, wanted = request
    flows = detached(part.flows(wanted["row"].to_numpy()).drop("conversation"))
    return flows.with_columns(wanted["incident"], order=wanted["start"])


def _describe(flow: dict[str, Any]) -> str:
    """Name a flow whose format gives it no id."""
    ends = "{src_ip}:{src_port}-{dst_ip}:{dst_port}-{protocol}".format(**flow)
    return f"{flow['start'].timestamp():.6f}-{ends.replace(':None', '')}"
