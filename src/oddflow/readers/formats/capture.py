"""Packet captures and live interfaces, metered into flows by NFStream."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.reading import FileReading

MAGIC = (
    b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d",
    b"\x0a\x0d\x0d\x0a",
)  # fmt: skip


def read_capture(file: Path, reading: FileReading) -> Iterator[pl.DataFrame]:
    raise OddflowError("captures are not read yet")
