"""Where tables wait between the steps of a scan: in memory, or in temporary files."""

import io
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import polars as pl

from oddflow.errors import OddflowError


class Extent(NamedTuple):
    """A table in part of a file."""

    path: Path
    offset: int
    length: int
    height: int


Stored = pl.DataFrame | Extent


@dataclass(frozen=True)
class Shelf:
    """Keeps tables in `folder`, or in memory if that is None.

    Each call writes a file of its own, so a step that is run again after a crash harms nothing.
    """

    folder: Path | None

    def put(self, table: pl.DataFrame) -> Stored:
        return self.put_all([table])[0]

    def put_all(self, tables: Iterable[pl.DataFrame]) -> list[Stored]:
        if self.folder is None:
            return list(tables)
        path, extents = self.folder / uuid.uuid4().hex, list[Stored]()
        try:
            with path.open("wb") as file:
                for table in tables:
                    packed = table.write_ipc(None).getbuffer()
                    extents.append(Extent(path, file.tell(), len(packed), len(table)))
                    file.write(packed)
        except OSError as error:
            raise OddflowError(
                f"Cannot write temporary files in {self.folder.parent}: {error.strerror}. "
                "Set TMPDIR to a folder with room, which any workers share."
            ) from None
        return extents


def load(*parts: Stored, columns: list[str] | None = None) -> pl.DataFrame:
    """Bring tables back as one."""
    return pl.concat([_load(part, columns) for part in parts])


def _load(part: Stored, columns: list[str] | None) -> pl.DataFrame:
    if isinstance(part, pl.DataFrame):
        return part.select(columns) if columns else part
    with part.path.open("rb") as file:
        file.seek(part.offset)
        return pl.read_ipc(io.BytesIO(file.read(part.length)), columns=columns)
