"""What a sensor logs when flows go to names: look-ups, handshakes, requests, and a proxy's legs."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from oddflow.kernels.arrays import Array
from oddflow.readers.records import FLOW, HANDSHAKE, LOOKUP, REQUEST, Records, RecordType
from oddflow.synthetic.names import OFFICE_DOMAIN
from oddflow.synthetic.profiles import (
    HEADER_BYTES,
    Profile,
    flow_ids,
    payload_bytes,
    timestamps,
)

RESOLVER, UPSTREAM_RESOLVER = "10.0.0.10", "198.51.100.53"
PROXY, PROXY_PORT = "10.0.0.15", 3128
EXECUTABLE = "application/x-dosexec"
BROWSER = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) Gecko/20100101 Firefox/135.0"

# What a table of flows may say of each one besides its `dst_name`, and what holds if it does not.
DETAILS = {
    "fingerprint": pl.lit("7c1e5a90d3b2486f9e04c6a1f85b3d27"),  # The browser's JA3.
    "subject": pl.lit(None, pl.String),  # Given only for a certificate that is self-signed.
    "method": pl.lit("GET"),
    "path": pl.lit("/"),
    "user_agent": pl.lit(BROWSER),
    "has_referrer": pl.lit(True),
    "status": pl.lit(200),
    "mime_type": pl.lit("text/html"),
    "request_count": pl.lit(1),  # They are spread evenly over the connection.
}

_DNS = Profile(53, "dns", seconds=0.02, protocol="udp")
_CACHE_LIFE = "1h"
_LOOKUP_LEAD, _RELAY_DELAY = pl.duration(milliseconds=200), pl.duration(milliseconds=1)
_ANSWERED, _NAMED = pl.col("state") == "SF", pl.col("dst_name").is_not_null()
_TUNNELLED = pl.col("host_port").is_not_null() & (pl.col("service") == "ssl")


def uses_proxy(address: pl.Expr) -> pl.Expr:
    """Say which hosts reach the web through the proxy: every fourth workstation."""
    last_octet = address.str.extract(r"^10\.1\.\d+\.(\d+)$").cast(pl.Int32)
    return (last_octet % 4 == 1).fill_null(False)


def observe(flows: pl.DataFrame, rng: np.random.Generator) -> Records:
    """Give all the records that flows leave, as hosts look up each `dst_name` and connect to it."""
    unsaid = (pl.lit(None).alias(name) for name in ("dst_name", *DETAILS) if name not in flows)
    flows = flows.with_columns(unsaid).with_columns(
        pl.col("dst_name").cast(pl.String),
        *(pl.coalesce(name, default) for name, default in DETAILS.items()),
    )
    relayed = (
        uses_proxy(pl.col("src_ip"))
        & (_NAMED & _ANSWERED & (pl.col("protocol") == "tcp") & pl.col("dst_port").is_in([80, 443]))
        & ~pl.col("dst_ip").str.starts_with("10.")
    )
    to_relay, direct = flows.filter(relayed), flows.filter(~relayed)
    direct = pl.concat([direct, _passed_on(to_relay, PROXY, rng)])
    to_proxy = to_relay.with_columns(
        dst_ip=pl.lit(PROXY), dst_port=pl.lit(PROXY_PORT), host_port="dst_port"
    )
    flows = pl.concat([direct, to_proxy], how="diagonal_relaxed")

    asked = direct.filter(_NAMED, pl.col("src_ip").str.starts_with("10.")).select(
        pl.col("start") - _LOOKUP_LEAD, "src_ip", query="dst_name", answer="dst_ip"
    )
    service = pl.when(_TUNNELLED).then(pl.lit("http")).otherwise("service")
    seen = {
        FLOW: flows.with_columns(dst_name=None, service=service),
        HANDSHAKE: _handshakes(flows),
        REQUEST: _requests(flows),
    }
    return Records.concat([as_records(seen), look_up(_uncached(asked, "src_ip"), rng)])


def questions(
    times: Array, hosts: ArrayLike, queries: pl.Series | str, answers: pl.Series | None = None
) -> pl.DataFrame:
    """Give a table for `look_up`. A name with no answer does not exist."""
    columns = {"start": timestamps(times), "src_ip": hosts, "query": queries, "answer": answers}
    return pl.DataFrame(columns, schema_overrides=dict.fromkeys(list(columns)[1:], pl.String))


def look_up(asked: pl.DataFrame, rng: np.random.Generator, query_type: str = "A") -> Records:
    """Put `questions` to the resolver, which asks upstream what it has not cached."""
    times = asked["start"].dt.epoch("us").to_numpy() / 1e6
    flows = _DNS.flows(rng, times, asked["src_ip"].to_numpy(), RESOLVER)
    question_bytes = HEADER_BYTES["udp"] + 18 + pl.col("query").str.len_bytes().cast(pl.Int64)
    asked = flows.hstack(asked.select("query", "answer")).with_columns(
        src_bytes=question_bytes,
        dst_bytes=question_bytes + 12 + pl.col("answer").str.len_bytes().fill_null(50),
        query_type=pl.lit(query_type),
        rcode=pl.when(pl.col("answer").is_null())
        .then(pl.lit("NXDOMAIN"))
        .otherwise(pl.lit("NOERROR")),
        answers=pl.concat_list("answer").list.drop_nulls(),
    )
    unknown = _uncached(asked.filter(~pl.col("query").str.ends_with(f".{OFFICE_DOMAIN}")))
    upstream = _passed_on(unknown, RESOLVER, rng).with_columns(dst_ip=pl.lit(UPSTREAM_RESOLVER))
    both = pl.concat([asked.filter(pl.col("src_ip") != RESOLVER), upstream])
    return as_records({FLOW: both, LOOKUP: both})


def as_records(tables: dict[RecordType, pl.DataFrame]) -> Records:
    """Give each table the columns of its type."""
    conformed = {}
    for type_, table in tables.items():
        unset = [pl.lit(None).alias(name) for name in type_.schema if name not in table]
        table = table.with_columns(unset).with_columns(one_way=False)
        conformed[type_] = table.select(type_.schema.names()).cast(type_.schema)
    return Records(conformed)


def _uncached(asked: pl.DataFrame, *owner: str) -> pl.DataFrame:
    key = pl.struct(*owner, "query", "answer", pl.col("start").dt.truncate(_CACHE_LIFE))
    return asked.sort("start", maintain_order=True).filter(key.is_first_distinct())


def _passed_on(flows: pl.DataFrame, relay: str, rng: np.random.Generator) -> pl.DataFrame:
    return flows.with_columns(
        pl.col("start") + _RELAY_DELAY,
        flow_id=flow_ids(rng, len(flows)),
        src_ip=pl.lit(relay),
        src_port=pl.Series(rng.integers(49_152, 65_536, len(flows))),
    )


def _handshakes(flows: pl.DataFrame) -> pl.DataFrame:
    return flows.filter(_ANSWERED, pl.col("service").is_in(["ssl", "quic"])).with_columns(
        server_name="dst_name",
        established=True,
        issuer="subject",
        self_signed=pl.when(pl.col("subject").is_not_null()).then(True),
    )


def _requests(flows: pl.DataFrame) -> pl.DataFrame:
    count, has_content = pl.col("request_count"), pl.col("status") == 200
    flows = flows.filter(_ANSWERED).with_columns(
        host=pl.coalesce("dst_name", "dst_ip"), proxied=pl.col("host_port").is_not_null()
    )
    plain = flows.filter(service="http").with_columns(turn=pl.int_ranges(count)).explode("turn")
    plain = plain.with_columns(
        pl.col("start")
        + pl.duration(microseconds=pl.col("duration") * 1e6 * pl.col("turn") / count),
        request_bytes=payload_bytes("src") // count * (pl.col("method") == "POST"),
        response_bytes=payload_bytes("dst") // count * has_content,
        mime_type=pl.when(has_content).then("mime_type"),
    )
    tunnels = flows.filter(_TUNNELLED).drop("path", "mime_type")
    tunnels = tunnels.with_columns(
        method=pl.lit("CONNECT"), has_referrer=False, request_bytes=0, response_bytes=0
    )
    return pl.concat([plain, tunnels], how="diagonal_relaxed")
