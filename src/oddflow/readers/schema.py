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

COUNTS = ("src_packets", "dst_packets", "src_bytes", "dst_bytes")
# Everything else may be null, even in every row.
REQUIRED = ("start", "src_ip", "dst_ip")

# A flow, and what its sensor knew about it.
SENSED_SCHEMA = pl.Schema(
    {
        **FLOW_SCHEMA,
        # Whether the sensor took each end to be on its own network.
        "src_local": pl.Boolean(),
        "dst_local": pl.Boolean(),
        # One packet in this many was looked at, and the counts are scaled up. Null if all were.
        "sample_rate": pl.UInt32(),
    }
)

# A row of a log, which may be a part of a flow, or one of several reports of it.
RECORD_SCHEMA = pl.Schema(
    {
        **SENSED_SCHEMA,
        # It is a part, whose source may not be the client. It has to meet the other parts.
        "one_way": pl.Boolean(),
        "tcp_flags": pl.UInt8(),
        # For a part that counts both directions, the seconds within which the next may start.
        "idle_timeout": pl.UInt16(),
        # Its times are those of a reporting window, not of its packets.
        "windowed": pl.Boolean(),
        # A filter dropped its packets.
        "blocked": pl.Boolean(),
        # A number for the sensor, exporter or interface that saw it, where the log names one.
        "observer": pl.UInt32(),
        # A number for the NAT gateway that it was sent through, where the log names one.
        "gateway": pl.UInt32(),
        # A number for the file that it was read from. Only whether two are equal has a meaning.
        "origin": pl.UInt32(),
    }
)

# When a flow or a record starts and ends, in microseconds. No real flow lasts for 10^8 seconds.
START_US = pl.col("start").dt.epoch("us")
_SECONDS = pl.col("duration").fill_nan(0).fill_null(0).clip(0, 10**8)
END_US = START_US + (_SECONDS * 1e6 + 0.5).cast(pl.Int64)

# Seconds of silence that end a TCP connection, an attempt at one, and any other flow, as in Zeek.
TCP_IDLE, ATTEMPT_IDLE, OTHER_IDLE = 300, 5, 60


def address_number(column: str) -> pl.Expr:
    """Give the number that stands for an address in `gateway`."""
    return pl.col(column).hash().cast(pl.UInt32, wrap_numerical=True)
