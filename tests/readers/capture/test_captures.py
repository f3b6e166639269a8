"""A capture's packets are all counted, once, whatever wraps them."""

import gzip
import json
import random
import socket
import struct

import pytest

from oddflow import OddflowError, read_flows
from oddflow.readers.capture import files
from oddflow.readers.capture.meter import HEADER
from oddflow.readers.follow.cursors import Position
from oddflow.readers.follow.interface import Interface
from oddflow.readers.logs import captures, external_tools
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.logs.whole import read_logs, read_records
from oddflow.readers.records import FLOW, LOOKUP

pytest.importorskip("nfstream")
CLIENT, SERVER = ("10.0.0.9", 40000), ("10.0.0.1", 8080)
START = 1_705_300_000
COUNTS = "src_packets", "dst_packets", "src_bytes", "dst_bytes"


def ip(source, destination, protocol, body, *, number=0, fragment=0):
    addresses = socket.inet_aton(source) + socket.inet_aton(destination)
    header = struct.pack(">BBHHHBBH", 0x45, 0, 20 + len(body), number, fragment, 64, protocol, 0)
    return header + addresses + body


def tcp(source, destination, flags, data=b"", sequence=1):
    header = struct.pack(">HHIIBBHHH", source[1], destination[1], sequence, 1, 0x50, flags, 9, 0, 0)
    return ip(source[0], destination[0], 6, header + data)


def udp(source, destination, data):
    return ip(source[0], destination[0], 17, udp_body(source[1], destination[1], data))


def udp_body(source, destination, data):
    return struct.pack(">4H", source, destination, 8 + len(data), 0) + data


def ethernet(packet, tags=b""):
    return bytes(12) + tags + b"\x08\x00" + packet


def gre(header, packet):
    return ethernet(ip("10.9.9.1", "10.9.9.2", 47, header + ethernet(packet)))


def in_udp(port, header, packet):
    return ethernet(udp(("10.9.9.1", 50000), ("10.9.9.2", port), header + packet))


def pcap(timed_frames, link_type=1):
    records = (
        struct.pack("<4I", *divmod(START * 10**6 + int(time * 1e6), 10**6), *[len(each)] * 2) + each
        for time, each in timed_frames
    )
    return struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link_type) + b"".join(records)


def pcapng(link_types, placed_frames):
    """Write big-endian blocks, with times in nanoseconds."""

    def block(kind, body):
        size = struct.pack(">I", 12 + len(body) + -len(body) % 4)
        return struct.pack(">I", kind) + size + body + bytes(-len(body) % 4) + size

    blocks = [block(0x0A0D0D0A, struct.pack(">IHHq", 0x1A2B3C4D, 1, 0, -1))]
    blocks += [block(1, struct.pack(">HHIHHB", each, 0, 0, 9, 1, 9)) for each in link_types]
    for interface, time, frame in placed_frames:
        ticks = START * 10**9 + int(time * 1e9)
        blocks.append(
            block(6, struct.pack(">IQII", interface, ticks, len(frame), len(frame)) + frame)
        )
    return b"".join(blocks)


PACKETS = [
    (0, tcp(CLIENT, SERVER, 2)),
    (0, tcp(SERVER, CLIENT, 18)),
    (100, tcp(SERVER, CLIENT, 17)),
    (101, tcp(CLIENT, SERVER, 17)),
]
CAPTURE = pcap((time, ethernet(packet)) for time, packet in PACKETS)
THE_FLOW = [("10.0.0.9", 8080, 101.0, 80, 80, "SF")]
WIFI = b"\0\0\x08" + bytes(5) + b"\x88\1" + bytes(24) + b"\xaa\xaa\3\0\0\0\x08\0"
WRAPPINGS = {
    "Ethernet": (1, ethernet),
    "three VLAN tags": (1, lambda p: ethernet(p, b"\x88\xa8\0\1\x91\0\0\2\x81\0\0\3")),
    "MPLS": (1, lambda p: bytes(12) + b"\x88\x47\0\0\0\0\0\0\1\0" + p),
    "PPPoE": (1, lambda p: bytes(12) + b"\x88\x64" + bytes(6) + b"\0\x21" + p),
    "raw IP": (101, bytes),
    "loopback": (0, lambda p: b"\2\0\0\0" + p),
    "any": (113, lambda p: bytes(14) + b"\x08\0" + p),
    "any, second version": (276, lambda p: b"\x08\0" + bytes(18) + p),
    "Wi-Fi": (127, lambda p: WIFI + p),
    "VXLAN": (1, lambda p: in_udp(4789, b"\x08" + bytes(7), ethernet(p))),
    "Geneve": (1, lambda p: in_udp(6081, b"\1\0\x08\0" + bytes(8), p)),
    "ERSPAN I": (1, lambda p: gre(b"\0\0\x88\xbe", p)),
    "ERSPAN II": (1, lambda p: gre(b"\x10\0\x88\xbe" + bytes(12), p)),
    "ERSPAN III": (1, lambda p: gre(b"\x10\0\x22\xeb" + bytes(15) + b"\1" + bytes(8), p)),
}


def shown(flows):
    return flows.select("src_ip", "dst_port", "duration", "src_bytes", "dst_bytes", "state").rows()


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_connection_with_a_pause_is_one_flow_under_any_wrapping(saved, wrapping):
    link_type, wrap = WRAPPINGS[wrapping]
    capture = pcap(((time, wrap(packet)) for time, packet in PACKETS), link_type)
    found, report = read_logs(saved(gzip.compress(capture)))
    assert shown(found) == THE_FLOW
    assert report.complete


def test_a_packet_seen_on_every_interface_counts_once(saved):
    frames = [
        (interface, time + interface / 1e5, wrap(packet))
        for time, packet in PACKETS
        for interface, (_, wrap) in enumerate(WRAPPINGS.values())
    ]
    capture = pcapng([link_type for link_type, _ in WRAPPINGS.values()], frames)
    assert shown(read_flows(saved(capture))) == THE_FLOW


def test_a_packet_that_is_sent_again_counts_again(saved):
    found = read_flows(saved(pcap((n / 1000, ethernet(PACKETS[0][1])) for n in range(50))))
    assert found.select(COUNTS).rows() == [(50, 0, 2000, 0)]


def test_fragments_count_for_their_flow_and_icmp_keeps_its_type(saved):
    body, ends = udp_body(5000, 6000, bytes(3000)), (CLIENT[0], SERVER[0])
    packets = [
        ip(*ends, 17, body[1480:], number=7, fragment=185),
        ip(*ends, 17, body[:1480], number=7, fragment=0x2000),
        ip(*ends, 1, b"\x08" + bytes(7)),
        ip(*ends[::-1], 1, bytes(8)),
    ]
    found = read_flows(saved(pcap(enumerate(packets), 101)))
    assert found.select("src_port", "dst_port", *COUNTS).rows() == [
        (5000, 6000, 2, 0, 3048, 0),
        (8, 0, 1, 1, 28, 28),
    ]


def test_counts_equal_a_plain_sum_wherever_the_batches_end(saved, monkeypatch):
    rng, packets, sums = random.Random(0), [], {}
    for number in range(600):
        ends = [(CLIENT[0], 40000 + rng.randrange(5)), SERVER]
        port, side = ends[0][1], rng.randrange(2)
        packets.append((number / 50, tcp(ends[side], ends[1 - side], 16, sequence=number)))
        sums.setdefault(port, [0, 0])[side] += 40
    monkeypatch.setattr(files, "BATCH_BYTES", 5000)
    monkeypatch.setattr(captures, "MAX_WAITING_RECORDS", 0)
    found = read_flows(saved(pcap(packets, 101))).select("src_port", "src_bytes", "dst_bytes")
    assert {port: list(sizes) for port, *sizes in found.rows()} == sums


def test_a_capture_gives_names_and_every_look_up(saved):
    import dns.message
    import dns.rrset

    resolver, web, packets = ("10.0.0.53", 53), ("192.0.2.1", 80), []
    for name in ("A.example.org", "b.example.org"):
        question = dns.message.make_query(name, "A")
        answer = dns.message.make_response(question)
        answer.answer.append(dns.rrset.from_text(name + ".", 60, "IN", "A", "192.0.2.9"))
        packets += [
            udp(CLIENT, resolver, question.to_wire()),
            udp(resolver, CLIENT, answer.to_wire()),
        ]
    request = b"GET / HTTP/1.1\r\nHost: www.example.org\r\n\r\n"
    packets += [tcp(CLIENT, web, 2), tcp(web, CLIENT, 18), tcp(CLIENT, web, 24, request, 2)]
    tagged = [ethernet(packet, b"\x88\xa8\0\1") for packet in packets]
    records, _ = read_records(saved(pcap(enumerate(tagged))))
    named = records[FLOW].select("service", "dst_name").rows()
    assert sorted(named) == [("dns", None), ("http", "www.example.org")]
    assert sorted(records[LOOKUP].select("src_ip", "query", "rcode", "answers").rows()) == [
        (CLIENT[0], name, "NOERROR", ["192.0.2.9"]) for name in ("a.example.org", "b.example.org")
    ]


def test_a_cut_capture_is_never_complete(saved):
    assert not read_logs(saved(CAPTURE[:-9]))[1].complete


def test_packets_that_cannot_be_read_are_counted(saved):
    frames = [(0, time, packet) for time, packet in PACKETS] + [(1, 102, bytes(60))]
    found, report = read_logs(saved(pcapng([101, 147], frames)))
    assert (shown(found), report.bad_rows) == (THE_FLOW, 1)
    with pytest.raises(OddflowError, match="link type is 147"):
        read_flows(saved(pcap(PACKETS, 147)))


def test_a_mangled_capture_gives_flows_or_a_plain_error(saved, monkeypatch):
    monkeypatch.setattr(captures, "OPENING_PACKETS", 0)  # Spares starting the meter.
    rng = random.Random(0)
    question = udp(CLIENT, (SERVER[0], 53), b"\0\1\1\0\0\1" + bytes(6) + b"\1a\0\0\1\0\1")
    frames = [
        (interface, 0, wrap(packet))
        for packet in (PACKETS[0][1], question)
        for interface, (_, wrap) in enumerate(WRAPPINGS.values())
    ]
    whole, outcomes = pcapng([link_type for link_type, _ in WRAPPINGS.values()], frames), []
    for _ in range(25):
        mangled = bytearray(whole)
        for _ in range(rng.choice([1, 30])):
            mangled[rng.randrange(4, len(whole))] = rng.randrange(256)
        try:
            outcomes.append(len(read_flows(saved(bytes(mangled)))))
        except OddflowError:
            outcomes.append(0)
    assert max(outcomes) >= 2


def test_a_watch_says_that_it_cannot_see_into_a_mirror(saved, monkeypatch, caplog):
    mirror = saved(pcap((time, WRAPPINGS["VXLAN"][1](packet)) for time, packet in PACKETS))
    meter = external_tools.for_packets(mirror)
    monkeypatch.setattr(external_tools, "for_packets", lambda name: meter)
    source = Interface("mirror0", ReadOptions(), Position())
    while not source.ended:
        source.read(1)
    assert caplog.text.count("mirror0 carries VXLAN") == 1


def test_a_watch_says_what_packets_it_lost(saved, monkeypatch, caplog):
    counts = {"flows_expired": 0, "packets_processed": 9, "packets_ignored": 900}
    tally = json.dumps(counts | {"packets_dropped_filtered_by_kernel": 7})
    row = "1705300000,1705300001,10.0.0.9,40000,10.0.0.1,80,6,,,1,60,2"
    printed = saved(f"{HEADER}\n{tally}\n{tally}{row}\n\n")
    meter = external_tools.Converter("the meter", ["cat", str(printed)])
    monkeypatch.setattr(external_tools, "for_packets", lambda name: meter)
    source = Interface("trunk0", ReadOptions(), Position())
    assert (len(source.read(1)), source.bad_rows) == (1, 7)
    assert caplog.text.count("Most packets on trunk0 cannot be read") == 1


def test_what_is_not_installed_is_named(saved, monkeypatch):
    monkeypatch.setattr(external_tools, "find_spec", lambda name: None)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(OddflowError, match=r"pip install 'oddflow\[pcap\]'"):
        read_flows(saved(CAPTURE))
    with pytest.raises(OddflowError, match="Install nfdump"):
        read_flows(saved(b"\x0c\xa5\x02\x00"))
