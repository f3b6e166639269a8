import shutil
import struct
import subprocess
from ipaddress import ip_address

import pytest

from oddflow.report.scan.wireshark import wireshark_filter
from tests.report.incidents import START, hostile_incident, incident

NOON = int(START.timestamp())
PACKETS = [  # Seconds, source, destination, protocol, source port, destination port.
    (NOON, "10.0.0.1", "203.0.113.9", 6, 50000, 443),
    (NOON, "203.0.113.9", "10.0.0.1", 6, 443, 50000),
    (NOON, "10.0.0.1", "203.0.113.9", 17, 50000, 443),
    (NOON, "10.0.0.1", "203.0.113.10", 6, 50000, 443),
    (NOON + 86_400, "10.0.0.1", "203.0.113.10", 6, 50000, 443),
    (NOON, "2001:db8::1", "2001:db8::2", 58, 128 << 8, 0),
    (NOON, "10.0.0.1", "203.0.113.9", 47, 0, 0),
]


def capture():
    yield struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65_535, 101)
    for seconds, source, destination, protocol, *ports in PACKETS:
        ends = ip_address(source).packed + ip_address(destination).packed
        if ":" in source:
            header = struct.pack("!IHBB", 6 << 28, 20, protocol, 64)
        else:
            header = struct.pack("!BBHIBBH", 0x45, 0, 40, 0, 64, protocol, 0)
        packet = header + ends + struct.pack("!HHIIBB6x", *ports, 20 << 16, 0, 0x50, 2)
        yield struct.pack("<IIII", seconds, 0, len(packet), len(packet)) + packet


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, [1, 2]),
        ({"dst_ip": None}, [1, 2, 4]),
        ({"dst_port": None, "protocol": None}, [1, 2, 3, 7]),
        ({"src_ip": "2001:db8::1%eth0", "dst_ip": "2001:db8::2", "protocol": "icmp"}, [6]),
        ({"protocol": "gre"}, [7]),
    ],
)
def test_tshark_picks_out_the_incident(tmp_path, changes, expected):
    (file := tmp_path / "test.pcap").write_bytes(b"".join(capture()))
    display = wireshark_filter(incident(**changes))
    command = ["tshark", "-n", "-r", file, "-Y", display, "-T", "fields", "-e", "frame.number"]
    numbers = subprocess.run(command, capture_output=True, check=True).stdout.split()
    assert list(map(int, numbers)) == expected


def test_a_few_servers_are_named():
    servers = {"dst_ip": None, "addresses": ("203.0.113.9", "203.0.113.10")}
    named = "(ip.addr == 203.0.113.10 || ip.addr == 203.0.113.9)"
    assert named in wireshark_filter(incident(**servers, destination_count=2))
    assert "||" not in wireshark_filter(incident(**servers, destination_count=3))


def test_no_text_from_a_log_enters_a_filter():
    display = wireshark_filter(hostile_incident("10.0.0.1 || tcp"))
    assert display == f"frame.time_epoch >= {NOON} && frame.time_epoch <= {NOON + 7_205}"
