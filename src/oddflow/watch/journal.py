"""A watch's state on disk: a small checkpoint, and the window in segments that it names.

A save writes the new records and little else. Segments come first and the checkpoint last, so after
a crash the old checkpoint still has all its segments, and its place in the log agrees with them.
"""

from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from oddflow.errors import OddflowError
from oddflow.kernels.groups import Array
from oddflow.storage.container import read_model, write_model
from oddflow.watch.window import WINDOW_SCHEMA, Window

LARGEST_SEGMENT = 100_000  # Segments are joined up to this many records.

_RENAMED = {"patience": "idle_timeout", "interface": "observer"}  # Since the first release.
_CHECKPOINT, _KIND, _LAYOUT = "checkpoint", "watch", 1


class Segment(NamedTuple):
    """The records with serial numbers from `first` to before `stop`, when there were `size`."""

    first: int
    stop: int
    size: int

    @property
    def name(self) -> str:
        return f"flows-{self.first}-{self.stop}-{self.size}"


class Journal:
    """Reads and writes the state in one folder, which the caller has locked."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._segments: list[Segment] = []

    def load(self) -> tuple[pl.DataFrame, dict[str, Any]] | None:
        """Give the saved records and notes. Some of the records may since have been trimmed."""
        if not (self.folder / _CHECKPOINT).exists():
            return None
        try:
            saved = read_model(self.folder / _CHECKPOINT, _KIND)
            if saved["layout"] != _LAYOUT:
                raise OddflowError("a later oddflow wrote it")
            self._segments = [Segment(*each) for each in saved["segments"]]
            parts = [
                read_model(self.folder / each.name, _KIND)["records"] for each in self._segments
            ]
        except (FileNotFoundError, OddflowError) as error:
            cause = str(error).partition(". ")[0]
            raise OddflowError(f"cannot resume ({cause}). Add --fresh to start over.") from None
        parts = [part.rename(_RENAMED, strict=False) for part in parts]
        return pl.concat([WINDOW_SCHEMA.to_frame(), *parts], how="diagonal"), saved["notes"]

    def save(self, window: Window, notes: dict[str, Any]) -> None:
        """Make the window and the notes durable, together."""
        serials = window.records["serial"].to_numpy()
        segments = self._plan(serials, window.arrived)
        for segment in set(segments) - set(self._segments):
            records = window.records.slice(int(serials.searchsorted(segment.first)), segment.size)
            write_model(self.folder / segment.name, _KIND, {"records": records})
        plain = [list(segment) for segment in segments]
        contents = {"layout": _LAYOUT, "segments": plain, "notes": notes}
        write_model(self.folder / _CHECKPOINT, _KIND, contents)
        self._segments = segments
        self._sweep()

    def clear(self) -> None:
        (self.folder / _CHECKPOINT).unlink(missing_ok=True)
        self._sweep()

    def _plan(self, serials: Array, arrived: int) -> list[Segment]:
        """Add a segment, drop or rewrite those that are mostly trimmed, and join small ones."""

        def renewed(first: int, stop: int) -> Segment:
            return Segment(
                first, stop, int(serials.searchsorted(stop) - serials.searchsorted(first))
            )

        latest = renewed(self._segments[-1].stop if self._segments else 0, arrived)
        planned: list[Segment] = []
        for segment in [*self._segments, latest]:
            now = renewed(segment.first, segment.stop)
            if not now.size:
                continue
            segment = segment if 2 * now.size > segment.size else now
            # Joining only those of like size writes each record a few times at most.
            while planned and planned[-1].size <= min(
                2 * segment.size, LARGEST_SEGMENT - segment.size
            ):
                segment = renewed(planned.pop().first, segment.stop)
            planned.append(segment)
        return planned

    def _sweep(self) -> None:
        wanted = {segment.name for segment in self._segments}
        for path in [*self.folder.glob("flows-*-*-*"), *self.folder.glob(".flows-*.partial")]:
            if path.name not in wanted:
                path.unlink()
