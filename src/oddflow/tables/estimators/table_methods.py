"""NNDV, k-NN and EKMC behind the interface of `IntrusionDetector`: raw frames in, verdicts out."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.kernels.arrays import Floats
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.encoding.labels import NORMAL, UNKNOWN, Labels, no_attacks
from oddflow.tables.encoding.training import training_table
from oddflow.tables.estimators.ekmc.classifier import EKMC
from oddflow.tables.estimators.nndv.detector import NNDV
from oddflow.tables.estimators.reasons.contrast import Contrast
from oddflow.tables.estimators.reasons.verdicts import FIELDS, reason, vote_text
from oddflow.tables.estimators.search.knn import KNNClassifier

_N_VOTERS = 5


class _TableMethod(ABC):
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from a frame and its labels. Without labels, every row is taken as normal."""
        table = training_table(X, y)
        n_rows = table.height
        names = no_attacks(n_rows) if y is None else Labels.read(y, n_rows, NORMAL).attack_names
        self._fit(table, names.fill_null(NORMAL))
        self.feature_names_in_ = np.array(table.columns, dtype=object)
        return self

    def is_attack(self, X: Any) -> NDArray[np.bool_]:
        """Say of each row whether it is an attack."""
        return np.asarray(self.predict(X) != NORMAL)

    @abstractmethod
    def predict(self, X: Any) -> NDArray[Any]:
        """Give each row's verdict."""

    @abstractmethod
    def _fit(self, table: pl.DataFrame, names: pl.Series) -> None:
        """Learn from plain columns, and labels that are "normal" or an attack's name."""


class NNDVMethod(_TableMethod):
    """NNDV over the encoded normal rows. It learns nothing from attacks."""

    def __init__(self, *, false_alarm_rate: float = 0.01, n_jobs: int | None = None) -> None:
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs

    def _fit(self, table: pl.DataFrame, names: pl.Series) -> None:
        self.row_numbers_ = np.flatnonzero(names == NORMAL)
        self.rows_ = table[self.row_numbers_]
        detector = NNDV(false_alarm_rate=self.false_alarm_rate, n_jobs=self.n_jobs)
        _need(detector.n_neighbors + 1, "distinct normal rows", self.rows_.hash_rows().n_unique())
        self.encoder_ = Encoder.fit(self.rows_)
        self.detector_ = detector.fit(self.encoder_.transform(self.rows_))

    @property
    def threshold_(self) -> float:
        """The score above which a row is an attack, at the present `false_alarm_rate`."""
        detector: NNDV = copy(self.detector_).set_params(false_alarm_rate=self.false_alarm_rate)
        return detector.threshold_

    def anomaly_score(self, X: Any) -> Floats:
        """Give each row's NNDV."""
        return self.detector_.anomaly_score(self.encoder_.transform(X))

    def predict(self, X: Any) -> NDArray[Any]:
        """Answer "normal" or "unknown attack" for each row."""
        return self._verdicts(self.anomaly_score(X))

    def explain(self, X: Any, *, first_row: int = 0) -> pl.DataFrame:
        """Give each row's verdict, score and reason."""
        frame, reference = self.encoder_.select(X, first_row=first_row), self.detector_.reference_
        queries = self.encoder_.transform(frame)
        search = reference.index.search(queries, reference.n_neighbors)
        scores = search.map(reference.score_found)
        contrast = Contrast(self.encoder_, reference.index, self.rows_)
        findings = _findings(self._verdicts(scores), scores, first_row).with_columns(
            text=contrast.describe(search, queries, frame)["text"],
            nearest=self.row_numbers_[search.nearest_rows()[1][:, 0]],
        )
        odd = pl.col("text").fill_null("Its neighbours are unevenly spread.")
        text = reason(contrast=odd, normal_row=pl.col("nearest"))
        return findings.with_columns(reason=text).select(FIELDS)

    def _verdicts(self, scores: Floats) -> NDArray[Any]:
        return np.array([NORMAL, UNKNOWN], dtype=object).take(scores > self.threshold_)


class _VotingMethod(_TableMethod):
    """A vote among the training rows. It can name only the attacks that it has seen."""

    classifier_: Any

    def _fit(self, table: pl.DataFrame, names: pl.Series) -> None:
        if (names == NORMAL).all():
            raise OddflowError(
                "this method learns from labelled attacks, and the table has none. "
                "With normal rows only, use hybrid or nndv."
            )
        _need(_N_VOTERS, "rows", table.height)
        self._fit_classifier(table, names.to_numpy())
        self.labels_ = names

    def anomaly_score(self, X: Any) -> Floats:
        """Give the share of the vote that goes to attacks."""
        return np.asarray(self._voter.anomaly_score(self._embed(X)))

    def predict(self, X: Any) -> NDArray[Any]:
        """Answer "normal" or a known attack's name for each row."""
        return np.asarray(self._voter.predict(self._embed(X)))

    def explain(self, X: Any, *, first_row: int = 0) -> pl.DataFrame:
        """Give each row's verdict, score and reason."""
        queries = self._embed(X)
        nearest = self.classifier_.index_.search(queries, 1).nearest_rows()[1][:, 0]
        text = pl.format(
            "{}. The nearest row is training row {} ({}).",
            vote_text(pl.col("score")),
            pl.Series(nearest),
            self.labels_.gather(nearest),
        )
        verdicts, scores = self._voter.predict(queries), self._voter.anomaly_score(queries)
        return _findings(verdicts, scores, first_row).with_columns(reason=text)

    @property
    def _voter(self) -> Any:
        """The classifier of embedded rows."""
        return self.classifier_

    @abstractmethod
    def _fit_classifier(self, table: pl.DataFrame, names: NDArray[Any]) -> None: ...

    @abstractmethod
    def _embed(self, X: Any) -> Floats: ...


class KNNMethod(_VotingMethod):
    """The vote of the five nearest encoded rows."""

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    def _fit_classifier(self, table: pl.DataFrame, names: NDArray[Any]) -> None:
        self.encoder_ = Encoder.fit(table)
        model = KNNClassifier(_N_VOTERS, normal_label=NORMAL, n_jobs=self.n_jobs)
        self.classifier_ = model.fit(self._embed(table), names)

    def _embed(self, X: Any) -> Floats:
        return self.encoder_.transform(X)


class EKMCMethod(_VotingMethod):
    """EKMC, which does its own encoding."""

    def __init__(self, *, random_state: int = 0, n_jobs: int | None = None) -> None:
        self.random_state = random_state
        self.n_jobs = n_jobs

    @property
    def encoder_(self) -> Encoder:
        """How each of the columns that SDMR kept is read."""
        encoder: Encoder = self.classifier_.encoder_
        return encoder

    @property
    def _voter(self) -> Any:
        return self.classifier_.classifier_

    def _fit_classifier(self, table: pl.DataFrame, names: NDArray[Any]) -> None:
        model = EKMC(normal_label=NORMAL, random_state=self.random_state, n_jobs=self.n_jobs)
        self.classifier_ = model.fit(table, names)

    def _embed(self, X: Any) -> Floats:
        return np.asarray(self.classifier_.embed(X))


def _need(least: int, rows: str, found: int) -> None:
    if found < least:
        raise OddflowError(
            f"this method needs at least {least} {rows}, and the table has {found}. "
            "Give more rows, or choose another method."
        )


def _findings(verdicts: NDArray[Any], scores: Floats, first_row: int) -> pl.DataFrame:
    names = pl.Series(verdicts.tolist(), dtype=pl.String)
    rows = np.arange(first_row, first_row + len(scores))
    return pl.DataFrame(
        {"row": rows, "verdict": names, "is_attack": names != NORMAL, "score": scores}
    )
