"""AWS VPC flow logs, with the default fields or any others."""

import polars as pl

from oddflow.net.addresses import is_local
from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, as_one_way
from oddflow.readers.schema import address_number

_DEFAULT = (
    "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start "
    "end action log-status"
)
_DEFAULT_ROW = r"2\W+\w+\W+eni-\w+(?:[ ,;\t]+[-\w.:]+){10}\W+(?:OK|NODATA|SKIPDATA)\W*$"


def _finish(records: pl.LazyFrame) -> pl.LazyFrame:
    # Behind a NAT or a second address, srcaddr is the interface's and pkt-srcaddr the packet's.
    to_gateway = is_local(pl.col("dst_ip"), ()) & ~is_local(pl.col("packet_dst_ip"), ())
    return as_one_way(records).with_columns(
        gateway=pl.when(to_gateway).then(address_number("dst_ip")),
        src_ip=pl.coalesce("packet_src_ip", "src_ip"),
        dst_ip=pl.coalesce("packet_dst_ip", "dst_ip"),
        windowed=True,
    )


AWS = Format(
    name="AWS VPC flow",
    signature_columns=(
        "log-status",
        "interface-id",
        "account-id",
        "vpc-id",
        "subnet-id",
        "pkt-srcaddr",
    ),
    columns={
        "start": "start",
        "end": "end",
        "src_ip": "srcaddr|pkt-srcaddr",
        "src_port": "srcport",
        "dst_ip": "dstaddr|pkt-dstaddr",
        "dst_port": "dstport",
        "packet_src_ip": "pkt-srcaddr",
        "packet_dst_ip": "pkt-dstaddr",
        "observer": "interface-id|instance-id",
        "protocol": "protocol",
        "src_packets": "packets",
        "src_bytes": "bytes",
        "tcp_flags": "tcp-flags",
        "blocked": "action",
    },
    value_types={
        "packet_src_ip": values.ADDRESS,
        "packet_dst_ip": values.ADDRESS,
        "blocked": values.words(None, lambda action: action.upper() == "REJECT", pl.Boolean()),
    },
    # A window in which nothing was logged (NODATA, SKIPDATA) has times but no addresses.
    other_rows=pl.col("start").is_not_null()
    & pl.all_horizontal(pl.col("src_ip", "dst_ip").is_null()),
    # An export from CloudWatch puts the time of delivery in front of each record.
    headless=((_DEFAULT_ROW, _DEFAULT), (r"[-0-9]+T[:.0-9]+Z " + _DEFAULT_ROW, f"sent {_DEFAULT}")),
    finish=_finish,
)
