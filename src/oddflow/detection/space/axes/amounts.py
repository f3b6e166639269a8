"""Axes of how much a conversation did, and how regularly. Any log of flows measures them."""

from functools import partial

import polars as pl

from oddflow.detection.space import clauses
from oddflow.detection.space.axis import Axis, Row, doublings
from oddflow.detection.traffic.activities import ScanShape
from oddflow.detection.traffic.columns import IS_INTERNAL
from oddflow.net.services import (
    IS_CALLING,
    IS_POOLED,
    IS_ROUTINE,
    IS_WEB,
)

_REPEAT = pl.when(IS_ROUTINE).then(0.5).otherwise(1)
# Clients of DNS, NTP and the web may try eight times as many hosts.
_POOL = pl.when(IS_POOLED | IS_WEB & pl.col("outbound")).then(3).otherwise(0)
_SERVING = 3 * ~pl.col("from_inside")  # A server may send eight times as much.
_UPLOAD = (doublings("upload", 2e5, 1e12) - _SERVING - 2 * pl.col("popularity")).clip(0)
# People stay in calls, and on local servers, for hours.
_LOCAL = pl.when(pl.col("internal")).then(0.5).otherwise(1)
_IS_STREAM = pl.col("protocol").eq_missing("udp") & (pl.col("download") >= 1e7)
_SITTING = pl.when(pl.col("internal") | IS_CALLING | _IS_STREAM).then(0.5).otherwise(1)
_LEAVING = pl.when("from_inside").then("daily_sent").otherwise("daily_received")
_ARRIVING = pl.when("from_inside").then("daily_received").otherwise("daily_sent")
# A call sends about as much as it gets. With no replies in view, a download is all ACKs.
_IS_CALL = pl.col("protocol").eq_missing("udp") & pl.col("dst_port").ne_missing(443)
_NOT_DATA = (
    pl.when("one_sided")
    .then(_LEAVING * (66 * pl.col("src_packets") / pl.col("src_bytes")).fill_nan(0))
    .when(_IS_CALL)
    .then(2 * _ARRIVING)
    .otherwise(_ARRIVING // 8)
    .cast(pl.Int64, strict=False)
)
_FETCHED = (_ARRIVING - _LEAVING // 8).clip(0)  # Less the acknowledgements of an upload.
# Many remote hosts, each on another port, are peers in file sharing, or in a botnet.
_PEERING = pl.when(pl.col("outbound") & (pl.col("fan") == ScanShape.SCATTER)).then(0.5).otherwise(1)


def _logged_download(row: Row) -> float:
    return float(row["daily_received" if row["from_inside"] else "daily_sent"])


def _width(name: str) -> pl.Expr:
    """Of a scan in sampled flows, only one probe in so many is seen."""
    unseen = pl.when(pl.col(name) > 1).then(pl.col("sample_rate").log(2)).otherwise(0)
    return (doublings(name, 3, 65_536) + unseen).clip(upper_bound=14.5)


AXES = (
    Axis(
        name="hourly_flows",
        label="Flows in the busiest hour",
        unit="flows",
        about="Flows in the busiest hour, from 8",
        scale=doublings("hourly_flows", 8, 1e6) * _REPEAT,
        weight=0.6,
        phrase=clauses.rate,
        neighbor_phrase=lambda row: f"{row['hourly_flows']:,} an hour",
    ),
    Axis(
        name="failures",
        label="Unanswered or refused",
        unit="flows",
        about="Unanswered or refused flows of the activity, from 2",
        scale=doublings("failures", 2, 512) * _REPEAT * _PEERING,
        weight=0.5,
        phrase=clauses.failures,
        amounts={0: "hardly any"},
        logged=lambda row: row["failures" if row["fan"] else "failed_flows"],
    ),
    Axis(
        name="visits",
        label="Separate visits",
        unit="visits",
        about="Times that it came back, at least two minutes apart, from 3",
        scale=doublings("visits", 3, 768) * _REPEAT * _LOCAL,
        weight=0.5,
        phrase="made {}",
    ),
    Axis(
        name="regularity",
        label="Regularity",
        unit="share",
        about="How far the gaps gather around one interval. Full at 16 steady beats or 48 loose",
        scale=(pl.col("regularity") - 0.2).clip(0) * _REPEAT,
        weight=5,
        phrase=clauses.rhythm,
        amounts=clauses.weaker_rhythm,
    ),
    Axis(
        name="repeats",
        label="Flows of one size",
        unit="flows",
        about="Answered flows, from 4, if all are much the same size",
        measure=pl.when(~pl.col("failed")).then("same_size_flows").otherwise(1),
        scale=doublings("repeats", 4, 64) * _REPEAT,
        weight=0.5,
        phrase="{} of much the same size",
        amounts={1: "none alike"},
    ),
    Axis(
        name="connected",
        label="Time connected",
        unit="seconds",
        about="Longest time connected, from 2 min",
        scale=doublings("connected", 120, 21_600) * _SITTING,
        weight=0.45,
        phrase="stayed connected for {}",
    ),
    Axis(
        name="upload",
        label="Sent out in a day",
        unit="bytes",
        about="Most bytes out in a day, less acknowledgements, from 200 kB; more for a server "
        "or a popular domain",
        measure=((_LEAVING - _NOT_DATA) * ~(IS_INTERNAL & pl.col("expects_no_reply"))).clip(0),
        # Backups stay in the network, so there even a great deal counts for little.
        scale=pl.when("internal").then(_UPLOAD.clip(0, 12) * 0.4).otherwise(_UPLOAD),
        weight=0.55,
        phrase=partial(clauses.transfer, "upload"),
        amounts={0: "next to nothing"},
        logged=lambda row: row["daily_sent" if row["from_inside"] else "daily_received"],
    ),
    Axis(
        name="download",
        label="Taken in over a day",
        unit="bytes",
        about="Most bytes in over a day, from 10 MB",
        measure=_FETCHED,
        scale=doublings("download", 1e7, 1e12),
        weight=0.25,
        phrase=partial(clauses.transfer, "download"),
        logged=_logged_download,
    ),
    Axis(
        name="hosts",
        label="Hosts tried",
        unit="hosts",
        about="Hosts that the activity tried, from 3; for DNS, NTP and the web, from 24",
        scale=(_width("hosts") - _POOL).clip(0) * _PEERING,
        weight=0.9,
        phrase="tried {}",
    ),
    Axis(
        name="ports",
        label="Ports tried",
        unit="ports",
        about="Ports that the activity tried, from 3",
        scale=_width("ports"),
        weight=0.9,
        phrase="tried {}",
    ),
    Axis(
        name="crowd",
        label="From a sudden crowd",
        unit="flows",
        about="Flows of a crowd, from 96",
        scale=doublings("crowd", 96, 1e8),
        weight=0.8,
        phrase="{} from a sudden crowd of hosts",
        amounts={1: "no crowd"},
    ),
    Axis(
        name="local_download",
        label="Pulled from a local host",
        unit="bytes",
        about="Most bytes fetched from one local host in a day, from 50 MB up to 1 GB",
        measure=_FETCHED * IS_INTERNAL,
        scale=doublings("local_download", 5e7, 1e9),
        weight=0.65,
        phrase="pulled {} from a local host",
        logged=_logged_download,
        amounts={0: "nothing"},
    ),
)
