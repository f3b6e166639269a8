"""Conversations that belong together, such as the thousand that make up one port scan.

An *activity* is either a *fan*, in which one source tries the same thing on many ports or hosts,
or a single conversation. An activity is never its own neighbour, and is reported as one.
"""

from enum import IntEnum

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic.columns import GROUPED, MEASURED, NAMED, declared
from oddflow.detection.traffic.conversations import STEPS
from oddflow.detection.traffic.generated_domains import failed_bursts
from oddflow.kernels.arrays import Array
from oddflow.kernels.groups import Groups, key_of
from oddflow.net.domains import Popularity
from oddflow.net.services import IS_POOLED


class ScanShape(IntEnum):
    NONE = 0
    PORTS = 1  # Many ports of a host.
    HOSTS = 2  # One port of many hosts.
    SCATTER = 3  # Many hosts, each on another port.
    CROWD = 4  # Many sources at once, to one host. It spans partitions, so `context` finds it.
    DOMAINS = 5  # Many domains that do not exist.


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
    pl.col("dst_bytes") <= tuning.MAX_PROBE_BYTES * pl.col("flow_count")
)
# Retries, or a sensor's reporting window, can make a failed try seem to last for minutes.
_BRIEF = ((pl.col("connected") < tuning.MAX_TRY_SECONDS) | _FAILED) & ~(
    pl.col("expects_no_reply") | pl.col("is_lookup") | pl.col("proxied")
)
_SMALL = _BRIEF & (_SIZE <= tuning.MAX_OPEN_PORT_BYTES)
_TRAITS = {
    "flow_count": pl.col("flow_count"),
    "size": _SIZE,
    "failed": _FAILED,
    "brief": _BRIEF & (_SIZE < tuning.MAX_TRY_BYTES),
    "small": _SMALL,
    "probe": _SMALL & (_FAILED | _SIZE.is_between(1, tuning.MAX_PROBE_BYTES)),
    # In a log with no sizes, only the breadth of a fan shows that these are probes.
    "unsized": _SMALL & (_SIZE == 0) & (pl.col("flow_count") <= tuning.MAX_SCATTER_FLOWS),
    # Sizes seem alike when only requests are seen, and among the services of popular sites.
    "comparable": pl.col("dst_local")
    | ~pl.col("one_sided") & (pl.col("popularity") < Popularity.TOP),
    "pooled": IS_POOLED,
    "few": pl.col("flow_count") <= tuning.MAX_SCATTER_FLOWS,
}


def with_activities(conversations: pl.DataFrame) -> pl.DataFrame:
    """Add `failed`, `probe` and `fan`, and the activity's `ports`, `hosts` and `failures`."""
    table = conversations.select(
        "source", "destination", "port", "dst_local", "failed_flows", **_TRAITS
    )
    failed, probe, small, brief, few, unsized, is_local = (
        table[name].to_numpy()
        for name in ("failed", "probe", "small", "brief", "few", "unsized", "dst_local")
    )
    fans = _Fans(table)
    # What a scan finds open answers with a little more than a probe, and is part of the scan.
    tried = probe | brief & failed | unsized
    fans.assign(ScanShape.PORTS, key_of("source", "destination"), tried, open_ports=small)
    fans.assign(ScanShape.HOSTS, _SERVICE, probe | unsized & is_local, open_ports=small)
    probe = probe | (fans.fan != ScanShape.NONE)
    fans.assign(
        ScanShape.HOSTS,
        _SERVICE,
        brief & ~probe & table["comparable"].to_numpy(),
        must_be_alike=True,
    )
    fans.assign(
        ScanShape.SCATTER,
        key_of("source", "dst_local"),
        probe & failed & few & ~table["pooled"].to_numpy(),
    )

    lone_failures = pl.col("failed_flows") * pl.col("failed_flows") // pl.col("flow_count")
    grouped = conversations.with_columns(
        failed=failed, probe=probe, fan=fans.fan, hosts=fans.width, failures=fans.failures
    ).with_columns(
        ports=pl.when(_FAN == ScanShape.PORTS).then("hosts").otherwise(1),
        hosts=pl.when(_FAN == ScanShape.PORTS).then(1).otherwise("hosts"),
        # The odd failure in a busy conversation counts for little.
        failures=pl.when(_FAN == ScanShape.NONE).then(lone_failures).otherwise("failures"),
    )
    return declared(_with_bursts(grouped), MEASURED, NAMED, GROUPED)


def _with_bursts(conversations: pl.DataFrame) -> pl.DataFrame:
    table = conversations.with_columns(failed_domains=0, sequel=pl.lit(None, pl.String))
    if not table["unregistered"].any():
        return table
    members = failed_bursts(table).with_columns(fan=ScanShape.DOMAINS, hosts=1, ports=1)
    return table.with_columns(
        table[name].rechunk().scatter(members["index"], members[name].cast(table[name].dtype))
        for name in ("failed_domains", "sequel", "fan", "hosts", "ports")
    )


class _Fans:
    """Gives each conversation to the first fan that claims it."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table
        self.fan = np.zeros(len(table), np.uint8)
        self.width = np.ones(len(table), np.int64)
        self.failures = np.zeros(len(table), np.int64)

    def assign(
        self,
        fan: ScanShape,
        key: pl.Expr,
        core: Array,
        *,
        open_ports: Array | bool = False,
        must_be_alike: bool = False,
    ) -> None:
        """Make a fan wherever enough `core` conversations share a key."""
        rows = np.flatnonzero((core | open_ports) & (self.fan == ScanShape.NONE))
        keys = self.table.select(key).to_series().gather(rows)
        groups = Groups(keys)
        wide = np.flatnonzero(
            (groups.total(core[rows]) >= tuning.MIN_SCAN_CONVERSATIONS)[groups.of_row]
        )
        rows, groups = rows[wide], Groups(keys.gather(wide))
        core, table = core[rows], self.table[rows]

        def total(values: Array) -> Array:
            return groups.total(values)[groups.of_row]

        def mean(values: Array) -> Array:
            return (groups.total(values * core) / groups.total(core))[groups.of_row]

        busyness = _doublings(table["flow_count"])
        member = (busyness <= mean(busyness) + tuning.MAX_BUSIER_DOUBLINGS * STEPS) & (
            core | (2 * total(~core) <= total(core))
        )
        if must_be_alike:
            # Browsing also reaches many hosts on one port, but with a different size each time.
            size = _doublings(table["size"] + 1)
            alike = (
                mean(size * size) - mean(size) ** 2 <= (tuning.ALIKE_SIZE_DOUBLINGS * STEPS) ** 2
            ) & (size > 0)
            member &= alike | table["dst_local"].to_numpy()
        # A resolver asks thousands of servers, and most of them answer.
        member &= ~table["pooled"].to_numpy() | (
            2 * total(table["failed"].to_numpy()) > total(member)
        )
        width, failures = total(member), total(member * table["failed_flows"].to_numpy())
        member &= width >= tuning.MIN_SCAN_CONVERSATIONS
        rows = rows[member]
        self.fan[rows], self.width[rows], self.failures[rows] = fan, width[member], failures[member]


def _doublings(values: pl.Series) -> Array:
    return (values.log(2) * STEPS).round().to_numpy()
