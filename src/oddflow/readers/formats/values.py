"""The types of value in a record, each with the one function that reads it."""

import socket
import unicodedata
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from oddflow.net.addresses import IPV4, canonical_address
from oddflow.net.protocols import protocol_name
from oddflow.net.states import STATES
from oddflow.readers.text.numbers import MISSING, extremes, to_numbers

# Far above any real flow, and low enough that sums over a log stay within 64 bits.
MAX_COUNT = 10**15
MAX_SECONDS = 10**10

# As pandas and spreadsheets write a duration: 0 days 00:01:02.5
_ELAPSED = r"^\s*(?:([0-9]+) days?,? )?([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)\s*$"
# As nfdump shortens a large count: 2.1 M
_SHORTENED, _UNITS = r"^\s*([0-9]+\.[0-9]) ([MGT])\s*$", {"M": 1e6, "G": 1e9, "T": 1e12}

# Zeek's names for services that other sensors call something else.
_ZEEK_SERVICES = {
    "tls": "ssl", "krb5": "krb", "kerberos": "krb", "dcerpc": "dce_rpc", "ftp_control": "ftp",
    "ftp_data": "ftp-data", "mdns": "dns", "llmnr": "dns", "icmp": None, "icmpv6": None,
    "failed": None, "unknown": None,
}  # fmt: skip
_QUERY_TYPES = {
    1: "A", 2: "NS", 5: "CNAME", 6: "SOA", 10: "NULL", 12: "PTR", 15: "MX", 16: "TXT", 25: "KEY",
    28: "AAAA", 33: "SRV", 64: "SVCB", 65: "HTTPS", 252: "AXFR", 255: "*",
}  # fmt: skip
_RCODES = dict(enumerate(("NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED")))
_TRUTH = {"t": True, "true": True, "1": True, "f": False, "false": False, "0": False}
_FLAG_LETTERS = "FSRPAUEC"


@dataclass(frozen=True)
class ValueType:
    """A type of value. `read` takes cells and the decimal mark, and gives null for a bad cell."""

    expected: str | None  # None if no cell is bad: what is not understood is just missing.
    dtype: pl.DataType
    read: Callable[[pl.Series, str | None], pl.Series]
    written: pl.DataType | None = None  # The type to ask the parser for, if it is another.


def _respell(
    cells: pl.Series,
    rule: Callable[[str], object],
    dtype: pl.DataType,
    distinct: pl.Series | None = None,
) -> pl.Series:
    """Apply a rule once to each distinct text, or only to those given."""
    found = (cells.unique() if distinct is None else distinct).to_list()
    texts = [text for text in found if text is not None]
    plain = (unicodedata.normalize("NFKC", text).strip() for text in texts)
    values = [None if text.lower() in MISSING else rule(text) for text in plain]
    if values == texts:
        return cells.cast(dtype)
    respelled = pl.Series(values, dtype=dtype)
    if distinct is not None:
        return cells.replace(texts, respelled)
    if len(found) == 1:
        return respelled.new_from_index(0, len(cells))
    return respelled.gather(cells.cast(pl.Enum(texts)).to_physical())


def _as_text(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.String).str.strip_suffix(".0") if cells.dtype != pl.String else cells


def _within(numbers: pl.Series, highest: int, dtype: pl.DataType) -> pl.Series:
    least, greatest = extremes(numbers)
    if least < 0 or greatest > highest:
        numbers = pl.select(pl.when(numbers.is_between(0, highest)).then(numbers)).to_series()
    return numbers.cast(dtype)


def _whole(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    if cells.dtype.is_integer():
        return cells.cast(pl.Int64, strict=False)
    numbers = to_numbers(cells, decimal_mark or ".")
    if cells.dtype == pl.String and numbers.null_count() > cells.null_count():
        digits, unit = cells.str.extract_groups(_SHORTENED).struct.unnest()
        scale = unit.replace_strict(_UNITS, default=None, return_dtype=pl.Float64)
        numbers = numbers.fill_null((digits.cast(pl.Float64) * scale).round())
    return pl.select(pl.when(numbers == numbers.round()).then(numbers)).to_series()


def _read_counts(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    return _within(_whole(cells, decimal_mark), MAX_COUNT, pl.Int64())


def _read_seconds(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    seconds = to_numbers(cells, decimal_mark)
    if cells.dtype == pl.String and seconds.null_count() > cells.null_count():
        parts = cells.str.extract_groups(_ELAPSED).struct.unnest().cast(pl.Float64)
        days, hours, minutes, rest = parts
        seconds = seconds.fill_null(((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + rest)
    return _within(seconds, MAX_SECONDS, pl.Float64())


def _read_ports(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    if cells.dtype != pl.String:
        return _within(_whole(cells, decimal_mark), 65535, pl.Int32())
    ports = cells.cast(pl.Int64, strict=False)
    if ports.null_count() > cells.null_count():
        unusual = ports.is_null().arg_true()
        ports = ports.scatter(unusual, _respell(cells.gather(unusual), _port, pl.Int64()))
    return _within(ports, 65535, pl.Int32())


def _port(text: str) -> int | None:
    """Read a port written in hexadecimal, with a spreadsheet's decoration, or by name."""
    digits = text.removesuffix(".0").removesuffix(",0")
    if len(digits) in (5, 6) and digits[-4] in ",. '\u00a0\u202f":
        digits = digits[:-4] + digits[-3:]
    with suppress(ValueError):
        port = int(digits, 16) if digits[:2].lower() == "0x" else float(digits)
        return int(port) if 0 <= port <= 65535 and port == int(port) else None
    with suppress(OSError, ValueError):
        return socket.getservbyname(text.lower())
    return None


def _read_addresses(cells: pl.Series, _: str | None) -> pl.Series:
    cells = _as_text(cells)
    if (first := cells.first()) and first != str(first).strip():  # The columns are lined up.
        cells = cells.str.strip_chars()
    distinct = cells.gather(cells.hash().arg_unique())  # Quicker than comparing the texts.
    return _respell(
        cells, canonical_address, pl.String(), distinct.filter(~distinct.str.contains(IPV4))
    )


def _service(text: str) -> str | None:
    """Give Zeek's names for a list of services. A minus marks one that turned out not to be."""
    listed = (name.strip("[]'\" ") if "[" in text else name for name in text.lower().split(","))
    names = {_ZEEK_SERVICES.get(name, name) for name in listed if not name.startswith("-")}
    return ",".join(sorted(filter(None, names))) or None


def _protocol(text: str) -> str | None:
    number = _port(text.replace(",", ".")) if text[0].isdigit() else None
    return protocol_name(text.rstrip(".") if number is None else str(number))


def _state(text: str) -> str | None:
    return state if (state := text.upper().rstrip(".")) in STATES else None


def _by_number(names: Mapping[int, str]) -> Callable[[str], str]:
    """Make a rule for a code that is written by name or by number."""
    by_text = {f"{number}{end}": name for number, name in names.items() for end in ("", ".0")}
    return lambda text: by_text.get(text, text[:20].upper())


def _is_self_signed(verdict: str) -> bool:
    """Read OpenSSL's verdict. A self-signed root further up the chain is another matter."""
    return verdict.lower().replace("-", " ") == "self signed certificate"


def flag_bits(letters: str) -> int:
    """Give the TCP flags that some capital letters name."""
    return sum(1 << bit for bit, letter in enumerate(_FLAG_LETTERS) if letter in letters)


def _flags(text: str) -> int | None:
    """Read TCP flags written as a number, or as letters such as ``...AP.SF``."""
    if set(text.upper()) <= {".", " ", *_FLAG_LETTERS}:
        return flag_bits(text.upper())
    number = _port(text)
    return None if number is None else number & 0xFF


def words(expected: str | None, rule: Callable[[str], object], dtype: pl.DataType) -> ValueType:
    """Make a type that has few distinct values."""
    return ValueType(
        expected, dtype, lambda cells, _: _respell(_as_text(cells), rule, dtype), pl.String()
    )


def _read_identifiers(cells: pl.Series, _: str | None) -> pl.Series:
    return _as_text(cells).str.strip_chars()


def _read_truth(cells: pl.Series, _: str | None) -> pl.Series:
    if cells.dtype == pl.Boolean:
        return cells
    cells = _as_text(cells)
    if ((is_true := cells == "T") | (cells == "F")).all():
        return is_true
    return _respell(cells, lambda text: _TRUTH.get(text.lower()), pl.Boolean())


ADDRESS = ValueType("an IP address", pl.String(), _read_addresses)
PORT = ValueType("a port from 0 to 65535", pl.Int32(), _read_ports)
COUNT = ValueType("a whole number, zero or more", pl.Int64(), _read_counts)
SECONDS = ValueType("seconds, zero or more", pl.Float64(), _read_seconds)
NUMBER = ValueType("a number", pl.Float64(), to_numbers)
IDENTIFIER = ValueType(None, pl.String(), _read_identifiers)
LOWER = words(None, str.lower, pl.String())
SERVICE = words(None, _service, pl.String())
STATE = words(None, _state, pl.String())
PROTOCOL = words(None, _protocol, pl.String())
TRUTH = ValueType("T or F", pl.Boolean(), _read_truth, pl.String())
OBSERVER = words(None, lambda name: zlib.crc32(name.encode()), pl.UInt32())
CODE = ValueType(None, pl.Int32(), lambda cells, _: _within(_whole(cells, "."), 999, pl.Int32()))
QUERY_TYPE = words(None, _by_number(_QUERY_TYPES), pl.String())
RCODE = words(None, _by_number(_RCODES), pl.String())
SELF_SIGNED = words(None, _is_self_signed, pl.Boolean())
FLAGS = words("TCP flags", _flags, pl.UInt8())
