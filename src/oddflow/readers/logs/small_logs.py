"""Parse many small logs at once, since a parse has a fixed cost and an archive has one an hour.

Only sound logs are taken. Any other is left to be read alone, which says what is wrong with it.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from oddflow.errors import OddflowError
from oddflow.readers.formats.clouds.aws import AWS
from oddflow.readers.formats.sensors import zeek
from oddflow.readers.logs.exports import open_log
from oddflow.readers.logs.headers import Header
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.parser import LogParser, why_of_no_use
from oddflow.readers.logs.rows import read_rows
from oddflow.readers.records import Records
from oddflow.readers.text.delimited import Dialect
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.streams import CHUNK_BYTES
from oddflow.readers.text.times import TimeParser

SMALL_BYTES = 1 << 20  # On disk.

_MOST_TEXT_BYTES = 10 * SMALL_BYTES  # Logs seldom pack tighter.
_BATCH_BYTES = 2 * CHUNK_BYTES  # Several kinds of log share it.
# How the logs begin that show nothing of their own, such as a sampling rate: Zeek's and AWS's.
_OPENING = re.compile(rb'#separator|\{"(?:ts|_path)"|version ')


@dataclass
class SmallLog:
    """A whole log, and its parser as it is after reading that."""

    text: bytes
    parser: LogParser
    records: Records = field(default_factory=Records)


class SmallLogs:
    """Reads ahead in some files, given in the order in which they will be asked for."""

    def __init__(self, sizes: dict[str, int], options: ReadOptions) -> None:
        small = [path for path, size in sizes.items() if 0 < size <= SMALL_BYTES]
        self._waiting = dict.fromkeys(small if len(small) > 1 else ())
        self._options, self._ready = options, dict[str, SmallLog]()

    def take(self, path: str) -> SmallLog | None:
        """Give a file's records, unless it has to be read alone."""
        if path in self._waiting:
            self._read_batch(path)
        return self._ready.pop(path, None)

    def _read_batch(self, first: str) -> None:
        alike: dict[tuple[Header, str], list[_Opened]] = {}
        room = _BATCH_BYTES
        for path in list(dropwhile(first.__ne__, self._waiting)):
            del self._waiting[path]
            with suppress(OSError, OddflowError):
                if opened := _open(path, self._options):
                    room -= len(opened.log.text)
                    series = re.sub(r"\d", "", Path(path).name) if opened.header.family else ""
                    alike.setdefault((_without_sample(opened.header), series), []).append(opened)
            if room <= 0:
                break
        for logs in alike.values():
            with suppress(OddflowError):
                self._ready.update(_parse(logs, self._options))


class _Opened(NamedTuple):
    path: str
    log: SmallLog
    header: Header
    rows: Lines


def _open(path: str, options: ReadOptions) -> _Opened | None:
    with open_log(path) as stream:
        if not _OPENING.match(stream.head) or why_of_no_use(stream.top, options):
            return None
        text = stream.whole(_MOST_TEXT_BYTES)
    if not text or not text.endswith(b"\n"):
        return None
    parser = LogParser(path, options)
    lines, first = parser.find_rows(text)
    rows = lines.between(first, len(lines) - lines.text(len(lines) - 1).startswith("#close"))
    if not (header := parser.headers.header) or not len(rows) or parser.report.bad_rows:
        return None
    if isinstance(dialect := header.syntax, Dialect) and (
        dialect.decimal_mark != "." or (dialect.quote and b'"' in text)
    ):
        return None
    parser.report.lines = len(lines)
    return _Opened(path, SmallLog(text, parser), header, rows)


def _without_sample(header: Header) -> Header:
    return replace(header, names=()) if header.family else header


def _parse(logs: Sequence[_Opened], options: ReadOptions) -> Iterator[tuple[str, SmallLog]]:
    clock = TimeParser(options.time_zone, options.day_first, options.year)
    lines = Lines.concat([each.rows for each in logs])
    rows = read_rows(lines, logs[0].header, tuple(options.columns.items()), clock)
    if clock.day_first != options.day_first:  # One file's dates say nothing of another's.
        return
    edges = np.cumsum([0, *(len(each.rows) for each in logs)])
    for each in rows.converted:
        format_ = each.layout.format
        if len(each.records) != len(each.rows) or not (
            format_.family is zeek.FAMILY or format_ is AWS
        ):
            return
        bounds = pairwise(each.rows.searchsorted(edges).tolist())
        for (_, log, *_), (start, stop) in zip(logs, bounds, strict=True):
            if stop > start:
                own = Records({format_.record_type: each.records.slice(start, stop - start)})
                log.records = Records.concat([log.records, own])
                log.parser.report.add_records(format_, stop - start)
    leftovers = np.diff(rows.leftovers.searchsorted(edges))
    for (path, log, *_), count in zip(logs, leftovers, strict=True):
        if len(log.records) and not count:
            yield path, log
