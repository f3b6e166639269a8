"""AWS's flow logs, of VPCs and of transit gateways, with the default fields or any others."""

import polars as pl

from oddflow.net.addresses import is_local
from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, as_one_way
from oddflow.readers.formats.cells import is_empty
from oddflow.readers.schema import address_number

_DEFAULT = (
    "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start "
    "end action log-status"
)
_VERSION_5 = "vpc-id subnet-id instance-id tcp-flags type pkt-srcaddr pkt-dstaddr"
_GATEWAY = (
    f"version resource-type account-id tgw-id tgw-attachment-id {'- ' * 11}srcaddr dstaddr srcport "
    "dstport protocol packets bytes start end log-status type - - - - tcp-flags"
)
_GAP = "[ ,;\t]+"
_FLOW = rf"(?:{_GAP}[-0-9A-Fa-f.:]+){{2}}(?:{_GAP}[-0-9]+){{7}}{_GAP}"
_STATUS = "(?:OK|NODATA|SKIPDATA)"
_DEFAULT_ROW = rf"[2-9]{_GAP}[a-z0-9]+{_GAP}eni-[a-z0-9]+{_FLOW}(?:ACCEPT|REJECT|-){_GAP}{_STATUS}"
_VERSION_5_ROW = (
    rf"{_DEFAULT_ROW} vpc-[^ ]+ subnet-[^ ]+ [^ ]+ [-0-9]+ (?:IPv[46]|EFA|-) [^ ]+ [^ ]+"
)
_GATEWAY_ROW = rf"[6-9] TransitGateway[A-Za-z]* [0-9]+ tgw-[^ ]+(?: [^ ]+){{12}}{_FLOW}{_STATUS} "
# A row of any layout. One that is not a default needs its header.
ANY_ROW = rf"\b(?:eni|tgw)-[0-9a-f]+\b.*\b(?:ACCEPT|REJECT|{_STATUS})\b"

_PROTOCOL = pl.col("protocol")
_MISORDERED = (
    (pl.col("src_bytes") < 20 * pl.col("src_packets"))
    | (pl.col("start") < 10**9)
    | (pl.col("end") < pl.col("start"))
    | (pl.max_horizontal("src_port", "dst_port") > 65535)
    | (~_PROTOCOL.is_in([1, 6, 17, 58, 132]) & (pl.col("src_port") + pl.col("dst_port") > 0))
)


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
        "tgw-id",
        "tgw-attachment-id",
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
        "observer": "interface-id|tgw-attachment-id|instance-id",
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
    other_rows=pl.col("start").is_not_null() & is_empty("src_ip") & is_empty("dst_ip"),
    headless=(
        (_VERSION_5_ROW, f"{_DEFAULT} {_VERSION_5}"),
        (_DEFAULT_ROW, _DEFAULT),
        (_GATEWAY_ROW, _GATEWAY),
    ),
    misordered=_MISORDERED,
    finish=_finish,
)
