"""Argus records as printed by ra, and the binetflow files made from them."""

from dataclasses import replace

import polars as pl

from oddflow.net import backscatter
from oddflow.net.addresses import is_local
from oddflow.net.direction import PORTS_ARE_BACKWARD, turned
from oddflow.net.services import IS_TCP
from oddflow.net.states import FIN, RST, connection_state, has_no_data
from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, as_deltas, with_icmp_ports, without_frames
from oddflow.readers.schema import ATTEMPT_IDLE, OTHER_IDLE, TCP_IDLE

_NOT_IP = r"(?i)^\s*(man|r?arp|llc|lldp|ipx/spx|loop|isis|stp|decr|unkn)\s*$"
_MAC = r"^ *([0-9A-Fa-f]{1,2}:){5}[0-9A-Fa-f]{1,2} *$"
# RST does not say who sent it, so it is left to the counts.
_TCP_WORDS = {
    "REQ": "S0", "INT": "S0", "ACC": "S1", "CON": "S1", "EST": "S1", "FIN": "SF", "CLO": "SF",
}  # fmt: skip
_PORT_OR_NAME = replace(values.PORT, written=pl.String())


def _both_flags(state: str) -> int | None:
    """Read a state such as ``FSPA_FSPA``, with the source's flags in the high byte."""
    source, underscore, destination = state.upper().partition("_")
    return values.flag_bits(source) << 8 | values.flag_bits(destination) if underscore else None


def _split_totals(flows: pl.LazyFrame) -> pl.LazyFrame:
    """Work out each side's counts from the totals, as far as the printed columns allow."""
    unanswered = pl.when(pl.col("protocol") == "tcp").then(pl.col("dst_flags") == 0)
    hinted = pl.coalesce(unanswered, (pl.col("state") == "S0") | (pl.col("packets") == 1))
    one_sided = pl.coalesce(pl.col("bytes") == pl.col("src_bytes"), hinted)
    flows = flows.with_columns(one_sided=one_sided)
    for total in ("packets", "bytes"):
        whole, sent, received = pl.col(total), f"src_{total}", f"dst_{total}"
        known = pl.coalesce(sent, whole - pl.col(received), pl.when("one_sided").then(whole))
        flows = flows.with_columns(known.clip(0))
        flows = flows.with_columns(pl.coalesce(received, whole - pl.col(sent)).clip(0))
    return flows


def _ip_bytes(side: str) -> pl.Expr:
    # Where only the total of packets was printed, each side is taken to have sent half.
    packets = pl.coalesce(f"{side}_packets", pl.col("packets") // 2, 0)
    return without_frames(pl.col(f"{side}_bytes"), packets * ~pl.col("imported"))


def _flags_of_state() -> pl.Expr:
    return pl.when(pl.col("state") == "SF").then(FIN)


def _idle_timeout() -> pl.Expr:
    """Argus reports a flow again at each status interval, for as long as it stays open."""
    state, has_ports = pl.col("state"), pl.col("src_port").is_not_null()
    is_open = state.is_null() | state.is_in(["S1", "S2", "S3", "OTH"])
    tcp = pl.when(is_open).then(TCP_IDLE).when(state == "S0").then(ATTEMPT_IDLE).otherwise(0)
    return pl.when(pl.col("protocol") == "tcp").then(tcp).otherwise(OTHER_IDLE) * has_ports


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    # ICMP's type and code share the source port, low byte first. Newer versions use both ports.
    packed, flags = pl.col("src_port"), pl.col("both_flags")
    code = (
        pl.when((packed < 256) & (pl.col("dst_port") < 16))
        .then("dst_port")
        .otherwise(packed // 256)
    )
    flows = with_icmp_ports(flows, packed & 255, code).with_columns(
        src_flags=flags // 256, dst_flags=flags & 255
    )
    named = pl.when(pl.col("protocol") == "tcp").then("state")
    # Argus shows with a question mark that it missed the handshake.
    backward = pl.col("unsure") & PORTS_ARE_BACKWARD & ~pl.col("imported")
    flows = flows.with_columns(pl.col("imported").fill_null(False))
    flows = _split_totals(flows).with_columns(_ip_bytes("src"), _ip_bytes("dst"))
    # Argus takes the sender of a SYN-ACK for a server, even if it saw no SYN.
    is_unheard = (pl.col("src_bytes") == 0) | (pl.col("src_flags") == RST)
    replier = pl.when(IS_TCP, is_unheard, has_no_data("dst"), ~pl.col("imported")).then("dst_ip")
    flows = flows.with_columns(unasked=~is_local(replier, ()).fill_null(True))
    state = pl.coalesce(named, connection_state("src_flags", "dst_flags"))
    flows = turned(flows, backward | pl.col("unasked")).with_columns(
        state=pl.when("unasked").then(pl.lit(backscatter.STATE)).otherwise(state)
    )
    # What Argus imported from NetFlow still has a row for each direction.
    one_way = pl.col("imported") & (pl.col("dst_packets") == 0)
    flows = flows.with_columns(tcp_flags=pl.coalesce("src_flags", _flags_of_state()))
    return as_deltas(flows, pl.when(~one_way.fill_null(False)).then(_idle_timeout()))


ARGUS = Format(
    name="Argus",
    signature_columns=("TotPkts", "TotBytes", "SrcPkts", "Dir", "Flgs"),
    columns={
        "start": "StartTime",
        "end": "LastTime",
        "duration": "Dur",
        "src_ip": "SrcAddr",
        "src_port": "Sport",
        "dst_ip": "DstAddr",
        "dst_port": "Dport",
        "unsure": "Dir",
        "imported": "Flgs",
        "observer": "SrcId",
        "protocol": "Proto",
        "state": "State",
        "both_flags": "State",
        "packets": "TotPkts",
        "bytes": "TotBytes",
        "src_packets": "SrcPkts",
        "dst_packets": "DstPkts",
        "src_bytes": "SrcBytes",
        "dst_bytes": "DstBytes",
    },
    value_types={
        "src_port": _PORT_OR_NAME,
        "dst_port": _PORT_OR_NAME,
        "state": values.words(None, lambda word: _TCP_WORDS.get(word.upper()), pl.String()),
        "unsure": values.words(None, lambda arrow: "?" in arrow, pl.Boolean()),
        "imported": values.words(None, lambda flags: flags.startswith("N"), pl.Boolean()),
        "both_flags": values.words(None, _both_flags, pl.UInt16()),
    },
    other_rows=pl.col("protocol").cast(pl.String).str.contains(_NOT_IP)
    | pl.col("src_ip").cast(pl.String).str.contains(_MAC),
    usual_date_order="md",
    finish=_finish,
)
