"""Read flow logs whole."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from oddflow.kernels.parallel import run_steps, spans
from oddflow.readers.logs.inputs import (
    InputSplit,
    Logs,
    SplitReader,
    in_ranges,
    plan_inputs,
    readers_of,
)
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.report import FileReport, ReadReport, summarize
from oddflow.readers.records import FLOW, Records
from oddflow.readers.schema import FLOW_SCHEMA
from oddflow.readers.stitch.names import with_names
from oddflow.readers.stitch.nat.traces import from_inside
from oddflow.readers.stitch.pipeline import merge_records
from oddflow.readers.stitch.side_records import distinct

__all__ = ["Logs", "read_flows", "read_logs", "read_records"]

# Polars spreads each chunk over all cores; a few threads keep it fed while files are unpacked.
_THREADS = 4


def read_flows(
    logs: Logs,
    *,
    time_zone: str = "UTC",
    day_first: bool | None = None,
    year: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> pl.DataFrame:
    """Read flow logs of any known format as one table of two-way flows.

    Bad rows are skipped, with a warning on the ``oddflow`` logger. A flow that occurs twice counts
    once.

    Parameters
    ----------
    logs : path, data frame, or a list of these
        Files, folders, ``"-"`` for standard input, and Polars or pandas frames.
    time_zone : str
        The zone of times that name none.
    day_first : bool, optional
        Whether 01/02/2024 is in February. Only needed when no date in the file settles it.
    year : int, optional
        The year of dates that have none.
    columns : mapping, optional
        The file's column for each field that is not recognised by name.

    Returns
    -------
    polars.DataFrame
        One row for each flow, in order of start. What a format lacks is null.

    Raises
    ------
    OddflowError
        If a file is foreign, ambiguous or mostly bad, or if there are no flows at all.

    Examples
    --------
    >>> frame = pl.DataFrame({"time": [1700000000], "from": ["10.0.0.1"], "dst": ["10.0.0.2"]})
    >>> flows = read_flows(frame, columns={"src_ip": "from"})
    >>> flows.select("src_ip", "src_bytes").row(0)
    ('10.0.0.1', None)
    """
    options = ReadOptions(
        time_zone=time_zone, day_first=day_first, year=year, columns=columns or {}
    )
    return in_order(read_logs(logs, options)[0])


def in_order(flows: pl.DataFrame) -> pl.DataFrame:
    """Give the public columns, in an order that depends only on the flows."""
    flows = flows.select(FLOW_SCHEMA.names()).rechunk()
    return flows.sort("start", *(each.name for each in flows.drop("start") if each.count()))


def read_logs(
    logs: Logs, options: ReadOptions | None = None, *, progress: Callable[[str], None] | None = None
) -> tuple[pl.DataFrame, ReadReport]:
    """Give the flows, unsorted, named and with the sensor's local flags, and the files' report."""
    records, report = read_records(logs, options, progress=progress, needs_flows=True)
    return records[FLOW], report


def read_records(
    logs: Logs,
    options: ReadOptions | None = None,
    *,
    progress: Callable[[str], None] | None = None,
    needs_flows: bool = False,
) -> tuple[Records, ReadReport]:
    """Give the records of every type, each once, with the flows put together and named."""
    batches, reports = in_ranges(partial(_read_all, progress=progress), plan_inputs(logs, options))
    records = distinct(Records.concat(batches))
    flows, duplicates = merge_records(records[FLOW])
    records = from_inside(Records(dict(records.items()) | {FLOW: flows}))
    duplicates += len(flows) - len(records[FLOW])
    report = summarize(reports, duplicates, needs_flows=needs_flows)
    return Records(dict(records.items()) | {FLOW: with_names(records[FLOW], records)}), report


def _read_all(
    splits: Sequence[InputSplit], progress: Callable[[str], None] | None
) -> tuple[list[Records], list[FileReport]]:
    def read(run: Sequence[SplitReader]) -> Iterator[Records]:
        for reader in run:
            if progress:
                progress(f"Reading {reader.split.name}")
            yield from reader

    # A pipe is read on this thread, where Ctrl-C can interrupt the wait.
    side_by_side = all(split.portable for split in splits)
    n_threads = min(_THREADS, pl.thread_pool_size()) if side_by_side else 1
    runs = [readers_of(splits[span]) for span in spans(len(splits), len(splits) // (2 * n_threads))]
    return run_steps(read, runs, n_threads), [reader.report for run in runs for reader in run]
