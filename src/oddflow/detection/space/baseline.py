"""What is remembered of earlier traffic."""

import math
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.results import Coverage
from oddflow.detection.space.axes import axis_names
from oddflow.detection.space.grid import strength
from oddflow.detection.space.points import join_periods
from oddflow.detection.traffic.activities import ACTIVITY
from oddflow.detection.traffic.columns import ENDS
from oddflow.detection.traffic.conversations import KEYS
from oddflow.units import microseconds

_ACTIVITY_COLUMNS = [*ENDS, "fan", "dst_local", "from_inside", "last"]


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """Four plain tables, each with a column `last`: microseconds since 1970 when a row was seen.

    They hold addresses and measures, and no keys, so they can be stored.
    """

    points: pl.DataFrame  # One example of each kind of conversation: the neighbours.
    habits: pl.DataFrame  # Each notable activity, at its most intense.
    destinations: pl.DataFrame  # dst_ip, last, clients, strangers
    ports: pl.DataFrame  # protocol, dst_port, last, port_users
    coverage: Coverage

    @property
    def axes(self) -> list[str]:
        """The axes that it measured: those that its points have a column for."""
        return [name for name in axis_names() if name in self.points]

    def merged(self, other: "Baseline") -> "Baseline":
        """Add another period. Tables keep the higher value, so traffic seen twice counts once."""

        def highest(first: pl.DataFrame, second: pl.DataFrame, *names: str) -> pl.DataFrame:
            return (
                pl.concat([first, second], how="vertical_relaxed").group_by(names).max().sort(names)
            )

        return Baseline(
            points=join_periods([self.points, other.points]),
            habits=strongest_habits(pl.concat([self.habits, other.habits], how="diagonal_relaxed")),
            destinations=highest(self.destinations, other.destinations, "dst_ip"),
            ports=highest(self.ports, other.ports, "protocol", "dst_port"),
            coverage=self.coverage + other.coverage,
        )

    def trust(self, log: Coverage, destinations: pl.Series) -> float:
        """Say, from 0 to 1, how much it means that something in a log is missing from here.

        It means less when the baseline is shorter than the log, and nothing when the two have
        hardly a destination in common, as with the logs of two networks.
        """
        known = self.destinations["dst_ip"]
        if destinations.is_in(known.implode()).sum() < tuning.MIN_OVERLAP_SHARE * min(
            len(known), len(destinations)
        ):
            return 0.0
        return min(
            math.sqrt(
                tuning.MAX_TRUSTED_LENGTH_FACTOR * self.coverage.seconds / max(log.seconds, 1)
            ),
            1.0,
        )

    def since(self, moment: datetime) -> "Baseline":
        """Forget whatever was last seen before `moment`."""
        recent = pl.col("last") >= microseconds(moment)
        tables = ("points", "habits", "destinations", "ports")
        start = max(self.coverage.start or moment, moment)
        kept = {name: getattr(self, name).filter(recent) for name in tables}
        return Baseline(**kept, coverage=replace(self.coverage, start=start))


def habits_of(conversations: pl.DataFrame, grid: pl.DataFrame) -> pl.DataFrame:
    """Keep the notable activities among conversations, whose cells are `grid`."""
    notable = grid.select(strength() >= tuning.NOTABLE_STRENGTH).to_series()
    return strongest_habits(
        conversations.select(*_ACTIVITY_COLUMNS, *axis_names("behavior")).filter(notable)
    )


def strongest_habits(habits: pl.DataFrame) -> pl.DataFrame:
    """Keep one row for each activity. Any of its conversations can name it."""
    return (
        habits.with_columns(**KEYS)
        .group_by(activity=ACTIVITY)
        .agg(pl.col(habits.columns).max())
        .drop("activity")
        .sort(*ENDS, "fan", "dst_local")
    )
