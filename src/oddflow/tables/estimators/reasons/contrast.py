"""Says how a row differs from its neighbours, in the user's own columns and units."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array, Floats, Ints
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.neighbors.search import Search
from oddflow.readers.text.frames import select_columns
from oddflow.tables.encoding.categories import TextColumn
from oddflow.tables.encoding.encoder import Column, Encoder
from oddflow.tables.scoring.distance_by_column import distance_by_column

MOST_COLUMNS = 3
LEAST_SHARE = 0.1  # of the distance, for any column but the first to be named
_LONGEST_VALUE = 40

# One column of one row: its share of the distance, and what the neighbours hold there.
_FINDING = np.dtype(
    [
        ("column", np.int64),
        ("share", np.float64),
        ("value", np.float64),
        ("low", np.float64),
        ("high", np.float64),
        ("mean", np.float64),
        ("has_gaps", np.bool_),
        ("n_rows", np.int64),
        ("example", np.int64),  # The nearest row that differs from the query there.
    ]
)


@dataclass(frozen=True)
class Contrast:
    """Compares queries with the normal `rows`, from which `encoder` made `index`."""

    encoder: Encoder
    index: NeighborIndex
    rows: pl.DataFrame

    def describe(self, search: Search, queries: Floats, frame: pl.DataFrame) -> pl.DataFrame:
        """Give each query's leading `columns`, their `shares` of its distance, and both as `text`.

        The text is null for a row that equals its neighbours.
        """
        cells = self.encoder.cells(frame)
        findings = search.map(lambda found: self._find(found, queries, cells))
        # Rows that are encoded alike share their findings, but each shows its own values.
        findings["value"] = np.take_along_axis(cells, findings["column"], axis=1)
        row, rank = np.indices(findings.shape).reshape(2, -1)
        named = np.where(rank, LEAST_SHARE, 0) < findings["share"].ravel()
        clauses = self._clauses(findings.ravel()[named], row[named], rank[named], frame)
        by_row = clauses.group_by("row").agg(columns="name", shares="share", text="text")
        return (
            pl.DataFrame({"row": np.arange(frame.height)})
            .join(by_row, on="row", how="left", maintain_order="left")
            .select(pl.col("columns", "shares").fill_null([]), pl.col("text").list.join(" "))
        )

    @cached_property
    def _cells(self) -> Floats:
        return self.encoder.cells(self.rows)

    @cached_property
    def _facts(self) -> pl.DataFrame:
        return pl.DataFrame([_facts_of(column) for column in self.encoder.columns])

    def _find(self, found: Neighborhoods, queries: Floats, cells: Floats) -> Array:
        starts = np.searchsorted(self.encoder.sources, np.arange(len(self.encoder.columns)))
        parts = np.add.reduceat(distance_by_column(found, self.index, queries), starts, axis=1)
        columns = np.argsort(-parts, axis=1, kind="stable")[:, :MOST_COLUMNS]
        neighbors, firsts = self.index.first_row[found.points], found.offsets[:-1]
        held = self._cells[neighbors[:, None], columns[found.owners]]
        total = np.maximum(parts.sum(axis=1, keepdims=True), np.finfo(np.float64).tiny)
        findings = np.empty(columns.shape, _FINDING)
        findings["column"] = columns
        findings["share"] = np.take_along_axis(parts, columns, axis=1) / total
        findings["low"] = np.fmin.reduceat(held, firsts)
        findings["high"] = np.fmax.reduceat(held, firsts)
        with np.errstate(over="ignore"):
            findings["mean"] = found.mean(held)
        findings["has_gaps"] = np.logical_or.reduceat(np.isnan(held), firsts)
        findings["n_rows"] = found.sum(found.counts)[:, None]
        # A column on which no neighbour differs has no share, so its example is never shown.
        own, entries = cells[found.rows[:, None], columns], np.arange(len(held))[:, None]
        differing = np.where(held != own[found.owners], entries, entries[-1:])
        findings["example"] = neighbors[np.minimum.reduceat(differing, firsts)]
        return findings

    def _clauses(self, findings: Array, row: Ints, rank: Ints, frame: pl.DataFrame) -> pl.DataFrame:
        column = findings["column"]
        table = self._facts[column].with_columns(
            *pl.from_numpy(findings),
            row=row,
            rank=rank,
            own_text=self._text_at(frame, row, column),
            their_text=self._text_at(self.rows, findings["example"], column),
        )
        table = table.with_columns(_written(table.select("value", "low", "high", "mean")))
        return table.select("row", "name", "share", text=_clause())

    def _text_at(self, frame: pl.DataFrame, rows: Ints, columns: Ints) -> pl.Series:
        """Pick one cell for each row and column given, as the user spelt it; null for a number."""
        is_text = np.array([isinstance(column, TextColumn) for column in self.encoder.columns])
        texts = select_columns(frame, np.array(self.encoder.names)[is_text].tolist())
        stacked = pl.concat([pl.Series([None], dtype=pl.String), *texts.cast(pl.String)])
        places = 1 + (is_text.cumsum()[columns] - 1) * frame.height + rows
        return stacked.gather(places * is_text[columns]).str.strip_chars().replace("", None)


def _facts_of(column: Column) -> dict[str, object]:
    text = column if isinstance(column, TextColumn) else None
    return {
        "name": column.name,
        "constant": column.constant,
        "is_text": text is not None,
        "other_code": len(text.categories) if text else -1,
        "complete": bool(text and text.complete),
    }


def _clause() -> pl.Expr:
    """Word a finding as "logins is 5; its 17 nearest normal rows all have 0."."""
    own = pl.when("is_text").then(_shortened(pl.col("own_text"))).otherwise("value_text")
    is_unseen = pl.col("complete") & (pl.col("value") == pl.col("other_code"))
    remark = (
        pl.when("constant")
        .then(pl.lit(" (it never varied among normal rows)"))
        .when(is_unseen)
        .then(pl.lit(" (never seen among normal rows)"))
    )
    first = pl.format("its {} nearest normal rows", "n_rows")
    return pl.format(
        "{} is {}{}; {} {}.",
        pl.col("name").str.strip_chars(),
        own.fill_null("missing"),
        remark.fill_null(""),
        pl.when(pl.col("rank") == 0).then(first).otherwise(pl.lit("they")),
        pl.when("is_text").then(_their_text()).otherwise(_their_numbers()).fill_null("all lack it"),
    )


def _their_text() -> pl.Expr:
    """Say what the neighbours hold in a column of text; null if it is nothing."""
    low, example = pl.col("low"), _shortened(pl.col("their_text"))
    such_as = (", such as " + example).fill_null(" or nothing")
    return (
        pl.when(low != pl.col("high"))
        .then("have various values" + such_as)
        .when(low == pl.col("other_code"))
        .then("have rare values" + such_as)
        .otherwise("all have " + example)
    )


def _their_numbers() -> pl.Expr:
    """Say what the neighbours hold in a column of numbers; null if it is nothing."""
    varies, has_gaps = pl.col("low") != pl.col("high"), pl.col("has_gaps")
    is_inside = pl.col("value").is_between("low", "high") & pl.col("mean").is_finite()
    return pl.concat_str(
        pl.when(varies | has_gaps).then(pl.lit("have ")).otherwise(pl.lit("all have ")),
        "low_text",
        pl.when(varies).then(" to " + pl.col("high_text")).otherwise(pl.lit("")),
        pl.when(has_gaps)
        .then(pl.lit(" or nothing"))
        .when(varies & is_inside)
        .then(", averaging " + pl.col("mean_text"))
        .otherwise(pl.lit("")),
    )


def _written(exact: pl.DataFrame) -> pl.DataFrame:
    """Write numbers rounded, unless two in a row that differ would then look alike."""
    number = pl.all()
    rounded = exact.select(
        pl.when(number.abs() < 1e5).then(number.round_sig_figs(5)).otherwise(number.round())
    )
    misleads = pl.any_horizontal(
        (exact[one] != exact[other]) & (rounded[one] == rounded[other])
        for one, other in combinations(("value", "low", "high"), 2)
    )
    shown = rounded.select(
        pl.when(misleads).then(cells).otherwise(cells.name).alias(f"{cells.name}_text")
        for cells in exact
    )
    return shown.select(number.fill_nan(None).cast(pl.String).str.strip_suffix(".0"))


def _shortened(text: pl.Expr) -> pl.Expr:
    is_long = text.str.len_chars() > _LONGEST_VALUE
    return pl.when(is_long).then(text.str.head(_LONGEST_VALUE) + "...").otherwise(text)
