"""What `catalogue.toml` says of each recording."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import polars as pl

from benchmarks.recorded.zeek_tables import DST, DST_PORT, SRC, SRC_PORT, Logs, field

# Recordings whose descriptions share one of these are left out of a fit together.
SHARED_FAMILIES = ("DNS tunnel", "Meterpreter", "Sliver", "Trickbot", "HTTP beacon")

_NAME_FIELDS = {"dns": "query", "http": "host", "ssl": "server_name"}


@dataclass(frozen=True, kw_only=True)
class Recording:
    name: str  # Also its folder's.
    what: str
    labelled_by: str | None = None  # "publisher" or "model".
    infected: Sequence[str] = ()
    attackers: Sequence[str] = ()  # All that passes between these and the infected is malicious,
    attacker_ports: Sequence[int] = ()  # or only what uses these ports of theirs.
    ports: Sequence[int] = ()  # So is all that the infected send to these ports,
    pairs: Sequence[Sequence[str]] = ()  # all from the first address of a pair to the second,
    domains: Sequence[str] = ()  # and all that names these or their subdomains.
    local: Sequence[str] = ()  # Public ranges that are the network's own.
    outside: Sequence[str] = ()  # Private addresses that play the Internet in a laboratory.
    site: bool = False  # Its ordinary traffic is a part of the site.
    firewalled: bool = False  # In the site, nothing reaches it from outside.
    alone_only: bool = False
    names_only: bool = False  # It has no log of connections, and is not used.

    @property
    def family(self) -> str | None:
        shared = (family for family in SHARED_FAMILIES if family in self.what)
        return next(shared, self.name) if self.infected else None

    def is_attack(self, src: str, src_port: int | None, dst: str, dst_port: int | None) -> bool:
        """Say whether a connection is malicious by its ends alone."""
        if [src, dst] in self.pairs or (src in self.infected and dst_port in self.ports):
            return True
        return any(
            ours in self.infected
            and theirs in self.attackers
            and port in (self.attacker_ports or [port])
            for ours, theirs, port in ((src, dst, dst_port), (dst, src, src_port))
        )

    def attack_uids(self, logs: Logs) -> set[str]:
        """Give the malicious connections, with the look-ups that found the attackers."""
        connections = logs["conn"].select("uid", SRC, SRC_PORT, DST, DST_PORT)
        uids = {uid for uid, *ends in connections.iter_rows() if self.is_attack(*ends)}
        for log in _NAME_FIELDS.keys() & logs.keys():
            name = "." + field(logs[log], _NAME_FIELDS[log]).str.replace(":.*", "")
            answers = field(logs[log], "answers", pl.List(pl.String))
            malicious = pl.any_horizontal(
                answers.list.eval(pl.element().is_in(list(self.attackers))).list.any(),
                *(name.str.ends_with(f".{domain}") for domain in self.domains),
            )
            uids.update(logs[log].filter(malicious)["uid"])
        return uids


def read_catalogue(folder: Path) -> tuple[list[Recording], list[list[str]]]:
    """Give the recordings, and the site's victims as pairs of a recording and an address in it."""
    catalogue = tomllib.loads((folder / "catalogue.toml").read_text())
    known = {each.name for each in fields(Recording)}
    recordings = [
        Recording(name=name, **{key: entry[key] for key in known & entry.keys()})
        for name, entry in catalogue["recordings"].items()
    ]
    return [each for each in recordings if not each.names_only], catalogue["site"]["victims"]
