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

import polars as pl

from oddflow.detection.space.kinds import KINDS
from oddflow.detection.traffic.conversations import PORT
from oddflow.errors import OddflowError
from oddflow.net.addresses import Network, is_within
from oddflow.net.protocols import WITH_PORTS
from oddflow.storage.atomic import StrPath

logger = logging.getLogger("oddflow")

MOST_BYTES = 1 << 20

_PROTOCOLS = (*WITH_PORTS, "icmp")
_SYNONYMS = {
    "src": "from", "source": "from", "dst": "to", "destination": "to", "network": "host",
    "net": "host", "hosts": "host", "ports": "port", "kinds": "kind", "proto": "protocol",
    "expires": "until",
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
        rules = []
        for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
            try:
                rule = _rule(line.partition("#")[0])
            except ValueError as error:
                raise OddflowError(f"{path} line {number}: {error}.") from None
            if rule and rule.until and rule.until < today():
                logger.warning("%s line %d: the rule expired on %s.", path, number, rule.until)
            elif rule:
                rules.append(rule)
        return cls(tuple(rules))

    def apply(self, table: pl.DataFrame) -> pl.DataFrame:
        """Hide the conversations that a rule allows."""
        scored = table.with_row_index().filter(pl.col("score") > 0)
        hidden_by = table["hidden_by"].clone()
        for conditions in self._joined():
            allowed = scored.select("index", "src_ip", "dst_ip", "protocol", "dst_port", "kind")
            for name in filter(conditions.__contains__, _TESTS):
                allowed = (
                    allowed.filter(_TESTS[name](conditions[name])) if len(allowed) else allowed
                )
            hidden_by.scatter(allowed["index"], "the allow list")
        return table.with_columns(hidden_by)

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


_READERS: dict[str, Callable[[str], Any]] = {
    "from": _network,
    "to": _network,
    "host": _network,
    "port": _ports,
    "protocol": _one_of(_PROTOCOLS, "protocol"),
    "kind": _one_of(KINDS, "kind"),
    "until": _day,
}
_TESTS: dict[str, Callable[[list[Any]], pl.Expr]] = {  # Cheapest first.
    "kind": pl.col("kind").is_in,
    "protocol": pl.col("protocol").is_in,
    "port": _is_on,
    "from": _is_in("src_ip"),
    "to": _is_in("dst_ip"),
    "host": lambda networks: _is_in("src_ip")(networks) | _is_in("dst_ip")(networks),
}
