"""Going back to the flows of the incidents that will be shown: totals, timelines and samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from oddflow.detection.results import Coverage, SampleFlow, Timeline
from oddflow.detection.space.placement import Partition
from oddflow.engine.runners import Runner
from oddflow.engine.spill import load, take
from oddflow.kernels.groups import Array
from oddflow.readers.schema import FLOW_SCHEMA
from oddflow.units import SECOND_US, microseconds, moment

N_SAMPLES = 20
N_CANDIDATES = 1000  # The samples of a large incident are picked from about this many flows.
N_STEPS = 120
STEP_SECONDS = np.array([1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600])


@dataclass(frozen=True)
class Evidence:
    """What is known of each incident, in order of rank, and the timeline of the whole log."""

    totals: list[dict[str, Any]]
    samples: list[tuple[SampleFlow, ...]]
    timelines: list[Timeline]
    timeline: Timeline


def collect(
    partitions: list[Partition], members: pl.DataFrame, log: Coverage, runner: Runner
) -> Evidence:
    """Gather evidence. `members` gives the incident of each activity."""
    totals = _add_up(pl.concat(runner.map("Counting", _totals, partitions, members)))
    assert log.start
    assert log.end
    # The whole log is plotted as one more incident, after the others.
    firsts = np.append(totals["first"].to_numpy(), microseconds(log.start))
    lasts = np.append(totals["last"].to_numpy(), microseconds(log.end))
    axes = _TimeAxes.over(firsts, lasts)
    strides = np.maximum(totals["flow_count"].to_numpy() // N_CANDIDATES, 1)
    parts = runner.map("Gathering evidence", _flows, partitions, members, axes, firsts, strides)
    *timelines, timeline = axes.timelines(sum(counts for counts, _ in parts), lasts)
    samples = _samples(partitions, [candidates for _, candidates in parts], runner)
    return Evidence(totals.to_dicts(), samples, timelines, timeline)


@dataclass(frozen=True)
class _TimeAxes:
    starts: Array
    steps: Array

    @classmethod
    def over(cls, firsts: Array, lasts: Array) -> "_TimeAxes":
        """Choose the shortest round step with which each span fits."""
        needed = (lasts - firsts) // ((N_STEPS - 1) * SECOND_US) + 1
        choice = np.searchsorted(STEP_SECONDS, needed).clip(max=len(STEP_SECONDS) - 1)
        steps = -(-needed // STEP_SECONDS[choice]) * STEP_SECONDS[choice] * SECOND_US
        return cls(firsts - firsts % steps, steps)

    def count(self, axis: Array | int, starts: Array, sizes: Array) -> Array:
        """Count flows and bytes, in an array of shape (2, n_axes * N_STEPS)."""
        bins = axis * N_STEPS + (starts - self.starts[axis]) // self.steps[axis]
        size = len(self.starts) * N_STEPS
        return np.stack([np.bincount(bins, None, size), np.bincount(bins, sizes, size)])

    def timelines(self, counts: Any, lasts: Array) -> list[Timeline]:
        flows, sizes = counts.astype(np.int64).reshape(2, -1, N_STEPS).tolist()
        lengths = (lasts - self.starts) // self.steps + 1
        rows = zip(self.starts.tolist(), self.steps.tolist(), lengths, flows, sizes, strict=True)
        return [
            Timeline(moment(start), step / SECOND_US, tuple(flows[:length]), tuple(sizes[:length]))
            for start, step, length, flows, sizes in rows
        ]


def _with_incidents(conversations: pl.DataFrame, members: pl.DataFrame) -> pl.LazyFrame:
    return conversations.lazy().with_row_index().filter("visible").join(members.lazy(), "activity")


def _totals(part: Partition, members: pl.DataFrame) -> pl.DataFrame:
    conversations = part.conversations(
        "activity", "visible", "source", "destination", "protocol", "dst_port", "first", "last",
        "flow_count", "src_bytes", "dst_bytes",
    )  # fmt: skip
    return (
        _with_incidents(conversations, members)
        .group_by("incident")
        .agg(
            pl.min("first"),
            pl.max("last"),
            pl.sum("flow_count", "src_bytes", "dst_bytes"),
            pl.col("destination", "protocol", "dst_port").unique(),
            source_count=pl.n_unique("source"),
            conversation_count=pl.len(),
        )
        .collect()
    )


def _add_up(totals: pl.DataFrame) -> pl.DataFrame:
    return (
        totals.group_by("incident")
        .agg(
            pl.min("first"),
            pl.max("last"),
            pl.sum("flow_count", "src_bytes", "dst_bytes", "source_count", "conversation_count"),
            destination_count=pl.col("destination").explode().n_unique(),
            protocol_count=pl.col("protocol").explode().n_unique(),
            port_count=pl.col("dst_port").explode().n_unique(),
        )
        .sort("incident")
    )


def _flows(
    part: Partition, members: pl.DataFrame, axes: _TimeAxes, firsts: Array, strides: Array
) -> tuple[Array, pl.DataFrame]:
    conversations = part.conversations("activity", "visible")
    found = _with_incidents(conversations, members).collect()
    of_conversation = np.full(len(conversations), -1)
    of_conversation[found["index"].to_numpy()] = found["incident"].to_numpy()
    starts, sizes, links = (column.to_numpy() for column in load(*part.links))
    counts = axes.count(len(strides), starts, sizes)

    rows = np.flatnonzero((of_conversation >= 0)[links])
    incidents, starts = of_conversation[links[rows]], starts[rows]
    counts += axes.count(incidents, starts, sizes[rows])
    # Thinned by a scramble of the start time, so that the choice is the same in any partition.
    scramble = (starts.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(33)
    kept = (scramble.astype(np.int64) % strides[incidents] == 0) | (starts == firsts[incidents])
    return counts, pl.DataFrame({"incident": incidents, "start": starts, "row": rows}).filter(kept)


def _samples(
    partitions: list[Partition], candidates: list[pl.DataFrame], runner: Runner
) -> list[tuple[SampleFlow, ...]]:
    """Pick each incident's samples at even steps from its first flow to its last."""
    place, gaps = pl.int_range(pl.len()), pl.max_horizontal(pl.len().cast(pl.Int64) - 1, 1)
    begins_step = place * (N_SAMPLES - 1) // gaps != (place - 1) * (N_SAMPLES - 1) // gaps
    wanted = (
        pl.concat(table.with_columns(part=number) for number, table in enumerate(candidates))
        .sort("incident", "start")
        .with_columns(chosen=begins_step.over("incident"))
        # Flows that start together are all fetched, since only their other fields can order them.
        .filter(pl.col("chosen").any().over("incident", "start"))
    )
    requests = [(partitions[n], rows) for (n,), rows in wanted.sort("row").group_by("part")]
    samples: dict[int, list[SampleFlow]] = {}
    if fetched := runner.map("Fetching samples", _fetch, requests):
        flows = pl.concat(fetched).sort("incident", *FLOW_SCHEMA).filter(wanted["chosen"])
        for flow in flows.iter_rows(named=True):
            flow["flow_id"] = flow["flow_id"] or _describe(flow)
            samples.setdefault(flow.pop("incident"), []).append(SampleFlow(**flow))
    return [tuple(flows) for flows in samples.values()]


def _fetch(request: tuple[Partition, pl.DataFrame]) -> pl.DataFrame:
    part, wanted = request
    flows = take(part.flows, wanted["row"].to_numpy(), list(FLOW_SCHEMA))
    return flows.with_columns(wanted["incident"])


def _describe(flow: dict[str, Any]) -> str:
    """Name a flow whose format gives it no id."""
    ends = "{src_ip}:{src_port}-{dst_ip}:{dst_port}-{protocol}".format(**flow)
    return f"{flow['start'].timestamp():.6f}-{ends.replace(':None', '')}"
