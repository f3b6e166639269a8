"""The columns that every log is mapped to."""

import polars as pl

TIME = pl.Datetime("us", "UTC")

FLOW_SCHEMA = pl.Schema(
    {
        "start": TIME,
        "flow_id": pl.String(),
        "src_ip": pl.String(),
        "src_port": pl.Int32(),
        "dst_ip": pl.String(),
        "dst_port": pl.Int32(),
        "protocol": pl.String(),
        "service": pl.String(),
        "duration": pl.Float64(),
        "src_packets": pl.Int64(),
        "dst_packets": pl.Int64(),
        "src_bytes": pl.Int64(),
        "dst_bytes": pl.Int64(),
        "state": pl.String(),
    }
)

# Everything else may be null, even in every row.
REQUIRED = ("start", "src_ip", "dst_ip")

# A flow, and whether the sensor took each end to be on its own network.
SENSED_SCHEMA = pl.Schema({**FLOW_SCHEMA, "src_local": pl.Boolean(), "dst_local": pl.Boolean()})

# A row of a log. Where `one_way` is set, the source is a sender that may not be the client.
RECORD_SCHEMA = pl.Schema({**SENSED_SCHEMA, "one_way": pl.Boolean(), "tcp_flags": pl.UInt8()})
