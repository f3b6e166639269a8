"""The space in which conversations are compared.

Every axis is zero for the dullest traffic and grows towards what an attack does, mostly by a fixed
step for each doubling. The scales are fixed, so a score means the same on every network. Positions
are rounded to a grid, on which millions of conversations fall on a few thousand points.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.kernels.groups import Array

STEP = 0.25
NOTABLE = 1.0  # Behaviour that is nearer than this to the dullest resembles everything.

# Services that ask for a password: FTP, SSH, Telnet, mail, directories, SMB, databases, desktops.
LOGIN_PORTS = (
    21, 22, 23, 88, 110, 143, 389, 445, 587, 636, 993, 995, 1433, 1521, 2222, 3306, 3389, 5432,
    5900, 5985, 5986,
)  # fmt: skip
# UDP services that every host polls all day: DNS, DHCP, NTP, NetBIOS and SNMP.
ROUTINE_PORTS = (53, 67, 68, 123, 137, 138, 161, 547)
# Of those, DNS and NTP, whose clients spread their questions over many servers.
POOLED_PORTS = (53, 123)


@dataclass(frozen=True)
class Feature:
    """An axis. Its real value is in the conversations' column `name`."""

    name: str
    label: str
    unit: str
    position: pl.Expr


def _doublings(name: str, low: float, high: float) -> pl.Expr:
    return (pl.col(name).clip(low, high) / low).log(2)


def _scarcity(name: str, common: int) -> pl.Expr:
    """Fall from 1 to 0 as a count rises from 1 to `common`."""
    return 1 - pl.col(name).clip(1, common).log(common)


def _on_udp(ports: tuple[int, ...]) -> pl.Expr:
    return (pl.col("protocol") == "udp") & pl.col("dst_port").is_in(ports)


RARE_DESTINATION = _scarcity("clients", 8)
_REPEAT = pl.when(_on_udp(ROUTINE_PORTS)).then(0.5).otherwise(1)
_POOL = pl.when(_on_udp(POOLED_PORTS)).then(3).otherwise(0)  # Eight times as many hosts.
_SERVING = 3 * ~pl.col("from_inside")  # A server may send eight times as much.

# What a conversation does, which needs no baseline.
BEHAVIOR = (
    Feature("hourly_flows", "Flows in the busiest hour", "flows",
            0.6 * _doublings("hourly_flows", 8, 1e6) * _REPEAT),
    Feature("failures", "Unanswered or refused", "flows",
            0.5 * _doublings("failures", 2, 512) * _REPEAT),
    Feature("visits", "Separate visits", "visits", 0.5 * _doublings("visits", 3, 768) * _REPEAT),
    Feature("regularity", "Regularity", "share",
            5 * (pl.col("regularity") - 0.2).clip(0) * _REPEAT),
    Feature("repeats", "Flows of one size", "flows", 0.5 * _doublings("repeats", 4, 64) * _REPEAT),
    Feature("connected", "Time connected", "seconds", 0.7 * _doublings("connected", 120, 21_600)),
    Feature("upload", "Sent out in a day", "bytes",
            0.65 * (_doublings("upload", 2e5, 1e12) - _SERVING).clip(0)),
    Feature("download", "Taken in over a day", "bytes", 0.25 * _doublings("download", 1e7, 1e12)),
    Feature("hosts", "Hosts tried", "hosts",
            0.9 * (_doublings("hosts", 3, 65_536) - _POOL).clip(0)),
    Feature("ports", "Ports tried", "ports", 0.9 * _doublings("ports", 3, 65_536)),
    Feature("crowd", "From a sudden crowd", "flows", 0.8 * _doublings("crowd", 96, 1e8)),
)  # fmt: skip

# Where it does it. Being new or rare matters only as far as there is behaviour to go with it.
CONTEXT = (
    Feature("clients", "Hosts that use the destination", "hosts", 3 * RARE_DESTINATION),
    Feature("port_users", "Conversations on the port", "conversations",
            1.5 * _scarcity("port_users", 16)),
    Feature("new", "New since the baseline", "share", 3 * pl.col("new") * pl.col("trust")),
    Feature("internal", "Stays in the network", "share", 1.5 * pl.col("internal")),
    Feature("outbound", "Leaves the network", "share", 1.5 * pl.col("outbound")),
    Feature("login", "Login service", "share", 2.5 * pl.col("login")),
    Feature("session", "TCP service", "share", 2.25 * pl.col("session")),
)  # fmt: skip
FULL_CONTEXT = 4.0  # How far out behaviour must be for context to count in full.

# Far enough that what strangers do is never the neighbour of what local hosts do.
SIDE = Feature("from_inside", "Started by a local host", "share", 12.0 * pl.col("from_inside"))

FEATURES = (*BEHAVIOR, *CONTEXT, SIDE)
FEATURE_NAMES = [feature.name for feature in FEATURES]
BEHAVIOR_NAMES = [feature.name for feature in BEHAVIOR]


def cells(conversations: pl.DataFrame) -> pl.DataFrame:
    """Place conversations on the grid: whole steps along each axis, in the order of FEATURES."""
    weight = (strength() / FULL_CONTEXT).clip(upper_bound=1)
    return (
        conversations.lazy()
        .with_columns(**{f.name: _steps(f.position) for f in BEHAVIOR})
        .with_columns(weight=weight)
        .select(
            *BEHAVIOR_NAMES,
            *(_steps(f.position * pl.col("weight")).alias(f.name) for f in CONTEXT),
            _steps(SIDE.position).alias(SIDE.name),
        )
        .collect()
    )


def positions(conversations: pl.DataFrame) -> Array:
    """Give the same places as a matrix, in the units of a score."""
    return np.ascontiguousarray(cells(conversations).to_numpy() * STEP)


def behavior(conversations: pl.DataFrame) -> Array:
    """Give the first columns of `positions`, which need no baseline."""
    grid = conversations.select(**{f.name: _steps(f.position) for f in BEHAVIOR})
    return np.asarray(grid.to_numpy() * STEP)


def strength() -> pl.Expr:
    """Measure how far a cell's behaviour is from the dullest."""
    squares = [pl.col(name).cast(pl.Int32) * pl.col(name) for name in BEHAVIOR_NAMES]
    return pl.sum_horizontal(squares).sqrt() * STEP


def _steps(position: pl.Expr) -> pl.Expr:
    return (position * (1 / STEP) + 0.5).cast(pl.UInt8)
