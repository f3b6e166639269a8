"""Backscatter: a remote server's replies to packets that someone else sent in our name.

Readers that can tell make the server the source of such a flow, and give it the state `STATE`.
"""

import polars as pl

from oddflow.net.addresses import is_local
from oddflow.net.direction import PORTS_ARE_BACKWARD
from oddflow.net.services import IS_TCP, is_any
from oddflow.net.states import has_no_data

STATE = "SHR"  # Zeek's word for a SYN-ACK that follows no SYN, and that no scan draws.


def is_backscatter(flows: pl.DataFrame) -> pl.Series:
    """Tell which flows are only replies that nobody asked for."""
    sent, state = pl.col("src_packets"), pl.col("state")
    may_be = IS_TCP & ((sent == 0) | is_any("state", STATE, "OTH", "RSTO", "RSTR", "RSTRH"))
    may_be &= has_no_data("src").fill_null(True) & has_no_data("dst").fill_null(True)
    rows = flows.select(may_be.arg_true()).to_series()
    # A sensor that takes the first sender for the client leaves only the ports to tell by.
    from_server = (sent > 0) & ((state == STATE) | PORTS_ARE_BACKWARD)
    # A lone reset may also mean that the request was missed, so it was not turned round.
    # Where a private address gets it in a one-way log, it may be all that is seen of a scan.
    is_unheard = (sent == 0) & ~is_local(pl.col("src_ip"), ()) | sent.is_null() & (state == "RSTRH")
    is_reply = (pl.col("dst_packets") > 0) & ~is_local(pl.col("dst_ip"), ())
    found = (from_server | is_unheard & is_reply & pl.col("sample_rate").is_null()).fill_null(False)
    verdicts = flows.select(*set(found.meta.root_names()))[rows].select(found).to_series()
    return pl.repeat(False, len(flows), eager=True).scatter(rows, verdicts)
