"""Argus records as printed by ra, and the binetflow files made from them."""

from dataclasses import replace

import polars as pl

from oddflow.readers import values
from oddflow.readers.formats.base import Format, with_icmp_ports, without_frames, word
from oddflow.readers.states import ACK, FIN, RST, SYN, connection_state

_NOT_IP = ("man", "arp", "rarp", "llc", "lldp", "ipx/spx", "loop", "isis", "stp", "decr", "unkn")
_MAC = r"^([0-9a-f]{1,2}:){5}[0-9a-f]{1,2}$"
_TCP_WORDS = {
    "REQ": "S0",
    "INT": "S0",
    "ACC": "S1",
    "CON": "S1",
    "EST": "S1",
    "FIN": "SF",
    "CLO": "SF",
}
_LETTERS = {"F": FIN, "S": SYN, "R": RST, "A": ACK}
_PORT_OR_NAME = replace(values.PORT, plain=pl.String())


def _split_totals(flows: pl.LazyFrame) -> pl.LazyFrame:
    """Work out each side's counts from the totals, as far as the printed columns allow."""
    one_sided = (
        (pl.col("packets") == 1)
        | (pl.col("bytes") == pl.col("src_bytes"))
        | ((pl.col("direction") == "->") & (pl.col("protocol") != "tcp"))
        | pl.col("state").is_in(["INT", "REQ", "S_"]) & pl.col("src_bytes").is_null()
    )
    counts: dict[str, pl.Expr] = {}
    for total in ("packets", "bytes"):
        whole, sent, received = pl.col(total), pl.col(f"src_{total}"), pl.col(f"dst_{total}")
        sent = pl.coalesce(sent, whole - received, pl.when(one_sided).then(whole)).clip(0)
        counts |= {
            f"src_{total}": sent,
            f"dst_{total}": pl.coalesce(received, whole - sent).clip(0),
        }
    return flows.with_columns(**counts)


def _ip_bytes(side: str) -> pl.Expr:
    # Where only the total of packets was printed, each side is taken to have sent half.
    packets = pl.coalesce(f"{side}_packets", pl.col("packets") // 2, 0)
    return without_frames(pl.col(f"{side}_bytes"), packets)


def _flags(side: int) -> pl.Expr:
    """Read one side of a state such as ``FSPA_FSPA``."""
    letters = pl.col("state").str.split_exact("_", 1).struct[side]
    bits = (letters.str.contains(letter, literal=True) * bit for letter, bit in _LETTERS.items())
    seen = pl.sum_horizontal(bits).cast(pl.UInt8)
    return pl.when(pl.col("state").str.contains("_", literal=True)).then(seen)


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    # ICMP's type and code share the source port, low byte first.
    packed = pl.col("src_port")
    flows = _split_totals(with_icmp_ports(flows, packed % 256, packed // 256)).with_columns(
        src_bytes=_ip_bytes("src"),
        dst_bytes=_ip_bytes("dst"),
        client_flags=_flags(0),
        server_flags=_flags(1),
    )
    named = pl.col("state").replace_strict(_TCP_WORDS, default=None)
    derived = connection_state(pl.col("client_flags"), pl.col("server_flags"))
    return flows.with_columns(
        state=pl.coalesce(pl.when(pl.col("protocol") == "tcp").then(named), derived)
    )


ARGUS = Format(
    name="Argus",
    marks=("TotPkts", "TotBytes", "SrcPkts", "Dir", "Flgs"),
    columns={
        "start": "StartTime",
        "end": "LastTime",
        "duration": "Dur",
        "src_ip": "SrcAddr",
        "src_port": "Sport",
        "dst_ip": "DstAddr",
        "dst_port": "Dport",
        "protocol": "Proto",
        "direction": "Dir",
        "state": "State",
        "packets": "TotPkts",
        "bytes": "TotBytes",
        "src_packets": "SrcPkts",
        "dst_packets": "DstPkts",
        "src_bytes": "SrcBytes",
        "dst_bytes": "DstBytes",
    },
    kinds={"src_port": _PORT_OR_NAME, "dst_port": _PORT_OR_NAME, "direction": values.LOWER},
    other_rows=word("protocol").is_in(_NOT_IP) | word("src_ip").str.contains(_MAC),
    usually_day_first=False,
    finish=_finish,
)
