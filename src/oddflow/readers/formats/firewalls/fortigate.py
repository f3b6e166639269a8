"""FortiGate's traffic log, and the look-ups and requests of its DNS and web filters."""

import polars as pl

from oddflow.readers.formats import values
from oddflow.readers.formats.base import Family, Format, Spellings, elapsed
from oddflow.readers.formats.cells import all_null, says
from oddflow.readers.formats.firewalls.sessions import SESSION_ID, session_state
from oddflow.readers.records import LOOKUP, REQUEST

FAMILY = Family("FortiGate")

_ENDINGS = {"close": "SF", "client-rst": "RSTO", "server-rst": "RSTR", "deny": "S0"}
_CONNECTION: dict[str, Spellings] = {
    "start": "eventtime|time",
    "date": "date",
    "time": "time",
    "zone": "tz",
    "flow_id": "sessionid",
    "src_ip": "srcip",
    "src_port": "srcport",
    "dst_ip": "dstip",
    "dst_port": "dstport",
    "protocol": "proto",
}
_VALUE_TYPES = {
    **dict.fromkeys(("date", "time", "zone", "log"), values.IDENTIFIER),
    "flow_id": SESSION_ID,
    "ending": values.words(None, lambda action: _ENDINGS.get(action.lower()), pl.String()),
}


def _prepare(cells: pl.DataFrame) -> pl.DataFrame:
    """Older versions have no `eventtime`, only a local date and time, and perhaps their zone."""
    parts = [name for name in ("date", "time", "zone") if name in cells]
    start = cells["start"]
    if "date" in parts and (
        start.has_nulls() or start.equals(cells.get_column("time", default=start.clear()))
    ):
        written = pl.concat_str(parts, separator=" ", ignore_nulls=True)
        stamp = pl.col("start").cast(pl.String)
        cells = cells.with_columns(
            start=pl.when(~stamp.str.contains(":")).then(stamp).otherwise(written)
        )
    return cells.drop(parts)


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    # Packets are 0 where they were not counted, and so is all that a denied client sent.
    denied = (pl.col("ending") == "S0") & (pl.col("dst_bytes").fill_null(0) == 0)
    sent = pl.col("src_packets", "src_bytes")
    return flows.with_columns(
        pl.when(sent > 0).then(sent),
        dst_packets=pl.when((pl.col("dst_packets") > 0) | (pl.col("dst_bytes") == 0)).then(
            "dst_packets"
        ),
        start=pl.col("start") - elapsed(),  # A row is dated when it is written.
    ).with_columns(state=pl.when(denied).then("ending").otherwise(session_state()))


TRAFFIC = Format(
    name="FortiGate",
    family=FAMILY,
    signature_columns=("logid", "srcintf", "trandisp"),
    columns=_CONNECTION
    | {
        "duration": "duration",
        "src_packets": "sentpkt",
        "dst_packets": "rcvdpkt",
        "src_bytes": "sentbyte",
        "dst_bytes": "rcvdbyte",
        "ending": "action",
        "dst_name": ("hostname", "dstname"),
        "observer": "devid|devname",
        "log": "type",
    },
    value_types=_VALUE_TYPES,
    prepare=_prepare,
    other_rows=~says("log", "traffic"),
    finish=_finish,
)

LOOKUPS = Format(
    name=TRAFFIC.name,
    record_type=LOOKUP,
    family=FAMILY,
    signature_columns=("qname",),
    columns=_CONNECTION
    | {
        "query": "qname",
        "query_type": "qtype",
        "query_id": "xid",
        "rcode": "rcode",
        "answers": "ipaddr",
        "message": "eventtype",
    },
    value_types={**_VALUE_TYPES, "message": values.LOWER, "query_id": values.PORT},
    prepare=_prepare,
    other_rows=all_null("query") | all_null("src_ip"),
    finish=lambda records: records.with_columns(is_reply=pl.col("message") == "dns-response"),
)

REQUESTS = Format(
    name=TRAFFIC.name,
    record_type=REQUEST,
    family=FAMILY,
    signature_columns=("reqtype",),
    columns=_CONNECTION
    | {
        "host": "hostname",
        "path": "url",
        "method": "httpmethod",
        "user_agent": "agent",
        "log": "subtype",
    },
    value_types=_VALUE_TYPES,
    prepare=_prepare,
    other_rows=~says("log", "webfilter").fill_null(False) | all_null("host"),
)

LOGS = (TRAFFIC, LOOKUPS, REQUESTS)
