"""The columns of the conversation table, by the step that adds them. Axes add their measures."""

import polars as pl

_KEY, _TEXT, _TRUTH, _COUNT, _REAL = (
    pl.UInt64(),
    pl.String(),
    pl.Boolean(),
    pl.Int64(),
    pl.Float64(),
)
_MICROSECONDS = pl.Int64()  # Since 1970.

Columns = dict[str, pl.DataType]

# What tells one conversation from another, in words and as keys.
ENDS: Columns = {"src_ip": _TEXT, "dst_ip": _TEXT, "protocol": _TEXT, "dst_port": pl.Int32()}
KEY_COLUMNS: Columns = dict.fromkeys(("source", "destination", "port"), _KEY)

# From `conversations`: what its own flows show.
MEASURED: Columns = {
    **ENDS,
    **KEY_COLUMNS,
    **dict.fromkeys(("first", "last"), _MICROSECONDS),
    **dict.fromkeys(("flow_count", "failed_flows", "same_size_flows", "hourly_flows"), _COUNT),
    **dict.fromkeys(("src_bytes", "dst_bytes", "daily_sent", "daily_received"), _COUNT),
    **dict.fromkeys(("connected", "visits", "regularity", "interval", "jitter"), _REAL),
    **dict.fromkeys(("src_local", "dst_local", "expects_no_reply"), _TRUTH),
}
# From `activities`: what the source's other conversations show.
GROUPED: Columns = {
    "failed": _TRUTH,  # Most of its flows did.
    "probe": _TRUTH,
    "fan": pl.UInt8(),  # A `ScanShape`. Only `context` can tell a crowd, and sets that.
    **dict.fromkeys(("hosts", "ports", "failures"), _COUNT),  # Of the whole activity.
}
# From `space.context`: what other hosts and the baseline show.
PLACED: Columns = {
    "activity": _KEY,
    "inside": _TRUTH,  # The source is behind the sensor.
    "inward": _TRUTH,  # The destination is.
    "from_inside": _TRUTH,
    "background": _TRUTH,  # It is part of the Internet's probing.
    "familiar": _TRUTH,  # The baseline has the same activity.
    "seen": _TRUTH,  # The baseline has the destination.
    **dict.fromkeys(("clients", "port_users", "crowd"), _COUNT),
    **dict.fromkeys(("new", "trust"), _REAL),
}

# What a point keeps of the conversation that stands for it, besides its value on each axis.
EXAMPLE = [
    *ENDS, "familiar", "background", "trust", "last", "flow_count", "src_bytes", "dst_bytes",
]  # fmt: skip


def declared(table: pl.DataFrame, *steps: Columns) -> pl.DataFrame:
    """Give the columns of these steps, with their types, and no others."""
    types = {name: dtype for step in steps for name, dtype in step.items()}
    return pl.DataFrame([table[name].cast(dtype) for name, dtype in types.items()])
