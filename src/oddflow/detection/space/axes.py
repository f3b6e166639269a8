"""The axes on which conversations are compared.

Every axis is zero for the dullest traffic and grows towards what an attack does, mostly by a fixed
step for each doubling. The scales are fixed, so a score means the same on every network.
"""

from functools import partial

import polars as pl

from oddflow.detection.space import clauses
from oddflow.detection.space.axis import Axis, doublings, scarcity
from oddflow.net.services import IS_LOGIN, IS_POOLED, IS_ROUTINE, IS_TCP

RARE_DESTINATION = scarcity("clients", 8)
_REPEAT = pl.when(IS_ROUTINE).then(0.5).otherwise(1)
_POOL = pl.when(IS_POOLED).then(3).otherwise(0)  # Eight times as many hosts.
_SERVING = 3 * ~pl.col("from_inside")  # A server may send eight times as much.
_LEAVING = pl.when("from_inside").then("daily_sent").otherwise("daily_received")
_ARRIVING = pl.when("from_inside").then("daily_received").otherwise("daily_sent")

_AXES = (
    Axis(
        name="hourly_flows", label="Flows in the busiest hour", unit="flows",
        about="Flows in the busiest hour, from 8",
        scale=doublings("hourly_flows", 8, 1e6) * _REPEAT, weight=0.6,
        phrase=clauses.rate, neighbor_phrase=lambda row: f"{row['hourly_flows']:,} an hour",
    ),
    Axis(
        name="failures", label="Unanswered or refused", unit="flows",
        about="Unanswered or refused flows of the activity, from 2",
        scale=doublings("failures", 2, 512) * _REPEAT, weight=0.5,
        phrase="{} unanswered or refused", amounts={0: "hardly any"},
        logged=lambda row: row["failures" if row["fan"] else "failed_flows"],
    ),
    Axis(
        name="visits", label="Separate visits", unit="visits",
        about="Times that it came back, at least two minutes apart, from 3",
        scale=doublings("visits", 3, 768) * _REPEAT, weight=0.5, phrase="made {}",
    ),
    Axis(
        name="regularity", label="Regularity", unit="share",
        about="How far the gaps gather around one interval. Full at 16 steady beats or 48 loose",
        scale=(pl.col("regularity") - 0.2).clip(0) * _REPEAT, weight=5,
        phrase=clauses.rhythm, amounts=clauses.weaker_rhythm,
    ),
    Axis(
        name="repeats", label="Flows of one size", unit="flows",
        about="Answered flows, from 4, if all are much the same size",
        measure=pl.when(~pl.col("failed")).then("same_size_flows").otherwise(1),
        scale=doublings("repeats", 4, 64) * _REPEAT, weight=0.5,
        phrase="{} of much the same size", amounts={1: "none alike"},
    ),
    Axis(
        name="connected", label="Time connected", unit="seconds",
        about="Longest time connected, from 2 min",
        scale=doublings("connected", 120, 21_600), weight=0.7, phrase="stayed connected for {}",
    ),
    Axis(
        name="upload", label="Sent out in a day", unit="bytes",
        about="Most bytes out in a day, less acknowledgements, from 200 kB; 1.6 MB for a server",
        measure=(_LEAVING - _ARRIVING // 8).clip(0),
        scale=(doublings("upload", 2e5, 1e12) - _SERVING).clip(0), weight=0.65,
        phrase=partial(clauses.transfer, "upload"), amounts={0: "next to nothing"},
        logged=lambda row: row["daily_sent" if row["from_inside"] else "daily_received"],
    ),
    Axis(
        name="download", label="Taken in over a day", unit="bytes",
        about="Most bytes in over a day, from 10 MB",
        measure=_ARRIVING, scale=doublings("download", 1e7, 1e12), weight=0.25,
        phrase=partial(clauses.transfer, "download"),
    ),
    Axis(
        name="hosts", label="Hosts tried", unit="hosts",
        about="Hosts that the activity tried, from 3; for DNS and NTP, from 24",
        scale=(doublings("hosts", 3, 65_536) - _POOL).clip(0), weight=0.9, phrase="tried {}",
    ),
    Axis(
        name="ports", label="Ports tried", unit="ports",
        about="Ports that the activity tried, from 3",
        scale=doublings("ports", 3, 65_536), weight=0.9, phrase="tried {}",
    ),
    Axis(
        name="crowd", label="From a sudden crowd", unit="flows",
        about="Flows of a crowd, from 96",
        scale=doublings("crowd", 96, 1e8), weight=0.8,
        phrase="{} from a sudden crowd of hosts", amounts={1: "no crowd"},
    ),
    Axis(
        name="clients", label="Hosts that use the destination", unit="hosts", role="context",
        about="Fewer than eight hosts use the destination",
        scale=RARE_DESTINATION, weight=3, less_is_odder=True,
        phrase=clauses.users, neighbor_phrase="used by {}",
    ),
    Axis(
        name="port_users", label="Conversations on the port", unit="conversations", role="context",
        about="Fewer than 16 conversations use the port",
        scale=scarcity("port_users", 16), weight=1.5, less_is_odder=True,
        phrase="on a port used by just {}",
    ),
    Axis(
        name="new", label="New since the baseline", unit="share", role="context",
        about="The host did not do this in the baseline; twice that for a destination never seen",
        scale=pl.col("new") * pl.col("trust"), weight=3, phrase=clauses.novelty,
        neighbor_phrase=lambda row: "known addresses" if row["new"] else "seen before",
        amounts={0: "seen before", 0.5: "new behaviour for this host", 1: "not in the baseline"},
    ),
    Axis(
        name="internal", label="Stays in the network", unit="share", role="context",
        about="Both ends are local", measure=pl.col("inside") & pl.col("inward"),
        scale=pl.col("internal"), weight=1.5,
        amounts={0: "across the network's edge", 1: "between local hosts"},
    ),
    Axis(
        name="outbound", label="Leaves the network", unit="share", role="context",
        about="The destination is remote", measure=~pl.col("inward"),
        scale=pl.col("outbound"), weight=1.5, amounts={0: "to local hosts", 1: "to a remote host"},
    ),
    Axis(
        name="login", label="Login service", unit="share", role="context",
        about="TCP to a service that takes passwords", measure=IS_LOGIN,
        scale=pl.col("login"), weight=2.5, phrase="to a login service, {}", amounts=clauses.port,
    ),
    Axis(
        name="session", label="TCP service", unit="share", role="context",
        about="Any other TCP", measure=IS_TCP & ~IS_LOGIN,
        scale=pl.col("session"), weight=2.25, phrase="on {}", amounts=clauses.port,
    ),
    Axis(
        name="from_inside", label="Started by a local host", unit="share", role="side",
        about="A local host started it", scale=pl.col("from_inside"), weight=12.0,
        amounts={0: "from remote hosts", 1: "from a local host"},
    ),
)  # fmt: skip
AXES = {axis.name: axis for axis in _AXES}


def axis_names(*roles: str) -> list[str]:
    """Name the axes that have any of these roles, or all of them, in the order of positions."""
    wanted = roles or ("behavior", "context", "side")
    return [axis.name for role in wanted for axis in AXES.values() if axis.role == role]


def measures() -> list[pl.Expr]:
    """Give the real values that are not yet columns of a conversation."""
    return [axis.measure.alias(name) for name, axis in AXES.items() if axis.measure is not None]
