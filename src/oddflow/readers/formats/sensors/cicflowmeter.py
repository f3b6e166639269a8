"""CICFlowMeter's CSV, as the tool writes it and as the CIC data sets spell it."""

from dataclasses import replace

import polars as pl

from oddflow.net.states import connection_state
from oddflow.readers.formats import values
from oddflow.readers.formats.base import (
    Format,
    as_deltas,
    smallest_ip_header,
    smallest_transport_header,
)

# The tool starts a new row at the first packet that comes this many seconds after a row's start.
_CUT = 120


def _ip_bytes(side: str) -> pl.Expr:
    """Add the smallest IP and transport headers to the payload that the tool counts."""
    network, transport = smallest_ip_header(), smallest_transport_header()
    packets = pl.col(f"{side}_packets")
    # The logged header length counts TCP options, but overflows in some published files.
    logged = pl.col(f"{side}_headers")
    sound = (pl.col("protocol") == "tcp") & logged.is_between(20 * packets, 60 * packets)
    headers = (
        pl.when(sound).then(logged.cast(pl.Int64, strict=False)).otherwise(transport * packets)
    )
    return pl.col(f"{side}_bytes") + headers + network * packets


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    micros = pl.col("microseconds")
    # A short row has most likely ended, and another with its ports is a new connection.
    was_cut = (pl.col("duration") >= _CUT / 2) & pl.col("src_port").is_not_null()
    flows = flows.with_columns(
        duration=pl.coalesce("duration", pl.when(micros.is_between(0, 1e16)).then(micros / 1e6)),
        src_bytes=_ip_bytes("src"),
        dst_bytes=_ip_bytes("dst"),
    ).with_columns(state=connection_state(), windowed=True)
    # Its times are rounded, in some files to the minute, so one flow's rows may seem to overlap.
    return as_deltas(flows, pl.when(was_cut).then(_CUT).otherwise(0))


CICFLOWMETER = Format(
    name="CICFlowMeter",
    signature_columns=("Total Fwd Packet", "Total Fwd Packets", "Tot Fwd Pkts"),
    columns={
        "start": "Timestamp",
        "src_ip": "Src IP|Source IP",
        "src_port": "Src Port|Source Port",
        "dst_ip": "Dst IP|Destination IP",
        "dst_port": "Dst Port|Destination Port",
        "protocol": "Protocol",
        "microseconds": "Flow Duration",
        "src_packets": "Total Fwd Packet|Total Fwd Packets|Tot Fwd Pkts",
        "dst_packets": "Total Bwd packets|Total Backward Packets|Tot Bwd Pkts",
        "src_bytes": "Total Length of Fwd Packet|Total Length of Fwd Packets|TotLen Fwd Pkts",
        "dst_bytes": "Total Length of Bwd Packet|Total Length of Bwd Packets|TotLen Bwd Pkts",
        "src_headers": "Fwd Header Length|Fwd Header Len",
        "dst_headers": "Bwd Header Length|Bwd Header Len",
    },
    value_types={
        **dict.fromkeys(("microseconds", "src_headers", "dst_headers"), values.NUMBER),
        **dict.fromkeys(("src_bytes", "dst_bytes"), replace(values.COUNT, written=pl.Float64())),
    },
    usual_date_order="dmY",
    finish=_finish,
)
