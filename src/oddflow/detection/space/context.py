"""What the rest of the log, and the baseline, say about a conversation."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.detection.space.axes import BEHAVIOR_NAMES, LOGIN_PORTS, behavior
from oddflow.detection.space.baseline import Baseline
from oddflow.detection.traffic.activities import ACTIVITY, ScanShape
from oddflow.detection.traffic.conversations import KEYS
from oddflow.detection.traffic.prevalence import ARRIVAL, Prevalence
from oddflow.kernels.groups import Lookup, key_of

MANY_STRANGERS = 20  # This many are the Internet's probing, and no one attacker.
# A crowd has this many sources and flows, and this many times its destination's usual sources.
SMALLEST_CROWD, CROWD_FLOWS, SURGE = 50, 1200, 8
FAILURE_WEIGHT = 3  # A rush of real clients is answered, so a failed flow counts as this many.
MAX_FAMILIAR_EXCESS = (
    1.5  # How far behaviour may go beyond an activity's own past and still be familiar.
)

_INBOUND = pl.col("inward") & ~pl.col("inside")
_LEAVING = pl.when(_INBOUND).then("daily_received").otherwise("daily_sent")
_ARRIVING = pl.when(_INBOUND).then("daily_sent").otherwise("daily_received")
_IS_TCP = pl.col("protocol").eq_missing("tcp")
_IS_LOGIN = pl.col("dst_port").is_in(LOGIN_PORTS).fill_null(False)
_SETTING = {
    "from_inside": ~_INBOUND,
    "internal": pl.col("inside") & pl.col("inward"),
    "outbound": ~pl.col("inward"),
    "login": _IS_TCP & _IS_LOGIN,
    "session": _IS_TCP & ~_IS_LOGIN,
    "upload": (_LEAVING - _ARRIVING // 8).clip(0),  # Less what merely acknowledges a download.
    "download": _ARRIVING,
}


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
            habits = baseline.habits.with_columns(**KEYS).select(
                *BEHAVIOR_NAMES, "protocol", "dst_port", "from_inside", activity=ACTIVITY
            )
        destinations = destinations.filter(pl.col("seen") | (pl.col("clients") > 1))
        crowds = _crowds(prevalence.arrivals).select("crowd", arrival=key_of("destination", "slot"))
        return cls(
            Lookup(destinations, "destination", clients=1, seen=False),
            Lookup(ports, "port", port_users=1),
            Lookup(crowds, "arrival", crowd=1),
            destinations.filter(pl.col("strangers") >= MANY_STRANGERS)["destination"],
            habits,
            prevalence.strangers >= MANY_STRANGERS,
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
        table = table.with_columns(inside=inside, inward=inward).with_columns(**_SETTING)
        in_crowd = pl.col("crowd") > 1
        is_probe = pl.col("failed") | (pl.col("probe") & (pl.col("fan") != ScanShape.NONE))
        table = table.with_columns(
            trust=pl.lit(self.trust, pl.Float64),
            background=_INBOUND & is_probe & ~in_crowd & self.is_probed,
            fan=pl.when(in_crowd).then(pl.lit(ScanShape.CROWD, pl.UInt8)).otherwise("fan"),
        )
        return self._with_novelty(table.with_columns(activity=ACTIVITY))

    def _with_novelty(self, table: pl.DataFrame) -> pl.DataFrame:
        if self.habits is None:
            return table.with_columns(familiar=False, new=0.0)
        past = table.select("activity").with_row_index().join(self.habits, "activity")
        rows = past["index"].to_numpy()
        excess = np.maximum(behavior(table[rows]) - behavior(past), 0)
        familiar = np.zeros(len(table), bool)
        familiar[rows] = np.linalg.norm(excess, axis=1) <= MAX_FAMILIAR_EXCESS * (2 - self.trust)
        new = pl.when("familiar").then(0.0).when("seen").then(0.5).otherwise(1.0)
        return table.with_columns(familiar=familiar).with_columns(new=new)


def _highest(counts: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([counts, more], how="vertical_relaxed").group_by(counts.columns[0]).max()


def _crowds(arrivals: pl.DataFrame) -> pl.DataFrame:
    """Keep the slots that are far busier than the destination's upper quartile."""
    crowd, slot = pl.col("crowd"), pl.col("slot")
    if arrivals.select(crowd.max().fill_null(0) < SMALLEST_CROWD).item():
        return arrivals.clear().select("destination", "slot", "crowd")
    quartile = arrivals.select((slot.max() - slot.min()) // 4).item()
    usual = crowd.sort(descending=True).get(max(quartile, 1), null_on_oob=True).over("destination")
    weight = pl.col("flows") + (FAILURE_WEIGHT - 1) * pl.col("failed_flows")
    return arrivals.filter(
        crowd >= SMALLEST_CROWD, weight >= CROWD_FLOWS, crowd >= SURGE * usual.fill_null(0)
    ).select("destination", "slot", crowd="flows")
