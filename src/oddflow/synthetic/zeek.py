"""Writes flows as a Zeek conn log."""

import polars as pl

from oddflow.synthetic.profiles import HEADER_BYTES


def zeek_log(flows: pl.DataFrame) -> str:
    """Give the text of a log, ordered as Zeek would order it: by when each flow ends."""
    start = pl.col("start").dt.epoch("us") / 1e6
    header_bytes = pl.col("protocol").replace_strict(HEADER_BYTES, default=20)

    def payload(side: str) -> pl.Expr:
        size = pl.col(f"{side}_bytes") - header_bytes * pl.col(f"{side}_packets")
        return pl.when(pl.col("duration").is_not_null()).then(size.clip(0))

    fields = {
        "ts": ("time", start),
        "uid": ("string", pl.col("flow_id")),
        "id.orig_h": ("addr", pl.col("src_ip")),
        "id.orig_p": ("port", pl.col("src_port")),
        "id.resp_h": ("addr", pl.col("dst_ip")),
        "id.resp_p": ("port", pl.col("dst_port")),
        "proto": ("enum", pl.col("protocol")),
        "service": ("string", pl.col("service")),
        "duration": ("interval", pl.col("duration")),
        "orig_bytes": ("count", payload("src")),
        "resp_bytes": ("count", payload("dst")),
        "conn_state": ("string", pl.col("state")),
        "orig_pkts": ("count", pl.col("src_packets")),
        "orig_ip_bytes": ("count", pl.col("src_bytes")),
        "resp_pkts": ("count", pl.col("dst_packets")),
        "resp_ip_bytes": ("count", pl.col("dst_bytes")),
    }
    head = [
        "#separator \\x09",
        "#set_separator\t,",
        "#empty_field\t(empty)",
        "#unset_field\t-",
        "#path\tconn",
        "\t".join(["#fields", *fields]),
        "\t".join(["#types", *(kind for kind, _ in fields.values())]),
    ]
    rows = flows.sort(start + pl.col("duration").fill_null(0), maintain_order=True).select(
        value.alias(name) for name, (_, value) in fields.items()
    )
    body = rows.write_csv(
        separator="\t", include_header=False, null_value="-", float_precision=6, quote_style="never"
    )
    return "\n".join([*head, body])
