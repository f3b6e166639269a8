"""Writes records as Zeek's conn, dns, ssl, http and dhcp logs."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from oddflow.readers.records import FLOW, HANDSHAKE, LEASE, LOOKUP, REQUEST, Records
from oddflow.synthetic.profiles import payload_bytes

# A field's name, its type in Zeek, and its value: a column's name or an expression.
Fields = dict[str, tuple[str, str | pl.Expr]]

_SECONDS = pl.col("start").dt.epoch("us") / 1e6
_ENDED = pl.when(pl.col("duration").is_not_null())
_AUTHORITY = pl.concat_str("host", "host_port", separator=":", ignore_nulls=True)
_CONNECTION: Fields = {
    "ts": ("time", _SECONDS),
    "uid": ("string", "flow_id"),
    "id.orig_h": ("addr", "src_ip"),
    "id.orig_p": ("port", "src_port"),
    "id.resp_h": ("addr", "dst_ip"),
    "id.resp_p": ("port", "dst_port"),
}
_FIELDS: dict[str, Fields] = {
    "conn": {
        **_CONNECTION,
        "proto": ("enum", "protocol"),
        "service": ("string", "service"),
        "duration": ("interval", "duration"),
        "orig_bytes": ("count", _ENDED.then(payload_bytes("src"))),
        "resp_bytes": ("count", _ENDED.then(payload_bytes("dst"))),
        "conn_state": ("string", "state"),
        "orig_pkts": ("count", "src_packets"),
        "orig_ip_bytes": ("count", "src_bytes"),
        "resp_pkts": ("count", "dst_packets"),
        "resp_ip_bytes": ("count", "dst_bytes"),
    },
    "dns": {
        **_CONNECTION,
        "proto": ("enum", "protocol"),
        "trans_id": ("count", pl.col("start").dt.epoch("us") % 65_536),
        "query": ("string", "query"),
        "qtype": ("count", pl.col("query_type").replace_strict({"A": 1, "TXT": 16}, default=None)),
        "qtype_name": ("string", "query_type"),
        "rcode": ("count", 3 * (pl.col("rcode") == "NXDOMAIN")),
        "rcode_name": ("string", "rcode"),
        "answers": ("vector[string]", pl.when(pl.col("answers").list.len() > 0).then("answers")),
        "rejected": ("bool", pl.lit(False)),
    },
    "ssl": {
        **_CONNECTION,
        "version": ("string", pl.lit("TLSv12")),
        "cipher": ("string", pl.lit("TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")),
        "server_name": ("string", "server_name"),
        "resumed": ("bool", pl.lit(False)),
        "established": ("bool", "established"),
        "subject": ("string", "subject"),
        "issuer": ("string", "issuer"),
        "validation_status": (
            "string",
            pl.when("self_signed").then(pl.lit("self signed certificate")),
        ),
        "ja3": ("string", "fingerprint"),
    },
    "http": {
        **_CONNECTION,
        "trans_depth": ("count", pl.col("start").rank("ordinal").over("flow_id")),
        "method": ("string", "method"),
        "host": ("string", "host"),
        "uri": (
            "string",
            pl.when("proxied")
            .then(pl.format("http://{}{}", _AUTHORITY, "path").fill_null(_AUTHORITY))
            .otherwise("path"),
        ),
        "referrer": ("string", pl.when("has_referrer").then(pl.format("http://{}/", "host"))),
        "user_agent": ("string", "user_agent"),
        "request_body_len": ("count", "request_bytes"),
        "response_body_len": ("count", "response_bytes"),
        "status_code": ("count", "status"),
        "resp_mime_types": (
            "vector[string]",
            pl.when(pl.col("mime_type").is_not_null()).then(pl.concat_list("mime_type")),
        ),
    },
    "dhcp": {
        "ts": ("time", _SECONDS),
        "uids": ("set[string]", pl.concat_list("flow_id")),
        "client_addr": ("addr", "src_ip"),
        "server_addr": ("addr", "dst_ip"),
        "mac": ("string", "mac"),
        "host_name": ("string", "host_name"),
        "assigned_addr": ("addr", "src_ip"),
        "lease_time": ("interval", pl.lit(28_800.0)),
        "msg_types": ("vector[string]", pl.lit(["REQUEST", "ACK"])),
    },
}


def zeek_log(flows: pl.DataFrame, *, json: bool = False) -> str:
    """Give the text of a conn log, ordered as Zeek would order it: by when each flow ends."""
    end = _SECONDS + pl.col("duration").fill_null(0)
    return _text("conn", flows.sort(end, maintain_order=True), json)


def zeek_logs(records: Records, *, json: bool = False) -> dict[str, str]:
    """Give the text of each log that has rows, by its file's name."""
    renewals = records[FLOW].filter(service="dhcp")
    tables = {
        "dns": records[LOOKUP],
        "ssl": records[HANDSHAKE],
        "http": records[REQUEST],
        "dhcp": records[LEASE].join(renewals, ["start", "src_ip"], "left", maintain_order="left"),
    }
    logs = {"conn.log": zeek_log(records[FLOW], json=json)} if len(records[FLOW]) else {}
    return logs | {
        f"{name}.log": _text(name, table.sort("start", maintain_order=True), json)
        for name, table in tables.items()
        if len(table)
    }


def write_zeek_logs(folder: Path, *parts: Records, json: bool = False) -> Path:
    """Write the parts as one sensor's logs, and give the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in zeek_logs(Records.concat(parts), json=json).items():
        (folder / name).write_bytes(text.encode())
    return folder


def json_line(columns: Sequence[str]) -> pl.Expr:
    """Encode a row as Zeek does, with no member for a field that is unset."""
    members = (
        pl.when(pl.col(name).is_not_null()).then(
            pl.struct(name).struct.json_encode().str.slice(1).str.strip_suffix("}")
        )
        for name in columns
    )
    return "{" + pl.concat_str(members, separator=",", ignore_nulls=True) + "}"


def _text(log: str, table: pl.DataFrame, json: bool) -> str:
    fields = _FIELDS[log]
    rows = table.select(**{name: value for name, (_, value) in fields.items()})
    if json:
        lines = rows.with_columns(pl.col("ts").round(6)).select(json_line(rows.columns))
        return lines.write_csv(include_header=False, quote_style="never")
    head = [
        "#separator \\x09",
        "#set_separator\t,",
        "#empty_field\t(empty)",
        "#unset_field\t-",
        f"#path\t{log}",
        "\t".join(["#fields", *fields]),
        "\t".join(["#types", *(kind for kind, _ in fields.values())]),
    ]
    rows = rows.with_columns(
        pl.col(pl.List(pl.String)).list.join(","),
        pl.col(pl.Boolean).replace_strict({True: "T", False: "F"}, return_dtype=pl.String),
    )
    body = rows.write_csv(
        separator="\t", include_header=False, null_value="-", float_precision=6, quote_style="never"
    )
    return "\n".join([*head, body])
