"""Lists with no header: one value a line, hosts files, and reports with defanged values."""

import polars as pl

from oddflow.triage.indicators.entries import Entries
from oddflow.triage.indicators.tables import VALUE_COLUMNS
from oddflow.triage.indicators.values import DEFANGED, classify

_TEXT = pl.col("text")
_NOTHING = r"^[\s,;|\"]*(?:[-=*_:|\s]*$|[#;!]|//|```|\[Adblock|sep=.$)"
_HEADING = rf"(?i)^\W*(?:{'|'.join(VALUE_COLUMNS)}|ip address)(?:e?s)?\W*$"
# A hosts file sends each name to an address that leads nowhere.
_SINK = r"^(?:0\.0\.0\.0|127\.[0-9.]+|0|::1?)[ \t]+"
_OWN_NAMES = r"^\S+\s+(?:localhost|local|broadcasthost|ip6-\S+|localhost\.localdomain)(?:\s|$)"
_FIRST_AND_LAST = r"^([0-9.]+\.0+)[\t,; ]+([0-9.]+\.255)\b"  # A range in two columns.
_CELL_EDGE = r"[\t,;|]|: | - "


def read_free_text(lines: pl.Series) -> Entries:
    """Take the indicators from lines of any shape."""
    rows = lines.to_frame("text").with_row_index("place").with_columns(_TEXT.str.strip_chars())
    if rows["text"].str.contains(_SINK).any():
        rows = rows.filter(~_TEXT.str.contains(_OWN_NAMES)).with_columns(
            _TEXT.str.replace(_SINK, "")
        )
    rows = rows.filter(~_TEXT.str.contains(_NOTHING))
    is_one_word = rows["text"].str.contains(r"^[^\s,;|]*$|^[a-zA-Z]+://[^\s/,;]*/[^\s:]*$")
    words = classify(rows.filter(is_one_word))
    sentences = _from_sentences(rows.filter(~is_one_word))
    found = pl.concat([words, sentences], how="diagonal")
    if found["type"].has_nulls():
        found = found.filter(pl.col("type").is_not_null() | ~_TEXT.str.contains(_HEADING))
    return Entries(found)


def _from_sentences(rows: pl.DataFrame) -> pl.DataFrame:
    """Find the values in lines of several words. A line with none comes back with no type.

    Prose also names innocent sites and files. So a value must be defanged, open the line, or have
    a cell or the line to itself with other values.
    """
    body, comment = _split_comment(rows["text"])
    body = body.str.replace_all(r"(?i) (\[\.\]|[\[(]dot[\])]) ", "[.]")
    body = body.str.replace(r"^(?:[-*\u2022]|[0-9]+[.)])\s+", "").str.replace(
        r"^([0-9.]+) ?- ?([0-9.]+)$", "$1-$2"
    )
    body = body.str.replace(_FIRST_AND_LAST, "$1-$2")
    lines = rows.with_columns(body=body, comment=comment)
    cells = (
        lines.select(
            "place",
            is_prose=pl.col("body").str.contains(r"\s\S+\s.*[.:]$"),
            text=pl.col("body").str.replace_all(_CELL_EDGE, "\n").str.split("\n"),
        )
        .explode("text")
        .with_row_index("cell")
    )
    words = cells.with_columns(_TEXT.str.extract_all(r"\S+")).explode("text").drop_nulls("text")
    words = classify(words.with_row_index("word")).sort("word")
    is_value = pl.col("type").is_not_null()
    opens = is_value.cum_min().over("place")
    # A link after another value is most often the reference for it.
    is_reference = (
        (pl.col("type") == "url")
        & (pl.col("type").drop_nulls().first().over("place") != "url")
        & ~is_value.all().over("place")
    )
    stands_apart = (opens | is_value.all().over("cell")) & ~pl.col("is_prose") & ~is_reference
    words = words.with_columns(taken=is_value & (_TEXT.str.contains(DEFANGED) | stands_apart))
    rest = (
        words.filter(~pl.col("taken"), ~pl.col("is_prose"))
        .group_by("place")
        .agg(rest=_TEXT.str.join(" "))
    )
    labels = lines.join(rest, "place", "left").select("place", label=pl.coalesce("comment", "rest"))
    taken = words.filter("taken").join(labels, "place").drop("word", "cell", "is_prose", "taken")
    return pl.concat([taken, rows.join(taken, "place", "anti")], how="diagonal")


def _split_comment(lines: pl.Series) -> tuple[pl.Series, pl.Series]:
    body, comment = lines.str.replace(r"\s+(?:#|;|//)\s*", "\n").str.splitn("\n", 2).struct.unnest()
    return body, comment
