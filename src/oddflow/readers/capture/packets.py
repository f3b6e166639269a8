"""Count packets into one-way records."""

import socket

import numpy as np
import polars as pl

from oddflow.net.addresses import canonical_address
from oddflow.net.protocols import protocol_name
from oddflow.net.states import ACK, SYN
from oddflow.readers.formats.base import as_one_way, with_icmp_ports
from oddflow.readers.schema import ATTEMPT_IDLE, RECORD_SCHEMA, TIME
from oddflow.readers.stitch.keys import MAX_TRANSIT_US, chain_numbers, hash_of, is_shared, split
from oddflow.units import SECOND_US

ENDS = ("src_ip", "src_port", "dst_ip", "dst_port", "protocol")
_PROTOCOLS = pl.Series([protocol_name(str(number)) for number in range(256)])
_MAX_OPEN_DATAGRAMS = 10_000
# The shortest silence that can end a flow. Stitching decides whether it does.
_SILENCE_US = ATTEMPT_IDLE * SECOND_US


class PacketCounter:
    """Takes a capture's IP packets, a batch at a time."""

    def __init__(self) -> None:
        self.repeats = 0  # Packets that were seen again elsewhere, and not counted again.
        self._first_fragments = pl.DataFrame()
        self._open = pl.DataFrame()  # The runs of packets that the next batch may continue.

    def distinct(self, packets: pl.DataFrame, data: bytes) -> pl.DataFrame:
        """Give each packet once, with its ends."""
        once = _seen_once(packets)
        self.repeats += len(packets) - len(once)
        packets = self._with_fragments_ports(once)
        ports = pl.col("src_port", "dst_port")
        return packets.with_columns(
            pl.when(ports >= 0).then(ports).cast(pl.Int32),
            src_ip=_addresses(packets, data, 0),
            dst_ip=_addresses(packets, data, 1),
            protocol=_PROTOCOLS.gather(packets["protocol"]),
        )

    def count(self, packets: pl.DataFrame) -> pl.DataFrame:
        """Give the records that have ended by the last of some distinct packets."""
        runs = packets.select(
            *ENDS,
            "flags",
            opens=pl.col("flags") & (SYN | ACK) == SYN,
            begin="time",
            end="time",
            src_packets=pl.lit(1, pl.Int64),
            src_bytes="size",
        )
        runs = (
            pl.concat([self._open, runs], how="diagonal")
            .with_columns(key=hash_of(*ENDS))
            .sort("key", "begin")
            .group_by(run=chain_numbers("key", _SILENCE_US))
            .agg(
                pl.first(*ENDS, "begin"),
                pl.max("end", "opens"),
                pl.sum("src_packets", "src_bytes"),
                pl.col("flags").bitwise_or(),
            )
        )
        ended, self._open = split(runs.drop("run"), pl.col("end") + _SILENCE_US > pl.max("end"))
        return _as_records(ended)

    def finish(self) -> pl.DataFrame:
        """Give the remaining records."""
        return _as_records(self._open) if len(self._open) else RECORD_SCHEMA.to_frame()

    def _with_fragments_ports(self, packets: pl.DataFrame) -> pl.DataFrame:
        """Give later fragments the first one's ports. A mirrored packet was counted whole in it."""
        if not (packets["datagram"] != 0).any():
            return packets
        others, later = split(packets, pl.col("is_later_fragment") > 0)
        known = "datagram", "src_port", "dst_port", "is_mirrored"
        firsts = others.filter(pl.col("datagram") != 0).select(known)
        firsts = pl.concat([self._first_fragments, firsts], how="diagonal")
        self._first_fragments = firsts.tail(_MAX_OPEN_DATAGRAMS)
        later = later.update(firsts.unique("datagram", keep="last"), on="datagram")
        return pl.concat([others, later.filter(is_mirrored=0)])


def _seen_once(packets: pl.DataFrame) -> pl.DataFrame:
    """Of a packet that passed several interfaces, VLANs or mirrors, keep the first sighting."""
    single, alike = split(packets, is_shared(packets["digest"]))
    if alike.is_empty():
        return packets
    alike = alike.with_columns(begin="time", end="time").sort("digest", "time", maintain_order=True)
    alike = alike.with_columns(passage=chain_numbers("digest", MAX_TRANSIT_US))
    first = alike.filter(pl.col("vantage") == pl.first("vantage").over("passage"))
    return pl.concat([single, first.select(packets.columns)])


def _addresses(packets: pl.DataFrame, data: bytes, side: int) -> pl.Series:
    """Read the source (0) or destination (1) addresses, writing each distinct one once."""
    ip, is_ipv6 = packets["ip"].to_numpy(), packets["is_ipv6"].to_numpy() > 0
    addresses = pl.repeat(None, len(packets), dtype=pl.String, eager=True)
    versions = (socket.AF_INET, ~is_ipv6, 12, 4), (socket.AF_INET6, is_ipv6, 8, 16)
    for family, chosen, at, size in versions:
        if chosen.any():
            windows = np.lib.stride_tricks.sliding_window_view(np.frombuffer(data, np.uint8), size)
            packed = windows[ip[chosen] + at + side * size].view("u4" if size == 4 else "V16")
            distinct, which = np.unique(packed.ravel(), return_inverse=True)
            texts = [canonical_address(socket.inet_ntop(family, a.tobytes())) for a in distinct]
            addresses = addresses.scatter(np.flatnonzero(chosen), pl.Series(texts).gather(which))
    return addresses


def _as_records(runs: pl.DataFrame) -> pl.DataFrame:
    records = runs.with_columns(
        start=pl.col("begin").cast(TIME),
        duration=(pl.col("end") - pl.col("begin")) / SECOND_US,
        # A SYN with no ACK is what shows the client, so its later ACKs must not hide that.
        tcp_flags=(pl.col("flags") & ~(pl.col("opens").cast(pl.Int64) * ACK)).cast(pl.UInt8),
    )
    records = pl.concat([RECORD_SCHEMA.to_frame(), records], how="diagonal")
    with_ports = with_icmp_ports(records.lazy(), pl.col("src_port"), pl.col("dst_port"))
    return as_one_way(with_ports).select(RECORD_SCHEMA.names()).collect()
