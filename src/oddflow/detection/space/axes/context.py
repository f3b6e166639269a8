"""Axes of where a conversation went, and of how usual that is."""

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space import clauses
from oddflow.detection.space.axis import Axis, scarcity
from oddflow.detection.traffic.columns import IS_INTERNAL
from oddflow.net.services import (
    IS_LOGIN,
    IS_TCP,
)
from oddflow.readers.records import NAMING_TYPES

RARE_DESTINATION = scarcity("clients", 8)
# An address is only obscure if the sensor would have seen its name.
IS_NAME_UNKNOWN = pl.col("domain").is_null() & (pl.col("midstream") | ~pl.col("names_in_view"))
_OBSCURITY = pl.when(IS_NAME_UNKNOWN).then(0.25).otherwise(1 - pl.col("popularity") / 2)

AXES = (
    Axis(
        name="obscurity",
        label="Obscure destination",
        unit="share",
        role="context",
        needs=NAMING_TYPES,
        about="The destination is not a popular domain; half as much if it is in the top million",
        measure=(pl.col("has_names") & ~pl.col("inward")) * _OBSCURITY,
        scale=pl.col("obscurity"),
        weight=3,
        phrase=clauses.obscurity,
        amounts={
            0: "popular or local",
            0.25: "of unknown name",
            0.5: "little known",
            1: "on no list",
        },
    ),
    Axis(
        name="clients",
        label="Hosts that use the destination",
        unit="hosts",
        role="context",
        about="Fewer than eight hosts use the destination; it means less among so few hosts",
        scale=RARE_DESTINATION * (1 - scarcity("network_size", 8)),
        weight=3,
        less_is_odder=True,
        phrase=clauses.users,
        neighbor_phrase="used by {}",
    ),
    Axis(
        name="port_users",
        label="Conversations on the port",
        unit="conversations",
        role="context",
        about="Fewer than 16 conversations use the port",
        scale=scarcity("port_users", 16),
        weight=1.5,
        less_is_odder=True,
        phrase="on a port used by just {}",
    ),
    Axis(
        name="new",
        label="New since the baseline",
        unit="share",
        role="context",
        about="The host did not do this in the baseline; twice that for a destination never seen",
        scale=pl.col("new") * pl.col("trust"),
        weight=3,
        phrase=clauses.novelty,
        neighbor_phrase=lambda row: "known addresses" if row["new"] else "seen before",
        amounts={
            0: "seen before",
            0.5: "new behaviour for this host",
            tuning.UNMARKED_NEW_SHARE: "never marked",
            1: "not in the baseline",
        },
    ),
    Axis(
        name="internal",
        label="Stays in the network",
        unit="share",
        role="context",
        about="Both ends are local",
        measure=IS_INTERNAL,
        scale=pl.col("internal"),
        weight=1.5,
        is_scored=False,
    ),
    Axis(
        name="outbound",
        label="Leaves the network",
        unit="share",
        role="context",
        about="The destination is remote",
        measure=~pl.col("inward"),
        scale=pl.col("outbound"),
        weight=1.5,
        is_scored=False,
    ),
    Axis(
        name="login",
        label="Login service",
        unit="share",
        role="context",
        about="TCP to a service that takes passwords",
        measure=IS_LOGIN,
        scale=pl.col("login"),
        weight=2.5,
        is_scored=False,
    ),
    Axis(
        name="session",
        label="TCP service",
        unit="share",
        role="context",
        about="Any other TCP",
        measure=IS_TCP & ~IS_LOGIN,
        scale=pl.col("session"),
        weight=2.25,
        is_scored=False,
    ),
    Axis(
        name="from_inside",
        label="Started by a local host",
        unit="share",
        role="side",
        about="A local host started it",
        scale=pl.col("from_inside"),
        weight=12.0,
        is_scored=False,
    ),
)
