"""The allow list: one rule a line, such as ``from 10.0.0.14 kind sweep until 2030-01-31``."""

import ipaddress
import logging
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from oddflow.detection.space.kinds import KINDS
from oddflow.detection.traffic.columns import PORT
from oddflow.errors import OddflowError
from oddflow.net.addresses import Network, is_within
from oddflow.net.domains import is_public_suffix, is_under, parse_domain
from oddflow.net.protocols import WITH_PORTS
from oddflow.storage.atomic import StrPath

logger = logging.getLogger("oddflow")

MOST_BYTES = 1 << 20

_PROTOCOLS = (*WITH_PORTS, "icmp")
_SYNONYMS = {
    "src": "from", "source": "from", "dst": "to", "destination": "to", "network": "host",
    "net": "host", "hosts": "host", "ports": "port", "kinds": "kind", "proto": "protocol",
    "expires": "until", "domain": "to", "name": "to",
}  # fmt: skip
_EXAMPLE = "from 10.0.0.14 to 192.0.2.0/24 port 443 kind beacon until 2030-01-31"


@dataclass(frozen=True)
class Rule:
    """Conditions that must all hold, each met by any one of its values."""

    conditions: dict[str, tuple[Any, ...]]
    until: date | None


@dataclass(frozen=True)
class AllowList:
    """The rules that are in force."""

    rules: tuple[Rule, ...]

    @classmethod
    def read(cls, path: StrPath) -> "AllowList":
        """Read a file, with a warning for each rule that has expired."""
        with Path(path).open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise OddflowError(f"{path} is over the limit of 1 MiB. Check that it is the list.")
        return cls.parse(content.decode("utf-8-sig", "replace"), str(path))

    @classmethod
    def parse(cls, text: str, name: str) -> "AllowList":
        """Read rules from text. Messages call it `name`."""
        rules = []
        for number, line in enumerate(text.splitlines(), 1):
            try:
                rule = _rule(line.partition("#")[0])
            except ValueError as error:
                raise OddflowError(f"{name} line {number}: {error}.") from None
            if rule and rule.until and rule.until < today():
                logger.warning("%s line %d: the rule expired on %s.", name, number, rule.until)
            elif rule:
                rules.append(rule)
        return cls(tuple(rules))

    def apply(self, table: pl.DataFrame) -> pl.DataFrame:
        """Hide the conversations that the rules allow."""
        rows = (table["score"] > 0).arg_true()
        allowed = rows.filter(self.allows(table[rows]))
        return table.with_columns(table["hidden_by"].clone().scatter(allowed, "the allow list"))

    def allows(self, table: pl.DataFrame) -> pl.Series:
        """Tell which rows the rules allow, at every one of their addresses.

        Rows have `src_ip`, `dst_ip`, `dst_name`, `protocol`, `dst_port` and `kind`. A name that
        DNS has `contradicted` does not count.
        """
        name = (
            pl.when(~pl.col("contradicted")).then("dst_name")
            if "contradicted" in table
            else "dst_name"
        )
        ends = table.select("src_ip", "dst_ip", "protocol", "dst_port", "kind", dst_name=name)
        ends = ends.with_row_index("row")
        if "addresses" in table and table["addresses"].null_count() < len(table):
            every = pl.coalesce(table["addresses"], pl.concat_list("dst_ip"))
            ends = ends.with_columns(dst_ip=every).explode("dst_ip")
        ends, is_allowed = ends.with_row_index(), np.zeros(len(ends), bool)
        for conditions in self._joined():
            found = ends
            for test in filter(conditions.__contains__, _TESTS):
                found = found.filter(_TESTS[test](conditions[test])) if len(found) else found
            is_allowed[found["index"].to_numpy()] = True
        return pl.Series(np.bincount(ends["row"].to_numpy(), ~is_allowed, len(table)) == 0)

    def _joined(self) -> Iterator[dict[str, list[Any]]]:
        """Join rules that differ only in their last addresses, so that a long list is one test."""
        joined: dict[Any, dict[str, list[Any]]] = {}
        for rule in self.rules:
            *others, last = filter(rule.conditions.__contains__, _TESTS)
            shared = {name: rule.conditions[name] for name in others}
            conditions: dict[str, list[Any]] = {
                name: list(values) for name, values in shared.items()
            } | {last: []}
            joined.setdefault((last, *shared.items()), conditions)[last] += rule.conditions[last]
        return iter(joined.values())


def today() -> date:
    return datetime.now(UTC).date()


def _rule(line: str) -> Rule | None:
    """Read a line that has no comment. A value needs no keyword where its look tells what it is."""
    plain = re.sub(r"(?<=[a-z]):\s|[=;]", " ", line.lower())  # As in "port: 53" or "port=53".
    words = re.sub(r"\s*,[\s,]*", ",", plain).strip().strip(",").split()
    conditions: dict[str, tuple[Any, ...]] = {}
    while words:
        name, values = _take_condition(words)
        if name in conditions:
            raise ValueError(
                f"{name!r} is given twice. Put commas between values of which any may match, "
                "and write a pair of hosts as: from 10.0.0.14 to 192.0.2.1"
            )
        conditions[name] = tuple(_READERS[name](value) for value in values)
    until = conditions.pop("until", ())
    if until and not conditions:
        raise ValueError(f"the rule has a date and nothing to allow. Write it as in: {_EXAMPLE}")
    return Rule(conditions, min(until, default=None)) if conditions else None


def _take_condition(words: list[str]) -> tuple[str, list[str]]:
    first, *rest = words.pop(0).split(",")
    if (name := _SYNONYMS.get(first, first)) in _READERS:
        if not (rest or words):
            raise ValueError(f"{first!r} needs a value after it, as in: {_EXAMPLE}")
        values = rest or words.pop(0).split(",")
    else:
        name, values = _name_by_look(first), [first, *rest]
        if name == "host" and rest:  # It could as well be a spreadsheet's source and destination.
            raise ValueError("say what the addresses are, with `from`, `to` or `host` before them")
    for place, value in enumerate(values):  # A comma may also stand between two conditions.
        if place and _SYNONYMS.get(value, value) in _READERS:
            words.insert(0, ",".join(values[place:]))
            return name, values[:place]
    return name, values


def _name_by_look(value: str) -> str:
    if value in KINDS or value in _PROTOCOLS:
        return "kind" if value in KINDS else "protocol"
    if re.search("[a-z]", value) and parse_domain(value):
        return "to"
    looks = {
        "until": r"\d{4}-\d+-\d+",
        "port": r"\d+(-\d+)?(/[a-z]+)?",
        "host": r"[\d.]+\..*|.*:.*",
    }
    for name, look in looks.items():
        if re.fullmatch(look, value):
            return name
    close = get_close_matches(value, [*_READERS, *KINDS], n=1)
    remedy = f"Did you mean {close[0]!r}?" if close else "Put # before a comment."
    raise ValueError(f"{value[:40]!r} is not understood. {remedy} A rule looks like: {_EXAMPLE}")


def _network(text: str) -> Network:
    try:
        interface = ipaddress.ip_interface(text)
    except ValueError:
        raise ValueError(
            f"{text[:60]!r} is not an address or a network. Write it as in 192.0.2.7 or "
            "192.0.2.0/24, and a port after the word `port`"
        ) from None
    if interface.ip != interface.network.network_address:
        raise ValueError(
            f"{text} could be one host or its whole network. Write {interface.ip} or "
            f"{interface.network}"
        )
    return interface.network


def _destination(text: str) -> Network | str:
    if not (domain := parse_domain(text)):
        return _network(text)
    if is_public_suffix(domain):
        raise ValueError(
            f"anyone can have a name under {domain}. Write a whole one: your-name.{domain}"
        )
    return domain


def _ports(text: str) -> tuple[int, int, str | None]:
    if found := re.fullmatch(r"(\d{1,5})(?:-(\d{1,5}))?(?:/(tcp|udp|sctp))?", text):
        low, high = int(found[1]), int(found[2] or found[1])
        if low <= high <= 65_535:
            return low, high, found[3]
    raise ValueError(f"{text[:40]!r} is not a port. Write it as in 443, 53/udp or 8000-8080")


def _day(text: str) -> date:
    try:
        return datetime.strptime(text.replace("/", "-"), "%Y-%m-%d").date()
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a date. Write it as in 2030-01-31") from None


def _one_of(choices: Collection[str], noun: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text not in choices:
            raise ValueError(f"{text[:40]!r} is not a {noun}. Use one of {', '.join(choices)}")
        return text

    return read


def _is_on(ports: list[tuple[int, int, str | None]]) -> pl.Expr:
    return pl.any_horizontal(
        PORT.is_between(low, high) & (pl.col("protocol") == protocol if protocol else True)
        for low, high, protocol in ports
    )


def _is_in(column: str) -> Callable[[list[Network]], pl.Expr]:
    def test(networks: list[Network]) -> pl.Expr:
        # An IPv4 address has one spelling, so single hosts need no parsing.
        hosts = {
            network for network in networks if network.version == 4 and network.prefixlen == 32
        }
        is_host = pl.col(column).is_in([str(network[0]) for network in hosts])
        ranges = tuple(set(networks) - hosts)
        return is_host | is_within(pl.col(column), ranges) if ranges else is_host

    return test


def _networks(values: list[Network | str]) -> list[Network]:
    return [value for value in values if not isinstance(value, str)]


def _goes_to(values: list[Network | str]) -> pl.Expr:
    at_address = _is_in("dst_ip")(_networks(values))
    domains = [value for value in values if isinstance(value, str)]
    return at_address | is_under(pl.col("dst_name"), domains) if domains else at_address


_READERS: dict[str, Callable[[str], Any]] = {
    "from": _network,
    "to": _destination,
    "host": _destination,
    "port": _ports,
    "protocol": _one_of(_PROTOCOLS, "protocol"),
    "kind": _one_of(KINDS, "kind"),
    "until": _day,
}
_TESTS: dict[str, Callable[[list[Any]], pl.Expr]] = {  # Cheapest first.
    "kind": lambda kinds: pl.col("kind").is_in(kinds).fill_null(True),  # Old points have none.
    "protocol": pl.col("protocol").is_in,
    "port": _is_on,
    "from": _is_in("src_ip"),
    "to": _goes_to,
    "host": lambda values: _is_in("src_ip")(_networks(values)) | _goes_to(values),
}
