"""What is known of a domain name without asking anyone: who registered it, and how popular it is.

The public suffix list and the lists of popular domains come with two packages, and are never
downloaded.
"""

import re
import threading
from collections.abc import Callable
from enum import IntEnum
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array

Loaded = TypeVar("Loaded")

ADDRESS_PATTERN = r"^[0-9.]+$|:"
LONGEST_TOP_LEVEL = 24  # Characters.

_TOP_LISTS = ("tranco10k", "cisco_top20k", "microsoft", "captive-portals")
_SHARED_LISTS = ("lots-project", "url-shortener", "public-ipfs-gateways")
_EXAMPLES = ["example.com", "example.net", "example.org"]  # Often looked up, and run no service.
_LABEL = r"(?!-)[a-z0-9_-]{1,63}"


class Popularity(IntEnum):
    UNLISTED = 0
    LISTED = 1  # Among the world's top million, or a popular site where anyone can publish.
    TOP = 2  # Among its top ten or twenty thousand.


def parse_domain(text: str) -> str | None:
    """Give a domain as logs spell it, or None if the text is not one.

    >>> parse_domain("*.Bücher.example."), parse_domain("10.0.0.1"), parse_domain("printer")
    ('xn--bcher-kva.example', None, None)
    """
    try:
        name = text.strip().removeprefix("*").strip(".").encode("idna").decode().lower()
    except UnicodeError:
        return None
    is_domain = len(name) <= 253 and re.fullmatch(rf"(?:{_LABEL}\.)+(?=[a-z]){_LABEL}", name)
    return name if is_domain else None


def is_public_suffix(name: str) -> bool:
    """Tell whether anyone may register under a name, as under co.uk or github.io."""
    return bool(_suffixes().is_public(name, accept_unknown=False))


def registered_domains(names: pl.Series) -> pl.Series:
    """Give the part of each name that one owner holds. An address stands for itself.

    >>> registered_domains(pl.Series(["a.b.bbc.co.uk", "me.github.io", "wpad"])).to_list()
    ['bbc.co.uk', 'me.github.io', None]
    """
    # Names differ mostly in their first label, so the list is asked about the rest.
    parents = names.str.splitn(".", 2).struct.field("field_1")
    distinct = parents.unique().drop_nulls()
    found = pl.Series([_domain_under(parent) for parent in distinct.to_list()], dtype=pl.String)
    domain, name = pl.col("domain"), pl.col("name")
    table = pl.DataFrame(
        {"name": names, "domain": parents.replace_strict(distinct, found, default=None)},
        {"name": pl.String, "domain": pl.String},
    )
    is_own = (domain == "") | name.str.contains(ADDRESS_PATTERN)
    return table.select(pl.when(is_own).then(name).otherwise(domain)).to_series()


def is_under(name: pl.Expr, domains: list[str]) -> pl.Expr:
    """Tell whether a name is one of the domains, or a subdomain with the same owner."""
    return name.map_batches(lambda names: _is_under(names, set(domains)), pl.Boolean)


def popularity(domains: pl.Series) -> pl.Series:
    """Give the `Popularity` of registered domains. Dynamic DNS has none to lend."""
    keys = domains.hash().to_numpy()
    distinct, places = np.unique(keys, return_inverse=True)
    levels = _has(_keys(*_TOP_LISTS), distinct) * np.uint8(Popularity.TOP)
    if not levels.all():
        levels = np.maximum(levels, _has(_keys("tranco"), distinct))
    levels = np.minimum(levels, Popularity.TOP - _has(_keys(*_SHARED_LISTS), distinct))
    levels *= ~_has(_keys("dynamic-dns"), distinct)
    levels *= ~np.isin(distinct, pl.Series(_EXAMPLES).hash().to_numpy())
    return pl.Series("popularity", levels[places], pl.UInt8)


def is_shared_host(names: pl.Series) -> pl.Series:
    """Tell where one bad page says nothing of the rest: popular sites, and those open to anyone."""
    domains = registered_domains(names)
    listed = _has(_keys(*_SHARED_LISTS), names.hash().to_numpy())
    listed |= _has(_keys(*_SHARED_LISTS), domains.hash().to_numpy())
    return pl.Series(listed) | (popularity(domains) == Popularity.TOP)


def is_dynamic_dns(domains: pl.Series) -> pl.Series:
    """Tell which registered domains are, or are under, a service that gives names to anyone."""
    parents = domains.str.splitn(".", 2).struct.field("field_1")
    found = (_has(_keys("dynamic-dns"), each.hash().to_numpy()) for each in (domains, parents))
    return pl.Series(np.logical_or(*found))


def surprisal(domains: pl.Series) -> pl.Series:
    """Give the bits a letter that each domain's own label takes, by the pairs in popular ones.

    It is zero for short labels, Punycode, and tenants, which are often named by a machine.

    >>> (surprisal(pl.Series(["greengrocer.example", "xkqjzvwpfg.example"])) > 6).to_list()
    [False, True]
    """
    labels = domains.str.extract(r"^([a-z0-9-]{8,})(?:\.[a-z]{2,3})?\.[a-z]+$").fill_null("")
    first, second, is_pair = _letter_pairs(labels.str.replace("^xn--.*", ""))
    return pl.Series((_pair_bits()[first, second] * is_pair).sum(1) / is_pair.sum(1).clip(1))


def is_top_level(labels: pl.Series) -> pl.Series:
    """Tell which labels are top-level domains of the Internet."""
    return labels.is_in(_top_levels().implode())


def _loaded_once(load: Callable[..., Loaded]) -> Callable[..., Loaded]:
    """Cache a list. Threads that want it at the same moment wait, and do not each load it."""
    cached, lock = cache(load), threading.Lock()

    def loaded(*names: str) -> Loaded:
        with lock:
            return cached(*names)

    return loaded


@lru_cache(maxsize=1 << 17)
def _domain_under(parent: str) -> str | None:
    """Give the domain of the names under `parent`, or "" if each is a domain of its own."""
    if len(parent.rpartition(".")[2]) > LONGEST_TOP_LEVEL:
        return None
    domain: str | None = _suffixes().privatesuffix(name := f"-.{parent}")
    return "" if domain in (name, None) else domain


def _is_under(names: pl.Series, domains: set[str]) -> pl.Series:
    distinct = names.unique().drop_nulls()
    candidates = distinct.filter(distinct.str.contains_any(list(domains)))
    matches = []
    for name, owner in zip(candidates, registered_domains(candidates), strict=True):
        labels = name.split(".")
        ancestors = (".".join(labels[place:]) for place in range(len(labels)))
        if any(each in domains and len(each) >= len(owner or name) for each in ancestors):
            matches.append(name)
    return names.is_in(matches).fill_null(False)


def _letter_pairs(labels: pl.Series) -> tuple[Array, Array, Array]:
    letters = np.array(labels.to_list(), "S24").view(np.uint8).reshape(len(labels), 24) & 127
    return letters[:, :-1], letters[:, 1:], letters[:, 1:] > 0


@_loaded_once
def _pair_bits() -> Array:
    first, second, is_pair = _letter_pairs(_names("tranco10k").str.extract("^([a-z0-9-]*)"))
    counts = np.full((128, 128), 0.1)
    np.add.at(counts, (first[is_pair], second[is_pair]), 1)
    return np.asarray(-np.log2(counts / counts.sum(1, keepdims=True)))


def _has(ordered: Array, keys: Array) -> Array:
    found: Array = ordered[np.searchsorted(ordered, keys).clip(max=len(ordered) - 1)] == keys
    return found


@_loaded_once
def _suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


@_loaded_once
def _top_levels() -> pl.Series:
    return _names("tlds").str.to_lowercase()


@_loaded_once
def _keys(*lists: str) -> Array:
    return np.sort(_names(*lists).hash().to_numpy())


def _names(*lists: str) -> pl.Series:
    """Read some of MISP's warning lists."""
    package = find_spec("pymispwarninglists")  # Importing it would load all of its lists' code.
    assert package
    assert package.origin
    folder = Path(package.origin).parent / "data" / "misp-warninglists" / "lists"
    layout = {"list": pl.List(pl.String)}
    tables = [pl.read_json(folder / name / "list.json", schema=layout) for name in lists]
    names = pl.concat(tables)["list"].explode()
    return names.str.strip_chars_start(".*")
