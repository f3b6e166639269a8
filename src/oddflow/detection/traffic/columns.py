"""The columns of the conversation table, by the step that adds them. Axes add their measures."""

import polars as pl

from oddflow.kernels.groups import key_of
from oddflow.net.protocols import WITH_PORTS
from oddflow.net.services import is_any

_KEY, _TEXT, _TRUTH, _COUNT, _REAL = (
    pl.UInt64(),
    pl.String(),
    pl.Boolean(),
    pl.Int64(),
    pl.Float64(),
)
_MICROSECONDS = pl.Int64()  # Since 1970.

Columns = dict[str, pl.DataType]

ENDS: Columns = {"src_ip": _TEXT, "dst_ip": _TEXT, "protocol": _TEXT, "dst_port": pl.Int32()}
IDENTITY = [*ENDS, "target"]  # No two conversations have the same.
PORT = pl.when(is_any("protocol", *WITH_PORTS).fill_null(True)).then("dst_port")
SITE = pl.coalesce("domain", "dst_ip")  # Whoever runs the destination.
KEYS = {
    "source": key_of("src_ip"),
    "destination": key_of(pl.coalesce("target", "dst_ip")),
    "port": key_of("protocol", PORT.cast(pl.Int32)),
    "site": key_of(SITE),
    "address": key_of("dst_ip"),
}

# From `conversations`: what its own flows show.
MEASURED: Columns = {
    **ENDS,
    **dict.fromkeys(KEYS, _KEY),
    **dict.fromkeys(("first", "last"), _MICROSECONDS),
    **dict.fromkeys(("flow_count", "failed_flows", "same_size_flows", "hourly_flows"), _COUNT),
    **dict.fromkeys(("src_packets", "src_bytes", "dst_bytes"), _COUNT),
    **dict.fromkeys(("daily_sent", "daily_received"), _COUNT),
    **dict.fromkeys(("connected", "visits", "regularity", "interval", "jitter", "beats"), _REAL),
    **dict.fromkeys(("src_local", "dst_local", "expects_no_reply"), _TRUTH),
    "midstream": _TRUTH,  # The sensor did not see most of its connections open.
    "one_sided": _TRUTH,  # The sensor misses the replies to its source.
    "sample_rate": pl.UInt32(),
}
# Also from `conversations`: what look-ups, handshakes and requests show.
NAMED: Columns = {
    "target": _TEXT,  # What it goes by in place of its address. See `contacts`.
    "domain": _TEXT,  # The registered domain of a remote destination.
    "dst_name": _TEXT,  # Its one name, or else the domain.
    "addresses": pl.List(_TEXT),  # All of them, if there are several. `dst_ip` is the first.
    "popularity": pl.UInt8(),
    "is_lookup": _TRUTH,  # Its contacts are look-ups, and `dst_ip` is their resolver.
    "proxied": _TRUTH,  # `dst_ip` is a proxy.
    "relayed": _TRUTH,  # Its source is a resolver or a proxy, and acted for a client.
    "explained": _TRUTH,  # Its flows carry look-ups that are logged.
    "unregistered": _TRUTH,  # The domain did not exist.
    "names_in_view": _TRUTH,  # Some of its source's destinations have names.
    "throwaway": _TRUTH,  # The domain looks generated, or is from dynamic DNS.
    "asks_blocklist": _TRUTH,
    "contradicted": _TRUTH,  # The source looked the name up, and got other addresses.
    **dict.fromkeys(("self_signed", "nameless", "unresolved", "rare_agent"), _TRUTH),
    **dict.fromkeys(("executable", "after_download"), _TRUTH),
    **dict.fromkeys(("blind_posts", "name_count", "name_bytes"), pl.UInt32()),
}
UNNAMED = {
    name: pl.lit(None if dtype in (pl.String, pl.List) else 0).cast(dtype)
    for name, dtype in NAMED.items()
}
# From `activities`: what the source's other conversations show.
GROUPED: Columns = {
    "failed": _TRUTH,  # Most of its flows did.
    "probe": _TRUTH,
    "fan": pl.UInt8(),  # A `ScanShape`. `context` changes it, and these counts, for a crowd.
    **dict.fromkeys(("hosts", "ports", "failures", "failed_domains"), _COUNT),  # Of its activity.
    "sequel": _TEXT,  # After failed domains: the one that resolved, and its address.
}
# From `space.context`: what other hosts and the baseline show.
PLACED: Columns = {
    "activity": _KEY,
    "inside": _TRUTH,  # The source is behind the sensor.
    "inward": _TRUTH,  # The destination is.
    "from_inside": _TRUTH,
    "background": _TRUTH,  # It is part of the Internet's probing.
    "habitual": _TRUTH,  # The baseline has the same activity.
    "familiar": _TRUTH,  # That lowers its score, since it is no rare channel.
    "seen": _TRUTH,  # The baseline has its site.
    "has_names": _TRUTH,  # The log names some destinations.
    "is_server": _TRUTH,  # The destination gives out names, addresses or logins.
    **dict.fromkeys(("clients", "served_hosts", "port_users", "crowd", "network_size"), _COUNT),
    "crowd_start": _MICROSECONDS,
    **dict.fromkeys(("new", "trust"), _REAL),
}
IS_INTERNAL = pl.col("inside") & pl.col("inward")

# What a point keeps of the conversation that stands for it, besides its value on each axis.
EXAMPLE = [
    *IDENTITY, "fan", "dst_name", "popularity", "asks_blocklist", "sample_rate", "familiar",
    "background", "trust", "network_size", "last", "flow_count", "src_bytes", "dst_bytes",
]  # fmt: skip


def declared(table: pl.DataFrame, *steps: Columns) -> pl.DataFrame:
    """Give the columns of these steps, with their types, and no others."""
    types = {name: dtype for step in steps for name, dtype in step.items()}
    return pl.DataFrame([table[name].cast(dtype) for name, dtype in types.items()])
