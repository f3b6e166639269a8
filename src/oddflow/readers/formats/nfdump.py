"""nfdump's CSV, in the layouts before and after version 1.7.5."""

from dataclasses import replace

import polars as pl

from oddflow.readers import values
from oddflow.readers.formats.base import Format, with_icmp_ports


def _read_ports(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    """Read ports, packing the new layout's ICMP ``type.code`` as the old layout does."""
    ports = values.PORT.read(cells, decimal_mark)
    if cells.dtype != pl.String or not (dotted := cells.str.contains(".", literal=True)).any():
        return ports
    rows = dotted.arg_true()
    parts = cells.gather(rows).str.extract_groups(r"^\s*([0-9]{1,3})\.([0-9]{1,3})\s*$")
    kind, code = (part.cast(pl.Int32) for part in parts.struct.unnest())
    packed = pl.select(pl.when((kind < 256) & (code < 256)).then(kind * 256 + code)).to_series()
    return ports.scatter(rows, packed.fill_null(ports.gather(rows)))


def _finish(records: pl.LazyFrame) -> pl.LazyFrame:
    packed = pl.col("dst_port")
    return with_icmp_ports(records, packed // 256, packed % 256).with_columns(one_way=True)


NFDUMP = Format(
    name="nfdump",
    marks=("ipkt", "ibyt", "firstSeen"),
    columns={
        "start": "ts|firstSeen",
        "end": "te|lastSeen",
        "duration": "td|duration",
        "src_ip": "sa|srcAddr",
        "src_port": "sp|srcPort",
        "dst_ip": "da|dstAddr",
        "dst_port": "dp|dstPort",
        "protocol": "pr|proto",
        "src_packets": "ipkt|inPackets|packets",
        "src_bytes": "ibyt|inBytes|bytes",
        "dst_packets": "opkt|outPackets",
        "dst_bytes": "obyt|outBytes",
        "tcp_flags": "flg|flags",
    },
    kinds={"dst_port": replace(values.PORT, read=_read_ports)},
    other_lines=r"^(Summary|No matching flows|flows\Wbytes\W.*|([0-9]+\W){5}[0-9]+)\W*$",
    headless=(
        (
            r"(?:[-0-9]{10} [:.0-9]+,){2}(?:[^,]*,){45}[^,]*$",
            "ts te td sa da sp dp pr flg fwd stos ipkt ibyt opkt obyt",
        ),
    ),
    finish=_finish,
)
