"""Axes of what gives a program away, mostly in its look-ups, handshakes and requests."""

from collections.abc import Callable

import polars as pl

from oddflow.detection.space import clauses
from oddflow.detection.space.axis import Axis, Row, doublings, scarcity
from oddflow.detection.traffic.columns import IS_INTERNAL
from oddflow.net.domains import Popularity
from oddflow.net.services import (
    IS_ADMINISTRATION,
    IS_EVERYDAY,
    IS_LOGIN,
    is_any,
)
from oddflow.readers.records import FILE, HANDSHAKE, LOOKUP, NAMING_TYPES, REQUEST

_GOES_OUT = ~pl.col("inward") & ~pl.col("is_lookup") & ~pl.col("expects_no_reply")
# A sign fades as more hosts use the destination, unless the baseline shows that to be new.
_IS_UNSEEN = (pl.col("trust") > 0) & ~pl.col("seen")
_FADING = pl.when(_IS_UNSEEN).then(1).otherwise((1.5 * scarcity("clients", 16)).clip(0, 1))
# Reputation services and content networks put data in names too, and may carry 32 times as much.
_TRUSTED_NAMES = 5 * (pl.col("asks_blocklist") | (pl.col("popularity") == Popularity.TOP))
# How much a sign counts. Many measures need these, so they are columns while those are taken.
SHARES = {
    "remote_share": (_GOES_OUT & (pl.col("popularity") < Popularity.TOP)) * _FADING,
    # Local servers often sign their own certificates and hand out programs. Workstations seldom do.
    "peer_share": IS_INTERNAL * scarcity("served_hosts", 4) * ~pl.col("is_server"),
}
_SIGN, _PEER = map(pl.col, SHARES)
_SIGN_OR_PEER = _SIGN + 0.7 * _PEER * ~IS_LOGIN


def _yes_or_no(name: str) -> Callable[[Row], str]:
    return lambda row: "yes" if row[name] else "no"


AXES = (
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
        needs=NAMING_TYPES,
        about="The domain is unlisted, and looks generated or is from dynamic DNS",
        measure=_SIGN * pl.col("throwaway"),
        scale=pl.col("throwaway_domain"),
        weight=1.75,
        phrase="to a domain that looks generated or is from dynamic DNS",
        amounts=_yes_or_no("throwaway_domain"),
        neighbor_phrase="ordinary names",
    ),
)
