"""Runs one detector on one split."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from time import perf_counter
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError

_WARM_UP_ROWS = 500


@dataclass(frozen=True, eq=False)
class Trial:
    """A detector's answers for the test rows of one split, and the time that they took."""

    flagged: NDArray[np.bool_]
    scores: NDArray[np.float64]
    build_seconds: float
    predict_seconds: float

    @classmethod
    def run(
        cls, detector: Any, training: pl.DataFrame, labels: pl.Series, test: pl.DataFrame
    ) -> Self:
        """Fit a new detector, encoding and threshold included, and ask it about `test`."""
        started = perf_counter()
        detector.fit(training, labels)
        built = perf_counter()
        flagged = detector.is_attack(test)
        answered = perf_counter()
        return cls(flagged, detector.anomaly_score(test), built - started, answered - built)

    def matched_to(
        self, other: Self, is_attack: NDArray[np.bool_], random: np.random.Generator
    ) -> Self:
        """Move the threshold as low as it can go with no more false alarms than `other` raised.

        Tied scores are put in a random order, so that the two counts are exactly equal.
        """
        allowed = np.count_nonzero(other.flagged & ~is_attack)
        order = np.lexsort((random.permutation(len(is_attack)), -self.scores))
        flagged = np.empty_like(is_attack)
        flagged[order] = (~is_attack[order]).cumsum() <= allowed
        return replace(self, flagged=flagged)


def warm_up(detector: Any, training: pl.DataFrame, labels: pl.Series) -> None:
    """Run on a few rows, so that compiling or loading code is not timed as building."""
    step = max(len(labels) // _WARM_UP_ROWS, 1)
    few = training.gather_every(step)
    # The real run reports any problem that is not the sample's own.
    with _notes_filtered(lambda record: False), suppress(OddflowError):
        Trial.run(detector, few, labels.gather_every(step), few)


def each_note_once() -> AbstractContextManager[None]:
    """Keep a detector from logging the same note, give or take its numbers, on every split."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        wording = re.sub(r"[0-9,]", "", record.getMessage())
        known = wording in said
        said.add(wording)
        return not known

    return _notes_filtered(is_new)


@contextmanager
def _notes_filtered(passes: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    logger = logging.getLogger("oddflow")
    logger.addFilter(passes)
    try:
        yield
    finally:
        logger.removeFilter(passes)
