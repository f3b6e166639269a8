"""Google Cloud's VPC flow logs."""

import polars as pl

from oddflow.readers.formats.base import Format, as_one_way, with_headers


def _finish(records: pl.LazyFrame) -> pl.LazyFrame:
    return as_one_way(records.with_columns(with_headers("src")))


GCP = Format(
    name="Google Cloud VPC flow",
    signature_columns=("jsonPayload/connection/src_ip",),
    columns={
        field: f"jsonPayload/{key}"
        for field, key in {
            "start": "start_time",
            "end": "end_time",
            "src_ip": "connection/src_ip",
            "src_port": "connection/src_port",
            "dst_ip": "connection/dest_ip",
            "dst_port": "connection/dest_port",
            "protocol": "connection/protocol",
            "src_packets": "packets_sent",
            "src_bytes": "bytes_sent",
            "observer": "reporter",
        }.items()
    },
    finish=_finish,
)
