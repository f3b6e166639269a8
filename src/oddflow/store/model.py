"""The model: a baseline, where it came from, and the analyst's marks."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, is_dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from oddflow.detection.results import Coverage
from oddflow.detection.space.baseline import Baseline
from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Array
from oddflow.storage.atomic import StrPath, is_stream
from oddflow.storage.container import LaterReleaseError, read_model, write_model
from oddflow.store.model_migrations import LAYOUT, migrated_model
from oddflow.triage.cases import Mark

KEEP_DAYS = 30.0


@dataclass(frozen=True)
class LearnedPeriod:
    """What one run of `learn` added."""

    coverage: Coverage
    flows_read: int  # With those that were left out.
    recent: datetime  # Near its end, where a few rows with a wrong date cannot move it.

    def repeats(self, other: "LearnedPeriod") -> bool:
        """Tell whether this is the same traffic, perhaps in another file or format."""
        ends = [(each.coverage.start, each.coverage.end, each.flows_read) for each in (self, other)]
        return ends[0] == ends[1]

    def begins(self, other: "LearnedPeriod") -> bool:
        """Tell whether `other` is this log after it has grown."""
        same_start = self.coverage.start == other.coverage.start
        return same_start and self.coverage.files == other.coverage.files


@dataclass(kw_only=True)
class Model:
    """The contents of a model file. These fields, and those of their types, are its schema."""

    baseline: Baseline | None = None  # None while it only holds marks.
    periods: list[LearnedPeriod] = field(default_factory=list)
    fingerprints: Array = field(default_factory=lambda: np.empty(0, np.uint64))  # Of files read.
    local_networks: tuple[str, ...] = ()
    keep_days: float = KEEP_DAYS
    marks: list[Mark] = field(default_factory=list)  # Oldest first.

    @classmethod
    def read(cls, path: StrPath) -> "Model":
        require_file(path)
        stored = read_model(path, "baseline")
        if (layout := stored.get("layout")) not in range(1, LAYOUT + 1):
            raise LaterReleaseError(f"{path} was made by a later oddflow. Upgrade oddflow.")
        try:
            current = migrated_model(stored, stored["layout"])
            return msgspec.convert(current, cls, dec_hook=lambda _, table: table)
        except (KeyError, msgspec.ValidationError) as error:
            raise OddflowError(
                f"{path} cannot be loaded: it does not fit layout {layout} ({error}). "
                "Restore it from a copy, or make it again."
            ) from error

    def write(self, path: StrPath, made_from: Iterable[StrPath] = ()) -> None:
        write_model(path, "baseline", {"layout": LAYOUT} | _plain(self), made_from=made_from)


def require_file(path: StrPath) -> None:
    """Refuse a place where a model could not be locked, read again and replaced."""
    if is_stream(Path(path)):
        raise OddflowError(f"{path} is a device or a pipe. A model must be an ordinary file.")


def _plain(value: Any) -> Any:
    """Turn dataclasses into dictionaries, without copying their tables as `asdict` would."""
    if is_dataclass(value):
        return {each.name: _plain(getattr(value, each.name)) for each in fields(value)}
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return value
