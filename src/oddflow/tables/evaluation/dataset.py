"""The labelled rows of an evaluation: one table, or a training table and then a test table."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.readers.text.delimited import simplify
from oddflow.readers.text.frames import as_frame, as_text, select_columns
from oddflow.readers.text.streams import naming
from oddflow.tables.encoding.labels import NORMAL, in_one_spelling
from oddflow.tables.reading.label_columns import Labeled, split_labels, split_like
from oddflow.tables.reading.table import Types, all_but, read_table

logger = logging.getLogger("oddflow")

_NAMELESS = {"attack", "anomaly", "malicious"}


@dataclass(frozen=True)
class Dataset:
    """Features and labels. `table` is the first table as it was read, with all its columns."""

    table: pl.DataFrame
    features: pl.DataFrame
    labels: pl.Series
    label_column: str
    left_out: dict[str, str]

    @classmethod
    def load(
        cls,
        source: Any,
        test_source: Any,
        *,
        label: str | None,
        normal: str | None,
        keep: Sequence[str],
        drop: Sequence[str],
    ) -> Self:
        """Read paths or frames. The first table alone decides which columns are features."""
        table = _read(source, drop)
        named = {"label": label, "normal": normal}
        if (
            test_source is not None
            and label
            and simplify(label) not in map(simplify, table.columns)
        ):
            named = {}  # They describe the test table alone.
        training = tested = split_labels(table, **named, keep=keep, drop=drop)
        features, labels = training.features, training.labels
        if test_source is not None:
            # One table may number its classes while the other names them.
            like = dict(table.schema)
            like |= {name: pl.String() for name in like if name == training.label_column}
            test = _read(test_source, drop, like=like)
            with naming(path_of(test_source) or "the test table"):
                features = pl.concat([features, _like(features, test)], how="vertical_relaxed")
                tested = split_like(test, training, label=label, normal=normal)
            labels = None if tested.labels is None else _joined(training, tested.labels)
        if labels is None or tested.label_column is None:
            where = path_of(source if test_source is None else test_source) or "the table"
            raise OddflowError(
                f"found no label column to test against in {where}. Name it with --label."
            )
        replace(tested, left_out=training.left_out).log_choices()
        if tested.is_attack is not None and tested.is_attack.all():
            logger.warning("No test row is labelled %r, so all count as attacks.", tested.normal)
        labels = in_one_spelling(labels)  # Or "DOS" would pass for a type unseen beside "DoS".
        return cls(table, features, labels, tested.label_column, training.left_out)

    @cached_property
    def is_attack(self) -> NDArray[np.bool_]:
        """Whether each row is labelled as an attack."""
        return (self.labels != NORMAL).to_numpy()


def path_of(source: Any) -> str | None:
    """Give the path that a table is read from, or None for a frame."""
    return os.fspath(source) if isinstance(source, str | os.PathLike) else None


def _read(source: Any, drop: Sequence[str], like: Types | None = None) -> pl.DataFrame:
    if (path := path_of(source)) is not None:
        return read_table(path, like=like, needed=all_but(drop))
    frame = as_frame(source)
    if frame.is_empty():
        raise OddflowError("the table has no rows.")
    return frame.with_columns(
        pl.selectors.float().fill_nan(None), pl.col(pl.Categorical, pl.Enum).cast(pl.String)
    )


def _like(features: pl.DataFrame, test: pl.DataFrame) -> pl.DataFrame:
    """Take the training columns. Text among numbers would turn the training rows to text too."""
    chosen = select_columns(test, features.columns)
    for trained, tested in zip(features, chosen, strict=True):
        if trained.dtype != pl.String and tested.dtype == pl.String:
            raise OddflowError(f"{tested.name!r} holds text, but numbers in training. Convert it")
    return chosen.with_columns(
        as_text(chosen[name]) for name, kind in features.schema.items() if kind == pl.String
    )


def _joined(training: Labeled, tested: pl.Series) -> pl.Series:
    """Put the test labels after the training labels, in terms that can be compared."""
    trained = training.labels
    if trained is None:
        logger.info("The training table has no labels, so all its rows are taken as normal.")
        trained = pl.repeat(NORMAL, training.features.height, eager=True)
    names = [set(side.unique().str.to_lowercase()) - {NORMAL} for side in (trained, tested)]
    labels = pl.concat([trained.alias("label"), tested])
    if all(names) and names[0] != names[1] and any(side <= _NAMELESS for side in names):
        logger.info("One table does not name its attacks, so they are all counted as one type.")
        return labels.replace_strict({NORMAL: NORMAL}, default="attack")
    return labels
