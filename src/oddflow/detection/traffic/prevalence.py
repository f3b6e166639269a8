"""Counts of who uses each destination and port.

Partitions hold different sources, so their counts add up to those of the whole log.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic.activities import ScanShape
from oddflow.detection.traffic.columns import SITE
from oddflow.kernels.groups import Groups, key_of
from oddflow.net.services import IS_INFRASTRUCTURE, IS_LOGIN, IS_WEB
from oddflow.units import HOUR_US

# The slot in which a remote source turns up. Regular clients all turn up as a log begins, so one
# that stays counts only if it makes a flow a minute or more.
_STAY = (pl.col("last") - pl.col("first")) * ~(pl.col("failed") & (pl.col("flow_count") == 1))
_IS_REGULAR = (_STAY >= tuning.CROWD_SLOT_US // 2) & (
    pl.col("hourly_flows") < _STAY.clip(0, HOUR_US) * 60 // HOUR_US
)
# A scanner is no part of a crowd, but a reflected flood does land on many UDP ports.
_ALONE = pl.col("fan") == ScanShape.NONE
_MAY_CROWD = _ALONE | (pl.col("fan") == ScanShape.PORTS) & (pl.col("protocol") == "udp")
ARRIVAL = pl.when(~pl.col("src_local"), ~pl.col("is_lookup"), _MAY_CROWD, ~_IS_REGULAR).then(
    (pl.col("first") // tuning.CROWD_SLOT_US).alias("slot")
)
_IS_UNANSWERED_REMOTE = ~pl.col("src_local") & pl.col("failed") & ~pl.col("is_lookup")
# A scan does not use what it probes, and a relay does not use what its clients asked for.
_USES = (_ALONE | ~pl.col("probe")) & ~pl.col("relayed") & ~pl.col("judged")
_GETS_IN = _USES & ~pl.col("failed") & pl.col("src_local") & pl.col("dst_local")
_COUNTS = ("clients", "served_hosts", "unanswered_remotes")
# `by_address` says that someone reached it with no name known.
_TOTALS = (
    pl.col("host").first(),
    pl.max("last"),
    pl.sum(*_COUNTS),
    pl.col("is_server", "by_address").any(),
)
_ARRIVALS = pl.sum("crowd", "failed_flows", "flows"), pl.max("busiest")


@dataclass(frozen=True)
class Prevalence:
    """Counts over the conversations of some sources."""

    sites: pl.DataFrame  # site, host (its domain or address), last, and the counts of hosts
    ports: pl.DataFrame  # port, protocol, dst_port, last, port_users
    new_sources_by_slot: pl.DataFrame  # address, slot, crowd (of sources), and their flows
    unanswered_remotes: int

    @classmethod
    def of(cls, conversations: pl.DataFrame, judged: pl.Series | bool = False) -> "Prevalence":
        """Count conversations. Those that the analyst has `judged` vouch for nothing."""
        table = conversations.with_columns(judged=judged)
        arriving = table.select("source", "address", "failed_flows", "flow_count", ARRIVAL)
        sites, ports, arrivals, remotes = pl.collect_all(
            [
                _visits(table).lazy().group_by("site").agg(_TOTALS),
                table.lazy()
                .filter(_ALONE, _USES, ~_IS_UNANSWERED_REMOTE)
                .group_by("port")
                .agg(pl.col("protocol", "dst_port").first(), pl.max("last"), port_users=pl.len()),
                arriving.lazy()
                .drop_nulls("slot")
                .group_by("source", "address", "slot")
                .agg(pl.sum("failed_flows"), flows=pl.sum("flow_count"))
                .with_columns(crowd=1, busiest="flows")
                .group_by("address", "slot")
                .agg(_ARRIVALS),
                table.lazy().filter(_IS_UNANSWERED_REMOTE).select(pl.col("source").n_unique()),
            ]
        )
        return cls(sites, ports, arrivals, remotes.item())

    @classmethod
    def total(cls, parts: Sequence["Prevalence"]) -> "Prevalence":
        if len(parts) == 1:
            return parts[0]
        return cls(
            pl.concat(part.sites for part in parts).group_by("site").agg(_TOTALS),
            pl.concat(part.ports for part in parts)
            .group_by("port")
            .agg(pl.col("protocol", "dst_port").first(), pl.max("last"), pl.sum("port_users")),
            pl.concat(part.new_sources_by_slot for part in parts)
            .group_by("address", "slot")
            .agg(_ARRIVALS),
            sum(part.unanswered_remotes for part in parts),
        )


def _visits(table: pl.DataFrame) -> pl.DataFrame:
    """Give a row for each conversation's site, and for each address that a domain was at."""
    facts = {
        "clients": _USES,
        "served_hosts": _GETS_IN & (IS_LOGIN | IS_WEB),
        "unanswered_remotes": _IS_UNANSWERED_REMOTE,
        "is_server": _GETS_IN & IS_INFRASTRUCTURE,
        "by_address": pl.col("domain").is_null(),
    }
    visits = table.select("source", "last", **facts, host=SITE, site="site")
    is_direct = pl.col("domain").is_not_null() & ~pl.col("is_lookup") & ~pl.col("proxied")
    if len(named := table.filter(is_direct)):
        hosts = pl.coalesce("addresses", pl.concat_list("dst_ip"))
        at_addresses = named.select("source", "last", **facts, host=hosts).explode("host")
        visits = pl.concat([visits, at_addresses.with_columns(site=key_of("host"))], rechunk=True)
    pairs = visits.select(key_of("source", "site")).to_series()
    return visits.with_columns(_once_each(visits[name], pairs) for name in _COUNTS)


def _once_each(chosen: pl.Series, keys: pl.Series) -> pl.Series:
    """Keep the first chosen row of each key."""
    rows = chosen.arg_true()
    firsts = rows.gather(Groups(keys.gather(rows)).first_row)
    return pl.repeat(False, len(chosen), eager=True).scatter(firsts, True).alias(chosen.name)
