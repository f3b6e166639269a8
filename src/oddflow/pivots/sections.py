"""One table for each question about some records. Each is given only the records that matter."""

import polars as pl

from oddflow.detection.traffic.outcomes import FAILED
from oddflow.net.domains import ADDRESS_PATTERN
from oddflow.readers.schema import END_US, TIME

_START = pl.col("start")
_WHEN = {"first": _START.min(), "last": _START.max()}
FEW = 3


def _few(values: pl.Expr) -> pl.Expr:
    """List the first few distinct values of a group. One more shows that there are others."""
    return values.drop_nulls().unique().sort().head(FEW + 1)


def peers(flows: pl.LazyFrame, end: str) -> pl.LazyFrame:
    """Sum up flows for each address at one end, or for each name at the far end."""
    if end == "src_ip":
        keys, others = [pl.col("src_ip").alias("address")], {}
    else:
        keys = [pl.coalesce("dst_name", "dst_ip").alias("server")]
        others = {"addresses": _few(pl.col("dst_ip").filter(pl.col("dst_name").is_not_null()))}
    has_port = pl.col("protocol").ne_missing("icmp")
    return flows.group_by(keys).agg(
        **others,
        ports=_few(pl.col("dst_port").filter(has_port)),
        flows=pl.len(),
        answered=(~FAILED).sum(),
        sent=_total("src_bytes"),
        received=_total("dst_bytes"),
        first=_START.min(),
        last=END_US.max().cast(TIME),
    )


def destinations(flows: pl.LazyFrame, host: str) -> pl.LazyFrame:
    """Sum up a host's flows to each `server`, and name the other hosts that went there."""
    is_own = pl.col("src_ip") == host
    others = flows.filter(~is_own).group_by("server").agg(other_hosts=_few(pl.col("src_ip")))
    own = flows.filter(is_own).with_columns(
        dst_name=pl.when(pl.col("server") != pl.col("dst_ip")).then("server")
    )
    return peers(own, "dst_ip").drop("sent", "received").join(others, "server", "left")


def _total(name: str) -> pl.Expr:
    return pl.when(pl.col(name).count() > 0).then(pl.col(name).cast(pl.Float64).sum())


def leases(records: pl.LazyFrame) -> pl.LazyFrame:
    return records.group_by("host_name", "mac", address="src_ip").agg(**_WHEN)


def names(flows: pl.LazyFrame, answers: pl.LazyFrame) -> pl.LazyFrame:
    """Pair names with addresses, from connections and from the `answer` of look-ups."""
    used = flows.select("start", name="dst_name", address="dst_ip", is_flow=True)
    told = answers.select("start", name="query", address="answer", is_flow=False)
    told = told.filter(pl.col("address").str.contains(r"^[0-9.]+$|^[0-9a-f]*:[0-9a-f:.]+$"))
    return (
        pl.concat([used, told])
        .filter(~pl.col("name").str.contains(ADDRESS_PATTERN))
        .group_by("name", "address")
        .agg(lookups=(~pl.col("is_flow")).sum(), flows=pl.sum("is_flow"), **_WHEN)
    )


def lookups(records: pl.LazyFrame, key: pl.Expr) -> pl.LazyFrame:
    return records.group_by(key).agg(
        lookups=pl.len(),
        distinct_names=pl.n_unique("query"),
        failed=(pl.col("rcode") != "NOERROR").sum(),
        types=_few(pl.col("query_type")),
        example=pl.col("query").sort_by("start", "query").first(),
        **_WHEN,
    )


def requests(records: pl.LazyFrame) -> pl.LazyFrame:
    return records.group_by("method", "path", server=pl.coalesce("host", "dst_ip")).agg(
        statuses=_few(pl.col("status")),
        content=_few(pl.col("mime_type")),
        requests=pl.len(),
        **_WHEN,
    ).select("server", pl.exclude("server"))  # fmt: skip


def user_agents(records: pl.LazyFrame) -> pl.LazyFrame:
    return (
        records.drop_nulls("user_agent")
        .group_by("user_agent")
        .agg(
            clients=_few(pl.col("src_ip")),
            servers=_few(pl.coalesce("host", "dst_ip")),
            requests=pl.len(),
            **_WHEN,
        )
    )


def fingerprints(handshakes: pl.LazyFrame) -> pl.LazyFrame:
    ja3 = pl.col("ja3").filter(pl.col("ja3") != pl.col("fingerprint"))
    return (
        handshakes.drop_nulls("fingerprint")
        .group_by("fingerprint")
        .agg(
            ja3=pl.when(ja3.n_unique() == 1).then(ja3.first()),  # Browsers vary theirs.
            clients=_few(pl.col("src_ip")),
            servers=_few(pl.coalesce("server_name", "dst_ip")),
            handshakes=pl.len(),
            **_WHEN,
        )
    )


def certificates(handshakes: pl.LazyFrame, known: pl.LazyFrame) -> pl.LazyFrame:
    """List certificates. Some sensors describe them in a log of their own, which is `known`."""
    described = known.select("certificate", "subject", "issuer").unique("certificate")
    subject, issuer = (pl.coalesce(name, f"{name}_right") for name in ("subject", "issuer"))
    return (
        handshakes.join(described, "certificate", "left")
        .with_columns(subject, issuer)
        .drop_nulls("subject")
        .group_by("subject", "issuer")
        .agg(
            self_signed=pl.coalesce("self_signed", pl.col("subject") == pl.col("issuer")).any(),
            servers=_few(pl.coalesce("server_name", "dst_ip")),
            handshakes=pl.len(),
            **_WHEN,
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
