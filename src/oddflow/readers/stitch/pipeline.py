"""From records to flows: put the parts of each flow together, and count each flow once.

The result does not depend on the order of the records. Large logs go through the steps in parts:
each of `PASSES` in turn, on the records that are still `one_way`, and then `merge_records`.
"""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl

from oddflow.readers.records import FLOW, Records
from oddflow.readers.schema import RECORD_SCHEMA, SENSED_SCHEMA
from oddflow.readers.stitch.copies import merge_copies
from oddflow.readers.stitch.keys import (
    PRIVATE_DST,
    connection_hash,
    hash_of,
    host_pair_hash,
    is_shared,
    port_pair_hash,
    split,
)
from oddflow.readers.stitch.nat.gateways import without_gateway_legs, without_unequal_legs
from oddflow.readers.stitch.nat.routers import with_public_replies
from oddflow.readers.stitch.nat.views import OUTBOUND, without_outer_views
from oddflow.readers.stitch.repeats import drop_repeats

_IS_DELTA, _WINDOWED = pl.col("idle_timeout").is_not_null(), pl.col("windowed").fill_null(False)


class Pass(NamedTuple):
    """A step that may be run on any part of the records that holds all those of each key."""

    title: str
    key: pl.Expr
    run: Callable[[pl.DataFrame], tuple[pl.DataFrame, int]]  # Also gives the repeats dropped.


def merge_records(records: pl.DataFrame, *labels: str) -> tuple[pl.DataFrame, int]:
    """Give the flows in some records, and the number of records that only repeated another.

    Once no record is `one_way`, it may be run on any part that holds whole conversations.
    Columns named as `labels` are kept, and are null for flows that may differ from their record.
    """
    records, finished, repeats = records.select(*RECORD_SCHEMA, *labels), [], 0
    for step in PASSES:
        whole, records = split(records, records["one_way"])
        finished.append(whole)
        if records.is_empty():
            break
        records, dropped = step.run(records.drop(labels, strict=False))
        repeats += dropped
    reports = pl.concat([finished[0], *filter(len, [*finished[1:], records])], how="diagonal")
    flows = merge_copies(reports)
    return flows[[*SENSED_SCHEMA, *labels]], repeats + len(reports) - len(flows)


def merged(records: Records) -> tuple[Records, int]:
    """Do the same to the flows among records of all types. They keep the columns of records."""
    flows, repeats = merge_records(records[FLOW])
    return Records(dict(records.items()) | {FLOW: _as_records(flows, False)}), repeats


def _join_parts(records: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Pair one-way records and join deltas. The imports wait, to spare other logs numba's."""
    distinct = drop_repeats(records)
    one_way, deltas = split(distinct, _IS_DELTA)
    deltas = deltas.with_columns(key=connection_hash())
    alone, related = split(deltas, is_shared(deltas["key"]))
    flows = [_as_records(alone, False)]
    if len(related):
        from oddflow.readers.stitch.parts.continuations import join_parts

        flows.append(_as_records(join_parts(related), False))
    if len(one_way):
        from oddflow.readers.stitch.parts.biflows import pair_records

        flows.append(_as_records(pair_records(one_way), True))
    return pl.concat(flows), len(records) - len(distinct)


def _join_legs(flows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    routed, windowed = split(flows, _WINDOWED)
    routed = with_public_replies(routed).with_columns(one_way=False)
    routed = without_outer_views(Records({FLOW: routed}), OUTBOUND)[FLOW]
    return pl.concat([routed, without_gateway_legs(windowed)]), 0


def _join_unequal_legs(flows: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    return without_unequal_legs(flows).with_columns(one_way=False), 0


def _as_records(flows: pl.DataFrame, one_way: bool) -> pl.DataFrame:
    """Give flows the columns of records. Their parts may be from several files."""
    known = flows.drop("origin", "idle_timeout", "key", strict=False).with_columns(one_way=one_way)
    return pl.concat([RECORD_SCHEMA.to_frame(), known], how="diagonal")


# A router changes an address, and a gateway a port too. The keys are what they leave alone.
_SERVER = pl.when(PRIVATE_DST).then(connection_hash()).otherwise(hash_of("dst_ip", "dst_port"))
PASSES = (
    Pass(
        "Pairing requests with replies",
        pl.when(_IS_DELTA).then(host_pair_hash()).otherwise(port_pair_hash()),
        _join_parts,
    ),
    Pass(
        "Following flows through gateways",
        pl.when(_WINDOWED).then(hash_of("dst_port", "src_bytes")).otherwise(_SERVER),
        _join_legs,
    ),
    Pass("Following flows through gateways", pl.col("dst_port").hash(), _join_unequal_legs),
)
