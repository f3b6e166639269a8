"""The Open Cybersecurity Schema Framework: Network Activity and DNS Activity."""

import polars as pl

from oddflow.net.states import connection_state
from oddflow.readers.formats import texts, values
from oddflow.readers.formats.base import Family, Format, Spellings, with_headers
from oddflow.readers.formats.cells import is_empty
from oddflow.readers.formats.schemas.generic import with_sides
from oddflow.readers.records import LOOKUP

FAMILY = Family("OCSF")

_CONNECTION: dict[str, Spellings] = {
    "start": ("start_time", "start_time_dt", "time", "time_dt"),
    "flow_id": "connection_info/uid",
    "src_ip": "src_endpoint/ip",
    "src_port": "src_endpoint/port",
    "dst_ip": "dst_endpoint/ip",
    "dst_port": "dst_endpoint/port",
    "protocol": ("connection_info/protocol_name", "connection_info/protocol_num"),
    "class": "class_uid",
}


def _is_not(class_uid: int) -> pl.Expr:
    return (pl.col("class").cast(pl.Int64, strict=False) != class_uid) | is_empty("src_ip")


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    # The schema counts milliseconds. A producer that gives its times in seconds does not.
    seconds = pl.when(pl.col("stamp") < 1e11).then("elapsed").otherwise(pl.col("elapsed") / 1000)
    from_zeek, from_aws = (pl.col("product").eq_missing(name) for name in ("zeek", "amazon vpc"))
    flows = flows.with_columns(
        *(
            pl.when(from_zeek)
            .then(pl.coalesce(f"{side}_ip_bytes", with_headers(side)))
            .otherwise(f"{side}_bytes")
            .alias(f"{side}_bytes")
            for side in ("src", "dst")
        ),
        duration=pl.coalesce(seconds, "duration"),
        flow_id=pl.coalesce("flow_id", pl.when(from_zeek).then("event_id")),
    )
    # AWS logs each direction apart, so a reply that has no row was not sent.
    replies = pl.col("dst_packets", "dst_bytes")
    return (
        with_sides(flows)
        .with_columns(
            pl.when(from_aws).then(replies.fill_null(0)).otherwise(replies),
            one_way=pl.col("one_way") | from_aws,
            windowed=pl.when(from_aws).then(True),
            blocked=pl.when(from_aws).then(pl.col("action") == "denied"),
        )
        .with_columns(pl.coalesce("state", connection_state()))
    )


NETWORK_ACTIVITY = Format(
    name="OCSF",
    family=FAMILY,
    signature_columns=("class_uid",),
    columns=_CONNECTION
    | {
        "end": ("end_time", "end_time_dt"),
        "stamp": "time",
        "elapsed": "duration",
        "event_id": "metadata/uid",
        "product": "metadata/product/name",
        "service": "app_name",
        "packets": "traffic/packets",
        "bytes": "traffic/bytes",
        "src_packets": "traffic/packets_out",
        "dst_packets": "traffic/packets_in",
        "src_bytes": "traffic/bytes_out",
        "dst_bytes": "traffic/bytes_in",
        "src_ip_bytes": "unmapped/orig_ip_bytes",
        "dst_ip_bytes": "unmapped/resp_ip_bytes",
        "tcp_flags": "connection_info/tcp_flags",
        "state": "status_code",
        "action": "action",
        "dst_name": ("dst_endpoint/hostname", "dst_endpoint/domain"),
        "observer": ("src_endpoint/interface_uid", "dst_endpoint/interface_uid"),
    },
    value_types={
        **dict.fromkeys(("product", "action"), values.LOWER),
        **dict.fromkeys(("class", "src_ip_bytes", "dst_ip_bytes"), values.COUNT),
        "stamp": values.ValueType(None, pl.Float64(), values.NUMBER.read),
        "elapsed": values.SECONDS,
        "event_id": values.IDENTIFIER,
    },
    other_rows=_is_not(4001),
    finish=_finish,
)

DNS_ACTIVITY = Format(
    name=NETWORK_ACTIVITY.name,
    record_type=LOOKUP,
    family=FAMILY,
    signature_columns=("query/hostname",),
    columns=_CONNECTION
    | {
        "query": "query/hostname",
        "query_type": "query/type",
        "rcode": ("rcode", "rcode_id"),
        "answers": "answers",
    },
    value_types={"class": values.COUNT, "answers": texts.values_of("rdata")},
    other_rows=_is_not(4003) | is_empty("query"),
)
