"""Find a table's labels, and set them apart from its features."""

import logging
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.text.delimited import simplify
from oddflow.readers.text.times import TimeParser
from oddflow.tables.encoding.labels import LABEL_NAMES, NORMAL_WORDS, spelling
from oddflow.tables.encoding.labels import NORMAL as NORMAL
from oddflow.tables.reading.known_datasets import KDD_FAMILIES
from oddflow.tables.reading.leaky_columns import timestamps, why_left_out

logger = logging.getLogger("oddflow")

# These names count only if the column's values look like labels.
_VAGUE_NAMES = ("type", "category", "subcategory", "family", "result", "verdict", "status")
# Such a name is not enough to choose a column, but is a reason to look at it.
_LABEL_LIKE = re.compile(
    "label|attack|anomal|intrusion|malicious|malware|threat|truth|^class|^ytrue"
)
_MOST_CODES = 50
_PLACEHOLDERS = ("none", "-", "(empty)")
_NEGATIVES = ("0", "false", "no", "good", "clean", *_PLACEHOLDERS)
_SAMPLE = 1000


@dataclass(frozen=True)
class Labeled:
    """A table split into what to learn from and what to predict."""

    features: pl.DataFrame
    labels: pl.Series | None  # "normal" or an attack's name. None if the table has no labels.
    label_column: str | None
    name_column: str | None  # A second column, from which the attacks' names were taken.
    normal: str | None  # The file's own spelling.
    left_out: dict[str, str]  # Each column that is not a feature, with the reason.

    @property
    def is_attack(self) -> pl.Series | None:
        return None if self.labels is None else self.labels != NORMAL

    def log_choices(self) -> None:
        """Say what was taken as the label, and what was left out."""
        if self.label_column is None:
            logger.info(
                "No label column: every row is taken as normal. "
                "If there is one, name it with --label."
            )
        else:
            names = f" Attack names: {self.name_column}." if self.name_column else ""
            logger.info("Label: %s, where %r is normal.%s", self.label_column, self.normal, names)
        if left_out := [f"{name} ({why})" for name, why in self.left_out.items()]:
            logger.info("Left out: %s.", ", ".join(left_out))


def split_labels(
    table: pl.DataFrame,
    *,
    label: str | None = None,
    normal: str | None = None,
    keep: Collection[str] = (),
    drop: Collection[str] = (),
) -> Labeled:
    """Split a table into features and labels.

    Parameters
    ----------
    label, normal : str, optional
        The label column and its value for normal rows. Both are found if there is no doubt.
    keep, drop : collection of str
        Columns to use although they would be left out, and the reverse.

    Examples
    --------
    >>> table = pl.DataFrame({"id": [1, 2], "bytes": [9, 4], "Label": ["BENIGN", "DDoS"]})
    >>> found = split_labels(table)
    >>> found.labels.to_list(), found.left_out
    (['normal', 'DDoS'], {'id': 'row number'})
    """
    kept, dropped = ({_resolve(table, name) for name in names} for names in (keep, drop))
    candidates = [name for name in _label_columns(table) if name not in kept]
    column = (
        _resolve(table, label)
        if label
        else _choose_label(table, candidates, kept | dropped, normal)
    )
    others = [name for name in candidates if name != column]
    labels = name_column = None
    if column:
        labels, normal = _read_labels(table[column], normal)
        rest = (other for other in table if other.name not in {column, *others, *kept})
        others += [other.name for other in rest if _repeats(other, table[column], labels)]
        labels, name_column = _with_attack_names(labels, table.select(others))
    reasons = {name: why_left_out(table, name) for name in table.columns if name != column}
    reasons |= dict.fromkeys(others, "second copy of the label") | dict.fromkeys(
        dropped, "as asked"
    )
    left_out = {name: why for name, why in reasons.items() if why and name not in kept | {column}}
    features = table[[name for name in table.columns if name != column and name not in left_out]]
    if not features.width:
        raise OddflowError("the table has no columns left to learn from.")
    return Labeled(features, labels, column, name_column, normal, left_out)


def split_like(
    table: pl.DataFrame, like: Labeled, *, label: str | None = None, normal: str | None = None
) -> Labeled:
    """Look for labels where another table had them. If they are not there, find them afresh."""
    if like.label_column is not None and like.label_column in table:
        label = like.label_column
    keep = [name for name in like.features.columns if name in table and name != label]
    with suppress(OddflowError):
        return split_labels(table, label=label, normal=normal, keep=keep)
    # In a table of attacks alone, only the other can say which value would be normal.
    return split_labels(table, label=label, normal=normal or like.normal, keep=keep)


def attack_family(name: str) -> str:
    """Give the family of a KDD attack. Any other label is a family of its own.

    >>> attack_family("neptune"), attack_family("Exploits")
    ('DoS', 'Exploits')
    """
    return KDD_FAMILIES.get(name, name)


def time_order(
    table: pl.DataFrame, *, column: str | None = None, day_first: bool | None = None
) -> pl.Series | None:
    """Give `column`, or else the table's timestamps, as times. None means that it has none."""
    if (cells := table[_resolve(table, column)] if column else timestamps(table)) is None:
        return None
    is_cic = "flowduration" in map(simplify, table.columns)
    times = TimeParser(day_first=day_first).read(cells, usual_order="dmY" if is_cic else None)
    if times.has_nulls():
        row = times.is_null().arg_true()[0]
        raise OddflowError(
            f"row {row} (counting from 0): {cells.name} is {cells[row]!r}, expected a time."
        )
    return times.alias(cells.name)


def _resolve(table: pl.DataFrame, name: str) -> str:
    """Find a column by a name that may have been retyped."""
    alike = [column for column in table.columns if simplify(column) == simplify(name)]
    if name in table.columns or len(alike) == 1:
        return name if name in table.columns else alike[0]
    near = get_close_matches(name, table.columns, n=3) or table.columns[-3:]
    raise OddflowError(f"the table has no column {name!r}. It has {_listed(near)}, among others.")


def _listed(values: Collection[str]) -> str:
    shown = ", ".join(repr(value[:40]) for value in list(values)[:8])
    return shown + (", ..." if len(values) > 8 else "")


def _spelled(cells: pl.Series) -> pl.Series:
    """Give labels as tidy text: no dot at the end as in KDD Cup 99, no garbled dash as in CIC."""
    distinct = cells.unique().drop_nulls()
    text = distinct.cast(pl.String).str.replace(r"\.0?$", "")
    text = text.str.replace_all(" (?:[\ufffd\x96\u2013]*|\xef\xbf\xbd) ", " - ").str.strip_chars()
    return cells.replace_strict(distinct, text, default=None, return_dtype=pl.String)


def _values(cells: pl.Series) -> list[str]:
    return sorted(_spelled(cells.unique().drop_nulls()).unique())


def _says_normal(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return False
    return any(
        simplify(value) in NORMAL_WORDS for value in cells.unique().drop_nulls().head(_SAMPLE)
    )


def _may_be_label(cells: pl.Series) -> bool:
    is_named = _LABEL_LIKE.search(simplify(cells.name))
    return bool(is_named and 1 < cells.n_unique() <= _MOST_CODES) or _says_normal(cells)


def _label_columns(table: pl.DataFrame) -> list[str]:
    by_name = [(simplify(name), name) for name in table.columns]
    named = [name for wanted in LABEL_NAMES for simple, name in by_name if simple == wanted]
    named = [
        name
        for name in named
        if table[name].dtype == pl.String or table[name].n_unique() <= _MOST_CODES
    ]
    # With no better sign, the last column is the label if "normal" is among its values.
    vague = [name for simple, name in by_name if simple in _VAGUE_NAMES] + table.columns[-1:]
    return list(dict.fromkeys(named + [name for name in vague if _says_normal(table[name])]))


def _choose_label(
    table: pl.DataFrame, candidates: list[str], ruled_out: Collection[str], normal: str | None
) -> str | None:
    candidates = [name for name in candidates if name not in ruled_out]
    if not candidates:
        rest = (column for column in table if column.name not in ruled_out)
        if suspects := [column.name for column in rest if _may_be_label(column)]:
            raise OddflowError(
                f"cannot tell which column is the label (perhaps {_listed(suspects)}). Name it "
                "with --label. If there is none, pass those columns to --keep or --drop."
            )
        if normal is not None:
            raise OddflowError("cannot tell which column is the label. Name it with --label.")
        return None
    normals = {name: _normal_values(table[name], normal) for name in candidates}
    usable = [name for name in candidates if normals[name]]
    # A column of attack names is often blank for some attacks as well as for normal rows.
    firm = [
        name
        for name in usable
        if not table[name].has_nulls() and normals[name][0].casefold() not in _PLACEHOLDERS
    ]
    usable = firm or usable or candidates[:1]
    verdicts = [_read_labels(table[name], normal)[0] == NORMAL for name in usable]
    if any((verdict != verdicts[0]).any() for verdict in verdicts):
        raise OddflowError(
            f"columns {_listed(usable)} all look like the label, and they disagree. "
            "Name the right one with --label."
        )
    return usable[0]


def _normal_values(cells: pl.Series, normal: str | None) -> list[str]:
    values = _values(cells)
    if normal is not None:
        wanted = _values(pl.Series([normal]))[0].casefold()
        found = [value for value in values if value.casefold() == wanted]
        # A test table may hold attacks only. Any other value that is absent is likely a slip.
        in_words = wanted in NORMAL_WORDS and cells.dtype == pl.String and not _says_normal(cells)
        return found or ([normal] if in_words or (wanted, values) == ("0", ["1"]) else [])
    if found := [value for value in values if simplify(value) in NORMAL_WORDS]:
        return found
    # Zero means normal among 0 and 1, but among other codes it may be any class.
    if cells.dtype.is_numeric() and not set(values) <= {"0", "1"}:
        return []
    return [value for value in values if value.casefold() in _NEGATIVES]


def _read_labels(cells: pl.Series, normal: str | None) -> tuple[pl.Series, str]:
    if cells.has_nulls():
        raise OddflowError(
            f"row {cells.is_null().arg_true()[0]} (counting from 0) has no label in column "
            f"{cells.name!r}. Fill it in or remove the row, or name another column with --label."
        )
    values, normals = _values(cells), _normal_values(cells, normal)
    if not normals and normal is not None:
        raise OddflowError(
            f"no row has {normal!r} in column {cells.name!r}, which holds {_listed(values)}. "
            "Pass one of those to --normal, or name another column with --label."
        )
    if not normals and len(values) == 1:
        raise OddflowError(
            f"every value of {cells.name!r} is {_listed(values)}, so there are no normal rows to "
            "learn from. Add some, or pass that value to --normal if it means normal."
        )
    if not normals:
        raise OddflowError(
            f"cannot tell which value of {cells.name!r} is normal among {_listed(values)}. "
            "Name it with --normal, or name another column with --label."
        )
    names = dict.fromkeys(normals, NORMAL)
    attacks = [value for value in values if value not in names]
    if len(attacks) == 1 and attacks[0].casefold() in ("0", "1", "-1", "true", "false", "yes"):
        names[attacks[0]] = "attack"
    names |= {value: "labelled normal" for value in attacks if spelling(value) == NORMAL}
    return _spelled(cells).replace(names).alias("label"), normals[0]


def _with_attack_names(labels: pl.Series, others: pl.DataFrame) -> tuple[pl.Series, str | None]:
    """Take the attacks' names from another column, if the label only says attack or not."""
    attacks = labels != NORMAL
    if labels.filter(attacks).n_unique() != 1:
        return labels, None
    for column in others.select(pl.col(pl.String)):
        names = _spelled(column)
        usable = attacks & ~names.str.to_lowercase().is_in(
            [*NORMAL_WORDS, *_NEGATIVES, "true", "yes", "1"]
        )
        if usable.any():
            return names.zip_with(usable.fill_null(False), labels).alias("label"), column.name
    return labels, None


def _repeats(column: pl.Series, written: pl.Series, labels: pl.Series) -> bool:
    """Tell whether a column is the label over again, perhaps as codes or in other words."""
    if column.dtype == written.dtype == pl.String and column.equals(written):
        return True
    # Real evidence can part the classes too, so the name or the values must also suggest a label.
    if simplify(column.name) not in _VAGUE_NAMES and not _may_be_label(column):
        return False
    of_normal, of_attacks = column.filter(labels == NORMAL), column.filter(labels != NORMAL)
    is_shared = of_attacks.is_in(of_normal.head(1).implode(), nulls_equal=True).any()
    return of_normal.n_unique() == 1 and len(of_attacks) > 0 and not is_shared
