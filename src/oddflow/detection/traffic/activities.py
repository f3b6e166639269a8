"""Conversations that belong together, such as the thousand that make up one port scan.

An *activity* is either a *fan*, in which one source tries the same thing on many ports or hosts,
or a single conversation. An activity is never its own neighbour, and is reported as one.
"""

from enum import IntEnum

import numpy as np
import polars as pl

from oddflow.detection.traffic.conversations import STEPS
from oddflow.kernels.groups import Array, Groups, key_of

SMALLEST_FAN = 6
PROBE_BYTES = 400  # Both ways together: a handshake, and hardly anything more.
SMALL_BYTES, BRIEF_SECONDS, FEW_TRIES = 4000, 120, 3
BULK_BYTES = 200_000  # Flows this large are transfers, and no tries.
BUSIER = 3  # A conversation this many doublings busier than its fan is something else.
ALIKE = 0.5  # Sizes are alike if their standard deviation is within this many doublings.


class ScanShape(IntEnum):
    NONE = 0
    PORTS = 1  # Many ports of a host.
    HOSTS = 2  # One port of many hosts.
    SCATTER = 3  # Many hosts, each on another port.
    CROWD = 4  # Many sources at once, to one host. It spans partitions, so `context` finds it.


# Of a conversation's names, those that it shares with the rest of its activity.
_FAN = pl.col("fan")
ACTIVITY = key_of(
    pl.col("source") * (_FAN != ScanShape.CROWD),
    pl.col("destination") * ((_FAN == ScanShape.NONE) | (_FAN == ScanShape.CROWD)),
    pl.col("port") * ((_FAN == ScanShape.NONE) | (_FAN == ScanShape.HOSTS)),
    _FAN * 2 + (pl.col("dst_local") & _FAN.is_between(ScanShape.PORTS, ScanShape.SCATTER)),
)


_SERVICE = key_of("source", "dst_local", "port")
_SIZE = (pl.col("src_bytes") + pl.col("dst_bytes")) / pl.col("flow_count")
_FAILED = (2 * pl.col("failed_flows") > pl.col("flow_count")) & (
    pl.col("dst_bytes") <= PROBE_BYTES * pl.col("flow_count")
)
# Retries, or a sensor's reporting window, can make a failed try seem to last for minutes.
_BRIEF = ((pl.col("connected") < BRIEF_SECONDS) | _FAILED) & ~pl.col("notice")
_SMALL = _BRIEF & (_SIZE <= SMALL_BYTES)
_TRAITS = {
    "flow_count": pl.col("flow_count"),
    "size": _SIZE,
    "failed": _FAILED,
    "brief": _BRIEF & (_SIZE < BULK_BYTES),
    "small": _SMALL,
    "probe": _SMALL & (_FAILED | _SIZE.is_between(1, PROBE_BYTES)),
    "few": pl.col("flow_count") <= FEW_TRIES,
}


def with_activities(conversations: pl.DataFrame) -> pl.DataFrame:
    """Add `failed`, `probe` and `fan`, and the activity's `ports`, `hosts` and `failures`."""
    table = conversations.select(
        "source", "destination", "port", "dst_local", "failed_flows", **_TRAITS
    )
    failed, probe, small, brief, few = (
        table[name].to_numpy() for name in ("failed", "probe", "small", "brief", "few")
    )
    fans = _Fans(table)
    # What a scan finds open answers with a little more than a probe, and is part of the scan.
    fans.claim(
        ScanShape.PORTS, key_of("source", "destination"), probe | brief & failed, stragglers=small
    )
    fans.claim(ScanShape.HOSTS, _SERVICE, probe, stragglers=small)
    probe = probe | (fans.fan != ScanShape.NONE)
    fans.claim(ScanShape.HOSTS, _SERVICE, brief & ~probe, must_be_alike=True)
    fans.claim(ScanShape.SCATTER, key_of("source", "dst_local"), probe & failed & few)

    lone_failures = pl.col("failed_flows") * pl.col("failed_flows") // pl.col("flow_count")
    return conversations.with_columns(
        failed=failed, probe=probe, fan=fans.fan, hosts=fans.width, failures=fans.failures
    ).with_columns(
        ports=pl.when(_FAN == ScanShape.PORTS).then("hosts").otherwise(1),
        hosts=pl.when(_FAN == ScanShape.PORTS).then(1).otherwise("hosts"),
        repeats=pl.when(~pl.col("failed")).then("repeats").otherwise(1),
        # The odd failure in a busy conversation counts for little.
        failures=pl.when(_FAN == ScanShape.NONE).then(lone_failures).otherwise("failures"),
    )


class _Fans:
    """Gives each conversation to the first fan that claims it."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table
        self.fan = np.zeros(len(table), np.uint8)
        self.width = np.ones(len(table), np.int64)
        self.failures = np.zeros(len(table), np.int64)

    def claim(
        self,
        fan: ScanShape,
        key: pl.Expr,
        core: Array,
        *,
        stragglers: Array | bool = False,
        must_be_alike: bool = False,
    ) -> None:
        """Make a fan wherever enough `core` conversations share a key."""
        rows = np.flatnonzero((core | stragglers) & (self.fan == ScanShape.NONE))
        keys = self.table.select(key).to_series().gather(rows)
        groups = Groups(keys)
        wide = np.flatnonzero((groups.total(core[rows]) >= SMALLEST_FAN)[groups.of_row])
        rows, groups = rows[wide], Groups(keys.gather(wide))
        core, table = core[rows], self.table[rows]

        def total(values: Array) -> Array:
            return groups.total(values)[groups.of_row]

        def mean(values: Array) -> Array:
            return (groups.total(values * core) / groups.total(core))[groups.of_row]

        busyness = _doublings(table["flow_count"])
        member = (busyness <= mean(busyness) + BUSIER * STEPS) & (
            core | (2 * total(~core) <= total(core))
        )
        if must_be_alike:
            # Browsing also reaches many hosts on one port, but with a different size each time.
            size = _doublings(table["size"] + 1)
            alike = (mean(size * size) - mean(size) ** 2 <= (ALIKE * STEPS) ** 2) & (size > 0)
            member &= alike | table["dst_local"].to_numpy()
        width, failures = total(member), total(member * table["failed_flows"].to_numpy())
        member &= width >= SMALLEST_FAN
        rows = rows[member]
        self.fan[rows], self.width[rows], self.failures[rows] = fan, width[member], failures[member]


def _doublings(values: pl.Series) -> Array:
    return (values.log(2) * STEPS).round().to_numpy()
