"""The model: a baseline, where it came from, and the analyst's marks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from oddflow.detection.results import Coverage
from oddflow.detection.space.baseline import Baseline
from oddflow.errors import OddflowError
from oddflow.kernels.groups import Array
from oddflow.storage.atomic import StrPath, is_stream
from oddflow.storage.container import read_model, write_model
from oddflow.storage.locking import locked
from oddflow.triage.cases import Case, Mark

LAYOUT = 1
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
    """The contents of a file from `oddflow learn`."""

    baseline: Baseline
    lessons: list[LearnedPeriod]
    fingerprints: Array = field(default_factory=lambda: np.empty(0, np.uint64))  # Of files read.
    local_networks: tuple[str, ...] = ()
    keep_days: float = KEEP_DAYS
    marks: list[Mark] = field(default_factory=list)  # Oldest first.

    @classmethod
    def read(cls, path: StrPath) -> "Model":
        require_file(path)
        stored = read_model(path, "baseline")
        if stored.pop("layout", None) != LAYOUT:
            raise OddflowError(f"{path} was made by a later oddflow. Upgrade oddflow.")
        rebuilt: dict[str, Any] = {
            "baseline": Baseline(**_with_coverage(stored["baseline"])),
            "lessons": [LearnedPeriod(**_with_coverage(each)) for each in stored["lessons"]],
            "marks": [Mark(**each | {"case": Case(**each["case"])}) for each in stored["marks"]],
        }
        return cls(**stored | rebuilt)

    def write(self, path: StrPath) -> None:
        plain = {
            "layout": LAYOUT,
            "baseline": _fields(self.baseline) | {"coverage": asdict(self.baseline.coverage)},
            "lessons": [asdict(lesson) for lesson in self.lessons],
            "marks": [asdict(mark) for mark in self.marks],
        }
        write_model(path, "baseline", _fields(self) | plain)


@contextmanager
def editing(path: StrPath) -> Iterator[Model]:
    """Give the model to change, and write it back before any other writer may read it."""
    Path(path).stat()  # A mistyped name should leave no lock file behind.
    require_file(path)
    with locked(path):
        model = Model.read(path)
        yield model
        model.write(path)


def require_file(path: StrPath) -> None:
    """Refuse a place where a model could not be locked, read again and replaced."""
    if is_stream(Path(path)):
        raise OddflowError(f"{path} is a device or a pipe. A model must be an ordinary file.")


def state_folder(path: StrPath) -> Path:
    """Name the folder, beside a model, for its recent incidents and the state of watches."""
    model = Path(path).resolve()
    return model.with_name(f".{model.name}.state")


def make_state_folder(path: StrPath) -> Path:
    """Make that folder, open to those who may read the model: it holds addresses too."""
    mode = Path(path).stat().st_mode & 0o666
    state_folder(path).mkdir(mode | (mode & 0o444) >> 2 | 0o700, exist_ok=True)
    return state_folder(path)


def _fields(record: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(record)}


def _with_coverage(stored: dict[str, Any]) -> dict[str, Any]:
    return stored | {"coverage": Coverage(**stored["coverage"])}
