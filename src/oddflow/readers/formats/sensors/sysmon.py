"""Sysmon's event 3, a network connection, as NXLog, Winlogbeat and EVTX converters write it."""

import polars as pl

from oddflow.net.direction import PORTS_ARE_BACKWARD, turned
from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, in_utc
from oddflow.readers.formats.cells import all_null


def _data(key: str) -> str:
    return "|".join(
        f"{at}{key}" for at in ("", "winlog/event_data/", "EventData/", "Event/EventData/")
    )


def _finish(flows: pl.LazyFrame) -> pl.LazyFrame:
    # For an incoming connection, some versions give the local end as the source.
    backwards = (~pl.col("initiated") & PORTS_ARE_BACKWARD).fill_null(False)
    return turned(flows.with_columns(pl.when(~backwards).then("dst_name")), backwards)


SYSMON = Format(
    name="Sysmon",
    signature_columns=(*_data("UtcTime").split("|"),),
    columns={
        "start": _data("UtcTime"),
        "src_ip": _data("SourceIp"),
        "src_port": _data("SourcePort"),
        "dst_ip": _data("DestinationIp"),
        "dst_port": _data("DestinationPort"),
        "protocol": _data("Protocol"),
        "dst_name": _data("DestinationHostname"),
        "initiated": _data("Initiated"),
        "observer": "Hostname|Computer|winlog/computer_name|Event/System/Computer",
    },
    value_types={"initiated": values.TRUTH},
    prepare=in_utc,
    other_rows=all_null("src_ip", "dst_ip"),  # No other event has them.
    finish=_finish,
)
