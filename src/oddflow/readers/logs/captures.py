"""Read a packet capture. Packets are counted here, and NFStream names the connections."""

import struct
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.capture import headers
from oddflow.readers.capture.files import CaptureFile
from oddflow.readers.capture.packets import PacketCounter
from oddflow.readers.logs import external_tools
from oddflow.readers.logs.parser import LogParser
from oddflow.readers.logs.report import LINES_SHOWN, FileReport, logger
from oddflow.readers.records import FLOW, LOOKUP, Records
from oddflow.readers.schema import START_US
from oddflow.readers.stitch.keys import connection_hash
from oddflow.readers.stitch.matching import nearest
from oddflow.units import SECOND_US, count_text

OPENING_PACKETS = 16  # Of a connection: enough to tell its service and its server's name.
MAX_WAITING_RECORDS, MAX_OPENING_BYTES = 300_000, 128 << 20

_RAW_IP_PCAP = struct.pack("<I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 16, 101)


def read_capture(file: IO[bytes], report: FileReport) -> Iterator[Records]:
    """Yield a capture's one-way records and look-ups. Packets stand in for lines in the account."""
    report.format, report.has_flows = external_tools.CAPTURE, True
    capture, counter, waiting = CaptureFile(file), PacketCounter(), list[pl.DataFrame]()
    with NamedTemporaryFile(prefix="oddflow-") as openings:
        namer = _Namer(openings)  # This checks that the pcap extra is installed.
        from oddflow.readers.capture.lookups import lookups_in

        for frames in capture:
            packets = counter.distinct(_ip_packets(headers.decode(frames), report), frames.data)
            namer.add(packets, frames.data)
            waiting.append(counter.count(packets))
            yield _counted(Records({LOOKUP: lookups_in(packets, frames.data)}), report)
            if sum(map(len, waiting)) > MAX_WAITING_RECORDS or openings.tell() > MAX_OPENING_BYTES:
                yield _counted(namer.name(pl.concat(waiting)), report)
                waiting.clear()
        yield _counted(namer.name(pl.concat([*waiting, counter.finish()])), report)
    report.cut = capture.cut
    if counter.repeats:
        repeats = count_text(counter.repeats, "packet")
        logger.info("%s: dropped %s seen on a second link too", report.name, repeats)


def _counted(records: Records, report: FileReport) -> Records:
    report.counts += {type_.name: len(table) for type_, table in records.items()}
    return records


def _ip_packets(frames: pl.DataFrame, report: FileReport) -> pl.DataFrame:
    """Keep the IP packets, and count as bad the frames that may hold one and cannot be read."""
    outcome = pl.col("outcome")
    bad = frames.with_row_index(offset=1).filter(outcome >= headers.UNKNOWN_LINK)
    if len(bad):
        problem = "a packet is encrypted, or cut off before its addresses"
        if bad["outcome"][0] == headers.UNKNOWN_LINK:
            problem = f"a packet's link type is {bad['link_type'][0]}, which oddflow cannot read"
        report.add_bad_rows(bad["index"][:LINES_SHOWN], len(bad), problem)
    report.lines += len(frames)
    return frames.filter(outcome == headers.IS_IP)


class _Namer:
    """Keeps connections' first packets as bare IP, which NFStream reads whatever the link was."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._meter = file, external_tools.for_packets(Path(file.name).absolute())
        self._names = pl.DataFrame()
        file.write(_RAW_IP_PCAP)

    def add(self, packets: pl.DataFrame, data: bytes) -> None:
        packets = packets.filter(pl.col("protocol").is_in(["tcp", "udp"]), is_later_fragment=0)
        key = pl.col("key")
        chosen = (
            packets.select("time", "ip", "stop", "payload", "size", key=connection_hash())
            .sort("time", "ip")
            .filter(pl.int_range(pl.len()).over(key) < OPENING_PACKETS)
            .filter(key.is_in(key.filter(pl.col("payload") < pl.col("stop")).implode()))
        )
        for time, ip, stop, _, size, _ in chosen.iter_rows():
            packet = data[ip : min(stop, ip + 0xFFFF)]
            if packet[0] >> 4 == 4:  # The length may have been left to the network card.
                packet = packet[:2] + min(size, 0xFFFF).to_bytes(2) + packet[4:]
            seconds, rest = divmod(time, SECOND_US)
            self._file.write(struct.pack("<4I", seconds % 2**32, rest, len(packet), size) + packet)

    def name(self, records: pl.DataFrame) -> Records:
        """Give records the service and name of their connections, and start on new packets."""
        # Records that are still open will need the names that were found last time.
        latest = self._run_meter()
        names, self._names = pl.concat([self._names, latest], how="diagonal"), latest
        keyed = records.with_columns(key=connection_hash(), begin=START_US)
        named = nearest(keyed, names, "dst_name").with_columns(
            service="other_service", dst_name="other_dst_name"
        )
        return Records({FLOW: named.select(records.columns)})

    def _run_meter(self) -> pl.DataFrame:
        found, parser = [], LogParser("the meter")
        if self._file.tell() > len(_RAW_IP_PCAP):
            self._file.flush()
            with self._meter.run() as rows:
                found = [parser.feed(chunk) for chunk in rows.chunks()]
            if self._meter.complaint:
                raise OddflowError(f"NFStream failed: {self._meter.complaint}")
            self._file.truncate(self._file.seek(len(_RAW_IP_PCAP)))
        flows = Records.concat(found)[FLOW].filter(pl.col("service").is_not_null())
        return flows.select("service", "dst_name", key=connection_hash(), begin=START_US)
