"""What a question can be about: some addresses, or a domain with its subdomains."""

import ipaddress
from dataclasses import dataclass

import polars as pl

from oddflow.errors import OddflowError
from oddflow.net.addresses import is_within
from oddflow.triage.indicators.values import classify


@dataclass(frozen=True)
class Subject:
    """An address, a network or a domain, as logs spell it."""

    value: str
    type: str  # "address", "range" or "domain".

    @classmethod
    def parse(cls, text: str) -> "Subject | None":
        """Read one as it is pasted: it may be defanged, have a port, or be the host of a URL.

        >>> Subject.parse("hxxp://Evil[.]example/a"), Subject.parse("printer")
        (Subject(value='evil.example', type='domain'), None)
        """
        found = classify(pl.DataFrame({"text": [text.encode(errors="replace").decode()]}))
        value, type_ = found.select("value", "type").row(0)
        if type_ == "url":
            return cls.parse(value)
        if type_ == "range":
            return None if "-" in value else cls(str(ipaddress.ip_network(value, False)), type_)
        return cls(value, type_) if type_ in ("address", "domain") else None

    @classmethod
    def host(cls, text: str) -> "Subject":
        """Read an address or a network, and refuse anything else."""
        if (subject := cls.parse(text)) and not subject.is_domain:
            return subject
        remedy = "For a domain, use --name" if subject else "Write 10.0.0.7 or 10.0.0.0/24"
        raise OddflowError(f"{text[:60]!r} is not an address or a network. {remedy}.")

    @classmethod
    def name(cls, text: str) -> "Subject":
        """Read a name, which may be a single label such as wpad, and refuse anything else."""
        subject = cls.parse(text)
        label = text.strip().strip(".").lower()
        if not subject and label.isascii() and label.replace("-", "").replace("_", "").isalnum():
            return cls(label, "domain")
        if subject and subject.is_domain:
            return subject
        remedy = "For an address, use --host" if subject else "Write it as in example.com"
        raise OddflowError(f"{text[:60]!r} is not a domain. {remedy}.")

    @property
    def is_domain(self) -> bool:
        return self.type == "domain"

    def is_in(self, column: str | pl.Expr) -> pl.Expr:
        """Tell whether a column's value is, or is part of, the subject."""
        value = pl.col(column) if isinstance(column, str) else column
        if self.type == "range":
            network, value = ipaddress.ip_network(self.value), value.fill_null("")
            if network.version == 4:  # A pattern streams. `is_within` needs every row at once.
                return value.str.contains(_pattern(network[0].packed, network[-1].packed))
            return is_within(value, (network,))
        is_same = value == self.value
        return is_same | value.str.ends_with(f".{self.value}") if self.is_domain else is_same

    def covers(self, *values: str | None) -> bool:
        return bool(pl.select(self.is_in(pl.lit(pl.Series(values, dtype=pl.String))).any()).item())


def _pattern(first: bytes, last: bytes) -> str:
    """Match the addresses of the IPv4 network with these ends."""
    octets = (
        "[0-9]{1,3}" if high - low == 255 else f"(?:{'|'.join(map(str, range(low, high + 1)))})"
        for low, high in zip(first, last, strict=True)
    )
    return "^" + r"\.".join(octets) + "$"
