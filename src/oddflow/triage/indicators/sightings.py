"""Where in the records an indicator occurs."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from oddflow.detection.traffic.outcomes import FAILED
from oddflow.net.domains import (
    Popularity,
    is_shared_host,
    popularity,
    registered_domains,
)
from oddflow.readers.records import FLOW, HANDSHAKE, LOOKUP, REQUEST, RecordSource
from oddflow.triage.indicators.index import Indicators
from oddflow.triage.indicators.values import spelled_out, unescaped

ENDS = ["src_ip", "dst_ip", "protocol", "dst_port", "dst_name"]
LISTING = ["indicator", "type", "list", "label"]

_SEEN, _PATH, _FIELD = pl.col("seen"), pl.col("path"), pl.col("field")
_IS_URL = pl.col("type") == "url"
_NO_PORT, _NO_TEXT = pl.lit(None, pl.Int32), pl.lit(None, pl.String)


def find_sightings(source: RecordSource, indicators: Indicators) -> pl.DataFrame:
    """Search records for indicators.

    Returns
    -------
    polars.DataFrame
        A row for each conversation (ENDS), indicator (LISTING) and `field` that it was seen in, in
        order of time. It has an example of what was `seen`, the `first` and `last` time, the
        `count` of records, whether the other end `answered`, and whether it is `host_only`: the
        host of a listed URL, where the logs do not show which page was asked for.
    """
    fields = list(_fields(source))
    values = pl.collect_all(field.values() for field in fields)
    listed = _with_reach(indicators.about(pl.concat(each["seen"] for each in values)))
    is_listed = _SEEN.is_in(listed["seen"].unique().implode())
    hits = [
        (field, each.filter(is_listed)["logged"])
        for field, each in zip(fields, values, strict=True)
    ]
    # With nothing listed, one empty table is enough to give the columns.
    found = pl.concat(
        [fields[0].rows(hits[0][1]).clear(), *(field.rows(hit) for field, hit in hits if len(hit))]
    )
    found = found.group_by(pl.exclude("start", "answered")).agg(
        pl.col("answered").any(), first=pl.min("start"), last=pl.max("start"), count=pl.len()
    )
    return (
        _matching(found.collect(), listed)
        .group_by(*ENDS, *LISTING, "field")
        .agg(
            pl.min("seen", "first"),
            pl.max("last"),
            pl.sum("count"),
            pl.col("answered").any(),
            pl.col("host_only").all(),
        )
        .sort("first", *ENDS, *LISTING, "field")
    )


class _Field(NamedTuple):
    """A column that can hold an indicator, and how to spell its values as indicators are spelt."""

    records: pl.LazyFrame
    name: str
    column: str
    port: pl.Expr
    page: pl.Expr = _NO_TEXT
    spelling: Callable[[pl.Expr], pl.Expr] = lambda value: value

    def values(self) -> pl.LazyFrame:
        """Give each distinct value as it is `logged`, and as it is `seen`."""
        logged = self.records.select(logged=self.column).unique()
        return logged.with_columns(seen=self.spelling(pl.col("logged")))

    def rows(self, logged: pl.Series) -> pl.LazyFrame:
        """Give some of the values as `seen`, beside the ends of each record that has one."""
        column = pl.col(self.column)
        return self.records.filter(column.is_in(logged.implode())).select(
            "start", *ENDS, "answered", field=pl.lit(self.name), seen=self.spelling(column),
            seen_port=self.port, page=self.page,
        )  # fmt: skip


def _fields(source: RecordSource) -> Iterator[_Field]:
    port = pl.col("dst_port")
    flows = source(FLOW).with_columns(answered=~FAILED)
    yield _Field(flows, "destination", "dst_ip", port)
    yield _Field(flows, "source", "src_ip", pl.col("src_port"))
    yield _Field(flows, "name", "dst_name", port)

    # A resolver's answer is no word from the server.
    lookups = source(LOOKUP).with_columns(dst_name="query", answered=False)
    yield _Field(lookups, "look-up", "query", _NO_PORT)
    yield _Field(lookups.explode("answers"), "answer", "answers", _NO_PORT, spelling=_as_name)

    established = pl.col("established").fill_null(True)
    handshakes = source(HANDSHAKE).with_columns(dst_name="server_name", answered=established)
    yield _Field(handshakes, "server name", "server_name", port)
    yield _Field(handshakes, "fingerprint", "fingerprint", port, spelling=_as_digest)
    with_both = handshakes.filter(pl.col("ja3").ne_missing(pl.col("fingerprint")))
    yield _Field(with_both, "fingerprint", "ja3", port, spelling=_as_digest)
    yield _Field(handshakes, "certificate", "certificate", port, spelling=_as_digest)

    status = pl.col("status")
    # A proxy's errors do not come from the server.
    answered = status.is_not_null() & ~(pl.col("proxied").fill_null(False) & (status >= 400))
    requests = source(REQUEST).with_columns(dst_name="host", answered=answered)
    asked_port = pl.when("proxied").then(pl.col("host_port").fill_null(80)).otherwise(port)
    page = pl.when(pl.col("method").ne_missing("CONNECT")).then("path")
    yield _Field(requests, "request", "host", asked_port, page)
    yield _Field(requests.filter(pl.col("host").is_null()), "request", "dst_ip", asked_port, page)

    # These logs may come without the flows that carried them.
    yield _Field(handshakes, "server", "dst_ip", port)
    yield _Field(requests, "server", "dst_ip", port)


def _as_name(answer: pl.Expr) -> pl.Expr:
    return answer.str.strip_suffix(".").str.to_lowercase()


def _as_digest(digest: pl.Expr) -> pl.Expr:
    return digest.str.to_lowercase().str.replace_all(":", "", literal=True)


def _with_reach(listed: pl.DataFrame) -> pl.DataFrame:
    """Say of each URL whether its host is `shared`, and whether the world knows it at all."""
    hosts = listed.filter(_IS_URL)["value"].unique()
    shared = known = hosts
    if len(hosts):  # The lists of popular domains take a moment to load.
        is_shared = is_shared_host(hosts)
        is_known = popularity(registered_domains(hosts)) > Popularity.UNLISTED
        shared, known = hosts.filter(is_shared), hosts.filter(is_shared | is_known)
    return listed.with_columns(
        indicator=spelled_out(),
        shared=pl.col("value").is_in(shared.implode()),
        known=pl.col("value").is_in(known.implode()),
    )


def _matching(found: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """Pair what was seen with the indicators whose ports and paths also agree."""
    found = found.with_columns(unescaped(found["page"]))
    found = found.with_columns(has_pages=pl.col("page").is_not_null().any().over("src_ip", "seen"))
    urls = listed.filter(_IS_URL)
    # Logs keep no query, and on a shared host the query may be all that tells pages apart.
    pages = urls.filter(~(pl.col("shared") & (_PATH.str.ends_with("?") | (_PATH == "/"))))
    by_page = found.join(pages.with_columns(page=_PATH.str.strip_suffix("?")), ["seen", "page"])
    by_page = by_page.with_columns(seen=_SEEN + pl.col("page"), host_only=False)

    own_hosts = urls.filter(~pl.col("known")).sort("path")
    own_hosts = own_hosts.unique(["seen", "port", "list"], keep="first")
    is_whole_site = _PATH == "/"
    by_host = found.filter(_FIELD != "source").join(own_hosts, "seen")
    by_host = by_host.filter(is_whole_site | ~pl.col("has_pages"))
    by_host = by_host.filter(~(is_whole_site & pl.col("page").eq_missing("/")))

    by_value = found.join(listed.filter(~_IS_URL), "seen").with_columns(host_only=False)
    matches = [by_value, by_page, by_host.with_columns(host_only=~is_whole_site)]
    port, seen_port = pl.col("port"), pl.col("seen_port")
    # An address that is listed with a port may serve honest sites on its others.
    is_a_name = ~_SEEN.str.contains(r"^[0-9.]+$|:") & seen_port.is_null()
    return pl.concat(matches, how="diagonal").filter(
        port.is_null() | (port == seen_port) | is_a_name
    )
