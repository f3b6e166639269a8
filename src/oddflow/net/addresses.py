"""Which addresses are inside the network."""

import ipaddress
import socket
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import polars as pl

from oddflow.errors import OddflowError

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_OCTET = "(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
IPV4 = rf"^(?:{_OCTET}\.){{3}}{_OCTET}$"
_MAPPED_IPV4 = bytes(10) + b"\xff\xff"

GROUP = r"2(2[4-9]|3[0-9])\.|255\.|ff[0-9a-f]{2}:"
PRIVATE = (
    r"10\.|127\.|192\.168\.|172\.(1[6-9]|2[0-9]|3[01])\.|169\.254\.|0\.0\.0\.0$"
    r"|100\.(6[4-9]|[7-9][0-9]|1[01][0-9]|12[0-7])\.|f[cd][0-9a-f]{2}:|fe80:|::1?$"
)


def canonical_address(text: str) -> str | None:
    """Give the one spelling of an address.

    >>> list(map(canonical_address, ["2001:DB8:0::1", "::ffff:10.0.0.1", "010.000.000.001"]))
    ['2001:db8::1', '10.0.0.1', '10.0.0.1']
    """
    with suppress(OSError, ValueError):
        if ":" not in text:
            packed = bytes(int(part) if part.isdigit() else -1 for part in text.split("."))
            return socket.inet_ntop(socket.AF_INET, packed)
        packed = socket.inet_pton(socket.AF_INET6, text.strip("[]").partition("%")[0])
        if packed.startswith(_MAPPED_IPV4):
            return socket.inet_ntop(socket.AF_INET, packed[12:])
        return socket.inet_ntop(socket.AF_INET6, packed)
    return None


def parse_networks(networks: Iterable[str]) -> tuple[Network, ...]:
    """Read addresses and CIDR ranges."""
    try:
        return tuple(ipaddress.ip_network(text.strip(), strict=False) for text in networks)
    except ValueError as error:
        raise OddflowError(f"{error}. Write a network as in 198.51.100.0/24.") from None


def is_local(address: pl.Expr, networks: tuple[Network, ...]) -> pl.Expr:
    """Tell whether an address is private, multicast or in one of `networks`."""
    private = address.str.contains(f"^(?:{PRIVATE}|{GROUP})")
    return private | is_within(address, networks) if networks else private


def is_multicast(address: pl.Expr) -> pl.Expr:
    """Tell whether an address is for multicast, or for broadcast to every network."""
    return address.str.contains(f"^(?:{GROUP})")


def is_within(address: pl.Expr, networks: tuple[Network, ...]) -> pl.Expr:
    """Tell whether an address is in any of `networks`.

    Examples
    --------
    >>> hosts = pl.lit(pl.Series(["198.51.100.7", "198.51.101.7", "2001:db8::1"]))
    >>> networks = parse_networks(["198.51.100.0/24", "2001:db8::/32"])
    >>> pl.select(is_within(hosts, networks)).to_series().to_list()
    [True, False, True]
    """
    return address.map_batches(lambda hosts: _within(hosts, networks), pl.Boolean)


def _within(hosts: pl.Series, networks: tuple[Network, ...]) -> pl.Series:
    distinct = hosts.unique()
    inside = []
    if narrow := list(ipaddress.collapse_addresses(n for n in networks if n.version == 4)):
        octets = distinct.str.split_exact(".", 3).struct.unnest().cast(pl.Int64, strict=False)
        numbers = octets.to_numpy() @ 256.0 ** np.arange(3, -1, -1)  # NaN if it is not IPv4.
        # Between a network's two edges, an odd number of edges lie at or below an address.
        edges = [edge for network in narrow for edge in (int(network[0]), int(network[-1]) + 1)]
        inside += distinct.filter(np.searchsorted(edges, numbers, side="right") % 2 == 1).to_list()
    if wide := [network for network in networks if network.version == 6]:
        inside += [host for host in distinct.filter(distinct.str.contains(":")) if _in(host, wide)]
    return hosts.is_in(inside)


def _in(host: str, networks: Iterable[Network]) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:  # Some sensors put a hardware address here.
        return False
    return any(address in network for network in networks)
