"""Reading logs into partitions, each of which holds all the flows of its sources.

Flows are dealt into buckets before their number is known. A partition is a few whole buckets.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import polars as pl

from oddflow.detection.traffic.columns import KEYS
from oddflow.detection.traffic.period import hourly_counts
from oddflow.engine.runners import Runner
from oddflow.engine.spill import PickedRows, SpillStore, TableRef, detached, load
from oddflow.kernels.arrays import Array
from oddflow.kernels.groups import key_of
from oddflow.readers.logs.inputs import InputSplit, readers_of
from oddflow.readers.logs.report import FileReport
from oddflow.readers.records import CERTIFICATE, FLOW, LEASE, Records, RecordType
from oddflow.readers.stitch.nat import traces, views
from oddflow.readers.stitch.pipeline import PASSES, merged

MB = 1 << 20
IN_MEMORY_ROWS, IN_MEMORY_BYTES = 2_500_000, 512 * MB  # Any more go through temporary files.
PARTITION_ROWS = 300_000
FEWEST_TASKS, MOST_BUCKETS = 6, 2048
SHARED_TYPES = (CERTIFICATE, LEASE)  # They are few, and belong to no one source.

Shard = dict[RecordType, list[TableRef]]
"""All the records of some sources."""
_Entry = tuple[int, RecordType, TableRef]  # A table with its bucket.


@dataclass(frozen=True)
class Partitioned:
    """Logs that have been read, and the store for what will be made of them."""

    partitions: list[Shard]
    shared: Records
    hours: list[tuple[RecordType, pl.DataFrame]]  # From `hourly_counts`.
    spill: SpillStore
    reports: list[FileReport]
    repeats: int  # Those dropped so far.


@dataclass
class _Buckets:
    """Tables with their buckets."""

    by_source: list[_Entry] = field(default_factory=list)
    unfinished: list[_Entry] = field(default_factory=list)  # For the next of the PASSES.
    shared: list[Records] = field(default_factory=list)
    hours: list[tuple[RecordType, pl.DataFrame]] = field(default_factory=list)
    reports: list[FileReport] = field(default_factory=list)
    repeats: int = 0
    sides: list[Array] = field(default_factory=list)  # From `count_sides`.

    def add(self, batch: Records, spill: SpillStore, n_buckets: int) -> None:
        for type_, table in batch.items():
            if type_ in SHARED_TYPES:
                self.shared.append(Records({type_: detached(table)}))
            else:
                self.hours.append((type_, hourly_counts(table)))
                self.scatter(type_, table, spill, n_buckets)

    def scatter(
        self,
        type_: RecordType,
        records: pl.DataFrame,
        spill: SpillStore,
        n_buckets: int,
        step: int = 0,
    ) -> None:
        key = pl.col("src_ip").hash() % n_buckets
        if type_ == FLOW:
            self.sides.append(traces.count_sides(records))
        if type_ == FLOW and records["one_way"].any():
            # Until a one-way record meets its reply, nobody knows which end is the source.
            key = pl.when("one_way").then(PASSES[step].key % n_buckets + n_buckets).otherwise(key)
        for bucket, stored in _put_by(key, records, spill):
            entries = self.by_source if bucket < n_buckets else self.unfinished
            entries.append((bucket, type_, stored))


def partition(splits: Sequence[InputSplit], runner: Runner) -> Partitioned:
    """Read logs. If they fit in memory, no file is written."""
    may_fit = not runner.is_cluster and sum(map(_text_size, splits)) < IN_MEMORY_BYTES
    spill = SpillStore(runner.folder, room=IN_MEMORY_ROWS if may_fit else 0)
    n_buckets = _bucket_count(splits)
    if all(split.portable for split in splits):
        dealt = runner.map("Reading", _read, list(_tasks(splits)), spill, n_buckets)
    else:
        runner.progress("Reading")
        dealt = [_read(splits, spill, n_buckets)]
    if spill.room > 0:
        spill = SpillStore(None)
    latest = dealt
    for number, step in enumerate(PASSES):
        shards = _gather([entry for part in latest for entry in part.unfinished])
        parts = [shard[FLOW] for shard in shards]
        latest = runner.map(step.title, _stitch, parts, spill, n_buckets, number)
        dealt = [*dealt, *latest]
    shards = _gather([entry for part in dealt for entry in part.by_source])
    sides = sum((each for part in dealt for each in part.sides), np.zeros(2, int))
    flows = [shard[FLOW] for shard in shards if FLOW in shard]
    if traces.may_have_both_views(sides, partial(runner.map, "Looking for NAT", _look, flows)):
        for way in views.WAYS:  # They take the records by source and then by server.
            latest = runner.map("Following flows through NAT", _see, shards, spill, n_buckets, way)
            shards = _gather([entry for part in latest for entry in part.by_source])
            dealt = [*dealt, *latest]
    return Partitioned(
        shards,
        Records.concat(records for part in dealt for records in part.shared),
        [counts for part in dealt for counts in part.hours],
        spill,
        [report for part in dealt for report in part.reports],
        sum(part.repeats for part in dealt),
    )


def partition_records(records: Records) -> Partitioned:
    """Take records that are in memory already.

    Building conversations takes several times their memory, so it is done a few sources at a time.
    """
    records = traces.from_inside(records)
    shared = Records({type_: records[type_] for type_ in SHARED_TYPES})
    tables = {type_: table for type_, table in records.items() if type_ not in SHARED_TYPES}
    hours = [(type_, hourly_counts(table)) for type_, table in tables.items()]
    count = len(records) // PARTITION_ROWS
    shards: list[Shard] = [{type_: [table] for type_, table in tables.items()}]
    if count > 1 and not records[FLOW]["one_way"].any():
        shards = [{} for _ in range(count)]
        for type_, table in tables.items():
            keys = (table["src_ip"].hash() % count).cast(pl.UInt16).to_numpy()
            for key in np.flatnonzero(np.bincount(keys)):
                rows = np.flatnonzero(keys == key).astype(np.uint32)
                shards[key][type_] = [PickedRows(table, rows)]
    return Partitioned(list(filter(None, shards)), shared, hours, SpillStore(None), [], 0)


def split_oversized(parts: list[TableRef], spill: SpillStore) -> list[list[TableRef]]:
    """Split a partition between conversations, if a very busy source has made it too large."""
    n_portions = sum(part.height for part in parts) // PARTITION_ROWS
    if n_portions < 4 or spill.folder is None:
        return [parts]
    key = key_of("src_ip", "dst_ip", KEYS["port"]) % min(4 * n_portions, MOST_BUCKETS)
    entries = [(n, FLOW, ref) for part in parts for n, ref in _put_by(key, load(part), spill)]
    return [shard[FLOW] for shard in _gather(entries)]


def _put_by(key: pl.Expr, records: pl.DataFrame, spill: SpillStore) -> list[tuple[int, TableRef]]:
    records = records.rechunk()
    keys = records.select(key.cast(pl.UInt16)).to_series().to_numpy()
    in_order = records[np.argsort(keys, kind="stable").astype(np.uint32)]
    sizes = np.bincount(keys)
    starts, buckets = np.cumsum(sizes) - sizes, np.flatnonzero(sizes).tolist()
    tables = [in_order.slice(starts[bucket], sizes[bucket]) for bucket in buckets]
    return list(zip(buckets, spill.put_all(tables), strict=True))


def _text_size(split: InputSplit) -> int:
    """Guess how large a split would be as plain text. A wrong guess only costs time."""
    return split.size * (4 if split.name.endswith((".gz", ".zst", ".parquet")) else 1)


def _bucket_count(splits: Sequence[InputSplit]) -> int:
    """Give a small log enough buckets to share among threads, and a large one more."""
    is_pipe = any(not split.portable and split.frame is None for split in splits)
    size = sum(map(_text_size, splits))
    wanted = max(min(size // (4 * MB), 16), size // (40 * MB), 128 if is_pipe else 1)
    return min(wanted, MOST_BUCKETS)


def _tasks(splits: Sequence[InputSplit]) -> Iterator[list[InputSplit]]:
    """Group small files, so that each task is worth starting."""
    enough = min(sum(split.size for split in splits) / FEWEST_TASKS, 32 * MB)
    task, size = list[InputSplit](), 0
    for split in splits:
        task.append(split)
        size += split.size
        if size >= enough:
            yield task
            task, size = [], 0
    if task:
        yield task


def _read(splits: Sequence[InputSplit], spill: SpillStore, n_buckets: int) -> _Buckets:
    dealt, waiting, n_waiting = _Buckets(), list[Records](), 0
    for reader in readers_of(splits):
        for records in reader:
            waiting.append(records)
            n_waiting += len(records)
            if n_waiting > min(10_000 * n_buckets, 2 * PARTITION_ROWS):
                dealt.add(_drain(waiting), spill, n_buckets)
                n_waiting = 0
        dealt.reports.append(reader.report)
    if waiting:
        dealt.add(_drain(waiting), spill, n_buckets)
    return dealt


def _drain(batches: list[Records]) -> Records:
    """Move batches into one table of each type, so that they are not in memory twice."""
    records = Records.concat(batches).map(pl.DataFrame.rechunk)
    batches.clear()
    return records


def _stitch(parts: list[TableRef], spill: SpillStore, n_buckets: int, step: int) -> _Buckets:
    records, repeats = PASSES[step].run(load(*parts))
    dealt = _Buckets(repeats=repeats)
    dealt.scatter(FLOW, records, spill, n_buckets, step + 1)
    return dealt


def _look(parts: list[TableRef], step: traces.Step) -> pl.DataFrame:
    return detached(step(load(*parts, columns=views.COMPARED)))


def _see(shard: Shard, spill: SpillStore, n_buckets: int, way: views.Way) -> _Buckets:
    """Drop outer views from records dealt by their remote end, and deal them by the other."""
    records = Records({type_: load(*parts) for type_, parts in shard.items()})
    inside = views.without_outer_views(merged(records)[0], way)
    dealt = _Buckets(repeats=len(records[FLOW]) - len(inside[FLOW]))
    for type_, table in inside.items():
        stored = _put_by(pl.col(f"{way.local}_ip").hash() % n_buckets, table, spill)
        dealt.by_source += [(bucket, type_, ref) for bucket, ref in stored]
    return dealt


def _gather(entries: list[_Entry]) -> list[Shard]:
    """Join whole buckets into partitions of up to PARTITION_ROWS."""
    buckets: dict[int, list[tuple[RecordType, TableRef]]] = {}
    for bucket, type_, stored in entries:
        buckets.setdefault(bucket, []).append((type_, stored))
    partitions, room = list[Shard](), 0
    for parts in buckets.values():
        rows = sum(stored.height for _, stored in parts)
        if rows > room:
            partitions.append({})
            room = PARTITION_ROWS
        for type_, stored in parts:
            partitions[-1].setdefault(type_, []).append(stored)
        room -= rows
    return partitions
