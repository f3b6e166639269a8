"""The axes on which conversations are compared.

Every axis is zero for the dullest traffic and grows towards what an attack does, mostly by a fixed
step for each doubling. The scales are fixed, so a score means the same on every network.
"""

from collections.abc import Callable, Collection
from functools import partial

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space import clauses
from oddflow.detection.space.axis import Axis, Row, doublings, scarcity
from oddflow.detection.traffic.activities import ScanShape
from oddflow.net.domains import Popularity
from oddflow.net.services import (
    IS_ADMINISTRATION,
    IS_CALLING,
    IS_EVERYDAY,
    IS_LOGIN,
    IS_POOLED,
    IS_ROUTINE,
    IS_TCP,
    IS_WEB,
    is_any,
)
from oddflow.readers.records import FILE, HANDSHAKE, LOOKUP, REQUEST

RARE_DESTINATION = scarcity("clients", 8)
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
_IS_INTERNAL = pl.col("inside") & pl.col("inward")
_GOES_OUT = ~pl.col("inward") & ~pl.col("is_lookup") & ~pl.col("expects_no_reply")
# A sign fades as more hosts use the destination, unless the baseline shows that to be new.
_IS_UNSEEN = (pl.col("trust") > 0) & ~pl.col("seen")
_FADING = pl.when(_IS_UNSEEN).then(1).otherwise((1.5 * scarcity("clients", 16)).clip(0, 1))
_SIGN = (_GOES_OUT & (pl.col("popularity") < Popularity.TOP)) * _FADING
# Reputation services and content networks put data in names too, and may carry 32 times as much.
_TRUSTED_NAMES = 5 * (pl.col("asks_blocklist") | (pl.col("popularity") == Popularity.TOP))
# An address is only obscure if the sensor would have seen its name.
_IS_UNKNOWN = pl.col("domain").is_null() & (pl.col("midstream") | ~pl.col("names_in_view"))
_OBSCURITY = pl.when(_IS_UNKNOWN).then(0.25).otherwise(1 - pl.col("popularity") / 2)
# Local servers often sign their own certificates and hand out programs. Workstations seldom do.
_PEER = _IS_INTERNAL * scarcity("served_hosts", 4) * ~pl.col("is_server")
_SIGN_OR_PEER = _SIGN + 0.7 * _PEER * ~IS_LOGIN
# Many remote hosts, each on another port, are peers in file sharing, or in a botnet.
_PEERING = pl.when(pl.col("outbound") & (pl.col("fan") == ScanShape.SCATTER)).then(0.5).otherwise(1)
_NAMING = (LOOKUP, HANDSHAKE, REQUEST)


def _yes_or_no(name: str) -> Callable[[Row], str]:
    return lambda row: "yes" if row[name] else "no"


def _logged_download(row: Row) -> float:
    return float(row["daily_received" if row["from_inside"] else "daily_sent"])


def _width(name: str) -> pl.Expr:
    """Of a scan in sampled flows, only one probe in so many is seen."""
    unseen = pl.when(pl.col(name) > 1).then(pl.col("sample_rate").log(2)).otherwise(0)
    return (doublings(name, 3, 65_536) + unseen).clip(upper_bound=14.5)


_AXES = (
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
        measure=((_LEAVING - _NOT_DATA) * ~(_IS_INTERNAL & pl.col("expects_no_reply"))).clip(0),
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
        measure=_FETCHED * _IS_INTERNAL,
        scale=doublings("local_download", 5e7, 1e9),
        weight=0.65,
        phrase="pulled {} from a local host",
        logged=_logged_download,
        amounts={0: "nothing"},
    ),
    Axis(
        name="peer_login",
        label="Remote control of a workstation",
        unit="share",
        about="SSH, SMB, RDP, VNC or WinRM to a local host that serves fewer than four",
        measure=_PEER * (IS_ADMINISTRATION & ~pl.any_horizontal("failed", "probe")),
        scale=pl.col("peer_login"),
        weight=2.5,
        phrase=lambda row: f"got in on {clauses.port(row)} to a host that is no server",
        amounts=_yes_or_no("peer_login"),
        neighbor_phrase="only to servers",
    ),
    Axis(
        name="odd_port",
        label="Unusual port",
        unit="share",
        about="TCP or UDP to a remote port that everyday programs do not use",
        measure=_SIGN
        * (
            is_any("protocol", "tcp", "udp")
            & ~IS_EVERYDAY
            & ~pl.col("proxied")
            & pl.col("inside")
            & (pl.col("ports") == 1)
        ),
        scale=pl.col("odd_port"),
        weight=1.25,
        amounts=clauses.port,
        phrase="on an unusual port, {}",
        neighbor_phrase="everyday ports",
    ),
    Axis(
        name="name_bytes",
        label="Data in look-ups",
        unit="bytes",
        needs=(LOOKUP,),
        about="Bytes a day in distinct subdomains and text answers, from 1 kB; 32 kB if the domain "
        "is popular or a blocklist. Names that the host connects to do not count",
        scale=(doublings("name_bytes", 1000, 1e7) - _TRUSTED_NAMES).clip(0, 8),
        weight=1.0,
        phrase=clauses.tunnel,
        amounts={0: "next to nothing"},
    ),
    Axis(
        name="failed_domains",
        label="Domains that do not exist",
        unit="domains",
        needs=(LOOKUP,),
        about="Unlisted domains that did not exist, in bursts of six or more an hour, from 4",
        scale=doublings("failed_domains", 4, 512),
        weight=1.0,
        phrase="looked up {} that do not exist",
        amounts={0: "none"},
    ),
    Axis(
        name="never_looked_up",
        label="Address never looked up",
        unit="share",
        needs=(LOOKUP,),
        about="The host never got the address from DNS, though its look-ups are in view",
        measure=_SIGN * pl.col("unresolved"),
        scale=pl.col("never_looked_up"),
        weight=1.5,
        phrase="to an address that it never looked up",
        amounts=_yes_or_no("never_looked_up"),
        neighbor_phrase="looked up first",
    ),
    Axis(
        name="bare_address",
        label="No server name",
        unit="share",
        needs=(HANDSHAKE, REQUEST),
        about="TLS or HTTP to an address for which no name is known",
        measure=_SIGN * pl.col("nameless"),
        scale=pl.col("bare_address"),
        weight=1.75,
        phrase="asked for no server name",
        amounts=_yes_or_no("bare_address"),
        neighbor_phrase="by name",
    ),
    Axis(
        name="self_signed_server",
        label="Self-signed certificate",
        unit="share",
        needs=(HANDSHAKE,),
        about="The server's certificate is its own issuer",
        measure=_SIGN_OR_PEER * pl.col("self_signed"),
        scale=pl.col("self_signed_server"),
        weight=3,
        phrase="the server's certificate is self-signed",
        amounts=_yes_or_no("self_signed_server"),
        neighbor_phrase="none is",
    ),
    Axis(
        name="posts",
        label="POSTs with no referrer",
        unit="connections",
        needs=(REQUEST,),
        about="Connections with an HTTP POST that no page led to, up to 16",
        measure=(_SIGN > 0.5) * pl.col("blind_posts"),
        scale=doublings("posts", 0.125, 16) / 7,
        weight=3,
        phrase="{} with a POST that no page led to",
        amounts={0: "none"},
    ),
    Axis(
        name="fetched_program",
        label="Fetched a program",
        unit="share",
        needs=(REQUEST, FILE),
        about="The host fetched an executable from the address",
        measure=_SIGN_OR_PEER * (pl.col("executable") | pl.col("after_download")),
        scale=pl.col("fetched_program"),
        weight=2.75,
        phrase="fetched an executable from there",
        amounts=_yes_or_no("fetched_program"),
        neighbor_phrase="none",
    ),
    Axis(
        name="own_agent",
        label="Rare client program",
        unit="share",
        needs=(REQUEST,),
        about="The host shows this user agent or TLS fingerprint to no more than two sites",
        measure=_SIGN * pl.col("rare_agent"),
        scale=pl.col("own_agent"),
        weight=1.5,
        phrase="from a program that talks to hardly any other site",
        amounts=_yes_or_no("own_agent"),
        neighbor_phrase="common ones",
    ),
    Axis(
        name="throwaway_domain",
        label="Throwaway domain",
        unit="share",
        needs=_NAMING,
        about="The domain is unlisted, and looks generated or is from dynamic DNS",
        measure=_SIGN * pl.col("throwaway"),
        scale=pl.col("throwaway_domain"),
        weight=1.75,
        phrase="to a domain that looks generated or is from dynamic DNS",
        amounts=_yes_or_no("throwaway_domain"),
        neighbor_phrase="ordinary names",
    ),
    Axis(
        name="obscurity",
        label="Obscure destination",
        unit="share",
        role="context",
        needs=_NAMING,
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
        measure=pl.col("inside") & pl.col("inward"),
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
AXES = {axis.name: axis for axis in _AXES}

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
    & ~(_IS_UNKNOWN & pl.col("has_names"))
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
