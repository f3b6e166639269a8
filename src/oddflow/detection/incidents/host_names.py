"""What local hosts call themselves, from their DHCP leases."""

import polars as pl

from oddflow.readers.schema import START_US


class HostNames:
    def __init__(self, leases: pl.DataFrame) -> None:
        named = leases.drop_nulls("host_name").select("src_ip", START_US, "host_name")
        by_host = named.sort("start", "host_name").group_by("src_ip").agg("start", "host_name")
        self._leases = by_host
        self._rows = {address: row for row, address in enumerate(by_host["src_ip"])}

    def at(self, address: str, time: int) -> str | None:
        """Give the name in the address's latest lease by then, or else in its first."""
        if address not in self._rows:
            return None
        _, starts, names = self._leases.row(self._rows[address])
        return str(names[max(sum(start <= time for start in starts) - 1, 0)])
