"""The first steps of both scanning and learning: from logs to conversations on the grid."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from oddflow.detection.results import Coverage
from oddflow.detection.space.axes import measures
from oddflow.detection.space.baseline import Baseline
from oddflow.detection.space.context import Context
from oddflow.detection.space.grid import cells
from oddflow.detection.space.kinds import kind
from oddflow.detection.space.points import cell_keys, join_partitions, points_of
from oddflow.detection.traffic.building import (
    Partition,
    Setting,
    build_conversations,
    relay_keys,
    with_relayed,
)
from oddflow.detection.traffic.columns import PLACED, declared
from oddflow.detection.traffic.partitions import Partitioned, partition, partition_records
from oddflow.detection.traffic.period import Period
from oddflow.detection.traffic.prevalence import Prevalence
from oddflow.engine.runners import Runner
from oddflow.engine.spill import detached
from oddflow.net.addresses import Network
from oddflow.readers.logs import report
from oddflow.readers.logs.inputs import InputSplit, in_ranges
from oddflow.readers.records import CERTIFICATE, FLOW, LEASE, NAMING_TYPES, Records
from oddflow.readers.stitch.names import one_of_each
from oddflow.readers.text.errors import NoFlowsError
from oddflow.units import moment

IsJudged = Callable[[pl.DataFrame], pl.Series]
"""Tells which conversations, each with its `kind`, the analyst has allowed or marked."""


@dataclass(frozen=True)
class Traffic:
    """Logs as conversations."""

    partitions: list[Partition]
    prevalence: Prevalence
    coverage: Coverage
    leases: pl.DataFrame

    @classmethod
    def read(
        cls, splits: Sequence[InputSplit], networks: tuple[Network, ...], runner: Runner
    ) -> "Traffic":
        """Read logs of any size."""
        read = in_ranges(lambda parts: partition(parts, runner), splits)
        try:
            traffic = cls._build(read, networks, runner)
        except NoFlowsError as error:
            account = report.summarize(read.reports)  # It raises if it knows a better reason.
            raise NoFlowsError(f"{account.read[0].name}: {error}") from None
        account = report.summarize(read.reports, read.repeats + traffic.coverage.repeated_flows)
        return replace(traffic, coverage=_with_account(traffic.coverage, account))

    @classmethod
    def of(cls, records: Records, networks: tuple[Network, ...], runner: Runner) -> "Traffic":
        """Take records that have been read. Raise `NoFlowsError` if none is a contact."""
        return cls._build(partition_records(records), networks, runner)

    @classmethod
    def _build(cls, read: Partitioned, networks: tuple[Network, ...], runner: Runner) -> "Traffic":
        counts = [(type_, hours) for type_, hours in read.hours if type_ in (FLOW, *NAMING_TYPES)]
        built = []
        if counts:
            certificates = one_of_each(read.shared[CERTIFICATE])
            whole = Period.of(hours for _, hours in counts)
            of_flows = [hours for type_, hours in counts if type_ == FLOW]
            period = Period.of(of_flows) if of_flows else whole
            setting = Setting(networks, whole, period, certificates)
            step = "Building conversations", build_conversations
            built = list(filter(None, runner.map(*step, read.partitions, read.spill, setting)))
        if not built:
            raise NoFlowsError(
                "there are no flows, look-ups or requests to scan. Add the conn log."
            )
        if (relayed := relay_keys(built)) is not None:
            built = runner.map("Following resolvers and proxies", with_relayed, built, relayed)
        coverage = sum((part.coverage for part in built), Coverage())
        coverage = replace(
            coverage,
            start=coverage.start or moment(period.first),
            end=coverage.end or moment(period.last),
            active_seconds=period.seconds,
            untimely_records=sum(
                period.count_far(hours) for type_, hours in counts if type_ != FLOW
            ),
        )
        prevalence = Prevalence.total([part.prevalence for part in built])
        return cls([part.partition for part in built], prevalence, coverage, read.shared[LEASE])

    def trust_in(self, baseline: Baseline | None) -> float:
        return baseline.trust(self.coverage, self.prevalence.sites["host"]) if baseline else 0.0

    def placed(
        self, baseline: Baseline | None, runner: Runner, is_judged: IsJudged | None = None
    ) -> tuple[list[Partition], pl.DataFrame]:
        """Give conversations their context and cells, and collect the distinct points."""
        trust, prevalence = self.trust_in(baseline), self.prevalence
        context = Context.of(prevalence, baseline, trust)
        partitions = self.partitions
        if is_judged:
            # What has been judged must not make a destination or a port look common.
            steps = runner.map(
                "Applying marks and rules", _count_unjudged, partitions, context, is_judged
            )
            partitions = [part for part, _ in steps]
            context = Context.of(Prevalence.total([counts for _, counts in steps]), baseline, trust)
        placed = runner.map("Adding context", _add_grid_cells, partitions, context)
        return [part for part, _ in placed], join_partitions(points for _, points in placed)


def _count_unjudged(
    part: Partition, context: Context, is_judged: IsJudged
) -> tuple[Partition, Prevalence]:
    conversations = part.conversations()
    judged = is_judged(context.add_to(conversations).with_columns(kind=kind())).alias("judged")
    return part.adding(judged.to_frame()), Prevalence.of(conversations, judged)


def _add_grid_cells(part: Partition, context: Context) -> tuple[Partition, pl.DataFrame]:
    conversations = context.add_to(part.conversations())
    conversations = conversations.with_columns(cell_keys(cells(conversations)))
    names = [measure.meta.output_name() for measure in measures()]
    added = declared(conversations, PLACED).with_columns(
        conversations.select(*names, "fan", "ports", "failures", "cell")
    )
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
