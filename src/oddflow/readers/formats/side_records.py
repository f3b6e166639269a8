"""The last steps for the records that lie beside flows, whichever sensor wrote them."""

import polars as pl

from oddflow.readers.formats import texts


def as_requests(records: pl.LazyFrame) -> pl.LazyFrame:
    """Take the host from the `authority` that a proxy was asked for, where there is one."""
    asked = pl.col("authority")
    host = asked.map_batches(lambda cells: texts.HOST.read(cells, None), pl.String)
    port = asked.str.extract(":([0-9]{1,5})$").cast(pl.Int32)
    return records.with_columns(
        pl.col("has_referrer").fill_null(False),
        pl.col("protocol").fill_null("tcp"),
        host=pl.coalesce(host, "host"),
        host_port=pl.when(port <= 65535).then(port),
        proxied=asked.is_not_null() | pl.col("method").eq_missing("CONNECT"),
    )


def as_handshakes(records: pl.LazyFrame) -> pl.LazyFrame:
    return records.with_columns(
        pl.col("protocol").fill_null("tcp"),
        self_signed=pl.coalesce("self_signed", pl.col("subject") == pl.col("issuer")),
    )


def as_leases(records: pl.LazyFrame) -> pl.LazyFrame:
    """Fall back on the address that the client asked for. A client with neither is left out."""
    known = (pl.when(pl.col(name) != "0.0.0.0").then(name) for name in ("src_ip", "requested_ip"))
    return records.with_columns(src_ip=pl.coalesce(known)).drop_nulls("src_ip")
