"""The EKMC paper's two data sets, prepared its way and soundly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array, Floats
from oddflow.tables.estimators.ekmc.classifier import fit_encoder
from oddflow.tables.estimators.ekmc.projection import Projection
from oddflow.tables.evaluation import splits
from oddflow.tables.papers.tables import printed
from oddflow.tables.reading.label_columns import split_labels
from oddflow.tables.scoring.relevance import sdmr_threshold


@dataclass(frozen=True)
class DataSet:
    """The official files of one set, joined: the training file first, if both are there."""

    name: str
    table: pl.DataFrame
    features: pl.DataFrame
    """Without `id`, `attack_cat` and `difficulty`, which give the label away."""
    is_attack: Array
    n_first_rows: int
    n_folds: int

    @classmethod
    def join(cls, name: str, tables: Sequence[pl.DataFrame], *, n_folds: int = 10) -> Self:
        table = pl.concat(tables)
        labeled = split_labels(table)
        assert labeled.is_attack is not None
        is_attack = labeled.is_attack.to_numpy()
        return cls(name, table, labeled.features, is_attack, tables[0].height, n_folds)

    @cached_property
    def folds(self) -> list[splits.Split]:
        """Shuffled, stratified folds of the joined rows."""
        return splits.folds(pl.Series(self.is_attack), self.n_folds, np.random.default_rng(0))

    @property
    def official_split(self) -> list[splits.Split]:
        """Train on one file and test on the other; empty if there is only one."""
        n_rows = self.table.height
        return splits.pair(self.n_first_rows, n_rows) if self.n_first_rows < n_rows else []

    @property
    def printed_weights(self) -> pl.DataFrame:
        return printed(f"weights_{self.name.lower().replace('-', '_')}")

    def paper_matrix(self) -> Floats:
        """Take the paper's own features, unscaled, to the components of all the rows."""
        chosen = self.table[apply_sdmr(self.printed_weights)[1]]
        matrix = fit_encoder(chosen, scale=False).transform(chosen)
        return Projection.fit(matrix, 0.95).transform(matrix)


def apply_sdmr(weights: pl.DataFrame) -> tuple[float, list[str]]:
    """Give the threshold and the features that a printed table of weights implies."""
    means = weights.drop("feature").mean_horizontal()
    threshold = sdmr_threshold(means.to_numpy())
    return threshold, weights["feature"].filter(means > threshold).to_list()
