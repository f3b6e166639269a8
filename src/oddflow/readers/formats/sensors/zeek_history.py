"""What Zeek's `history` shows of connections whose first packets it did not see.

Capital letters are the packets of the end that Zeek took for the client.
"""

import re
from functools import lru_cache

import polars as pl

from oddflow.net import backscatter
from oddflow.net.addresses import is_local
from oddflow.net.direction import IS_ICMP_REPLY, PORTS_ARE_BACKWARD, turned
from oddflow.readers.formats import values

_PATTERNS = {
    "client_accepts": r"H",
    # No SYN, data or ACK: a SYN-ACK that draws at most resets.
    "only_accepts": r"\^?[hH][hHtTwWrR]*$",
    "only_resets": r"\^?r+$",
    # Data, and no handshake. A probe with odd flags has no data, and its sender is the client.
    "midstream": r"(?=.*[Dd])[^SsHh^]*$",
    # Zeek does not count these, and offloading gives them to all that a capturing host sends.
    "bad_checksums": r".*c",
}
_TURNED_STATES = {"S2": "S3", "RSTO": "RSTR", "SH": "SHR", "RSTOS0": "RSTRH"}
_TURNED_STATES |= {other: state for state, other in _TURNED_STATES.items()}


@lru_cache(maxsize=1 << 14)
def _facts(history: str) -> int:
    found = (re.match(pattern, history[:100]) for pattern in _PATTERNS.values())
    return sum(1 << bit for bit, match in enumerate(found) if match)


HISTORY = values.words(None, _facts, pl.UInt8())


def by_history(flows: pl.LazyFrame) -> pl.LazyFrame:
    """Turn flipped flows and backscatter round, and leave out counts that Zeek could not see."""
    return _mend(flows.collect()).lazy()


def _mend(flows: pl.DataFrame) -> pl.DataFrame:
    """Look only at the few rows that may need it, which spares a plain log the work."""
    suspect = (pl.col("history") > 0) | (pl.col("src_packets") == 0) | IS_ICMP_REPLY
    if (rows := flows.select(suspect.arg_true()).to_series()).is_empty():
        return flows
    ends = "^(src|dst)_(ip|port|packets|bytes|local)$"
    old = flows.select(ends, "state", "protocol", "history")[rows]
    mended = _mended(old.lazy()).select(ends, "state").collect()
    changed = [new for new in mended if not new.equals(old[new.name])]
    return flows.with_columns(flows[new.name].clone().scatter(rows, new) for new in changed)


def _mended(flows: pl.LazyFrame) -> pl.LazyFrame:
    client_accepts, only_accepts, only_resets, midstream, bad_checksums = (
        (pl.col("history").fill_null(0) & 1 << bit) > 0 for bit in range(len(_PATTERNS))
    )
    replier, is_marked_local = (
        pl.when(client_accepts).then(f"src_{name}").otherwise(f"dst_{name}")
        for name in ("ip", "local")
    )
    from_inside = is_marked_local.fill_null(False) | is_local(replier, ())
    # A reset that comes alone to a private address is a late answer to its own attempt.
    only_replies = only_accepts | only_resets & ~is_local(pl.col("src_ip"), ())
    unasked, backward = pl.col("unasked"), pl.col("backward")
    misled = (pl.col("protocol") == "tcp") & (client_accepts | midstream & PORTS_ARE_BACKWARD)
    flows = flows.with_columns(unasked=only_replies & ~from_inside).with_columns(
        backward=pl.when(unasked).then(~client_accepts).otherwise(misled | IS_ICMP_REPLY)
    )
    state = pl.when(backward).then(pl.col("state").replace(_TURNED_STATES)).otherwise("state")
    # A client must have sent something, and so did a server whose checksums were bad.
    unseen = {
        "src": pl.col("src_packets") == 0,
        "dst": (pl.col("dst_packets") == 0) & bad_checksums,
    }
    return turned(flows.with_columns(state=state), backward).with_columns(
        *(
            pl.when(~missing.fill_null(False)).then(pl.col(f"{side}_packets", f"{side}_bytes"))
            for side, missing in unseen.items()
        ),
        state=pl.when(unasked).then(pl.lit(backscatter.STATE)).otherwise("state"),
    )
