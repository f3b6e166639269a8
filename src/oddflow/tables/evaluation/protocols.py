"""Turns the options that a user gave into splits."""

import logging
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.text.frames import select_columns
from oddflow.tables.evaluation import splits
from oddflow.tables.evaluation.dataset import Dataset
from oddflow.tables.reading.label_columns import attack_family, time_order

logger = logging.getLogger("oddflow")

# The options that each protocol takes. With none named, it is the first that takes those given.
_OPTIONS = {
    "folds": {"folds"},
    "time": {"test_share", "time_column"},
    "order": {"test_share"},
    "families": set[str](),
    "pair": {"test"},
}


@dataclass(frozen=True)
class Protocol:
    """One way to divide rows between training and testing."""

    name: str
    folds: int = 5
    test_share: float = 0.3
    time_column: str | None = None

    @classmethod
    def choose(cls, split: str | None, **options: Any) -> Self:
        """Refuse options that do not go together, so that none is silently ignored."""
        if split is not None and split not in _OPTIONS.keys() - {"pair"}:
            raise OddflowError(
                f"there is no split {split!r}. Choose folds, time, order or families."
            )
        given = {option: value for option, value in options.items() if value is not None}
        for name in [split] if split else _OPTIONS:
            if given.keys() <= _OPTIONS[name]:
                given.pop("test", None)
                return cls(name, **given)
        flags = [f"--split {split}"] * bool(split) + [f"--{key.replace('_', '-')}" for key in given]
        raise OddflowError(f"{' and '.join(flags)} ask for different splits. Choose one.")

    def divide(self, data: Dataset, random: np.random.Generator) -> list[splits.Split]:
        """Give the splits of `data`."""
        match self.name:
            case "pair":
                return splits.pair(data.table.height, len(data.labels))
            case "folds":
                return splits.folds(data.labels, self.folds, random)
            case "families":
                families = {name: attack_family(name) for name in data.labels.unique()}
                return splits.by_family(data.labels.replace(families), data.is_attack, random)
            case "order":
                return splits.by_time(pl.Series("row", range(len(data.labels))), self.test_share)
        return splits.by_time(self._times(data.table), self.test_share)

    def _times(self, table: pl.DataFrame) -> pl.Series:
        if self.time_column is not None:
            cells = select_columns(table, [self.time_column]).to_series()
            if cells.dtype != pl.String:
                return cells
        times = time_order(table, column=self.time_column)
        if times is None:
            raise OddflowError(
                "found no column of times. Name it with --time-column, or use --split order if "
                "the rows are already in order of time."
            )
        logger.info("Rows are put in order by %s.", times.name)
        return times
