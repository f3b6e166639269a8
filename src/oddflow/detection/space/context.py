"""What the rest of the log, and the baseline, say about a conversation."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space.axes import measures
from oddflow.detection.space.baseline import Baseline
from oddflow.detection.space.grid import behavior, is_measured
from oddflow.detection.traffic.activities import ACTIVITY, ScanShape
from oddflow.detection.traffic.conversations import KEYS
from oddflow.detection.traffic.prevalence import ARRIVAL, Prevalence
from oddflow.kernels.groups import Lookup, key_of

_INBOUND = pl.col("inward") & ~pl.col("inside")


@dataclass(frozen=True)
class Context:
    """Small tables that every partition needs."""

    destinations: Lookup  # clients, seen
    ports: Lookup  # port_users
    crowds: Lookup  # crowd
    probed: pl.Series  # The destinations that many strangers try.
    habits: pl.DataFrame | None  # activity, and its behaviour in the baseline
    is_probed: bool
    trust: float

    @classmethod
    def of(cls, prevalence: Prevalence, baseline: Baseline | None, trust: float) -> "Context":
        counts = "destination", "clients", "strangers"
        destinations = prevalence.destinations.select(*counts, seen=False)
        ports, habits = prevalence.ports.select("port", "port_users"), None
        if baseline is not None:
            earlier = baseline.destinations.with_columns(destination=KEYS["destination"])
            destinations = _highest(destinations, earlier.select(*counts, seen=True))
            ports = _highest(
                ports, baseline.ports.select(port=KEYS["port"], port_users="port_users")
            )
            habits = baseline.habits.with_columns(**KEYS).with_columns(activity=ACTIVITY)
        destinations = destinations.filter(pl.col("seen") | (pl.col("clients") > 1))
        crowds = _crowds(prevalence.arrivals).select("crowd", arrival=key_of("destination", "slot"))
        return cls(
            Lookup(destinations, "destination", clients=1, seen=False),
            Lookup(ports, "port", port_users=1),
            Lookup(crowds, "arrival", crowd=1),
            destinations.filter(pl.col("strangers") >= tuning.MIN_PROBING_HOSTS)["destination"],
            habits,
            prevalence.strangers >= tuning.MIN_PROBING_HOSTS,
            trust,
        )

    def add_to(self, conversations: pl.DataFrame) -> pl.DataFrame:
        """Give conversations every feature, and mark the `familiar` and the `background` ones."""
        table = conversations.with_columns(
            *self.destinations[conversations["destination"]],
            *self.ports[conversations["port"]],
            *self.crowds[conversations.select(key_of("destination", ARRIVAL)).to_series()],
        )
        # A sensor sees strangers probe only those addresses that are behind it.
        probed = self.probed.implode()
        inside = pl.col("src_local") | pl.col("source").is_in(probed)
        inward = pl.col("dst_local") | pl.col("destination").is_in(probed)
        table = table.with_columns(inside=inside, inward=inward).with_columns(from_inside=~_INBOUND)
        in_crowd = pl.col("crowd") > 1
        is_probe = pl.col("failed") | (pl.col("probe") & (pl.col("fan") != ScanShape.NONE))
        table = table.with_columns(
            trust=pl.lit(self.trust, pl.Float64),
            background=_INBOUND & is_probe & ~in_crowd & self.is_probed,
            fan=pl.when(in_crowd).then(pl.lit(ScanShape.CROWD, pl.UInt8)).otherwise("fan"),
        )
        return self._with_novelty(table.with_columns(*measures(), activity=ACTIVITY))

    def _with_novelty(self, table: pl.DataFrame) -> pl.DataFrame:
        if self.habits is None:
            return table.with_columns(familiar=False, new=0.0)
        past = table.select("activity").with_row_index().join(self.habits, "activity")
        rows = past["index"].to_numpy()
        excess = np.maximum(behavior(table[rows]) - behavior(past), 0)
        excess *= is_measured(past)[: excess.shape[1]]
        familiar = np.zeros(len(table), bool)
        familiar[rows] = np.linalg.norm(excess, axis=1) <= tuning.MAX_FAMILIAR_EXCESS_SCORE * (
            2 - self.trust
        )
        new = pl.when("familiar").then(0.0).when("seen").then(0.5).otherwise(1.0)
        return table.with_columns(familiar=familiar).with_columns(new=new)


def _highest(counts: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([counts, more], how="vertical_relaxed").group_by(counts.columns[0]).max()


def _crowds(arrivals: pl.DataFrame) -> pl.DataFrame:
    """Keep the slots that are far busier than the destination's upper quartile."""
    crowd, slot = pl.col("crowd"), pl.col("slot")
    if arrivals.select(crowd.max().fill_null(0) < tuning.MIN_CROWD_HOSTS).item():
        return arrivals.clear().select("destination", "slot", "crowd")
    quartile = arrivals.select((slot.max() - slot.min()) // 4).item()
    usual = crowd.sort(descending=True).get(max(quartile, 1), null_on_oob=True).over("destination")
    weight = pl.col("flows") + (tuning.CROWD_FAILURE_FACTOR - 1) * pl.col("failed_flows")
    return arrivals.filter(
        crowd >= tuning.MIN_CROWD_HOSTS,
        weight >= tuning.MIN_CROWD_FLOWS,
        crowd >= tuning.MIN_CROWD_SURGE_FACTOR * usual.fill_null(0),
    ).select("destination", "slot", crowd="flows")
