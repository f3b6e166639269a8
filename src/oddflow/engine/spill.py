"""Where tables wait between the steps of a scan: in memory, or in temporary files."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array


class SpilledTable(NamedTuple):
    """A table in part of a file."""

    path: Path
    offset: int
    length: int
    height: int


class PickedRows(NamedTuple):
    """Some rows of a table in memory, which are copied only while they are used."""

    table: pl.DataFrame
    rows: Array

    @property
    def height(self) -> int:
        return len(self.rows)


TableRef = pl.DataFrame | SpilledTable | PickedRows


@dataclass
class SpillStore:
    """Keeps the first `room` rows in memory and the rest in `folder`, if there is one.

    Each call writes a file of its own, so a step that is run again after a crash harms nothing.
    """

    folder: Path | None
    room: int = 0

    def put(self, table: pl.DataFrame) -> TableRef:
        return self.put_all([table])[0]

    def put_all(self, tables: list[pl.DataFrame]) -> list[TableRef]:
        self.room -= sum(map(len, tables))
        if self.folder is None or self.room > 0:
            return list(tables)
        path, extents = self.folder / uuid.uuid4().hex, list[TableRef]()
        try:
            with path.open("wb") as file:
                for table in tables:
                    packed = table.write_ipc_stream(None, compression="lz4").getbuffer()
                    extents.append(SpilledTable(path, file.tell(), len(packed), len(table)))
                    file.write(packed)
        except OSError as error:
            raise OddflowError(
                f"Cannot write temporary files in {self.folder.parent}: {error.strerror}. "
                "Set TMPDIR to a folder with room, which any workers share."
            ) from None
        return extents


def load(*parts: TableRef, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """Bring tables back, one below another."""
    return pl.concat([_load(part, columns) for part in parts])


def take(parts: Sequence[TableRef], rows: Array, columns: Sequence[str]) -> pl.DataFrame:
    """Give some rows of `load(*parts)`, reading only the parts that hold them."""
    heights = np.array([part.height for part in parts])
    owners = np.searchsorted(heights.cumsum(), rows, side="right")
    is_needed = np.bincount(owners, minlength=len(parts)) > 0
    skipped = np.cumsum(heights * ~is_needed)
    return load(*compress(parts, is_needed), columns=columns)[pl.Series(rows - skipped[owners])]


def detached(rows: pl.DataFrame) -> pl.DataFrame:
    """Copy the text of a few rows, or they would keep that of their whole table in memory."""
    return rows.with_columns(pl.col(pl.String) + "")


def _load(part: TableRef, columns: Sequence[str] | None) -> pl.DataFrame:
    if isinstance(part, pl.DataFrame):
        return part[list(columns)] if columns else part
    if isinstance(part, PickedRows):
        return _load(part.table, columns)[part.rows]
    with part.path.open("rb") as file:
        file.seek(part.offset)
        return pl.read_ipc_stream(file.read(part.length), columns=list(columns or ()) or None)
