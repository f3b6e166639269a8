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
from oddflow.detection.traffic.columns import IDENTITY, KEYS
from oddflow.units import microseconds

_TABLES = ("points", "habits", "sites", "ports")
# What names an activity, and what the scales of behaviour need besides their own values.
_HABIT = [
    *IDENTITY,
    "fan",
    "dst_local",
    "from_inside",
    "internal",
    "outbound",
    "popularity",
    "asks_blocklist",
    "sample_rate",
]


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """Four plain tables, each with a column `last`: microseconds since 1970 when a row was seen.

    They hold addresses, names and measures, and no keys or scores, so they can be stored.
    """

    points: pl.DataFrame  # One example of each kind of conversation: the neighbours.
    habits: pl.DataFrame  # Each notable activity, at its most intense.
    sites: pl.DataFrame  # As in `Prevalence`, and `added`: when an update first brought it.
    ports: pl.DataFrame  # protocol, dst_port, last, port_users
    coverage: Coverage

    @property
    def axes(self) -> list[str]:
        """The axes that it measured: those that its points have a column for."""
        return [name for name in axis_names() if name in self.points]

    def merged(self, other: "Baseline") -> "Baseline":
        """Add another period. Tables keep the higher value, so traffic seen twice counts once."""
        return Baseline(
            points=join_periods([self.points, other.points]),
            habits=strongest_habits(_stacked(self.habits, other.habits)),
            sites=_highest(_stacked(self.sites, other.sites), "host"),
            ports=_highest(_stacked(self.ports, other.ports), "protocol", "dst_port"),
            coverage=self.coverage + other.coverage,
        )

    def updated(self, later: "Baseline") -> "Baseline":
        """Add a later period, in such a way that small steps cannot add up to a large one.

        A habit keeps the intensity that it was first learnt with, and a site that the update
        brings stays new for a while.
        """
        is_added = ~pl.col("host").is_in(self.sites["host"].implode())
        sites = later.sites.with_columns(added=pl.when(is_added).then("last"))
        is_known = pl.col("activity").is_in(with_activity(self.habits)["activity"].implode())
        learnt = [
            name for name in axis_names("behavior") if name in self.habits and name in later.habits
        ]
        habits = with_activity(later.habits).with_columns(pl.when(~is_known).then(pl.col(learnt)))
        return self.merged(replace(later, sites=sites, habits=habits.drop("activity")))

    def is_settled(self) -> pl.Expr:
        """Tell which sites have been known for long enough not to count as new."""
        now = microseconds(self.coverage.end) if self.coverage.end else 0
        return (pl.col("added") <= now - tuning.SETTLING_US).fill_null(True)

    def trust(self, log: Coverage, hosts: pl.Series) -> float:
        """Say, from 0 to 1, how much it means that something in a log is missing from here.

        It means less when the baseline is shorter than the log, and nothing when the two have
        hardly a destination in common, as with the logs of two networks.
        """
        known = self.sites["host"]
        shared = hosts.is_in(known.implode()).sum()
        if shared < tuning.MIN_OVERLAP_SHARE * min(len(known), len(hosts)):
            return 0.0
        ratio = tuning.MAX_TRUSTED_LENGTH_FACTOR * self.coverage.seconds / max(log.seconds, 1)
        return min(math.sqrt(ratio), 1.0)

    def since(self, moment: datetime) -> "Baseline":
        """Forget whatever was last seen before `moment`."""
        recent = pl.col("last") >= microseconds(moment)
        start = max(self.coverage.start or moment, moment)
        kept = {name: getattr(self, name).filter(recent) for name in _TABLES}
        return Baseline(**kept, coverage=replace(self.coverage, start=start))


def habits_of(conversations: pl.DataFrame, grid: pl.DataFrame) -> pl.DataFrame:
    """Keep the notable activities among conversations, whose cells are `grid`."""
    notable = grid.select(strength() >= tuning.NOTABLE_STRENGTH).to_series()
    measured = [name for name in axis_names("behavior") if name not in _HABIT]
    return strongest_habits(conversations.select(*_HABIT, "last", *measured).filter(notable))


def strongest_habits(habits: pl.DataFrame) -> pl.DataFrame:
    """Keep one row for each activity. Any of its conversations can name it."""
    strongest = with_activity(habits).group_by("activity").max().drop("activity")
    return strongest.sort(*IDENTITY, "fan", "dst_local")


def with_activity(habits: pl.DataFrame) -> pl.DataFrame:
    keys = habits.select(
        "fan", "dst_local", **{n: KEYS[n] for n in ("source", "destination", "port")}
    )
    return habits.with_columns(keys.select(activity=ACTIVITY))


def _stacked(*tables: pl.DataFrame) -> pl.DataFrame:
    return pl.concat(tables, how="diagonal_relaxed")


def _highest(table: pl.DataFrame, *names: str) -> pl.DataFrame:
    return table.group_by(names).max().sort(names)
