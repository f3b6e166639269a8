"""Zeek's conn log, which the flow schema is modelled on."""

from dataclasses import replace

import polars as pl

from oddflow.readers.formats import values
from oddflow.readers.formats.base import (
    Family,
    Format,
    Spellings,
    has_key,
    with_headers,
)
from oddflow.readers.formats.cells import says
from oddflow.readers.formats.sensors.zeek_history import HISTORY, by_history

_FIRST = (
    "ts uid id.orig_h id.orig_p id.resp_h id.resp_p proto service duration orig_bytes resp_bytes "
    "conn_state local_orig"
)
_LAST = "missed_bytes history orig_pkts orig_ip_bytes resp_pkts resp_ip_bytes tunnel_parents"
_ROW = r"[-+:.,0-9TZ]+\t\w+\t(?:[^\t]+\t[0-9][.,0-9]*\t){2}(?:[^\t]+\t){5}[A-Z0-3]+\t[-TF]\t"

_CONN_LOGS = "conn|conn_red|open_conn|conn_long"
_SIGNATURE = "conn_state", "orig_pkts", "orig_ip_bytes", "orig_bytes"

FAMILY = Family(
    "Zeek",
    opening=(
        r'(?i)"(?:_path|@stream|(?:id.)?orig_h|fuid|uids|suppress_for|certificate.subject|ts_delta'
        r'|pkts_proc)" ?:|"notice" ?: ?(?:true|false)'
    ),
    other_lines=has_key("ts", "_path", "timestamp"),
)
# What most of Zeek's logs begin with.
CONNECTION: dict[str, Spellings] = {
    "start": "ts|@timestamp|timestamp",
    "flow_id": "uid",
    "src_ip": "id.orig_h|orig_h",
    "src_port": "id.orig_p|orig_p",
    "dst_ip": "id.resp_h|resp_h",
    "dst_port": "id.resp_p|resp_p",
    "protocol": "proto",
}


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    is_unnamed = pl.col("protocol") == "unknown_transport"
    protocol = pl.coalesce(pl.when(is_unnamed).then("number"), "protocol")
    return by_history(flows.with_columns(protocol=protocol))


ZEEK = Format(
    name="Zeek conn",
    family=FAMILY,
    log_name=_CONN_LOGS,
    signature_columns=(*_SIGNATURE, "_path"),
    line_pattern=f'{has_key(*_SIGNATURE)}|_path" ?: ?"conn"',
    columns=CONNECTION
    | {
        "number": "ip_proto",
        "service": "service",
        "duration": "duration",
        "src_packets": "orig_pkts",
        "dst_packets": "resp_pkts",
        "src_bytes": "orig_ip_bytes",
        "dst_bytes": "resp_ip_bytes",
        "state": "conn_state",
        "src_local": "local_orig",
        "dst_local": "local_resp",
        "dst_name": "id.resp_h_name.vals",  # Corelight's.
        "observer": "_system_name|_node_name",
        "history": "history",
        "log": "_path|@stream",
    },
    value_types={"log": values.LOWER, "number": values.PROTOCOL, "history": HISTORY},
    other_rows=~says("log", _CONN_LOGS),
    finish=_finish,
    headless=(
        (_ROW + r"[-TF]\t", f"{_FIRST} local_resp {_LAST}"),
        (_ROW + r"[0-9]+\t", f"{_FIRST} {_LAST}"),
    ),
    counts_from_zero=True,
)


# What is left when a log has been cut down to the columns that people know best.
ZEEK_PAYLOAD = replace(
    ZEEK,
    name="Zeek conn (payload only)",
    columns={**ZEEK.columns, "src_bytes": "orig_bytes", "dst_bytes": "resp_bytes"},
    finish=lambda flows: _finish(flows.with_columns(with_headers("src"), with_headers("dst"))),
    headless=(),
)

# Cut down further, to no counts or state. Only a lack of other logs' columns then tells it.
ZEEK_CUT_DOWN = replace(
    ZEEK,
    family=None,
    log_name=None,
    line_pattern=None,
    signature_columns=("id.orig_h",),
    only_columns=(*_FIRST.split()[:9], "local_orig", "local_resp", "history", "ip_proto"),
    headless=(),
)
