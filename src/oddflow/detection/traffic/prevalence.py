"""Counts of who uses each destination and port.

Partitions hold different sources, so their counts add up to those of the whole log.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic.activities import ScanShape
from oddflow.kernels.groups import Groups, key_of
from oddflow.units import HOUR_US

# The slot in which a remote source turns up. Regular clients all turn up as a log begins, so one
# that stays counts only if it makes a flow a minute or more.
_STAY = (pl.col("last") - pl.col("first")) * ~(pl.col("failed") & (pl.col("flow_count") == 1))
_IS_REGULAR = (_STAY >= tuning.CROWD_SLOT_US // 2) & (
    pl.col("hourly_flows") < _STAY.clip(0, HOUR_US) * 60 // HOUR_US
)
# A scanner is no part of a crowd, but a reflected flood does land on many UDP ports.
_MAY_CROWD = (pl.col("fan") == ScanShape.NONE) | (pl.col("fan") == ScanShape.PORTS) & (
    pl.col("protocol") == "udp"
)
ARRIVAL = pl.when(~pl.col("src_local"), _MAY_CROWD, ~_IS_REGULAR).then(
    (pl.col("first") // tuning.CROWD_SLOT_US).alias("slot")
)
IS_STRANGER = ~pl.col("src_local") & pl.col("failed")


@dataclass(frozen=True)
class Prevalence:
    """Counts over the conversations of some sources. A stranger is remote, and goes unanswered."""

    destinations: pl.DataFrame  # destination, dst_ip, last, clients, strangers
    ports: pl.DataFrame  # port, protocol, dst_port, last, port_users
    arrivals: pl.DataFrame  # destination, slot, crowd (of sources), failed_flows, flows
    strangers: int

    @classmethod
    def of(cls, conversations: pl.DataFrame) -> "Prevalence":
        table, last = conversations.lazy(), pl.col("last").max()
        pair = key_of("source", "destination")
        marked = table.with_columns(
            clients=_is_first(conversations, pair),
            strangers=_is_first(conversations, key_of(pair, IS_STRANGER)) & IS_STRANGER,
            crowd=_is_first(conversations, key_of(pair, ARRIVAL)),
        )
        destinations, ports, arrivals, strangers = pl.collect_all(
            [
                marked.group_by("destination").agg(
                    pl.col("dst_ip").first(), last, pl.col("clients", "strangers").sum()
                ),
                table.filter((pl.col("fan") == ScanShape.NONE) & ~IS_STRANGER)
                .group_by("port")
                .agg(pl.col("protocol", "dst_port").first(), last, port_users=pl.len()),
                marked.filter(ARRIVAL.is_not_null())
                .group_by("destination", ARRIVAL)
                .agg(pl.sum("crowd", "failed_flows"), flows=pl.sum("flow_count")),
                marked.filter("strangers").select(pl.col("source").n_unique()),
            ]
        )
        return cls(destinations, ports, arrivals, strangers.item())

    @classmethod
    def total(cls, prevalences: Sequence["Prevalence"]) -> "Prevalence":
        if len(prevalences) == 1:
            return prevalences[0]
        last = pl.col("last").max()
        return cls(
            pl.concat(prevalence.destinations for prevalence in prevalences)
            .group_by("destination")
            .agg(pl.col("dst_ip").first(), last, pl.col("clients", "strangers").sum()),
            pl.concat(prevalence.ports for prevalence in prevalences)
            .group_by("port")
            .agg(pl.col("protocol", "dst_port").first(), last, pl.col("port_users").sum()),
            pl.concat(prevalence.arrivals for prevalence in prevalences)
            .group_by("destination", "slot")
            .sum(),
            sum(prevalence.strangers for prevalence in prevalences),
        )


def _is_first(table: pl.DataFrame, key: pl.Expr) -> pl.Series:
    first_rows = Groups(table.select(key).to_series()).first_row
    return pl.repeat(False, len(table), eager=True).scatter(first_rows, True)
