"""See through a router's address translation, in logs of one-way records.

A router may meter a request before it translates it, and the reply before it translates that back.
The flow is that of the private address.
"""

import polars as pl

from oddflow.net.addresses import is_multicast
from oddflow.net.states import connection_state
from oddflow.readers.schema import END_US, START_US
from oddflow.readers.stitch.keys import (
    PRIVATE_DST,
    PRIVATE_SRC,
    hash_of,
    without_rows,
)
from oddflow.readers.stitch.matching import nearest, one_to_one
from oddflow.units import SECOND_US

MAX_REPLY_US = 2 * SECOND_US  # From a request to its reply, with the rounding of both times.


def private_addresses(halves: pl.DataFrame) -> pl.DataFrame:
    """Find the private end of sessions that have one direction only, where the port was kept.

    Gives the `row` of each session that has the router's public address, and its true ends.
    """
    halves = halves.with_columns(src_private=PRIVATE_SRC, dst_private=PRIVATE_DST)
    # A reply to a broadcast comes from another address than was asked, with no router at work.
    broadcast = pl.col("dst_private") & pl.col("dst_ip").str.ends_with(".255")
    halves = halves.filter(~is_multicast(pl.col("dst_ip")), ~broadcast)
    found = [halves.clear().select("row", "src_ip", "dst_ip")]
    began, ended = pl.max_horizontal("begin", "other_begin"), pl.min_horizontal("end", "other_end")
    for here, there in (("src", "dst"), ("dst", "src")):
        # In the other half, the remote host and both ports are at the other end.
        ours, theirs = (
            hash_of("protocol", f"{remote}_ip", f"{remote}_port", f"{local}_port")
            for local, remote in ((here, there), (there, here))
        )
        private = halves.filter(f"{here}_private")
        private = private.select("begin", "end", key=ours, private=f"{here}_ip")
        public = halves.filter(~pl.col(f"{there}_private"))
        public = public.with_columns(key=theirs, public=f"{there}_ip")
        public = public.filter(pl.col("key").is_in(private["key"].implode()))
        if public.is_empty():
            continue
        # A host has one public address, however many a scanner tried.
        private = nearest(private, public.select("key", "begin", "public"), "public")
        matched = nearest(public, private, "private").filter(
            began - MAX_REPLY_US <= ended, pl.col("public") == pl.col("other_other_public")
        )
        matched = matched.with_columns(pl.col("other_private").alias(f"{there}_ip"))
        found.append(matched.select(found[0].columns))
    return pl.concat(found).unique("row", keep="first")


def with_public_replies(flows: pl.DataFrame) -> pl.DataFrame:
    """Give the replies that went to a changed port of the router to the requests."""
    rows = flows.with_columns(begin=START_US, end=END_US, private=PRIVATE_SRC).with_row_index("row")
    outside = rows.filter(~pl.col("private")).filter(~PRIVATE_DST)
    if outside.is_empty():
        return flows
    inside = rows.filter("private", pl.col("dst_ip").is_in(outside["dst_ip"].unique().implode()))
    if inside.is_empty():
        return flows
    server = "protocol", "dst_ip", "dst_port"
    requests, replies = inside.filter(dst_packets=0), outside.filter(src_packets=0)
    halves = one_to_one(requests, replies, hash_of(*server), MAX_REPLY_US)
    answered = halves.with_columns(
        dst_packets="other_dst_packets",
        dst_bytes="other_dst_bytes",
        duration=(pl.max_horizontal("end", "other_end") - pl.col("begin")) / SECOND_US,
    ).with_columns(state=connection_state())
    gone = pl.concat([halves["row"], halves["other_row"]])
    return pl.concat([without_rows(flows, gone), answered.select(flows.columns)])
