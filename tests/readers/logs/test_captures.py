"""Captures go through NFStream, and nfcapd files through nfdump."""

import gzip
import socket
import struct

import pytest

from oddflow import OddflowError, read_flows
from oddflow.readers.logs import external_tools
from oddflow.readers.logs.whole import read_logs

CLIENT, SERVER = ("10.0.0.9", 40000), ("10.0.0.1", 8080)


def packet(time, source, destination, flags):
    addresses = socket.inet_aton(source[0]) + socket.inet_aton(destination[0])
    network = struct.pack(">BBHHHBBH", 0x45, 0, 40, 0, 0, 64, 6, 0) + addresses
    transport = struct.pack(">HHIIBBHHH", source[1], destination[1], 1, 1, 0x50, flags, 512, 0, 0)
    frame = bytes(12) + b"\x08\x00" + network + transport
    return struct.pack("<4I", 1_705_300_000 + time, 0, len(frame), len(frame)) + frame


CAPTURE = struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1) + b"".join(
    [
        packet(0, CLIENT, SERVER, 2),
        packet(0, SERVER, CLIENT, 18),
        packet(100, SERVER, CLIENT, 17),
        packet(101, CLIENT, SERVER, 17),
    ]
)


def test_a_compressed_capture_with_a_pause_is_one_flow(saved):
    pytest.importorskip("nfstream")
    found, report = read_logs(saved(gzip.compress(CAPTURE)))
    shown = found.select("src_ip", "dst_port", "duration", "src_bytes", "dst_bytes", "state")
    assert shown.rows() == [("10.0.0.9", 8080, 101.0, 80, 80, "SF")]
    assert report.complete


def test_a_cut_capture_is_never_complete(saved):
    pytest.importorskip("nfstream")
    assert not read_logs(saved(CAPTURE[:-9]))[1].complete


def test_what_is_not_installed_is_named(saved, monkeypatch):
    monkeypatch.setattr(external_tools, "find_spec", lambda name: None)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OddflowError, match=r"pip install 'oddflow\[pcap\]'"):
        read_flows(saved(CAPTURE))
    with pytest.raises(OddflowError, match="Install nfdump"):
        read_flows(saved(b"\x0c\xa5\x02\x00"))


def test_a_capture_of_an_unknown_link_type_is_refused_with_a_remedy(saved):
    pytest.importorskip("nfstream")
    with pytest.raises(OddflowError, match=r"link type.*-y LINUX_SLL"):
        read_flows(saved(CAPTURE[:20] + struct.pack("<I", 276) + CAPTURE[24:]))
