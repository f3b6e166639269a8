"""Following what can be read only once: standard input or a named pipe."""

import os
import secrets
import select
import sys
import time
from contextlib import ExitStack
from dataclasses import replace

from oddflow.errors import OddflowError
from oddflow.readers.follow.cursors import CHUNK_BYTES, Position
from oddflow.readers.follow.source import Source
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.records import Records
from oddflow.readers.text.lines import MAX_LINE_BYTES
from oddflow.readers.text.streams import STDIN, naming

_PAUSE = 0.05  # Seconds of silence that end a read.
_LONGEST_READ = 0.25


class Pipe(Source):
    """Standard input or a named pipe. It remembers the last header, for a stream that has none."""

    def __init__(self, path: str, options: ReadOptions, position: Position) -> None:
        super().__init__()
        self._name = "standard input" if path == STDIN else path
        self._saved, self._origin, state = position, secrets.randbits(32), position.parser
        self._parser = LogParser(self._name, options, state and state | {"lines": 0})
        self._unfinished, self._resources = b"", ExitStack()
        self._descriptor = self._open(path)

    def read(self, wait: float) -> Records | None:
        self.passes += 1
        if not (data := self._take(wait)) and not self.ended:
            return None
        with naming(self._name):
            if b"\0" in data[:64] and not self._parser.report.lines:
                raise OddflowError("this is not text. Unpack it first, as with zcat")
            data = self._unfinished + data
            whole = len(data) if self.ended else data.rfind(b"\n") + 1
            self._unfinished = data[whole:][: MAX_LINE_BYTES // 2]
            records = self._parse(self._parser, data[:whole])
            self._check()
        return records.from_origin(self._origin)

    def position(self) -> Position:
        return replace(self._saved, parser=self._parser.state())

    def close(self) -> None:
        if self._unfinished:
            self._skip(1, f"{self._name}: the last line was unfinished")
        self._resources.close()

    def _open(self, path: str) -> int:
        if path == STDIN:
            return sys.stdin.fileno()
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._resources.callback(os.close, descriptor)
        return descriptor

    def _check(self) -> None:
        if self.ended and self._parser.report.lines and not self._parser.report.format:
            raise OddflowError(self._parser.why_no_format())

    def _take(self, wait: float) -> bytes:
        parts, size, deadline = [], 0, time.monotonic() + wait + _LONGEST_READ
        while not self.ended and size < CHUNK_BYTES and time.monotonic() < deadline:
            if not select.select([self._descriptor], [], [], max(wait, _PAUSE))[0]:
                break
            parts.append(os.read(self._descriptor, CHUNK_BYTES // 8))
            size, wait, self.ended = size + len(parts[-1]), 0, not parts[-1]
        return b"".join(parts)
