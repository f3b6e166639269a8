"""A file of indicators in any known format, and an account of what could not be used."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.streams import naming, open_stream
from oddflow.storage.atomic import StrPath
from oddflow.triage.indicators.documents import read_json
from oddflow.triage.indicators.entries import ENTRY, Entries
from oddflow.triage.indicators.free_text import read_free_text
from oddflow.triage.indicators.ranges import numbered
from oddflow.triage.indicators.tables import find_header, read_table
from oddflow.triage.indicators.values import PARTS, bounds
from oddflow.units import count_text

logger = logging.getLogger("oddflow")

MOST_BYTES, MOST_LINES = 512 << 20, 10_000_000
SHOWN_UNREAD = 100

# Firewall lists include these blocks, which as indicators would condemn the whole network.
_RESERVED_BLOCKS = (
    "0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
    "192.168.0.0/16", "224.0.0.0/4", "240.0.0.0/4", "::/127", "fd00::/8", "fe80::/64", "ff00::/8",
)  # fmt: skip
_NO_HOST = r"^(?:0\.|127\.|2(?:2[4-9]|[3-5][0-9])\.|::1?$|ff[0-9a-f]{2}:)"
RESERVED = "reserved or private address space"


@dataclass(frozen=True)
class Unread:
    """A line or an object that holds no indicator."""

    place: str  # Such as "line 12".
    text: str


@dataclass(frozen=True)
class IndicatorList:
    """The indicators of one file."""

    name: str
    table: pl.DataFrame  # The columns of PARTS, and `label`.
    unread_count: int = 0
    unread: tuple[Unread, ...] = ()  # The first SHOWN_UNREAD of them.
    left_out: dict[str, int] = field(default_factory=dict)  # Sound entries, by the reason.

    def __len__(self) -> int:
        return len(self.table)

    def summary(self) -> str:
        """Say in a line what was read, and what was not."""
        parts = [count_text(len(self), "indicator")]
        parts += [f"left out {count:,} ({reason})" for reason, count in self.left_out.items()]
        if self.unread:
            shown = ", ".join(f"{each.place} ({each.text[:60]!r})" for each in self.unread[:3])
            more = " and others" if self.unread_count > 3 else ""
            noun = self.unread[0].place.split()[0]
            parts.append(f"could not read {count_text(self.unread_count, noun)}: {shown}{more}")
        return f"{self.name}: {'; '.join(parts)}."


def read_lists(paths: Iterable[StrPath]) -> list[IndicatorList]:
    """Read files, and log what each held."""
    lists = [read_list(path) for path in paths]
    for each in lists:
        logger.log(logging.WARNING if each.unread or not each else logging.INFO, each.summary())
    return lists


def read_list(path: StrPath) -> IndicatorList:
    """Read a file, which may be compressed. One that has lines and no indicator is refused."""
    with naming(str(path)):
        if re.match(r"(?i)https?:/", str(path)):
            raise OddflowError("nothing is downloaded. Save the list, and give the file")
        with open_stream(str(path)) as stream:
            stream.require_text()
            content = stream.file.read(MOST_BYTES + 1)
            if stream.cut:
                raise OddflowError("it is cut short or corrupt. Fetch it again")
        found = parse_indicators(content, Path(path).name)
        if found.unread and not found and not found.left_out:
            first = found.unread[0]
            raise OddflowError(
                f"there is no indicator in it: {first.place} is {first.text[:60]!r}. "
                "Give one address, range, domain or URL a line"
            )
        return found


def parse_indicators(content: str | bytes, name: str = "the list") -> IndicatorList:
    """Read a list in any known format.

    >>> parse_indicators("203.0.113.9:443  # C2\\nevil[.]example\\n203.0.113", "notes").summary()
    "notes: 2 indicators; could not read 1 line: line 3 ('203.0.113')."
    """
    content = content.encode(errors="replace") if isinstance(content, str) else content
    if len(content) > MOST_BYTES or content.count(b"\n") > MOST_LINES:
        raise OddflowError(
            f"it is over the limit of {MOST_BYTES >> 20} MiB or {MOST_LINES:,} lines. Split it"
        )
    entries = _entries(content)
    table = pl.concat([ENTRY.to_frame(), entries.table], how="diagonal").select(ENTRY.names())
    unread = table.filter(pl.col("type").is_null()).sort("place")
    table, reserved = _without_reserved(table.drop_nulls("type"))
    left_out = entries.left_out | {RESERVED: reserved}
    return IndicatorList(
        name,
        table.select(*PARTS, "label"),
        unread["place"].n_unique(),
        tuple(
            Unread(f"{entries.unit} {place + 1:,}", text[:200])
            for place, text in unread.head(SHOWN_UNREAD).select("place", "text").iter_rows()
        ),
        {reason: count for reason, count in left_out.items() if count},
    )


def _entries(content: bytes) -> Entries:
    if re.match(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*["}]|\[\s*[{\]"])', content):
        return read_json(content)
    lines = Lines.of(content)
    header = find_header(lines)
    return read_table(lines, header) if header else read_free_text(lines.texts())


def _without_reserved(table: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    is_range, value = pl.col("type") == "range", pl.col("value")
    ranges = table.filter(is_range)
    spans = numbered(ranges["value"])
    covers_a_block = pl.any_horizontal(
        (pl.col("first") <= pl.lit(first, pl.UInt128))
        & (pl.col("last") >= pl.lit(last, pl.UInt128))
        for first, last in filter(None, map(bounds, _RESERVED_BLOCKS))
    )
    is_no_host = value.str.contains(_NO_HOST) & value.str.contains(r"^[0-9.]*$|:")
    kept = pl.concat(
        [
            table.filter(~is_range & ~is_no_host),
            ranges.filter(~spans.select(covers_a_block).to_series()),
        ]
    )
    return kept, len(table) - len(kept)
