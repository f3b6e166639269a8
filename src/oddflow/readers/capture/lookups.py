"""The DNS questions and answers in a capture."""

from collections.abc import Iterator
from contextlib import suppress

import dns.exception
import dns.flags
import dns.message
import dns.rdatatype
import dns.rrset
import polars as pl

from oddflow.net.direction import turned
from oddflow.readers.capture.packets import ENDS
from oddflow.readers.formats.base import VALUE_TYPES
from oddflow.readers.records import LOOKUP
from oddflow.readers.schema import TIME

_DNS_PORT = 53
_TEXTS = "query", "query_type", "rcode", "answers"
_FIELDS = pl.Schema(
    {"row": pl.UInt32()} | {name: LOOKUP.schema[name] for name in (*_TEXTS, "is_reply", "query_id")}
)


def lookups_in(packets: pl.DataFrame, data: bytes) -> pl.DataFrame:
    """Give a record for each message that starts in its packet."""
    packets = packets.filter(
        pl.any_horizontal(pl.col("src_port", "dst_port") == _DNS_PORT),
        pl.col("protocol").is_in(["udp", "tcp"]),
        is_later_fragment=0,
    )
    found = pl.DataFrame(list(_messages(packets, data)), _FIELDS, orient="row")
    fields = {name: VALUE_TYPES[name].read(found[name], None) for name in _TEXTS}
    lookups = packets[found["row"]].select(*ENDS, start=pl.col("time").cast(TIME))
    lookups = turned(
        lookups.hstack(found.with_columns(**fields)).lazy(), pl.col("is_reply")
    ).collect()
    return pl.concat([LOOKUP.schema.to_frame(), lookups.drop("row")], how="diagonal")


def _messages(packets: pl.DataFrame, data: bytes) -> Iterator[tuple[object, ...]]:
    begin = pl.col("payload") + 2 * (pl.col("protocol") == "tcp")  # There its length goes first.
    for row, (start, stop) in enumerate(packets.select(begin, "stop").iter_rows()):
        with suppress(dns.exception.DNSException):
            message = dns.message.from_wire(data[start:stop], continue_on_error=True)
            is_reply = bool(message.flags & dns.flags.QR)
            rcode = str(int(message.rcode())) if is_reply else None
            answers = [text for records in message.answer for text in _texts(records)] or None
            for asked in message.question[:1]:
                query = asked.name.to_text()
                yield row, query, str(int(asked.rdtype)), rcode, answers, is_reply, message.id


def _texts(records: dns.rrset.RRset) -> Iterator[str]:
    """Write answers as sensors do: an address, a name or a text."""
    for record in records:
        name = getattr(record, "target", None) or getattr(record, "exchange", None)
        yield str(name or record).strip('"')
