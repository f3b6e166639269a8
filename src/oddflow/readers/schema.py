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
        "dst_name": pl.String(),
    }
)

# Everything else may be null, even in every row.
REQUIRED = ("start", "src_ip", "dst_ip")

# A flow, and whether the sensor took each end to be on its own network.
SENSED_SCHEMA = pl.Schema({**FLOW_SCHEMA, "src_local": pl.Boolean(), "dst_local": pl.Boolean()})

# A row of a log, which may be only a part of a flow.
RECORD_SCHEMA = pl.Schema(
    {
        **SENSED_SCHEMA,
        # The source may not be the client: the record has to meet the others between its hosts.
        "one_way": pl.Boolean(),
        "tcp_flags": pl.UInt8(),
        # A number for the interface, in logs that report the same packets at each one they pass.
        "interface": pl.UInt32(),
        # For a part that counts both directions, the seconds within which the next may start.
        "patience": pl.UInt16(),
    }
)

# When a flow or a record starts and ends, in microseconds. No real flow lasts for 10^8 seconds.
START_US = pl.col("start").dt.epoch("us")
_SECONDS = pl.col("duration").fill_nan(0).fill_null(0).clip(0, 10**8)
END_US = START_US + (_SECONDS * 1e6 + 0.5).cast(pl.Int64)

# Seconds of silence that end a TCP connection, an attempt at one, and any other flow, as in Zeek.
TCP_IDLE, ATTEMPT_IDLE, OTHER_IDLE = 300, 5, 60
# Where nothing else shows it, the client is the only end with a port this high.
FIRST_REGISTERED_PORT, FIRST_EPHEMERAL_PORT = 1024, 32768
