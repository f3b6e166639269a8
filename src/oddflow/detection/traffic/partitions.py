"""Reading logs into partitions, each of which holds all the flows of its sources.

Flows are dealt into buckets before their number is known. A partition is a few whole buckets.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from oddflow.detection.traffic.conversations import KEYS
from oddflow.engine.runners import Runner
from oddflow.engine.spill import SpillStore, TableRef, load
from oddflow.kernels.groups import key_of
from oddflow.readers.logs.inputs import InputSplit, SplitReader
from oddflow.readers.logs.report import FileReport
from oddflow.readers.records import FLOW
from oddflow.readers.stitch.dedupe import host_pair_hash, merge_records

MB = 1 << 20
IN_MEMORY_ROWS, IN_MEMORY_BYTES = 2_500_000, 512 * MB  # Any more go through temporary files.
PARTITION_ROWS = 300_000
FEWEST_TASKS, MOST_BUCKETS = 6, 2048


@dataclass(frozen=True)
class Partitioned:
    """Logs that have been read, and the store for what will be made of them."""

    partitions: list[list[TableRef]]
    spill: SpillStore
    readings: list[FileReport]
    repeats: int  # Those dropped so far.


@dataclass
class _Buckets:
    """Tables with their buckets."""

    by_source: list[tuple[int, TableRef]] = field(default_factory=list)
    by_pair: list[tuple[int, TableRef]] = field(default_factory=list)
    readings: list[FileReport] = field(default_factory=list)
    repeats: int = 0

    def scatter(self, records: pl.DataFrame, spill: SpillStore, n_buckets: int) -> None:
        key = pl.col("src_ip").hash() % n_buckets
        if records["one_way"].any():
            # Until a one-way record meets its reply, nobody knows which end is the source.
            key = pl.when("one_way").then(host_pair_hash() % n_buckets + n_buckets).otherwise(key)
        for bucket, stored in _put_by(key, records, spill):
            (self.by_source if bucket < n_buckets else self.by_pair).append((bucket, stored))


def partition(pieces: Sequence[InputSplit], runner: Runner) -> Partitioned:
    """Read logs. If they fit in memory, no file is written."""
    may_fit = not runner.is_cluster and sum(map(_text_size, pieces)) < IN_MEMORY_BYTES
    spill = SpillStore(runner.folder, room=IN_MEMORY_ROWS if may_fit else 0)
    n_buckets = _bucket_count(pieces)
    if all(piece.portable for piece in pieces):
        dealt = runner.map("Reading", _read, list(_tasks(pieces)), spill, n_buckets)
    else:
        runner.progress("Reading")
        dealt = [_read(pieces, spill, n_buckets)]
    unpaired = _gather([entry for part in dealt for entry in part.by_pair])
    if spill.room > 0:
        spill = SpillStore(None)
    dealt += runner.map("Pairing requests with replies", _pair, unpaired, spill, n_buckets)
    return Partitioned(
        _gather([entry for part in dealt for entry in part.by_source]),
        spill,
        [reading for part in dealt for reading in part.readings],
        sum(part.repeats for part in dealt),
    )


def split_oversized(parts: list[TableRef], spill: SpillStore) -> list[list[TableRef]]:
    """Split a partition between conversations, if a very busy source has made it too large."""
    n_lanes = sum(part.height for part in parts) // PARTITION_ROWS
    if n_lanes < 4 or spill.folder is None:
        return [parts]
    key = key_of(*KEYS.values()) % min(4 * n_lanes, MOST_BUCKETS)
    return _gather([entry for part in parts for entry in _put_by(key, load(part), spill)])


def _put_by(key: pl.Expr, records: pl.DataFrame, spill: SpillStore) -> list[tuple[int, TableRef]]:
    records = records.rechunk()
    keys = records.select(key.cast(pl.UInt16)).to_series().to_numpy()
    in_order = records[np.argsort(keys, kind="stable").astype(np.uint32)]
    sizes = np.bincount(keys)
    starts, buckets = np.cumsum(sizes) - sizes, np.flatnonzero(sizes).tolist()
    tables = [in_order.slice(starts[bucket], sizes[bucket]) for bucket in buckets]
    return list(zip(buckets, spill.put_all(tables), strict=True))


def _text_size(piece: InputSplit) -> int:
    """Guess how large a piece would be as plain text. A wrong guess only costs time."""
    return piece.size * (4 if piece.name.endswith((".gz", ".zst", ".parquet")) else 1)


def _bucket_count(pieces: Sequence[InputSplit]) -> int:
    """Give a small log enough buckets to share among threads, and a large one more."""
    is_pipe = any(not piece.portable and piece.frame is None for piece in pieces)
    size = sum(map(_text_size, pieces))
    wanted = max(min(size // (4 * MB), 16), size // (40 * MB), 128 if is_pipe else 1)
    return min(wanted, MOST_BUCKETS)


def _tasks(pieces: Sequence[InputSplit]) -> Iterator[list[InputSplit]]:
    """Group small files, so that each task is worth starting."""
    enough = min(sum(piece.size for piece in pieces) / FEWEST_TASKS, 32 * MB)
    task, size = list[InputSplit](), 0
    for piece in pieces:
        task.append(piece)
        size += piece.size
        if size >= enough:
            yield task
            task, size = [], 0
    if task:
        yield task


def _read(pieces: Sequence[InputSplit], spill: SpillStore, n_buckets: int) -> _Buckets:
    dealt, waiting, n_waiting = _Buckets(), list[pl.DataFrame](), 0
    for piece in pieces:
        reader = SplitReader(piece)
        for records in (batch[FLOW] for batch in reader):
            waiting.append(records)
            n_waiting += len(records)
            if n_waiting > min(10_000 * n_buckets, 2 * PARTITION_ROWS):
                dealt.scatter(_drain(waiting), spill, n_buckets)
                n_waiting = 0
        dealt.readings.append(reader.report)
    if waiting:
        dealt.scatter(_drain(waiting), spill, n_buckets)
    return dealt


def _drain(batches: list[pl.DataFrame]) -> pl.DataFrame:
    """Move batches into one table, so that they are not in memory twice."""
    table = pl.concat(batches, rechunk=True)
    batches.clear()
    return table


def _pair(parts: list[TableRef], spill: SpillStore, n_buckets: int) -> _Buckets:
    records = load(*parts)
    flows, repeats = merge_records(records)
    dealt = _Buckets(repeats=repeats)
    as_records = pl.concat([records.clear(), flows.with_columns(one_way=False)], how="diagonal")
    dealt.scatter(as_records, spill, n_buckets)
    return dealt


def _gather(entries: list[tuple[int, TableRef]]) -> list[list[TableRef]]:
    """Join whole buckets into partitions of up to PARTITION_ROWS."""
    buckets: dict[int, list[TableRef]] = {}
    for bucket, stored in entries:
        buckets.setdefault(bucket, []).append(stored)
    partitions, room = list[list[TableRef]](), 0
    for parts in buckets.values():
        rows = sum(part.height for part in parts)
        if rows > room:
            partitions.append([])
            room = PARTITION_ROWS
        partitions[-1] += parts
        room -= rows
    return partitions
