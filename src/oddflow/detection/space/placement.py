"""The first steps of both scanning and learning: from logs to conversations on the grid."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from oddflow.detection.results import Coverage
from oddflow.detection.space.axes import measures
from oddflow.detection.space.baseline import Baseline
from oddflow.detection.space.context import Context
from oddflow.detection.space.grid import cells
from oddflow.detection.space.points import cell_keys, join_partitions, points_of
from oddflow.detection.traffic.activities import with_activities
from oddflow.detection.traffic.columns import PLACED, declared
from oddflow.detection.traffic.conversations import MOST_BYTES, summarize
from oddflow.detection.traffic.partitions import partition, split_oversized
from oddflow.detection.traffic.prevalence import Prevalence
from oddflow.engine.runners import Runner
from oddflow.engine.spill import SpillStore, TableRef, detached, load
from oddflow.net.addresses import Network
from oddflow.readers.logs import report
from oddflow.readers.logs.inputs import InputSplit, in_ranges
from oddflow.readers.stitch.dedupe import merge_records
from oddflow.units import moment

_LINK = (
    pl.col("start").dt.epoch("us"),
    pl.sum_horizontal(pl.col("src_bytes", "dst_bytes").clip(0, MOST_BYTES)).alias("bytes"),
)


@dataclass(frozen=True)
class Partition:
    """The flows of some sources, and their conversations."""

    flows: list[TableRef]
    links: list[TableRef]  # For each flow: its start, its bytes and the row of its conversation.
    spill: SpillStore
    # Stored one by one, so that a step writes only what it changes and reads only what it needs.
    columns: Mapping[str, TableRef] = field(default_factory=dict)

    def adding(self, table: pl.DataFrame) -> "Partition":
        stored = self.spill.put_all([column.to_frame() for column in table])
        return replace(
            self, columns={**self.columns, **dict(zip(table.columns, stored, strict=True))}
        )

    def conversations(self, *names: str) -> pl.DataFrame:
        """Give the named columns, or all."""
        return pl.DataFrame([load(self.columns[name])[name] for name in names or self.columns])


@dataclass(frozen=True)
class Traffic:
    """Logs as conversations."""

    partitions: list[Partition]
    prevalence: Prevalence
    coverage: Coverage

    @classmethod
    def read(
        cls, pieces: Sequence[InputSplit], networks: tuple[Network, ...], runner: Runner
    ) -> "Traffic":
        """Read logs of any size."""
        read = in_ranges(lambda parts: partition(parts, runner), pieces)
        if not read.partitions:
            report.summarize(read.readings)  # Raises, with the reason why there are no flows.
        steps = runner.map(
            "Building conversations", _build_conversations, read.partitions, read.spill, networks
        )
        partitions, prevalences, coverages = zip(*steps, strict=True)
        coverage = sum(coverages, Coverage())
        account = report.summarize(read.readings, read.repeats + coverage.repeated_flows)
        return cls(
            list(partitions), Prevalence.total(prevalences), _with_account(coverage, account)
        )

    @classmethod
    def of(cls, records: pl.DataFrame, networks: tuple[Network, ...]) -> "Traffic":
        """Take one or more records that a reader has already made."""
        part, prevalence, coverage = _build_conversations([records], SpillStore(None), networks)
        return cls([part], prevalence, coverage)

    def trust_in(self, baseline: Baseline | None) -> float:
        return (
            baseline.trust(self.coverage, self.prevalence.destinations["dst_ip"])
            if baseline
            else 0.0
        )

    def placed(
        self, baseline: Baseline | None, runner: Runner
    ) -> tuple[list[Partition], pl.DataFrame]:
        """Give conversations their context and cells, and collect the distinct points."""
        context = Context.of(self.prevalence, baseline, self.trust_in(baseline))
        steps = runner.map("Adding context", _add_grid_cells, self.partitions, context)
        return [part for part, _ in steps], join_partitions(points for _, points in steps)


def _build_conversations(
    parts: list[TableRef], spill: SpillStore, networks: tuple[Network, ...]
) -> tuple[Partition, Prevalence, Coverage]:
    kept, links, tables, repeats = list[TableRef](), list[TableRef](), list[pl.DataFrame](), 0
    for lane in split_oversized(parts, spill):
        flows = load(*lane)
        merged, dropped = merge_records(flows)
        if dropped or flows["one_way"].any():
            flows, lane, repeats = merged, [spill.put(merged)], repeats + dropped
        table, of_flow = summarize(flows, networks)
        links.append(spill.put(flows.select(*_LINK, conversation=of_flow + sum(map(len, tables)))))
        tables.append(table)
        kept += lane
    conversations = with_activities(pl.concat(tables, rechunk=True))
    coverage = Coverage(
        flow_count=sum(part.height for part in links),
        conversation_count=len(conversations),
        start=moment(conversations.select(pl.min("first")).item()),
        end=moment(conversations.select(pl.max("last")).item()),
        repeated_flows=repeats,
    )
    return (
        Partition(kept, links, spill).adding(conversations),
        Prevalence.of(conversations),
        coverage,
    )


def _add_grid_cells(part: Partition, context: Context) -> tuple[Partition, pl.DataFrame]:
    conversations = context.add_to(part.conversations())
    conversations = conversations.with_columns(cell_keys(cells(conversations)))
    added = declared(conversations, PLACED).hstack(conversations.select(*measures(), "fan", "cell"))
    return part.adding(added), detached(points_of(conversations))


def _with_account(coverage: Coverage, account: report.ReadReport) -> Coverage:
    bad = [f"{file.name}: {file.describe_bad_rows()}" for file in account.files if file.bad_rows]
    cut = [f"{file.name}: cut short or corrupt" for file in account.files if file.cut]
    return replace(
        coverage,
        files=tuple(file.name for file in account.read),
        skipped_rows=account.bad_rows,
        repeated_flows=account.duplicates,
        problems=(*cut, *bad),
    )
