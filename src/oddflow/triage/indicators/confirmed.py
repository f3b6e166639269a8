"""Indicators from the analyst's own marks: values that were marked, and the servers of cases."""

import hashlib
import re
from collections.abc import Iterator, Sequence

import polars as pl

from oddflow.detection.space.kinds import KINDS
from oddflow.errors import OddflowError
from oddflow.net.addresses import is_local, is_multicast
from oddflow.net.domains import (
    ADDRESS_PATTERN,
    Popularity,
    is_public_suffix,
    is_shared_host,
    popularity,
    registered_domains,
)
from oddflow.triage.cases import Case, Mark
from oddflow.triage.indicators.lists import IndicatorList, parse_indicators
from oddflow.triage.indicators.values import PARTS, classify, spelled_out, with_port

MARKED, CONFIRMED = "the marks", "the confirmed cases"

_CONTROL = "command-and-control"
# In other stages the destination is the victim. What is merely unusual has no stage.
_WITH_A_SERVER = (_CONTROL, "exfiltration", "execution")
_DNS_PORT = 53


def case_of_value(text: str) -> Case | None:
    """Make a case of an address, a range, a domain or a URL alone, if the text is one."""
    found = parse_indicators(text) if re.fullmatch(r'[^\s",{]+', text.strip()) else None
    if found and len(found) == 1 and found.table["type"][0] != "fingerprint":
        query = pl.when(pl.col("path").str.ends_with("?")).then(pl.lit("?"))
        value = found.table.select(pl.concat_str(spelled_out(), query, ignore_nulls=True)).item()
    elif found is not None and found.left_out:
        raise OddflowError(f"{text} is reserved or private address space. Give one host in it.")
    else:
        return None
    if is_public_suffix(value):
        raise OddflowError(f"anyone can have a name under {value}. Give the whole domain.")
    return Case(
        id=hashlib.blake2b(f"indicator {value}".encode(), digest_size=8).hexdigest(),
        kind="indicator", direction="outbound", protocol=None, sources=(), destinations=(value,),
        ports=(), source_count=0, destination_count=1, port_count=0, behavior={}, peaks={},
    )  # fmt: skip


def marked_lists(marks: Sequence[Mark]) -> list[IndicatorList]:
    """Give what malicious marks condemn, each labelled with its latest mark."""
    rows: dict[str, list[tuple[str, str]]] = {MARKED: [], CONFIRMED: []}
    for mark in reversed(marks):
        if mark.verdict == "malicious" and mark.case.is_a_value:
            rows[MARKED].append((mark.case.destinations[0], mark.cite()))
        elif mark.verdict == "malicious":
            rows[CONFIRMED] += ((server, mark.cite()) for server in servers_of(mark.case))
    tables = {
        name: classify(pl.DataFrame(its, ["text", "label"], orient="row"))
        for name, its in rows.items()
        if its
    }
    return [
        IndicatorList(name, table.drop_nulls("type").select(*PARTS, "label"))
        for name, table in tables.items()
    ]


def servers_of(case: Case) -> Iterator[str]:
    """Give the attacker's ends of a malicious case: never a victim, a resolver or a shared site."""
    stage = KINDS.get(case.kind, KINDS["unusual"]).stage
    if case.direction == "inbound":
        # Probes come from everywhere, and a flood's sources may be forged.
        if case.kind not in ("probing", "flood") and len(case.sources) == case.source_count:
            yield from case.sources
        return
    is_one_target = max(case.peaks.get("hosts", 1), case.peaks.get("ports", 1)) <= 1
    if stage not in _WITH_A_SERVER and not (case.kind == "unusual" and is_one_target):
        return
    yield from _own_domains(case.names)
    if _DNS_PORT in case.ports:
        return
    addresses = pl.DataFrame({"ip": sorted({*case.destinations, *case.addresses})}).filter(
        ~is_multicast(pl.col("ip"))
    )
    for address, is_private in addresses.with_columns(
        is_local(pl.col("ip"), ()).alias("is")
    ).rows():
        if not is_private and case.direction != "internal":
            yield address
        elif stage == _CONTROL and not case.names:  # With a remote name, it is a proxy.
            # A relay inside the network is also somebody's machine, with honest ports.
            yield from (with_port(address, port) for port in case.ports)


def _own_domains(texts: tuple[str, ...]) -> list[str]:
    """Give the domain of each name. Of a well-known domain, give only that name, if anything."""
    if not texts:
        return []
    names = pl.Series(texts)
    names = names.filter(~is_shared_host(names) | names.str.contains(ADDRESS_PATTERN))
    domains = registered_domains(names)
    is_unknown = popularity(domains) == Popularity.UNLISTED
    return domains.zip_with(is_unknown, names).drop_nulls().unique().sort().to_list()
