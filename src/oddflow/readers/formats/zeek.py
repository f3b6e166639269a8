"""Zeek's conn log, which the flow schema is modelled on."""

from dataclasses import replace

import polars as pl

from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, smallest_ip_header, smallest_transport_header

_FIRST = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes "
    "conn_state local_orig"
)
_LAST = "missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes tunnel_parents"
_ROW = r"[-+:.0-9TZ]+\t\w+\t(?:[^\t]+\t[0-9]+\t){2}(?:[^\t]+\t){5}[A-Z0-3]+\t[-TF]\t"

ZEEK = Format(
    name="Zeek conn",
    signature_columns=("conn_state", "orig_pkts", "orig_ip_bytes", "orig_bytes", "_path"),
    columns={
        "start": "ts|@timestamp|timestamp",
        "flow_id": "uid",
        "src_ip": "id.orig_h|orig_h",
        "src_port": "id.orig_p|orig_p",
        "dst_ip": "id.resp_h|resp_h",
        "dst_port": "id.resp_p|resp_p",
        "protocol": "proto",
        "service": "service",
        "duration": "duration",
        "src_packets": "orig_pkts",
        "dst_packets": "resp_pkts",
        "src_bytes": "orig_ip_bytes",
        "dst_bytes": "resp_ip_bytes",
        "state": "conn_state",
        "src_local": "local_orig",
        "dst_local": "local_resp",
        "path": "_path",
    },
    value_types={"path": values.LOWER},
    finish=lambda flows: flows,
    headless=(
        (_ROW + r"[-TF]\t", f"{_FIRST} local_resp {_LAST}"),
        (_ROW + r"[0-9]+\t", f"{_FIRST} {_LAST}"),
    ),
)


def _ip_bytes(side: str) -> pl.Expr:
    """Add the smallest headers to a payload. An empty one may still have been an answer."""
    payload, packets = pl.col(f"{side}_bytes"), pl.col(f"{side}_packets")
    headers = smallest_ip_header() + smallest_transport_header()
    return pl.coalesce(payload + headers * packets, pl.when(payload > 0).then(payload))


# What is left when a log has been cut down to the columns that people know best.
ZEEK_PAYLOAD = replace(
    ZEEK,
    name="Zeek conn (payload only)",
    columns={**ZEEK.columns, "src_bytes": "orig_bytes", "dst_bytes": "resp_bytes"},
    finish=lambda flows: flows.with_columns(_ip_bytes("src"), _ip_bytes("dst")),
    headless=(),
)

# A JSON stream may mix Zeek's logs, with or without saying which each line is from.
OTHER_LOGS = pl.coalesce(
    ~pl.col("path").is_in(["conn", "conn_red"]),
    pl.col("start").is_not_null()
    & pl.all_horizontal(pl.col("state", "src_packets", "src_bytes").is_null()),
)
