"""The words in which every method answers."""

import polars as pl

from oddflow.tables.encoding.labels import NORMAL, UNKNOWN

FIELDS = "row", "verdict", "is_attack", "score", "reason"


def reason(*, contrast: pl.Expr, normal_row: pl.Expr, vote: pl.Expr | None = None) -> pl.Expr:
    """Join the evidence for each `verdict`, the stronger first. A null sentence is passed over."""
    verdict = pl.col("verdict")
    sentences = (
        pl.when(verdict == NORMAL).then(pl.lit("Within the range of normal traffic.")),
        pl.when(verdict != UNKNOWN).then(vote),
        pl.when(verdict != NORMAL).then(contrast),
        pl.when(verdict == UNKNOWN).then(vote),
        pl.format("The nearest normal row is training row {}.", normal_row),
    )
    return pl.concat_str(sentences, separator=" ", ignore_nulls=True)


def vote_text(attack_share: pl.Expr) -> pl.Expr:
    """Word the attacks' share of a vote, with no full stop."""
    return pl.format("Attacks have {}% of the vote", (100 * attack_share).round().cast(pl.Int64))
