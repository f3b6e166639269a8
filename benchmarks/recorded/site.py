"""Joins recordings into one network's day, and moves infections onto its hosts."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from hashlib import blake2b
from ipaddress import ip_address, ip_network

import polars as pl

from benchmarks.recorded.catalogue import Recording
from benchmarks.recorded.zeek_tables import DST, DST_PORT, SRC, Logs, split_by_connection, where

DAY_START = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
NOON, INFECTION_START, DAY_END = (DAY_START + hour * 3_600 for hour in (12, 13, 24))
PRIVATE_NETWORKS = ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")

_DOTTED = re.compile(r"[\w.]*\.[\w.]*")
_UID_FIELDS = ("uid", "uids", "conn_uids")
_TIME = pl.col("ts")


class Subnet:
    """A recording as a part of the site, where its local addresses are 10.`number`.0.0/16."""

    def __init__(self, recording: Recording, logs: Logs, number: int) -> None:
        self.recording, self.number = recording, number
        self.networks = [ip_network(each) for each in (*PRIVATE_NETWORKS, *recording.local)]
        self.attack_uids = recording.attack_uids(logs)
        if recording.firewalled:
            inbound = [uid for uid, src in logs["conn"]["uid", SRC].rows() if not self._owns(src)]
            _, logs = split_by_connection(logs, inbound)
        self.logs = logs
        self.attack, self.ordinary = split_by_connection(logs, self.attack_uids)

    def background(self) -> Logs:
        """Give its first day of ordinary traffic."""
        return self._placed(self.ordinary, DAY_START - _first_time(self.logs), DAY_START, {})

    def infection(self, home: "Subnet", victim: str) -> Logs:
        """Give the rows that infect `victim`, a host of `home`, in the afternoon.

        A recording that is already in the site gets its own attack back instead.
        """
        if self.recording.site:
            shift = DAY_START - _first_time(self.logs)
            return self._placed(self.attack, shift, INFECTION_START, {})
        infected, host = self.recording.infected[0], home.address(victim)
        shift = INFECTION_START - _first_time(self.attack)
        logs = self._placed(self.logs, shift, NOON, {infected: host})
        if (old := self._resolver(infected)) and self._owns(old):  # A second one would stand out.
            new = home.address(home._resolver(victim) or old)
            asks = (pl.col(SRC) == host) & (pl.col(DST_PORT) == 53)
            server = pl.when(asks).then(pl.col(DST).replace(self.address(old), new)).otherwise(DST)
            logs |= {name: logs[name].with_columns(server) for name in ("conn", "dns")}
        return logs

    def address(self, text: str) -> str:
        """Give an address's place in the site. Public addresses and other text stay the same."""
        if text in self.recording.outside:
            return "203.0.113." + text.rpartition(".")[2]
        return f"10.{self.number}." + text.split(".", 2)[2] if self._owns(text) else text

    def uid(self, old: str) -> str:
        """Give an ID that no other recording has, and that does not show where it came from."""
        return "C" + blake2b(f"{self.recording.name}/{old}".encode(), digest_size=9).hexdigest()

    def _owns(self, text: str) -> bool:
        try:
            address = ip_address(text)
        except ValueError:
            return False
        return address.version == 4 and any(address in network for network in self.networks)

    def _resolver(self, host: str) -> str | None:
        if "dns" not in self.logs:
            return None
        servers = self.logs["dns"].filter(pl.col(SRC) == host, pl.col(DST_PORT) == 53)[DST]
        return max(servers.unique(maintain_order=True), key=list(servers).count, default=None)

    def _placed(self, logs: Logs, shift: float, since: float, moves: dict[str, str]) -> Logs:
        def with_new_addresses(text: str) -> str:
            return _DOTTED.sub(lambda word: moves.get(word[0]) or self.address(word[0]), text)

        placed = {}
        for name, table in where(logs, (_TIME + shift).is_between(since, DAY_END, "left")).items():
            table = table.with_columns(
                _mapped(column, self.uid if column.name in _UID_FIELDS else with_new_addresses)
                for column in table
                if column.dtype in (pl.String, pl.List(pl.String)) and column.name != "user_agent"
            )
            placed[name] = table.with_columns((_TIME + shift).round(6))
        placed["conn"] = placed["conn"].with_columns(pl.col("duration").clip(None, DAY_END - _TIME))
        return placed


def _first_time(logs: Logs) -> float:
    return logs["conn"]["ts"].min()


def _mapped(column: pl.Series, change: Callable[[str], str]) -> pl.Series:
    """Change each distinct text in a column of texts or of lists of them."""
    plain = column.dtype == pl.String
    texts = (column if plain else column.explode()).drop_nulls().unique()
    changes = {old: new for old in texts if (new := change(old)) != old}
    if not changes:
        return column
    return column.replace(changes) if plain else column.list.eval(pl.element().replace(changes))
