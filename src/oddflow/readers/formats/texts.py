"""Values that whoever sent the traffic wrote: names, URLs and lists. All are bounded in length."""

from collections.abc import Callable
from typing import cast

import polars as pl

from oddflow.readers.formats.values import ADDRESS, ValueType
from oddflow.readers.text.numbers import MISSING

MAX_NAME = 255  # The longest that DNS can carry.
MAX_TEXT = 512
MAX_ANSWERS = 100

MISSING_TEXTS = sorted({*MISSING, *map(str.upper, MISSING), *map(str.title, MISSING)})
_LONGEST_MISSING = max(map(len, MISSING))
_MIN_REPEATS = 8
_SCHEME = "[A-Za-z][A-Za-z0-9+]*://"
_LIST = pl.List(pl.String())
_LONG_IPV6 = r"^[0-9a-f]{4}(:[0-9a-f]{4}){7}$"


def as_text(cells: pl.Series) -> pl.Series:
    return cells.list.join(",") if cells.dtype == _LIST else cells.cast(pl.String)


def without_missing(cells: pl.Series) -> pl.Series:
    if not (cells.str.len_bytes() <= _LONGEST_MISSING).any():
        return cells
    return _keep(cells, ~cells.is_in(MISSING_TEXTS))


def _keep(cells: pl.Series, wanted: pl.Series) -> pl.Series:
    return cells if wanted.all() else cells.zip_with(wanted, cells.clear(1))


def _text(cells: pl.Series, _: str | None = None, longest: int = MAX_TEXT) -> pl.Series:
    cells = as_text(cells).str.strip_chars()
    if (cells.str.len_bytes() > longest).any():
        cells = cells.str.slice(0, longest)
    return without_missing(cells)


def _name(cells: pl.Series, _: str | None = None) -> pl.Series:
    return _text(as_text(cells).str.to_lowercase().str.strip_chars_end(". "), longest=MAX_NAME)


def _host(cells: pl.Series, _: str | None = None) -> pl.Series:
    """Read a name or an address, which may have a port or credentials.

    >>> _host(pl.Series(["A.ORG.:8080", "[2001:db8::1]:80", "2001:db8::1", "a:b@c"])).to_list()
    ['a.org', '2001:db8::1', '2001:db8::1', 'c']
    """
    cells = _text(cells)
    if (odd := cells.str.contains("[:@]")).any():
        bare = cells.filter(odd).str.replace("^.*@", "")
        bare = bare.str.replace(r"^\[(.*)\](:[0-9]*)?$|^([^:]*):[0-9]*$", "${1}${3}")
        cells = cells.clone().scatter(odd.arg_true(), bare)
    return _name(cells)


def _destination(cells: pl.Series, _: str | None) -> pl.Series:
    """Read the name in a flow's own row. Devices write the address there when they have none."""
    names = _host(_first(cells))
    return _keep(names, ~names.str.contains(r"^[0-9.]+$|:"))


def _authority(urls: pl.Series, _: str | None) -> pl.Series:
    """Give the ``host:port`` that a proxy was asked for, or null for a plain path.

    >>> _authority(pl.Series(["/a", "a.org:22", "http://me:secret@b.org/x?y"]), None).to_list()
    [None, 'a.org:22', 'b.org:80']
    """
    urls = without_missing(as_text(urls))
    found = urls.clear(len(urls))
    if not (odd := ~urls.str.starts_with("/")).any():
        return found
    parts = urls.filter(odd).str.extract_groups(
        rf"^({_SCHEME})?(?:[^/]*@)?([^/?#*]+?)(:[0-9]+)?(?:$|[/?#])"
    )
    scheme, host, port = parts.struct.unnest()
    usual = scheme.str.to_lowercase().replace_strict(
        {"http://": ":80", "https://": ":443"}, default=None, return_dtype=pl.String
    )
    return found.scatter(odd.arg_true(), _text(host + port.fill_null(usual).fill_null("")))


def _path(urls: pl.Series, _: str | None = None) -> pl.Series:
    """Give a URL's path, without what follows it or any credentials in it.

    >>> _path(pl.Series(["http://a:b@c/d?e", "/f;id=1", "/go/ftp://a:b@c", "a.org:22"])).to_list()
    ['/d', '/f', '/go/ftp://c', None]
    """
    urls = urls.cast(pl.String)
    if (odd := urls.str.contains("^[^/]|[?#;&@]")).any():
        paths = (
            urls.filter(odd).str.replace("^(?:[^/]*://)?[^/]*", "").str.replace("(?s)[?#;&].*", "")
        )
        urls = urls.clone().scatter(odd.arg_true(), paths.str.replace_all("[^/]*:[^/]*@", ""))
    return _text(urls)


def _first(cells: pl.Series, _: str | None = None) -> pl.Series:
    """Give the first word of a list, written as Zeek, JSON or Python would."""
    return _text(cells).str.extract(r"""[^\[\]"',; ]+""", 0)


def _answers(cells: pl.Series, _: str | None) -> pl.Series:
    """Read a list of texts, written as Zeek, JSON or Python would."""
    if cells.dtype != _LIST:
        cells = _text(cells, longest=MAX_ANSWERS * MAX_NAME)
        if cells.str.starts_with("[").any():
            cells = _text(cells.str.replace_all(r"""^\[|\]$|["']""", ""), longest=1 << 16)
        cells = cells.str.replace_all(", ", ",", literal=True).str.split(",")
    if (cells.list.len() > MAX_ANSWERS).any():
        cells = cells.list.head(MAX_ANSWERS)
    answer = pl.element().str.to_lowercase().str.strip_suffix(".").str.slice(0, MAX_NAME)
    return cells.list.eval(answer)


def _repeated(read: Callable[[pl.Series, str | None], pl.Series], dtype: pl.DataType) -> ValueType:
    """Make a type that is slow to read, and so reads each distinct text once where that pays."""

    def read_distinct(cells: pl.Series, _: str | None) -> pl.Series:
        if cells.dtype != pl.String or _MIN_REPEATS * cast(int, cells.approx_n_unique()) > len(
            cells
        ):
            return read(cells, None)
        distinct = cells.unique().drop_nulls()
        return read(distinct, None).gather(cells.cast(pl.Enum(distinct)).to_physical())

    return ValueType(None, dtype, read_distinct)


def values_of(keys: str) -> ValueType:
    """Make a type for the answers that lie under some keys, anywhere in a piece of JSON."""

    def read(cells: pl.Series, _: str | None) -> pl.Series:
        text = r'"(?:[^"\\]|\\.)*"'
        pairs = cells.cast(pl.String).str.extract_all(
            rf'"(?:{keys})": ?(?:{text}|\[{text}(?:, ?{text})*)'
        )
        items = pairs.list.eval(pl.element().str.replace(r'^"\w+": ?\[?', "")).list.join(",")
        answers = _answers(items.str.replace_all('"', "", literal=True), None)
        # Suricata writes every zero of an IPv6 address.
        distinct = answers.list.explode().unique()
        if len(long := distinct.filter(distinct.str.contains(_LONG_IPV6))):
            return answers.list.eval(pl.element().replace(long, ADDRESS.read(long, None)))
        return answers

    return ValueType(None, _LIST, read, pl.String())


TEXT = ValueType(None, pl.String(), _text)
NAME = _repeated(_name, pl.String())
METHOD = ValueType(None, pl.String(), lambda cells, _: _text(cells, longest=20).str.to_uppercase())
HOST = _repeated(_host, pl.String())
HOST_OF_URL = _repeated(lambda urls, _: _host(_authority(urls, None)), pl.String())
DESTINATION = _repeated(_destination, pl.String())
AUTHORITY = _repeated(_authority, pl.String())
PATH = _repeated(_path, pl.String())
FIRST = _repeated(_first, pl.String())
FIRST_ADDRESS = ValueType(
    ADDRESS.expected, pl.String(), lambda cells, _: ADDRESS.read(_first(cells), None)
)
ANSWERS = _repeated(_answers, _LIST)
PRESENT = ValueType(None, pl.Boolean(), lambda cells, _: _text(cells).is_not_null(), pl.String())
