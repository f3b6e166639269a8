"""Give each flow the name that its client asked for."""

import numpy as np
import polars as pl

from oddflow.net.domains import ADDRESS_PATTERN
from oddflow.readers.records import CERTIFICATE, HANDSHAKE, LOOKUP, NAMING_TYPES, REQUEST, Records
from oddflow.readers.stitch.keys import is_shared

_ENDS = pl.struct("src_ip", "src_port", "dst_ip", "dst_port").hash().alias("key")
_PAIR = (pl.col("src_ip").hash(1) ^ pl.col("dst_ip").hash(2)).alias("pair")
_ID, _NAME = pl.col("flow_id").hash(), pl.col("name")
IS_SELF_SIGNED = pl.col("subject") == pl.col("issuer")
_COMMON_NAME = r"(?:^|[,/] ?)CN=(?:\*\.)?((?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24})(?:[,/]|$)"
_IS_ADDRESS = _NAME.str.contains(ADDRESS_PATTERN)


def with_names(flows: pl.DataFrame, records: Records) -> pl.DataFrame:
    """Fill `dst_name` from the look-ups, handshakes and requests of the same clients."""
    if not any(len(records[type_]) for type_ in NAMING_TYPES):
        return flows
    handshakes, requests = (with_carriers(records[type_], flows) for type_ in (HANDSHAKE, REQUEST))
    handshakes = with_certificates(handshakes, one_of_each(records[CERTIFICATE]))
    named = name_flows(flows, records[LOOKUP], handshakes, requests)
    return flows.with_columns(named["dst_name"])


def with_carriers(records: pl.DataFrame, flows: pl.DataFrame) -> pl.DataFrame:
    """Add `row`: the flow that carried each record, by its ID or else by its ends."""
    if records.is_empty() or flows.is_empty():
        return records.with_columns(row=pl.lit(None, pl.UInt32))
    own, ids = (
        table.select("flow_id").with_row_index(name).drop_nulls().with_columns(_ID)
        for table, name in ((records, "index"), (flows, "row"))
    )
    if is_shared(ids["flow_id"]).any():
        ids = ids.unique("flow_id", keep="first")
    found = own.join(ids, "flow_id")
    rows = ids["row"].clear(len(records)).scatter(found["index"], found["row"])
    if rows.has_nulls():
        lost = records.with_row_index().filter(rows.is_null())
        on_port = pl.col("src_port").is_in(lost["src_port"].implode(), nulls_equal=True)
        ends = flows.lazy().with_row_index("row").filter(on_port).select("row", "start", _ENDS)
        found = _nearest(lost.select("index", "start", _ENDS), ends.collect(), "key", "nearest")
        rows = rows.scatter(found["index"], found["row"])
    return records.with_columns(rows)


def one_of_each(certificates: pl.DataFrame) -> pl.DataFrame:
    return certificates.drop("start").sort(pl.all()).unique("certificate", keep="last")


def with_certificates(handshakes: pl.DataFrame, certificates: pl.DataFrame) -> pl.DataFrame:
    """Fill in each handshake's `subject`, `issuer` and `self_signed` from its certificate."""
    joined = handshakes.join(certificates, "certificate", "left", maintain_order="left")
    return joined.with_columns(
        pl.coalesce(name, f"{name}_right") for name in ("subject", "issuer")
    ).with_columns(self_signed=(pl.col("self_signed") | IS_SELF_SIGNED).fill_null(False))


def name_flows(
    flows: pl.DataFrame, lookups: pl.DataFrame, handshakes: pl.DataFrame, requests: pl.DataFrame
) -> pl.DataFrame:
    """Give each flow's `dst_name`, and say if it was `proxied`, and if its address was `resolved`.

    A flow is named by what it asked a proxy for, or else by its server name or Host header, or
    else by the client's latest earlier answer or request for the same address. Where the sensor
    lost the client's side, the name in a certificate that another has signed will do.
    """
    proxied = pl.col("proxied").fill_null(False)
    asked = [
        requests.select(
            "row", "start", proxied, name="host", rank=pl.when(proxied).then(0).otherwise(2)
        ),
        handshakes.select("row", "start", proxied=False, name="server_name", rank=1),
    ]
    best = _best_of_each(pl.concat(asked).drop_nulls(["row", "name"]))
    table = flows.select("start", _PAIR, name="dst_name")
    table = table.with_columns(
        table["name"].clone().scatter(best["row"], best["name"]),
        proxied=pl.repeat(False, len(flows), eager=True).scatter(best["row"], best["proxied"]),
    )
    answers = (
        lookups.select("start", "src_ip", name="query", dst_ip="answers")
        .explode("dst_ip")
        .drop_nulls()
        .select("start", _PAIR, "name")
    )
    own = table.lazy().filter(~pl.col("proxied"), _NAME.is_not_null()).drop("proxied")
    names = _inherited(table, pl.concat([answers.lazy(), own]))
    unheard = flows["src_bytes"].fill_null(0).gather(handshakes["row"]) == 0
    certified = handshakes.filter(unheard, ~pl.col("self_signed")).select(
        "row", name=pl.col("subject").str.extract(_COMMON_NAME).str.to_lowercase()
    )
    certified = certified.drop_nulls().sort("name")
    names = names.fill_null(names.clear(len(names)).scatter(certified["row"], certified["name"]))
    return table.with_columns(names).select(
        "proxied",
        dst_name=pl.when(pl.col("proxied") | ~_IS_ADDRESS).then(_NAME),
        resolved=pl.col("pair").is_in(answers["pair"].unique().implode()),
    )


def _best_of_each(asked: pl.DataFrame) -> pl.DataFrame:
    """Keep one name for each flow. Most flows give only one, and need no sorting."""
    rows = asked["row"].to_numpy()
    is_many = np.bincount(rows)[rows] > 1
    several = asked.filter(is_many).sort("rank", "start", "name").unique("row", keep="first")
    return pl.concat([asked.filter(~is_many), several])


def _inherited(table: pl.DataFrame, uses: pl.LazyFrame) -> pl.Series:
    """Name the unnamed after other uses of the same address by the same client."""
    unnamed = table.with_row_index().filter(_NAME.is_null()).select("index", "start", "pair")
    known = uses.join(unnamed.lazy(), "pair", "semi").collect().filter(~_IS_ADDRESS)
    unnamed = unnamed.join(known, "pair", "semi")
    # A client that has the answer in its cache connects before the log's first look-up.
    found = _nearest(unnamed, known, "pair", "backward")
    early = _nearest(found.filter(_NAME.is_null()).drop("name"), known, "pair", "forward")
    found = pl.concat([found.drop_nulls("name"), early])
    return table["name"].clone().scatter(found["index"], found["name"])


def _nearest(rows: pl.DataFrame, known: pl.DataFrame, key: str, strategy: str) -> pl.DataFrame:
    return rows.sort("start").join_asof(
        known.join(rows, key, "semi").sort("start", *(["name"] if "name" in known else [])),
        on="start",
        by=key,
        strategy=strategy,  # type: ignore[arg-type]
        check_sortedness=False,
    )
