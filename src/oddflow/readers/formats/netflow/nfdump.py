"""nfdump's CSV, in the layouts before and after version 1.7.5."""

from dataclasses import replace

import polars as pl

from oddflow.readers.formats import values
from oddflow.readers.formats.base import Format, as_one_way, with_icmp_ports


def _read_icmp(cells: pl.Series, _: str | None) -> pl.Series:
    """Pack the new layout's ``type.code`` into one number, as the old layout has it."""
    packed = pl.repeat(None, len(cells), dtype=pl.Int32, eager=True)
    if cells.dtype != pl.String or not (dotted := cells.str.contains(".", literal=True)).any():
        return packed
    parts = cells.filter(dotted).str.extract_groups(r"^\s*([0-9]{1,3})\.([0-9]{1,3})\s*$")
    kind, code = (part.cast(pl.Int32) for part in parts.struct.unnest())
    return packed.scatter(dotted.arg_true(), (kind * 256 + code) & 0xFFFF)


def _read_ports(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    ports = values.PORT.read(cells, decimal_mark)
    return ports.fill_null(_read_icmp(cells, None)) if ports.has_nulls() else ports


def _finish(records: pl.LazyFrame) -> pl.LazyFrame:
    packed, other = pl.coalesce("icmp", "dst_port"), pl.col("src_port")
    # A few exporters put the type in the source port.
    kind = pl.when((packed < 256) & other.is_between(1, 255)).then(other).otherwise(packed // 256)
    return as_one_way(with_icmp_ports(records, kind, packed & 255))


NFDUMP = Format(
    name="nfdump",
    signature_columns=("ipkt", "ibyt", "firstSeen"),
    columns={
        "start": "ts|firstSeen",
        "end": "te|lastSeen",
        "duration": "td|duration",
        "src_ip": "sa|srcAddr",
        "src_port": "sp|srcPort",
        "dst_ip": "da|dstAddr",
        "dst_port": "dp|dstPort",
        "icmp": "dp|dstPort",
        "protocol": "pr|proto",
        "src_packets": "ipkt|inPackets|packets",
        "src_bytes": "ibyt|inBytes|bytes",
        "dst_packets": "opkt|outPackets",
        "dst_bytes": "obyt|outBytes",
        "tcp_flags": "flg|flags",
    },
    value_types={
        "dst_port": replace(values.PORT, read=_read_ports, written=pl.String()),
        "icmp": values.ValueType(None, pl.Int32(), _read_icmp, pl.String()),
    },
    other_lines=r"^\W*(Summary|No matching flows|flows\W+bytes\W.*|([0-9]+\W+){5}[0-9]+)\W*$",
    headless=(
        (
            r"(?:[-0-9]{10} [:.0-9]+,){2}(?:[^,]*,){45}[^,]*$",
            "ts te td sa da sp dp pr flg fwd stos ipkt ibyt opkt obyt",
        ),
        (
            r"[-\d]{10} [:.\d]{12},[.\d]+,\d+,(?:[.:\w]+,[.\d]+,){2}\d+,\d+,\d+$",
            "firstSeen duration proto srcAddr srcPort dstAddr dstPort packets bytes flows",
        ),
        (
            r"[0-9]+,[0-9]+,(?:[0-9]{13},){2}(?:[^,]*,){12}[0-9]+\s*$",
            "cnt af firstSeen lastSeen proto srcAddr srcPort dstAddr dstPort srcAS dstAS input "
            "output flags srcTos packets bytes",
        ),
    ),
    finish=_finish,
)
