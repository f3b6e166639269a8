"""Says how a row differs from its neighbours, in the user's own columns and units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from oddflow.encoding.categories import TextColumn
from oddflow.encoding.encoder import Column, Encoder
from oddflow.encoding.frames import select_columns
from oddflow.neighbors.arrays import Array, Floats, Ints
from oddflow.neighbors.index import NeighborIndex
from oddflow.neighbors.neighborhoods import Neighborhoods
from oddflow.neighbors.search import Search
from oddflow.scoring.departure import departures

MOST_COLUMNS = 3
LEAST_SHARE = 0.1  # of the departure, for any column but the first to be named
_LONGEST_VALUE = 40

# One column of one row: its share of the departure, and what the neighbours hold there.
_FINDING = np.dtype(
    [
        ("column", np.int64),
        ("share", np.float64),
        ("low", np.float64),
        ("high", np.float64),
        ("mean", np.float64),
        ("has_gaps", np.bool_),
        ("n_rows", np.int64),
        ("nearest", np.int64),
    ]
)


@dataclass(frozen=True)
class Contrast:
    """Compares queries with `rows`, from which `encoder` made `index`, and calls those `noun`."""

    encoder: Encoder
    index: NeighborIndex
    rows: pl.DataFrame
    noun: str = "normal rows"

    def describe(self, search: Search, queries: Floats, frame: pl.DataFrame) -> pl.DataFrame:
        """Give each query's leading `columns`, their `shares` of its departure, and both as `text`.

        The text is null for a row that equals its neighbours.
        """
        findings = search.map(lambda found: self._find(found, queries))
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

    def _find(self, found: Neighborhoods, queries: Floats) -> Array:
        starts = np.searchsorted(self.encoder.sources, np.arange(len(self.encoder.columns)))
        parts = np.add.reduceat(departures(found, self.index, queries), starts, axis=1)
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
        findings["nearest"] = neighbors[firsts, None]
        return findings

    def _clauses(self, findings: Array, row: Ints, rank: Ints, frame: pl.DataFrame) -> pl.DataFrame:
        column = findings["column"]
        facts = pl.DataFrame([_facts_of(each) for each in self.encoder.columns])[column]
        return facts.with_columns(
            **{name: pl.Series(findings[name]) for name in _FINDING.names or ()},
            row=row,
            rank=rank,
            value=self.encoder.cells(frame)[row, column],
            own_text=self._text_at(frame, row, column),
            their_text=self._text_at(self.rows, findings["nearest"], column),
        ).select("row", "name", "share", text=_clause(self.noun))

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


def _clause(noun: str) -> pl.Expr:
    """Word a finding as "logins is 5; its 17 nearest normal rows all have 0."."""
    is_text, value, low, high = map(pl.col, ("is_text", "value", "low", "high"))
    own = pl.when(is_text).then(_shortened(pl.col("own_text"))).otherwise(_number(value))
    theirs = pl.when(is_text).then(_shortened(pl.col("their_text"))).otherwise(_number(low))
    is_unseen = pl.col("complete") & (value == pl.col("other_code"))
    remark = (
        pl.when("constant")
        .then(pl.lit(f" (it never varied among {noun})"))
        .when(is_unseen)
        .then(pl.lit(f" (never seen among {noun})"))
    )
    example = pl.when(own.ne_missing(theirs)).then(", such as " + theirs)
    held = (
        pl.when(is_text & ((low != high) | (low == pl.col("other_code"))))
        .then("have various values" + example.fill_null(""))
        .when(theirs.is_null())
        .then(pl.lit("all lack it"))
        .when((low != high) & value.is_between(low, high) & pl.col("mean").is_finite())
        .then(pl.format("average {}", _number(pl.col("mean"))))
        .when(low != high)
        .then(pl.format("have {} to {}", theirs, _number(high)))
        .when("has_gaps")
        .then(pl.format("have {} or nothing", theirs))
        .otherwise(pl.format("all have {}", theirs))
    )
    first = pl.format("its {} nearest ", "n_rows") + pl.lit(noun)
    subject = pl.when(pl.col("rank") == 0).then(first).otherwise(pl.lit("they"))
    name = pl.col("name").str.strip_chars()
    return pl.format(
        "{} is {}{}; {} {}.", name, own.fill_null("missing"), remark.fill_null(""), subject, held
    )


def _number(value: pl.Expr) -> pl.Expr:
    rounded = pl.when(value.abs() < 1e5).then(value.round_sig_figs(5)).otherwise(value.round())
    return rounded.fill_nan(None).cast(pl.String).str.strip_suffix(".0")


def _shortened(text: pl.Expr) -> pl.Expr:
    is_long = text.str.len_chars() > _LONGEST_VALUE
    return pl.when(is_long).then(text.str.head(_LONGEST_VALUE) + "...").otherwise(text)
