import ipaddress
import random

import polars as pl
import pytest

from oddflow.readers.records import HANDSHAKE, LOOKUP, REQUEST
from oddflow.triage.indicators.index import Indicators
from oddflow.triage.indicators.lists import parse_indicators
from oddflow.triage.indicators.sightings import find_sightings
from tests.records import records, row

JA3 = "51c64c77e60f3980eea90869b68c58a8"


def listed(text):
    return Indicators.of([parse_indicators(text)])


def sightings(text, *rows):
    return find_sightings(records(*rows).scan, listed(text))


def request(host, path, **fields):
    return row(REQUEST, **{"host": host, "path": path, "status": 200, "dst_port": 80} | fields)


CHAIN = row(LOOKUP, query="www.site.example", answers=["Edge.Evil.example.", "198.51.100.7"])


@pytest.mark.parametrize(
    ("text", "record", "field"),
    [
        ("203.0.113.9", row(), "destination"),
        ("203.0.113.9:443", row(), "destination"),
        ("203.0.113.9:80", row(), None),
        ("203.0.113.9", row(src_ip="203.0.113.9", dst_ip="10.0.0.1"), "source"),
        ("203.0.113.9", row(HANDSHAKE), "server"),
        ("evil.example", row(dst_name="a.b.evil.example"), "name"),
        ("evil.example", row(dst_name="notevil.example"), None),
        ("evil.example", row(dst_name="evil.example.org"), None),
        ("a.evil.example", row(dst_name="evil.example"), None),
        ("evil.example:8443", row(LOOKUP, query="evil.example"), "look-up"),
        ("evil.example", CHAIN, "answer"),
        ("198.51.100.0/24", CHAIN, "answer"),
        ("198.51.100.7:8080", CHAIN, None),
        (JA3, row(HANDSHAKE, fingerprint=JA3), "fingerprint"),
        ("ab" * 20, row(HANDSHAKE, certificate=":".join(["AB"] * 20)), "certificate"),
        ("http://evil.example/a%20b?id=1", request("evil.example", "/a b"), "request"),
        ("http://evil.example/a", request("evil.example", "/b"), None),
        ("http://evil.example/", request("evil.example", "/b"), "request"),
        ("http://evil.example/a", request("www.evil.example", "/a"), None),
        ("evil.example:443", request("evil.example", None, proxied=True, host_port=443), "request"),
        ("https://github.com/x/y.exe", request("github.com", "/x/y.exe"), "request"),
        ("https://github.com/x/y.exe", row(dst_name="github.com"), None),
        ("https://github.com/", row(LOOKUP, query="github.com"), None),
        ("https://drive.google.com/uc?id=1", request("drive.google.com", "/uc"), None),
    ],
)
def test_what_an_indicator_matches(text, record, field):
    assert sightings(text, record)["field"].to_list() == [field] * bool(field)


def test_the_host_of_a_url_counts_only_where_the_page_is_hidden():
    found = sightings(
        "http://evil.example/a",
        row(src_ip="10.0.0.1", dst_name="evil.example"),
        row(src_ip="10.0.0.2", dst_name="evil.example"),
        request("evil.example", "/b", src_ip="10.0.0.2"),
    )
    assert found.select("src_ip", "host_only").rows() == [("10.0.0.1", True)]


def test_contacts_are_counted_and_told_from_failures():
    found = sightings(
        "203.0.113.9 # C2", row(second=9), row(state="S0"), row(src_ip="10.0.0.2", state="REJ")
    )
    assert found.select("src_ip", "count", "answered", "label").rows() == [
        ("10.0.0.1", 2, True, "C2"),
        ("10.0.0.2", 1, False, "C2"),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_overlapping_ranges_hold_what_the_standard_library_says(seed):
    rng = random.Random(seed)

    def address():
        number = rng.randrange(1024)
        return rng.choice([f"198.51.{number >> 8}.{number & 255}", f"2001:db8::{number + 1:x}"])

    networks = [
        ipaddress.ip_network(address()).supernet(rng.randrange(9)) for _ in range(rng.randrange(20))
    ]
    addresses = {address() for _ in range(300)}
    found = listed("\n".join(map(str, networks))).about(pl.Series([*addresses, "no:address"]))
    pairs = found.select("seen", "value").rows()
    assert all(ipaddress.ip_address(seen) in ipaddress.ip_network(value) for seen, value in pairs)
    assert set(found["seen"]) == {
        each for each in addresses if any(ipaddress.ip_address(each) in n for n in networks)
    }


def test_a_ja3_is_found_once_with_or_without_a_ja4():
    ja3, ja4 = "ab" * 16, "t13d1516h2_0123456789ab_0123456789ab"
    logs = records(
        row(HANDSHAKE, fingerprint=ja4, ja3=ja3),
        row(HANDSHAKE, src_ip="10.0.0.2", fingerprint=ja3, ja3=ja3),
    )
    found = find_sightings(logs.scan, Indicators.of([parse_indicators(ja3)]))
    assert found.select("src_ip", "count").rows() == [("10.0.0.1", 1), ("10.0.0.2", 1)]
