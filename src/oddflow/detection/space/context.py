"""What the rest of the log, and the baseline, say about a conversation."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space.axes import IS_CLEAR_CHANNEL, IS_RARE_CHANNEL, measures
from oddflow.detection.space.axes.signs import SHARES
from oddflow.detection.space.baseline import Baseline, with_activity
from oddflow.detection.space.grid import behavior, is_measured
from oddflow.detection.traffic.activities import ACTIVITY, ScanShape
from oddflow.detection.traffic.columns import KEYS
from oddflow.detection.traffic.prevalence import ARRIVAL, Prevalence
from oddflow.kernels.groups import Lookup, key_of
from oddflow.units import HOUR_US

_INBOUND = pl.col("inward") & ~pl.col("inside")
_COUNTS = ("site", "clients", "served_hosts", "unanswered_remotes", "is_server")


@dataclass(frozen=True)
class Context:
    """Small tables that every partition needs."""

    sites: Lookup  # clients, served_hosts, is_server, seen, seen_by_address
    ports: Lookup  # port_users
    crowds: Lookup  # crowd, crowd_start
    probed: pl.Series  # The addresses that many remote hosts try in vain.
    habits: pl.DataFrame | None  # activity, and its behaviour in the baseline
    is_probed: bool
    has_names: bool
    knows_names: bool  # The baseline has some.
    network_size: int  # The most hosts that use any one destination.
    trust: float

    @classmethod
    def of(cls, prevalence: Prevalence, baseline: Baseline | None, trust: float) -> "Context":
        sites = prevalence.sites.select(*_COUNTS, seen=False, seen_by_address=False)
        ports, habits = prevalence.ports.select("port", "port_users"), None
        if baseline is not None:
            seen = baseline.is_settled() & (pl.col("clients") > 0)
            earlier = baseline.sites.with_columns(site=key_of("host")).select(
                *_COUNTS, seen=seen, seen_by_address=seen & pl.col("by_address")
            )
            sites = _highest(sites, earlier)
            ports = _highest(
                ports, baseline.ports.select(port=KEYS["port"], port_users="port_users")
            )
            habits = with_activity(baseline.habits)
        is_probed = pl.col("unanswered_remotes") >= tuning.MIN_PROBING_HOSTS
        is_known = pl.any_horizontal("seen", "is_server", pl.col("clients") > 1)
        blank = dict.fromkeys(("is_server", "seen", "seen_by_address"), False)
        return cls(
            Lookup(sites.filter(is_known), "site", clients=1, served_hosts=1, **blank),
            Lookup(ports, "port", port_users=1),
            Lookup(_crowds(prevalence.new_sources_by_slot), "arrival", crowd=1, crowd_start=0),
            sites.filter(is_probed)["site"],
            habits,
            prevalence.unanswered_remotes >= tuning.MIN_PROBING_HOSTS,
            not prevalence.sites["by_address"].all(),
            baseline is not None and not baseline.sites["by_address"].all(),
            sites.select(pl.max("clients")).item() or 1,
            trust,
        )

    def add_to(self, conversations: pl.DataFrame) -> pl.DataFrame:
        """Give conversations the `PLACED` columns, and a value on every axis."""
        table = conversations.with_columns(
            *self.sites[conversations["site"]],
            *self.ports[conversations["port"]],
            *self.crowds[conversations.select(key_of("address", ARRIVAL)).to_series()],
        )
        # A sensor sees remote hosts probe only those addresses that are behind it.
        probed = self.probed.implode()
        is_relayed = pl.col("domain").is_not_null() & (pl.col("is_lookup") | pl.col("proxied"))
        table = table.with_columns(
            pl.col("clients", "served_hosts").clip(1),
            inside=pl.col("src_local") | pl.col("source").is_in(probed),
            inward=pl.col("dst_local") | (pl.col("address").is_in(probed) & ~is_relayed),
        )
        in_crowd = pl.col("crowd") > 1
        is_probe = pl.col("failed") | (pl.col("probe") & (pl.col("fan") != ScanShape.NONE))
        table = table.with_columns(
            from_inside=~_INBOUND,
            has_names=self.has_names,
            network_size=pl.lit(self.network_size, pl.Int64),
            trust=pl.lit(self.trust, pl.Float64),
            background=_INBOUND & is_probe & ~in_crowd & self.is_probed,
            fan=pl.when(in_crowd).then(pl.lit(ScanShape.CROWD, pl.UInt8)).otherwise("fan"),
            ports=pl.when(in_crowd).then(1).otherwise("ports"),
            failures=pl.when(in_crowd).then("failed_flows").otherwise("failures"),
        )
        table = table.with_columns(**SHARES).with_columns(*measures(), activity=ACTIVITY)
        return self._with_novelty(table.drop(*SHARES))

    def _with_novelty(self, table: pl.DataFrame) -> pl.DataFrame:
        if self.habits is None:
            return table.with_columns(habitual=False, familiar=False, new=0.0)
        is_habit, seen = self._is_habit(table, table["activity"]), pl.col("seen")
        if self.has_names:
            # A baseline knows a destination by its address if it never saw the name.
            by_address = table.with_columns(destination="address").select(ACTIVITY).to_series()
            is_indirect = table["is_lookup"] | table["proxied"]
            is_habit |= self._is_habit(table, by_address) & ~table["is_lookup"]
            seen |= self.sites[table["address"]]["seen_by_address"] & ~(
                is_indirect & self.knows_names
            )
        unmarked = pl.when(IS_CLEAR_CHANNEL).then(tuning.UNMARKED_NEW_SHARE).otherwise(0.0)
        new = pl.when(is_habit).then(unmarked).when(seen).then(0.5).otherwise(1.0)
        return table.with_columns(habitual=is_habit, familiar=is_habit & ~IS_RARE_CHANNEL, new=new)

    def _is_habit(self, table: pl.DataFrame, activities: pl.Series) -> pl.Series:
        """Tell which conversations go little beyond what their activity did in the baseline."""
        assert self.habits is not None
        past = activities.to_frame("activity").with_row_index().join(self.habits, "activity")
        rows = past["index"].to_numpy()
        excess = np.maximum(behavior(table[rows]) - behavior(past), 0)
        excess *= is_measured(past)[: excess.shape[1]]
        is_habit = np.zeros(len(table), bool)
        most = tuning.MAX_FAMILIAR_EXCESS_SCORE * (2 - self.trust)
        is_habit[rows] = np.linalg.norm(excess, axis=1) <= most
        return pl.Series(is_habit)


def _highest(counts: pl.DataFrame, more: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([counts, more], how="vertical_relaxed").group_by(counts.columns[0]).max()


def _crowds(arrivals: pl.DataFrame) -> pl.DataFrame:
    """Keep the slots that are far busier than the address's upper quartile."""
    crowd, slot = pl.col("crowd"), pl.col("slot")
    if arrivals.select(crowd.max().fill_null(0) < tuning.MIN_CROWD_HOSTS).item():
        arrivals = arrivals.clear()
    quartile = arrivals.select((slot.max() - slot.min()).fill_null(0) // 4).item()
    usual = crowd.sort(descending=True).get(max(quartile, 1), null_on_oob=True).over("address")
    weight = pl.col("flows") + (tuning.CROWD_FAILURE_FACTOR - 1) * pl.col("failed_flows")
    crowds = arrivals.filter(
        crowd >= tuning.MIN_CROWD_HOSTS,
        weight >= tuning.MIN_CROWD_FLOWS,
        pl.col("busiest") <= tuning.MAX_CROWD_MEMBER_SHARE * pl.col("flows"),
        crowd >= tuning.MIN_CROWD_SURGE_FACTOR * usual.fill_null(0),
    ).sort("slot")
    # Slots within an hour of one another are one crowd.
    time = slot * tuning.CROWD_SLOT_US
    begins = pl.when((time - time.shift()).fill_null(HOUR_US + 1) > HOUR_US).then(time)
    return crowds.select(
        arrival=key_of("address", "slot"),
        crowd="flows",
        crowd_start=begins.forward_fill().over("address"),
    )
