"""Following a log or a folder through growth, rotation, compression and truncation."""

import json
import logging
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from oddflow.errors import OddflowError
from oddflow.readers.follow.cursors import HEAD_BYTES, Cursor, Cursors
from oddflow.readers.follow.listing import Entry, Listing
from oddflow.readers.follow.source import CHUNK_BYTES, Source
from oddflow.readers.logs import external_tools
from oddflow.readers.logs.inputs import InputSplit, SplitReader
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.records import Records
from oddflow.readers.text import parquet
from oddflow.readers.text.errors import UnknownContentError
from oddflow.readers.text.lines import MAX_LINE_BYTES
from oddflow.readers.text.streams import Stream, naming, open_stream

logger = logging.getLogger("oddflow")

_POLL_SECONDS = 0.2


class Files(Source):
    """A log, or the logs in a folder. With `once`, it ends when it has caught up."""

    def __init__(
        self,
        path: Path,
        options: ReadOptions,
        position: dict[str, Any] | None,
        *,
        since: float = 0,
        once: bool = False,
    ) -> None:
        super().__init__()
        self._options, self._once = options, once
        self._listing = Listing(path, since, position and position.get("listing"))
        self._cursors = Cursors(position.get("cursors") if position else None)
        self._round = self._read_changed()

    def read(self, wait: float) -> Records | None:
        records = next(self._round, None)
        if records is None and not self._once:
            self._round = self._read_changed()
            if (records := next(self._round, None)) is None:
                time.sleep(min(wait, _POLL_SECONDS))
        self.ended = self._once and records is None
        return records

    def position(self) -> dict[str, Any]:
        return {"listing": self._listing.state(), "cursors": self._cursors.table()}

    def close(self) -> None:
        self._round.close()
        self._listing.close()

    def _read_changed(self) -> Generator[Records, None, None]:
        for entry in self._listing.changed():
            try:
                with naming(entry.name):
                    yield from self._visit(entry)
            except FileNotFoundError:  # It has been rotated, and will be listed under its new name.
                continue
            except (OSError, OddflowError) as error:
                if entry.name == str(self._listing.path):
                    raise
                self._pass_over(entry, error)
                if not isinstance(error.__context__, UnknownContentError):
                    self._listing.set_aside(entry)
                    continue
            self._listing.settle(entry)

    def _visit(self, entry: Entry) -> Iterator[Records]:
        with ExitStack() as stack:
            stream = stack.enter_context(open_stream(entry.path))
            if stream.head.startswith(external_tools.CAPTURE_MAGIC):
                raise UnknownContentError("this is a capture. Scan it, or watch the interface")
            if stream.head.startswith((parquet.MAGIC, *external_tools.NFCAPD_MAGIC)):
                yield from SplitReader(InputSplit("this file", entry.path, self._options))
                return
            stream.require_text()
            if stream.on_disk:
                stream.file.seek(0)
            head = stream.file.read(HEAD_BYTES)
            for cursor in [*self._cursors.matching(head), self._cursors.start_of(entry.name)]:
                if not stream.on_disk:
                    stream = stack.enter_context(open_stream(entry.path))
                if cursor.reach(stream):
                    break
                if stream.cut:  # It is still being compressed.
                    return
            if cursor.is_foreign and entry.name != str(self._listing.path):
                return
            if stream.on_disk:
                self._listing.hold(entry, stream.file.fileno())
            yield from self._read_from(cursor, stream, entry, head)

    def _read_from(
        self, cursor: Cursor, stream: Stream, entry: Entry, head: bytes
    ) -> Iterator[Records]:
        parser = LogParser(entry.name, self._options, json.loads(cursor.parser))
        end = entry.status.st_size if stream.on_disk else sys.maxsize
        while cursor.offset < end and (text := _whole_lines(stream)):
            try:
                records = self._parse_lines(parser, text)
            except UnknownContentError:
                if len(head) == HEAD_BYTES:  # A shorter one may be how flow logs begin too.
                    foreign = Cursor(entry.name, is_foreign=True).after(head, head, {})
                    self._cursors.move(cursor, foreign)
                raise
            moved = replace(cursor.after(text, head, parser.state()), name=entry.name)
            self._cursors.move(cursor, moved)
            cursor = moved
            yield records
            if stream.on_disk and not cursor.reach(stream):  # It was truncated meanwhile.
                return
        if self._once and cursor.offset and not parser.headers.layout and not parser.report.format:
            raise UnknownContentError(parser.why_no_format())
        if self._once and stream.on_disk and cursor.offset < end:
            logger.info("%s: the last line has no end yet, so it is left for later.", entry.name)

    def _parse_lines(self, parser: LogParser, text: bytes) -> Records:
        # A writer that does not append leaves a hole of zeros in a file that was emptied.
        text = text.lstrip(b"\0")
        if len(text) - text.rfind(b"\n", 0, -1) > MAX_LINE_BYTES:
            self._skip(1, f"{parser.report.name}: a line of over {MAX_LINE_BYTES >> 20} MiB")
            text = text[: text.rfind(b"\n", 0, -1) + 1]
        records = self._parse(parser, text)
        if parser.headers.other_log and not parser.report.format:
            raise UnknownContentError(parser.why_no_format())
        return records

    def _pass_over(self, entry: Entry, error: Exception) -> None:
        """Mention a file that is not read: each damaged one, and the first few foreign ones."""
        if isinstance(error.__context__, UnknownContentError):
            self._mention(entry.name, error)
        else:
            logger.warning("Cannot read %s", error)


def _whole_lines(stream: Stream) -> bytes:
    """Read on, leaving a line that is still being written for later."""
    text = next(stream.chunks(CHUNK_BYTES), b"")
    whole = text.rfind(b"\n") + 1
    is_final = not stream.on_disk or len(text) - whole > MAX_LINE_BYTES
    return text if is_final else text[:whole]
