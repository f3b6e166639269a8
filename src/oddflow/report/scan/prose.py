"""Finds the addresses, names, ports and amounts in a sentence, for a page to set them apart."""

import re
from collections.abc import Iterator

_PARTS = re.compile(
    r"""
    (?<![\w.:-])(?:
        (?P<address>\d{1,3}(?:\.\d{1,3}){3})(?!\.?[\w-])
        | (?P<domain>(?:[a-z0-9_-]{1,63}\.){1,10}[a-z][a-z0-9-]{1,62})(?!\.?[\w-])
        | (?P<port>\d{1,5})(?=/(?:tcp|udp)\b)
        | (?P<amount>\d[\d.,]{0,20}\ (?:[kMGT]?B|s|min|h))\b
    )
    """,
    re.VERBOSE | re.ASCII,
)


def prose_parts(text: str) -> Iterator[tuple[str, str]]:
    """Cut text into parts, each with its kind.

    >>> [part for part in prose_parts("Sent 2.6 GB to a.example on 22/tcp.") if part[0] != "text"]
    [('amount', '2.6 GB'), ('domain', 'a.example'), ('port', '22')]
    """
    end = 0
    for found in _PARTS.finditer(text):
        yield "text", text[end : found.start()]
        yield found.lastgroup or "text", found[0]
        end = found.end()
    yield "text", text[end:]
