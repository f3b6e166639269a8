"""SDMR: feature selection by the standard deviation of the mean of seven weights."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.kernels.parallel import thread_count
from oddflow.readers.text.frames import select_columns
from oddflow.tables.encoding.categories import TextColumn
from oddflow.tables.encoding.encoder import Encoder
from oddflow.tables.estimators.inputs.classes import check_several_classes, number_classes
from oddflow.tables.estimators.inputs.frames import frame_of
from oddflow.tables.estimators.inputs.validation import check_choice, check_whole
from oddflow.tables.scoring.relevance import feature_weights, rescale, sdmr_threshold

# More rows than this barely move the forest's importances.
_FOREST_ROWS = 10_000
_FOREST_ROWS_OF_A_RARE_CLASS = 200
_ROWS_WORTH_A_THREAD = 5_000
_MIX = np.uint64(0x9E3779B97F4A7C15)


class SDMR(SelectorMixin, BaseEstimator):
    """Keep the columns whose mean weight exceeds the standard deviation of all the means.

    The seven weights are information gain, gain ratio, correlation, chi-squared, Gini index,
    uncertainty and tree importance, each rescaled to run from 0 to 1 across the columns. Tree
    importance is that of scikit-learn's forest on up to 10,000 rows, in place of RapidMiner's.

    Takes a Polars or pandas frame, with text columns and missing cells, or an array. `transform`
    gives back the kept columns in the same kind of container.

    Parameters
    ----------
    nominal_correlation : {"ratio", "codes"}, default="ratio"
        How text is correlated with the class. "ratio" is the correlation ratio (Cramér's V for many
        classes). "codes" numbers the values as they first appear, as the paper did, and so depends
        on the order of the rows.
    text : {"codes", "keep"}, default="codes"
        Whether `transform` numbers text, as a scaler needs, or leaves it. A value gets the number
        that it was weighed under, and a new one the next.
    n_estimators : int, default=30
        Trees in the forest.
    random_state : int, RandomState or None, default=0
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    weights_ : polars.DataFrame
        A row for each column: `feature`, the seven weights, their `mean`, and `selected`.
    threshold_ : float

    Examples
    --------
    >>> flows = pl.DataFrame({"state": ["SF", "SF", "S0", "S0"], "ttl": [64, 32, 64, 32]})
    >>> SDMR().fit(flows, [0, 0, 1, 1]).transform(flows).columns
    ['state']
    """

    def __init__(
        self,
        *,
        nominal_correlation: str = "ratio",
        text: str = "codes",
        n_estimators: int = 30,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.nominal_correlation = nominal_correlation
        self.text = text
        self.n_estimators = n_estimators
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Weigh the columns, and choose among them."""
        check_choice("nominal_correlation", self.nominal_correlation, ("ratio", "codes"))
        check_choice("text", self.text, ("codes", "keep"))
        check_whole("n_estimators", self.n_estimators)
        frame = frame_of(self, X, reset=True)
        classes, codes = number_classes(y, frame.height)
        check_several_classes(self, classes)
        self.encoder_ = self._fit_encoder(frame)
        weights = {name: rescale(raw) for name, raw in self._weigh(frame, codes).items()}
        means = np.mean(list(weights.values()), axis=0)
        self.threshold_ = sdmr_threshold(means)
        self.weights_ = pl.DataFrame(
            {
                "feature": frame.columns,
                **weights,
                "mean": means,
                "selected": means > self.threshold_,
            }
        )
        return self

    def transform(self, X: Any) -> Any:
        """Keep the chosen columns. A frame stays a frame, and is matched by name."""
        kept = self.get_support(indices=True)
        frame = frame_of(self, X, reset=False)
        encoder = Encoder(tuple(self.encoder_.columns[place] for place in kept))
        is_text = [isinstance(column, TextColumn) for column in encoder.columns]
        numbered = np.flatnonzero(is_text).tolist() if self.text == "codes" else []
        cells = encoder.cells(frame) if numbered else np.empty(0)
        if isinstance(X, pl.DataFrame | pl.LazyFrame):
            frame = frame[:, kept]
            return frame.with_columns(pl.Series(frame.columns[n], cells[:, n]) for n in numbered)
        if not hasattr(X, "iloc"):
            dtype = object if pl.String in frame.dtypes else None
            return cells if numbered else np.asarray(X, dtype=dtype)[:, kept]
        by_name = hasattr(self, "feature_names_in_")
        chosen = X.iloc[:, _places(X, self.feature_names_in_[kept]) if by_name else kept].copy()
        for place in numbered:
            chosen.isetitem(place, cells[:, place])
        return chosen

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.weights_["selected"].to_numpy()

    def _fit_encoder(self, frame: pl.DataFrame) -> Encoder:
        encoder = Encoder.fit(frame, scaling="none", text="codes")
        if self.nominal_correlation == "codes":
            return encoder
        return Encoder(
            tuple(
                replace(column, categories=tuple(sorted(column.categories)))
                if isinstance(column, TextColumn)
                else column
                for column in encoder.columns
            )
        )

    def _weigh(self, frame: pl.DataFrame, codes: Ints) -> dict[str, Floats]:
        by_appearance = self.nominal_correlation == "codes"
        columns = list(self.encoder_.cells(frame).T)
        nominal = [isinstance(column, TextColumn) for column in self.encoder_.columns]
        weights = feature_weights(columns, codes, nominal=nominal, correlate_codes=by_appearance)
        return weights | {"tree_importance": self._tree_importance(columns, codes)}

    def _tree_importance(self, columns: list[Floats], codes: Ints) -> Floats:
        random = check_random_state(self.random_state)
        rows = _sample_by_content(columns, codes, random)
        # Trees heed only the order of values, and ranks survive their rounding to float32.
        ranks = np.column_stack(
            [np.unique(column[rows], return_inverse=True)[1] for column in columns]
        )
        forest = RandomForestClassifier(
            self.n_estimators,
            criterion="entropy",
            random_state=random,
            n_jobs=thread_count(self.n_jobs) if len(rows) > _ROWS_WORTH_A_THREAD else 1,
        )
        importances: Floats = forest.fit(ranks, codes[rows]).feature_importances_
        return importances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _places(frame: Any, names: Array) -> list[int]:
    """Find named columns in a pandas frame, by the rule that matches any frame's."""
    numbered = pl.DataFrame({str(name): [place] for place, name in enumerate(frame.columns)})
    return list(select_columns(numbered, list(names)).row(0))


def _sample_by_content(columns: list[Floats], codes: Ints, random: Any) -> Ints:
    """Draw rows, with some of every class. The draw goes by their values, and not their places."""
    keys = np.zeros(len(codes), np.uint64)
    for column in (*columns, codes.astype(np.float64)):
        keys = (keys ^ keys >> 32 ^ column.view(np.uint64)) * _MIX
    drawn: Ints = keys.argsort()[random.permutation(len(keys))]
    is_kept, drawn_codes = np.arange(len(drawn)) < _FOREST_ROWS, codes[drawn]
    for code in np.unique(codes):
        is_kept[np.flatnonzero(drawn_codes == code)[:_FOREST_ROWS_OF_A_RARE_CLASS]] = True
    return drawn[is_kept]
