"""Reading logs into partitions, each of which holds all the flows of its sources."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import polars as pl

from oddflow.detection.runners import Runner
from oddflow.detection.shelf import Shelf, Stored, load
from oddflow.readers.merging import host_pair_hash, merge_records
from oddflow.readers.pieces import Piece, PieceReader
from oddflow.readers.reading import FileReading

IN_MEMORY_ROWS = 2_500_000  # A log with more goes through temporary files.
PARTITION_ROWS = 1_000_000
TASK_BYTES = 128 << 20  # On disk, read by a worker at one go.
# Flows are dealt into buckets before their number is known, and a partition is several buckets.
FEWEST_BUCKETS, BUCKET_BYTES = 64, 64 << 20


@dataclass(frozen=True)
class Partitioned:
    """Logs that have been read."""

    partitions: list[list[Stored]]
    shelf: Shelf
    readings: list[FileReading]
    repeats: int = 0  # Those dropped so far.


@dataclass
class _Dealt:
    """Tables with their buckets."""

    by_source: list[tuple[int, Stored]] = field(default_factory=list)
    by_pair: list[tuple[int, Stored]] = field(default_factory=list)
    readings: list[FileReading] = field(default_factory=list)
    repeats: int = 0
    kept: list[pl.DataFrame] = field(default_factory=list)  # Not dealt, for fitting in memory.

    def deal(self, records: pl.DataFrame, shelf: Shelf, n_buckets: int) -> None:
        # Until a one-way record meets its reply, nobody knows which end is the source.
        key = pl.col("src_ip").hash() % n_buckets
        if records["one_way"].any():
            key = pl.when("one_way").then(host_pair_hash() % n_buckets + n_buckets).otherwise(key)
        buckets = records.with_columns(bucket=key).partition_by(
            "bucket", as_dict=True, include_key=False
        )
        for (bucket,), stored in zip(buckets, shelf.put_all(buckets.values()), strict=True):
            (self.by_source if bucket < n_buckets else self.by_pair).append((bucket, stored))


def partition(pieces: Sequence[Piece], runner: Runner) -> Partitioned:
    """Read logs. If they fit in memory, they are one partition and no file is written."""
    shelf = Shelf(runner.folder)
    n_buckets = max(FEWEST_BUCKETS, sum(piece.size for piece in pieces) // BUCKET_BYTES)
    if not runner.is_cluster:
        dealt = [_read(_announced(pieces, runner), shelf, n_buckets, IN_MEMORY_ROWS)]
    elif all(piece.portable for piece in pieces):
        dealt = runner.map("Reading", _read, list(_tasks(pieces)), shelf, n_buckets, 0)
    else:
        dealt = [_read(_announced(pieces, runner), shelf, n_buckets, 0)]
    readings = [reading for part in dealt for reading in part.readings]
    if dealt and dealt[0].kept:
        return Partitioned([list(dealt[0].kept)], Shelf(None), readings)
    unpaired = _gather([entry for part in dealt for entry in part.by_pair])
    dealt += runner.map("Pairing requests with replies", _pair, unpaired, shelf, n_buckets)
    partitions = _gather([entry for part in dealt for entry in part.by_source])
    return Partitioned(partitions, shelf, readings, sum(part.repeats for part in dealt))


def _read(pieces: Iterator[Piece], shelf: Shelf, n_buckets: int, rows_to_keep: int) -> _Dealt:
    dealt, waiting, n_waiting = _Dealt(), list[pl.DataFrame](), 0
    for piece in pieces:
        reader = PieceReader(piece)
        for records in filter(len, reader):
            waiting.append(records)
            n_waiting += len(records)
            if n_waiting > (rows_to_keep or PARTITION_ROWS // 2):
                dealt.deal(pl.concat(waiting), shelf, n_buckets)
                waiting, n_waiting, rows_to_keep = [], 0, 0
        dealt.readings.append(reader.reading)
    if rows_to_keep:
        dealt.kept = waiting
    elif waiting:
        dealt.deal(pl.concat(waiting), shelf, n_buckets)
    return dealt


def _pair(parts: list[Stored], shelf: Shelf, n_buckets: int) -> _Dealt:
    records = load(*parts)
    flows, repeats = merge_records(records)
    dealt = _Dealt(repeats=repeats)
    as_records = pl.concat([records.clear(), flows.with_columns(one_way=False)], how="diagonal")
    dealt.deal(as_records, shelf, n_buckets)
    return dealt


def _gather(entries: list[tuple[int, Stored]]) -> list[list[Stored]]:
    """Join whole buckets into partitions of up to PARTITION_ROWS."""
    buckets: dict[int, list[Stored]] = {}
    for bucket, stored in entries:
        buckets.setdefault(bucket, []).append(stored)
    partitions, room = list[list[Stored]](), 0
    for parts in buckets.values():
        rows = sum(part.height for part in parts)
        if rows > room:
            partitions.append([])
            room = PARTITION_ROWS
        partitions[-1] += parts
        room -= rows
    return partitions


def _tasks(pieces: Sequence[Piece]) -> Iterator[list[Piece]]:
    task, size = list[Piece](), 0
    for piece in pieces:
        task.append(piece)
        size += piece.size
        if size >= TASK_BYTES:
            yield task
            task, size = [], 0
    if task:
        yield task


def _announced(pieces: Sequence[Piece], runner: Runner) -> Iterator[Piece]:
    for done, piece in enumerate(pieces):
        runner.progress(f"Reading {piece.name} ({done + 1} of {len(pieces)})")
        yield piece
