"""The axes on which conversations are compared.

Every axis is zero for the dullest traffic and grows towards what an attack does, mostly by a fixed
step for each doubling. The scales are fixed, so a score means the same on every network.
"""

from collections.abc import Collection

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space.axes import amounts, context, signs
from oddflow.net.domains import Popularity
from oddflow.net.services import IS_ROUTINE

AXES = {axis.name: axis for axis in (*amounts.AXES, *signs.AXES, *context.AXES)}

_CHANNEL = pl.max_horizontal(
    AXES[name].position for name in ("regularity", "connected", "name_bytes")
)
# A beacon, a tunnel or a held connection to a remote destination that few hosts use.
IS_RARE_CHANNEL = (
    ~pl.col("inward")
    & (pl.col("clients") <= tuning.MAX_RARE_CLIENTS)
    & (pl.col("popularity") < Popularity.TOP)
    & (pl.col("is_lookup") | ~IS_ROUTINE)
    & (_CHANNEL >= tuning.NAMING_POSITION)
)
IS_CLEAR_CHANNEL = (
    IS_RARE_CHANNEL
    & (_CHANNEL >= tuning.MIN_CLEAR_CHANNEL_POSITION)
    & ~(context.IS_NAME_UNKNOWN & pl.col("has_names"))
)


def axis_names(*roles: str) -> list[str]:
    """Name the axes that have any of these roles, or all of them, in the order of positions."""
    wanted = roles or ("behavior", "context", "side")
    return [axis.name for role in wanted for axis in AXES.values() if axis.role == role]


def unmeasured_axes(record_types: Collection[str]) -> list[str]:
    """Name the axes that a log cannot measure, given the names of its types of record."""
    return [
        name
        for name, axis in AXES.items()
        if axis.needs and not any(type_.name in record_types for type_ in axis.needs)
    ]


def measures() -> list[pl.Expr]:
    """Give the real values that are not yet columns of a conversation."""
    return [
        axis.measure.fill_null(strategy="zero").alias(name)
        for name, axis in AXES.items()
        if axis.measure is not None
    ]
