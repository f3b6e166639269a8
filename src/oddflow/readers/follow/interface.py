"""Following a network interface, through the packet meter."""

import json

import polars as pl

from oddflow.errors import OddflowError
from oddflow.net.protocols import GENEVE_PORT, VXLAN_PORT
from oddflow.readers.capture.meter import TALLY
from oddflow.readers.follow.pipe import Pipe
from oddflow.readers.follow.source import logger
from oddflow.readers.logs import external_tools
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.records import FLOW, Records

_MIN_UNREAD_PACKETS = 200  # Every link has a few that are not IP.
_IS_ENCAPSULATED = pl.col("dst_port").is_in([VXLAN_PORT, GENEVE_PORT])
_MAY_BE_MIRROR = (pl.col("protocol") == "gre") | (pl.col("protocol") == "udp") & _IS_ENCAPSULATED


class Interface(Pipe):
    """The flows that the packet meter finds on a network interface."""

    _saw_mirror = _saw_unread = False
    _dropped = 0

    def _open(self, path: str) -> int:
        self._meter = external_tools.for_packets(path)
        self._parser = LogParser(path)
        output = self._resources.enter_context(self._meter.run()).file
        start = output.read1()  # Opening the stream has taken this into its buffer.
        header, _, self._unfinished = start.partition(b"\n")
        self._parser.feed(header)
        return output.fileno()

    def read(self, wait: float) -> Records | None:
        records = super().read(wait)
        if records and not self._saw_mirror and len(records[FLOW].filter(_MAY_BE_MIRROR)):
            self._saw_mirror = True
            logger.warning(
                "%s carries VXLAN, Geneve or GRE. If that is a mirror, the connections in it are "
                "not seen: end it on an interface of its own, as with 'ip link add vxlan0 type "
                "vxlan', and watch that.",
                self._name,
            )
        return records

    def _parse(self, parser: LogParser, lines: bytes) -> Records:
        for tally in map(json.loads, TALLY.findall(lines)):
            self._account_for(tally)
        return super()._parse(parser, TALLY.sub(b"", lines))

    def _account_for(self, tally: dict[str, int]) -> None:
        """Say so when packets are lost."""
        dropped, unread = tally["packets_dropped_filtered_by_kernel"], tally["packets_ignored"]
        if dropped > self._dropped:
            problem = f"{self._name}: packets came faster than they could be metered"
            self._skip(dropped - self._dropped, problem)
            self._dropped = dropped
        if not self._saw_unread and unread > max(tally["packets_processed"], _MIN_UNREAD_PACKETS):
            self._saw_unread = True
            logger.warning(
                "Most packets on %s cannot be read as IP. If they have stacked VLAN tags, watch "
                "the outer VLAN's own interface, or scan a capture from tcpdump.",
                self._name,
            )

    def _check(self) -> None:
        if self.ended:
            self._resources.close()
            if self._meter.complaint:
                raise OddflowError(f"the capture stopped: {self._meter.complaint}")
