"""One table for each question about some records. Each is given only the records that matter.

Numerous records are tallied first, in one pass that needs little memory however many they are.
"""

import polars as pl

from oddflow.detection.traffic.outcomes import FAILED
from oddflow.net import backscatter
from oddflow.net.domains import ADDRESS_PATTERN
from oddflow.readers.schema import END_US, TIME

_START = pl.col("start")
_WHEN = {"first": _START.min(), "last": _START.max()}
_SPAN = {"first": pl.min("first"), "last": pl.max("last")}
_COUNT = pl.sum("count")
FEW = 3


def _tally(records: pl.LazyFrame, *keys: str | pl.Expr, **sums: pl.Expr) -> pl.LazyFrame:
    """Give the `count`, `first` and `last` of the records that are alike in some columns."""
    return records.group_by(keys).agg(**sums, count=pl.len(), **_WHEN).collect().lazy()


def tally_flows(flows: pl.LazyFrame) -> pl.LazyFrame:
    """Tally flows, without the replies that came after the sensor gave up on a call.

    Those would look like calls the other way.
    """
    is_reply = pl.col("state").is_in(["RSTOS0", backscatter.STATE]).fill_null(False)
    sizes = {name: pl.col(name).cast(pl.Float64) for name in ("src_bytes", "dst_bytes")}
    tally = _tally(
        flows,
        *("src_ip", "dst_ip", "dst_name", "protocol", "dst_port"),
        pl.when(is_reply).then("src_port"),
        answered=(~FAILED).sum(),
        end=END_US.max(),
        **{name: size.sum() for name, size in sizes.items()},
        **{f"{name}_known": size.count() for name, size in sizes.items()},
    )
    ends = ["src_ip", "src_port", "dst_ip", "dst_port"]
    turned, replies = ends[2:] + ends[:2], tally.drop_nulls("src_port").collect()
    if len(replies):
        calls = flows.filter(pl.col("src_port").is_in(replies["dst_port"].implode()), ~is_reply)
        late = calls.select(ends).join(replies.lazy(), how="semi", left_on=turned, right_on=ends)
        tally = (
            tally.join(late.unique(), how="anti", left_on=ends, right_on=turned).collect().lazy()
        )
    return tally.with_columns(pl.when(pl.col(f"{name}_known") > 0).then(name) for name in sizes)


def tally_lookups(lookups: pl.LazyFrame, *keys: str) -> pl.LazyFrame:
    return _tally(lookups, *keys, "query", "query_type", "rcode")


def tally_requests(requests: pl.LazyFrame) -> pl.LazyFrame:
    keys = "src_ip", "method", "path", "status", "mime_type", "user_agent"
    return _tally(requests, *keys, pl.coalesce("host", "dst_ip").alias("server"))


def tally_handshakes(handshakes: pl.LazyFrame) -> pl.LazyFrame:
    keys = "src_ip", "fingerprint", "ja3", "certificate", "subject", "issuer", "self_signed"
    return _tally(handshakes, *keys, pl.coalesce("server_name", "dst_ip").alias("server"))


def _few(values: pl.Expr) -> pl.Expr:
    """List the first few distinct values of a group. One more shows that there are others."""
    return values.drop_nulls().unique().sort().head(FEW + 1)


def peers(flows: pl.LazyFrame, end: str) -> pl.LazyFrame:
    """Sum up a tally of flows for each address at one end, or for each name at the far end."""
    if end == "src_ip":
        keys, others = [pl.col("src_ip").alias("address")], {}
    else:
        keys = [pl.coalesce("dst_name", "dst_ip").alias("server")]
        others = {"addresses": _few(pl.col("dst_ip").filter(pl.col("dst_name").is_not_null()))}
    has_port = pl.col("protocol").ne_missing("icmp")
    return flows.group_by(keys).agg(
        **others,
        ports=_few(pl.col("dst_port").filter(has_port)),
        flows=_COUNT,
        answered=pl.sum("answered"),
        sent=_total("src_bytes"),
        received=_total("dst_bytes"),
        first=pl.min("first"),
        last=pl.max("end").cast(TIME),
    )


def destinations(flows: pl.LazyFrame, host: str) -> pl.LazyFrame:
    """Sum up a host's tallied flows to each `server`, and name the other hosts that went there."""
    is_own = pl.col("src_ip") == host
    others = flows.filter(~is_own).group_by("server").agg(other_hosts=_few(pl.col("src_ip")))
    own = flows.filter(is_own).with_columns(
        dst_name=pl.when(pl.col("server") != pl.col("dst_ip")).then("server")
    )
    return peers(own, "dst_ip").drop("sent", "received").join(others, "server", "left")


def _count(condition: pl.Expr) -> pl.Expr:
    return (pl.col("count") * condition).sum()


def _total(name: str) -> pl.Expr:
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).cast(pl.Float64).sum())


def leases(records: pl.LazyFrame) -> pl.LazyFrame:
    return records.group_by("host_name", "mac", address="src_ip").agg(**_WHEN)


def names(flows: pl.LazyFrame, answers: pl.LazyFrame) -> pl.LazyFrame:
    """Pair names with addresses, from a tally of flows and from the `answer` of look-ups."""
    columns = "count", "first", "last"
    used = flows.select(*columns, name="dst_name", address="dst_ip", is_flow=True)
    told = _tally(answers, "query", "answer")
    told = told.select(*columns, name="query", address="answer", is_flow=False)
    told = told.filter(pl.col("address").str.contains(r"^[0-9.]+$|^[0-9a-f]*:[0-9a-f:.]+$"))
    return (
        pl.concat([used, told])
        .filter(~pl.col("name").str.contains(ADDRESS_PATTERN))
        .group_by("name", "address")
        .agg(lookups=_count(~pl.col("is_flow")), flows=_count(pl.col("is_flow")), **_SPAN)
    )


def lookups(tally: pl.LazyFrame, key: pl.Expr) -> pl.LazyFrame:
    return tally.group_by(key).agg(
        lookups=_COUNT,
        distinct_names=pl.n_unique("query"),
        failed=_count(pl.col("rcode") != "NOERROR"),
        types=_few(pl.col("query_type")),
        example=pl.col("query").filter(pl.col("first") == pl.min("first")).min(),
        **_SPAN,
    )


def requests(tally: pl.LazyFrame) -> pl.LazyFrame:
    return tally.group_by("server", "method", "path").agg(
        statuses=_few(pl.col("status")), content=_few(pl.col("mime_type")), requests=_COUNT, **_SPAN
    )


def user_agents(tally: pl.LazyFrame) -> pl.LazyFrame:
    return (
        tally.drop_nulls("user_agent")
        .group_by("user_agent")
        .agg(
            clients=_few(pl.col("src_ip")), servers=_few(pl.col("server")), requests=_COUNT, **_SPAN
        )
    )


def fingerprints(tally: pl.LazyFrame) -> pl.LazyFrame:
    ja3 = pl.col("ja3").filter(pl.col("ja3") != pl.col("fingerprint"))
    return (
        tally.drop_nulls("fingerprint")
        .group_by("fingerprint")
        .agg(
            ja3=pl.when(ja3.n_unique() == 1).then(ja3.first()),  # Browsers vary theirs.
            clients=_few(pl.col("src_ip")),
            servers=_few(pl.col("server")),
            handshakes=_COUNT,
            **_SPAN,
        )
    )


def certificates(tally: pl.LazyFrame, known: pl.LazyFrame) -> pl.LazyFrame:
    """List certificates. Some sensors describe them in a log of their own, which is `known`."""
    described = known.select("certificate", "subject", "issuer").unique("certificate")
    subject, issuer = (pl.coalesce(name, f"{name}_right") for name in ("subject", "issuer"))
    return (
        tally.join(described, "certificate", "left")
        .with_columns(subject, issuer)
        .drop_nulls("subject")
        .group_by("subject", "issuer")
        .agg(
            self_signed=pl.coalesce("self_signed", pl.col("subject") == pl.col("issuer")).any(),
            servers=_few(pl.col("server")),
            handshakes=_COUNT,
            **_SPAN,
        )
    )


def files(records: pl.LazyFrame) -> pl.LazyFrame:
    return (
        records.drop_nulls("mime_type")
        .group_by(content="mime_type")
        .agg(servers=_few(pl.col("dst_ip")), files=pl.len(), size=_total("size"), **_WHEN)
    )


def logins(records: pl.LazyFrame) -> pl.LazyFrame:
    success = pl.col("success")
    return records.group_by(client="src_ip", server="dst_ip").agg(
        succeeded=success.sum(),
        failed=(~success).sum(),
        unknown=success.null_count(),
        first_success=_START.filter(success).min(),
        software=_few(pl.col("client")),
        **_WHEN,
    )


def alerts(records: pl.LazyFrame) -> pl.LazyFrame:
    return records.group_by("signature", "detector").agg(
        pl.min("priority"),
        clients=_few(pl.col("src_ip")),
        servers=_few(pl.col("dst_ip")),
        alerts=pl.len(),
        **_WHEN,
    )
