"""Conversations that belong together, such as the thousand that make up one port scan.

An *activity* is either a *fan*, in which one source tries the same thing on many ports or hosts,
or a single conversation. An activity is never its own neighbour, and is reported as one.
"""

from enum import IntEnum

import numpy as np
import polars as pl

from oddflow.detection.groups import Array, Groups, key_of

SMALLEST_FAN = 6
PROBE_BYTES = 400  # Both ways together: a handshake, and hardly anything more.
BUSIER = 3  # A conversation this many doublings busier than its fan is something else.
ALIKE = 0.5  # Sizes are alike if their standard deviation is within this many doublings.
STEPS = 8  # Logarithms are rounded to this many a doubling, so that they add exactly.


class Fan(IntEnum):
    NONE = 0
    PORTS = 1  # Many ports of a host.
    HOSTS = 2  # One port of many hosts.
    SCATTER = 3  # Many hosts, each on another port.
    CROWD = 4  # Many sources at once, to one host. It spans partitions, so `context` finds it.


# Of a conversation's names, those that it shares with the rest of its activity.
_FAN = pl.col("fan")
ACTIVITY = key_of(
    pl.col("source") * (_FAN != Fan.CROWD),
    pl.col("destination") * ((_FAN == Fan.NONE) | (_FAN == Fan.CROWD)),
    pl.col("port") * ((_FAN == Fan.NONE) | (_FAN == Fan.HOSTS)),
    _FAN * 2 + (pl.col("dst_local") & _FAN.is_between(Fan.PORTS, Fan.SCATTER)),
)


def with_activities(conversations: pl.DataFrame) -> pl.DataFrame:
    """Add `fan`, and the activity's `ports`, `hosts` and `failures`."""
    size = (pl.col("src_bytes") + pl.col("dst_bytes")) / pl.col("flow_count")
    failed = 2 * pl.col("failed_flows") > pl.col("flow_count")
    table = conversations.select(
        "dst_local",
        "failed_flows",
        failed=failed,
        probe=failed | size.is_between(1, PROBE_BYTES),
        size=((size + 1).log(2) * STEPS).round(),
        busyness=(pl.col("flow_count").log(2) * STEPS).round(),
        side=key_of("source", "dst_local"),
        pair=key_of("source", "destination"),
        service=key_of("source", "dst_local", "port"),
    )
    fans = _Fans(table)
    probe = table["probe"].to_numpy()
    fans.claim(Fan.PORTS, table["pair"], probe)
    fans.claim(Fan.HOSTS, table["service"], probe)
    fans.claim(Fan.HOSTS, table["service"], ~probe, answered=True)
    fans.claim(Fan.SCATTER, table["side"], table["failed"].to_numpy())

    fan = pl.col("fan")
    return conversations.with_columns(
        *table["failed", "probe"], fan=fans.fan, width=fans.width, failures=fans.failures
    ).with_columns(
        ports=pl.when(fan == Fan.PORTS).then("width").otherwise(1),
        hosts=pl.when(fan == Fan.PORTS).then(1).otherwise("width"),
        # The odd failure in a busy conversation counts for little.
        failures=pl.when(fan == Fan.NONE)
        .then(pl.col("failed_flows") * pl.col("failed_flows") // pl.col("flow_count"))
        .otherwise("failures"),
    )


class _Fans:
    """Gives each conversation to the first fan that claims it."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table
        self.fan = np.zeros(len(table), np.uint8)
        self.width = np.ones(len(table), np.int64)
        self.failures = np.zeros(len(table), np.int64)

    def claim(self, fan: Fan, keys: pl.Series, eligible: Array, *, answered: bool = False) -> None:
        rows = np.flatnonzero(eligible & (self.fan == Fan.NONE))
        groups = Groups(keys.gather(rows))
        rows = rows[groups.total()[groups.of_row] >= SMALLEST_FAN]
        table, groups = self.table[rows], Groups(keys.gather(rows))

        def total(values: Array | None = None) -> Array:
            return groups.total(values)[groups.of_row]

        busyness, size = table["busyness"].to_numpy(), table["size"].to_numpy()
        member = busyness <= total(busyness) / total() + BUSIER * STEPS
        if answered:
            # Browsing also reaches many hosts on one port, but with a different size each time.
            variance = total(size * size) / total() - (total(size) / total()) ** 2
            alike = (variance <= (ALIKE * STEPS) ** 2) & (size > 0)
            member &= alike | table["dst_local"].to_numpy()
        width, failures = total(member), total(member * table["failed_flows"].to_numpy())
        member &= width >= SMALLEST_FAN
        rows = rows[member]
        self.fan[rows], self.width[rows], self.failures[rows] = fan, width[member], failures[member]
