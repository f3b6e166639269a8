"""Azure's flow logs, of virtual networks and of network security groups."""

import re

import polars as pl

from oddflow.net.protocols import protocol_name
from oddflow.net.states import connection_state
from oddflow.readers.formats import values
from oddflow.readers.formats.base import Envelope, Format, as_deltas, without_frames

# An open flow is logged again every five minutes, if it had any traffic.
_IDLE_SECONDS = 900
_ENDS = "mac time srcip dstip srcport dstport protocol direction"
_COUNTS = "packets_sent bytes_sent packets_received bytes_received"
_ROW = r"[-0-9A-Fa-f]*,[0-9]+,[^,]+,[^,]+,[0-9]*,[0-9]*,{},[IO],{}"
_NSG_ROW = _ROW.format("[TU]", "[AD]")
_TUPLE_LISTS = re.compile(rb'"flowTuples"\s*:\s*\[\s*([^]]*)')
_MAC = re.compile(rb'"mac(?:Address)?"\s*:\s*"([-0-9A-Fa-f]{0,17})"')


def _tuples(records: bytes) -> bytes:
    """Give each tuple of each record as a row, after the MAC address of its interface."""
    rows = []
    for record in records.split(b"\n"):
        tuples = b",".join(filter(None, _TUPLE_LISTS.findall(record))).translate(None, b" \t")
        mac = found[1] if (found := _MAC.search(record)) else b""
        rows.append(tuples and b"%s,%s" % (mac, tuples.strip(b'"').replace(b'","', b"\n%s," % mac)))
    return b"\n".join(rows)


def _finish(records: pl.LazyFrame) -> pl.LazyFrame:
    denied = (pl.col("stage") == "d") | (pl.col("decision") == "d")
    denied, begins = denied.fill_null(False), pl.col("stage") == "b"
    goes_on = pl.col("stage").is_in(["b", "c"]) & ~denied
    sent, received = pl.col("src_packets", "src_bytes"), pl.col("dst_packets", "dst_bytes")
    records = records.with_columns(
        # What a denied client sent is not counted, but it got nothing back.
        pl.when(~denied).then(pl.when(begins).then(sent.fill_null(0)).otherwise(sent)),
        pl.when(begins | denied).then(received.fill_null(0)).otherwise(received),
    ).with_columns(
        src_bytes=without_frames(pl.col("src_bytes"), pl.col("src_packets")),
        dst_bytes=without_frames(pl.col("dst_bytes"), pl.col("dst_packets")),
    )
    # A row with no packets says nothing yet about how the connection went.
    state = pl.when(denied).then(pl.lit("S0")).when(pl.col("src_packets") > 0)
    records = records.with_columns(state=state.then(connection_state()))
    return as_deltas(records, pl.when(goes_on).then(_IDLE_SECONDS).otherwise(0))


TUPLES = Envelope(re.compile(rb'"flowTuples"|"category"\s*:\s*"\w*Flow\w*FlowEvent"'), _tuples)

AZURE = Format(
    name="Azure flow",
    syntaxes=("delimited",),
    signature_columns=("flow_state",),
    only_columns=(*f"{_ENDS} decision flow_state encryption {_COUNTS}".split(),),
    columns={
        "start": "time",
        "src_ip": "srcip",
        "src_port": "srcport",
        "dst_ip": "dstip",
        "dst_port": "dstport",
        "protocol": "protocol",
        "src_packets": "packets_sent",
        "dst_packets": "packets_received",
        "src_bytes": "bytes_sent",
        "dst_bytes": "bytes_received",
        "stage": "flow_state",
        "decision": "decision",
        "observer": "mac",
    },
    value_types={
        "protocol": values.words(
            None, lambda text: protocol_name({"T": "6", "U": "17"}.get(text, text)), pl.String()
        ),
        "stage": values.LOWER,
        "decision": values.LOWER,
    },
    headless=(
        (_ROW.format("[0-9]+", "[BCED],"), f"{_ENDS} flow_state encryption {_COUNTS}"),
        (_NSG_ROW, f"{_ENDS} decision flow_state {_COUNTS}"),
    ),
    fewest_cells=9,  # Version 1 of the security groups' log ends with the decision.
    finish=_finish,
)
