"""Plan logs as splits that any process can read on its own, in bounded batches."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, Union

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.capture.files import CAPTURE_MAGIC
from oddflow.readers.logs import external_tools
from oddflow.readers.logs.exports import open_log
from oddflow.readers.logs.frames import read_frames, to_polars
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.parallel_parse import feed_overlapped
from oddflow.readers.logs.parser import LogParser, why_of_no_use
from oddflow.readers.logs.ranges import HeaderChangedError, find_ranges
from oddflow.readers.logs.report import FileReport
from oddflow.readers.logs.small_logs import SmallLogs
from oddflow.readers.records import Records
from oddflow.readers.text import parquet
from oddflow.readers.text.errors import UnknownContentError
from oddflow.readers.text.streams import STDIN, Stream, naming

if TYPE_CHECKING:
    import pandas as pd

Log: TypeAlias = Union[str, os.PathLike[str], pl.DataFrame, pl.LazyFrame, "pd.DataFrame"]
Logs: TypeAlias = Log | Iterable[Log]
Result = TypeVar("Result")

SPLIT_BYTES = 64 << 20

_FRAME_ROWS = 500_000


@dataclass(frozen=True)
class InputSplit:
    """A file, a range of a large plain file, standard input or a frame."""

    name: str
    path: str
    options: ReadOptions
    size: int = 0  # Bytes on disk.
    in_folder: bool = False
    origin: int = 0  # A number for the log, which its ranges share.
    offset: int | None = None  # Where the range starts, if this is one.
    state: dict[str, Any] | None = None  # The parser's state there, unless the header changes.
    frame: pl.DataFrame | None = field(default=None, compare=False, repr=False)

    @property
    def portable(self) -> bool:
        """Whether another process can read this by its path."""
        return self.frame is None and self.path != STDIN and Path(self.path).is_file()


def plan_inputs(logs: Logs, options: ReadOptions | None = None) -> list[InputSplit]:
    """List some files, folders and frames as whole splits, in a fixed order."""
    options = options or ReadOptions()
    splits = []
    listed: Any = [logs] if isinstance(logs, str | os.PathLike) or _is_frame(logs) else logs
    for log in listed:
        if _is_frame(log):
            frame = to_polars(log)
            splits.append(
                InputSplit("data frame", "", options, int(frame.estimated_size()), frame=frame)
            )
        elif (name := os.fspath(log)) == STDIN:
            splits.append(InputSplit("standard input", STDIN, options))
        elif not name:  # From an unset shell variable. Path would take it for ".".
            raise OddflowError("the name of a log is empty. Give a file, a folder or -.")
        else:
            in_folder = Path(name).is_dir()
            splits += [
                InputSplit(str(path), str(path.absolute()), options, path.stat().st_size, in_folder)
                for path in (list_files(Path(name)) if in_folder else [Path(name)])
            ]
    return [replace(split, origin=number) for number, split in enumerate(splits)]


def in_ranges(
    read: Callable[[Sequence[InputSplit]], Result], splits: Sequence[InputSplit]
) -> Result:
    """Read with large files cut into ranges, or start again with them whole if that misleads."""
    if all(split.portable for split in splits):  # A pipe cannot be read twice.
        with suppress(HeaderChangedError):
            return read([part for split in splits for part in _split(split)])
    return read(splits)


def list_files(folder: Path) -> list[Path]:
    """List the files under a folder, following links but not hidden names."""
    files, seen = [], set()
    for root, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        if (real := Path(root).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files += [Path(root, name) for name in sorted(names) if not name.startswith(".")]
    if not (files := [path for path in files if path.is_file()]):
        raise OddflowError(f"{folder}: the folder has no files.")
    return files


def _raise(error: OSError) -> None:
    raise error


def _is_frame(log: object) -> bool:
    return isinstance(log, pl.DataFrame | pl.LazyFrame) or hasattr(log, "iloc")


def _split(whole: InputSplit) -> list[InputSplit]:
    if whole.size <= SPLIT_BYTES:
        return [whole]
    parser = LogParser(whole.name, whole.options)
    count = 3 * -(-whole.size // (3 * SPLIT_BYTES))  # A scan reads three ranges at a time.
    # Whatever is wrong with the file is reported when it is read.
    with suppress(OddflowError), open_log(whole.path) as stream:
        ranges = find_ranges(stream, parser, whole.size, count)
        return [replace(whole, **found._asdict()) for found in ranges] or [whole]
    return [whole]


def _with_no_short_last(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Join a short last chunk to the one before. Alone, it might not show sampling or raw IP."""
    held = next(chunks, b"")
    for chunk in chunks:
        if 16 * len(chunk) < len(held):
            held += chunk
        else:
            yield held
            held = chunk
    yield from filter(None, [held])


def readers_of(splits: Sequence[InputSplit]) -> list["SplitReader"]:
    """Give a reader for each split, to be run in order on one thread. They share their parsing."""
    sizes = {split.path: split.size for split in splits if split.offset is None and split.portable}
    ahead = SmallLogs(sizes, splits[0].options) if splits else None
    return [SplitReader(split, ahead) for split in splits]


class SplitReader:
    """Iterates once over the records of a split. Afterwards, `report` is its account."""

    def __init__(self, split: InputSplit, ahead: SmallLogs | None = None) -> None:
        self.split, self._ahead = split, ahead
        self.report = FileReport(split.name)

    def __iter__(self) -> Iterator[Records]:
        split = self.split
        with naming(split.name):
            try:
                yield from (each.from_origin(split.origin) for each in self._read() if len(each))
            except OddflowError as error:
                self._carry_on_after(error)
        self.report.continues = bool(split.offset)

    def _carry_on_after(self, error: OddflowError) -> None:
        """Raise an error again, unless it is about a folder's foreign file or a log of no flows."""
        report = self.report
        if report.format and not report.has_flows:
            report.cut, report.stopped_by = True, str(error).rstrip(".")
        elif isinstance(error, UnknownContentError) and self.split.in_folder and not report.format:
            self.report = FileReport(report.name, passed_over=str(error), cut=report.cut)
        else:
            raise error

    def _read(self) -> Iterator[Records]:
        split, options = self.split, self.split.options
        if split.frame is not None:
            batches = list(split.frame.iter_slices(_FRAME_ROWS)) or [split.frame]
            yield from read_frames(batches, options, self.report)
            return
        if self._ahead and (log := self._ahead.take(split.path)):
            self.report = replace(log.parser.report, name=split.name)
            yield log.records
            return
        with open_log(split.path) as stream:
            if stream.head.startswith(parquet.MAGIC):
                yield from read_frames(
                    parquet.parquet_batches(stream, split.path), options, self.report
                )
            elif stream.head.startswith(CAPTURE_MAGIC):
                from oddflow.readers.logs.captures import read_capture  # It imports numba.

                yield from read_capture(stream.file, self.report)
            elif stream.head.startswith(external_tools.NFCAPD_MAGIC):
                with stream.as_file(split.path) as file:
                    yield from self._read_converted(external_tools.for_nfcapd(file))
            else:
                yield from self._read_text(stream)
            self.report.cut |= stream.cut

    def _read_text(self, stream: Stream) -> Iterator[Records]:
        split = self.split
        stream.require_text()
        if split.in_folder and (cause := why_of_no_use(stream.top, split.options)):
            raise UnknownContentError(cause)
        parser = LogParser(split.name, split.options, split.state if split.offset else None)
        self.report = parser.report
        if split.offset:
            stream.file.seek(split.offset)
        chunks = stream.chunks(limit=sys.maxsize if split.offset is None else split.size)
        chunks = _with_no_short_last(chunks)
        # The ranges of a file are read side by side already.
        is_range = split.offset is not None
        yield from map(parser.feed, chunks) if is_range else feed_overlapped(parser, chunks)
        if split.state and not parser.headers.read_as(split.state["headers"]):
            raise HeaderChangedError
        if self.report.format or split.offset:
            return
        cause = "it is cut short or corrupt" if stream.cut else parser.why_no_format()
        # A wildcard such as *.log names such files too, so they are no error if others are read.
        if not (stream.cut or parser.is_sensors_other_log or not stream.head.strip()):
            raise UnknownContentError(cause)
        self.report = FileReport(split.name, passed_over=cause)

    def _read_converted(self, converter: external_tools.Converter) -> Iterator[Records]:
        parser = LogParser(self.split.name)
        self.report = parser.report
        self.report.format, self.report.has_flows = converter.name, True
        parser.feed(converter.header)
        with converter.run() as rows:
            for chunk in rows.chunks():
                yield parser.feed(chunk.replace(b"No matching flows", b"").replace(b" ", b""))
        self.report.cut = converter.complaint is not None
