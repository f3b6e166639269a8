import gzip
import json
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.errors import OddflowError
from oddflow.triage.indicators import lists
from oddflow.triage.indicators.entries import NOT_IN_LOGS, WITHDRAWN
from oddflow.triage.indicators.lists import RESERVED, parse_indicators, read_list, read_lists
from oddflow.triage.indicators.values import spelled_out

JA3 = "51c64c77e60f3980eea90869b68c58a8"


def values(found):
    return sorted(found.table.select(spelled_out()).to_series())


def labelled(found):
    return dict(found.table.select(spelled_out(), "label").rows())


@pytest.mark.parametrize(
    ("line", "type_", "spelled"),
    [
        ("203.0.113.9", "address", "203.0.113.9"),
        (' "203.000.113.009", ', "address", "203.0.113.9"),
        ("203.0.113.9:443", "address", "203.0.113.9:443"),
        ("203[.]0[.]113[.]9[:]443", "address", "203.0.113.9:443"),
        ("2001:DB8:0::1", "address", "2001:db8::1"),
        ("[2001:db8::1]:8443", "address", "[2001:db8::1]:8443"),
        ("203.0.113.0/24 ; SBL1", "range", "203.0.113.0/24"),
        ("203.0.113.0/255.255.255.0", "range", "203.0.113.0/255.255.255.0"),
        ("203.0.113.1 - 203.0.113.9", "range", "203.0.113.1-203.0.113.9"),
        ("2001:db8::/32", "range", "2001:db8::/32"),
        ("Evil.Example.", "domain", "evil.example"),
        ("*.evil.example", "domain", "evil.example"),
        ("||evil.example^", "domain", "evil.example"),
        ("evil(dot)example", "domain", "evil.example"),
        ("evil [.] example", "domain", "evil.example"),
        ("b\u00fccher.example", "domain", "xn--bcher-kva.example"),
        ("0.0.0.0\tevil.example # why", "domain", "evil.example"),
        ("hXXps[://]me:pw@Evil[.]example/A.php?key=1#top", "url", "evil.example/A.php"),
        ("http://user@evil.example:81", "url", "evil.example:81/"),
        ("http://203.0.113.9/24", "url", "203.0.113.9/24"),
        ("http://evil.example/a,b;c", "url", "evil.example/a,b;c"),
        ("evil.example/gate", "url", "evil.example/gate"),
        (JA3.upper(), "fingerprint", JA3),
        (":".join(["AB"] * 20), "fingerprint", "ab" * 20),
    ],
)
def test_a_value_has_one_spelling(line, type_, spelled):
    assert parse_indicators(line).table.select("type", spelled_out()).rows() == [(type_, spelled)]


@pytest.mark.parametrize(
    "line",
    ["203.0.113", "203.0.113.256", "203.0.113.0/33", "203.0.113.9:70000", "bob@evil.example",
     "com", "12:30:45", "http://", "203.0.113.9-203.0.113.1", "a" * 300 + ".example", "\x1b[2J"],
)  # fmt: skip
def test_a_line_that_cannot_be_read_is_counted_and_shown(line):
    found = parse_indicators(f"# A list\n\nevil.example\n{line}\n")
    assert values(found) == ["evil.example"]
    assert [(each.place, each.text) for each in found.unread] == [("line 4", line[:200])]
    assert "could not read 1 line: line 4" in found.summary()
    assert found.summary().isprintable()


def test_prose_gives_its_defanged_values_and_not_its_links_or_files():
    report = """Indicators:
    The loader (update.exe) calls 203.0.113[.]9, then hxxp://evil[.]example/a, as we said.
    Vendor.example was not affected, and see https://blog.example/post for more.
    - 198.51.100.1, 198.51.100.2
    C2: 198.51.100.3
    198.51.100.4 198.51.100.5 Cobalt Strike
    2024-03-01,bad.example,https://blog.example/post
    """
    found = parse_indicators(report)
    assert values(found) == [
        *(f"198.51.100.{n}" for n in range(1, 6)), "203.0.113.9", "bad.example", "evil.example/a",
    ]  # fmt: skip
    assert labelled(found)["198.51.100.4"] == "Cobalt Strike"
    assert [each.place for each in found.unread] == ["line 3"]


def test_a_hosts_file_lists_neither_its_sink_nor_its_own_names():
    found = parse_indicators(
        "127.0.0.1 localhost\n::1 ip6-localhost ip6-loopback\n255.255.255.255 broadcasthost\n"
        "127.0.0.1 localhost.localdomain\n0.0.0.0 a.example b.example\n127.0.0.1 c.example\n"
    )
    assert (values(found), found.unread) == (["a.example", "b.example", "c.example"], ())


def test_the_private_blocks_of_a_firewall_list_are_left_out():
    found = parse_indicators("10.0.0.0/8\n0.0.0.0/0\n224.0.0.0/3\n127.0.0.1\n10.9.0.0/24\n10.0.0.5")
    assert (values(found), found.left_out) == (["10.0.0.5", "10.9.0.0/24"], {RESERVED: 4})


BANNER = "####################\n# A feed, by someone #\n# Terms: https://feed.example/terms #\n#\n"
TABLES = {
    "zeek": (
        "#fields\tindicator\tindicator_type\tmeta.source\tmeta.desc\n"
        "203.0.113.0/24\tIntel::SUBNET\tours\t-\nshared.example\tIntel::URL\tours\ta \"kit\n"
        "command.com\tIntel::FILE_NAME\tours\t-\n",
        {"203.0.113.0/24": "ours", "shared.example/": 'a "kit'},
    ),
    "feodo": (
        BANNER + '"first_seen_utc","dst_ip","dst_port","c2_status","last_online","malware"\r\n'
        '"2024-01-01 10:00:00","203.0.113.9","8080","online","2024-02-01","QakBot"\r\n# END 1\r\n',
        {"203.0.113.9:8080": "QakBot"},
    ),
    "urlhaus": (
        BANNER + "# id,dateadded,url,url_status,last_online,threat,tags,urlhaus_link,reporter\n"
        '"1","2024-01-01","http://evil.example/a,b","online","","malware_download","elf,mips",'
        '"https://feed.example/url/1/","someone"\n',
        {"evil.example/a,b": "malware_download"},
    ),
    "threatfox": (
        BANNER + '# "first_seen_utc","ioc_id","ioc_value","ioc_type","malware_printable"\n'
        '"2024-01-01", "1", "203.0.113.9:443", "ip:port", "Sliver"\n'
        '"2024-01-01", "2", "evil.example", "domain", "None"\n'
        f'"2024-01-01", "3", "{JA3}", "md5_hash", "Sliver"\n',
        {"203.0.113.9:443": "Sliver", "evil.example": None},
    ),
    "sslbl": (
        BANNER + f"# ja3_md5,Firstseen,Lastseen,Listingreason\n{JA3},2017,2019,Dridex\n",
        {JA3: "Dridex"},
    ),
    "spreadsheet": (
        "Our list;;\n;;\nHost;URL;Notes\nshared.example;http://shared.example/a;one\n"
        'evil.example;;"two\nlines"\n',
        {"shared.example/a": "one", "evil.example": "two lines"},
    ),
    "a comment that is no header": (
        "# IP, domain and URL list\n203.0.113.9\nevil.example\n",
        {"203.0.113.9": None, "evil.example": None},
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_read_by_its_header(name):
    text, expected = TABLES[name]
    found = parse_indicators(text)
    assert (labelled(found), found.unread) == (expected, ())


def stix(pattern, **fields):
    return {"type": "indicator", "pattern_type": "stix", "pattern": pattern, **fields}


def test_stix_gives_the_values_of_which_any_one_is_enough():
    server = "network-traffic:dst_ref.value = '203.0.113.9'"
    objects = [
        {"type": "identity", "name": "Someone"},
        {"type": "ipv4-addr", "value": "198.51.100.200"},
        stix("[ipv4-addr:value = '198.51.100.0/24'] OR [url:value = 'http://a.example/it\\'s']"),
        stix(
            "[domain-name:value IN ('b.example', 'c.example')]", valid_until="2999-01-01T00:00:00Z"
        ),
        stix(f"[{server} AND network-traffic:dst_port = 443]"),
        stix("[domain-name:value = 'old.example']", valid_until="2001-01-01T00:00:00Z"),
        stix("[domain-name:value = 'revoked.example']", revoked=True),
        stix(f"[file:hashes.'MD5' = '{JA3}']"),
        stix("[domain-name:value = 'd.example' AND ipv4-addr:value = '198.51.100.7']"),
        stix("[domain-name:value NOT = 'e.example']"),
        stix(None),
    ]
    found = parse_indicators(json.dumps({"type": "bundle", "objects": objects}, indent=1))
    assert values(found) == [
        "198.51.100.0/24", "203.0.113.9:443", "a.example/it's", "b.example", "c.example",
    ]  # fmt: skip
    assert (found.left_out, found.unread_count) == ({WITHDRAWN: 2, NOT_IN_LOGS: 1}, 3)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("url:value = 'a.example'", ["a.example/"]),
        ("N:src_ref.type = 'ipv4-addr' AND N:src_ref.value = '203.0.113.9'", ["203.0.113.9"]),
        ("N:dst_port = 443 AND (N:dst_ref.value = '203.0.113.9/32')", ["203.0.113.9:443"]),
        ("domain-name:value = 'a.example' AND N:dst_port = '8443'", ["a.example:8443"]),
        (
            "domain-name:value = 'a.example' AND "
            "domain-name:resolves_to_refs[*].value = '203.0.113.9'",
            ["203.0.113.9", "a.example"],
        ),
        ("N:src_ref.value = '10.0.0.1' AND N:dst_ref.value = '203.0.113.9'", []),
    ],
)
def test_stix_as_platforms_export_it(pattern, expected):
    indicator = stix(f"[{pattern.replace('N:', 'network-traffic:')}]")
    assert values(parse_indicators(json.dumps({"objects": [indicator]}))) == expected


@pytest.mark.parametrize(
    "text",
    [
        '["203.0.113.9:443", "a.example"]',
        '{"ips": ["203.0.113.9:443"], "domains": ["a.example"], "references": ["blog.example"]}',
        '{"1": [{"ioc_value": "203.0.113.9:443", "reference": "blog.example"}],'
        ' "2": [{"ioc_value": "a.example", "tags": ["x.y"], "malware": null}]}',
        '{"url": "https://feed.example/",'
        ' "data": [{"ip_address": "203.0.113.9", "port": 443}, {"hostname": "a.example"}]}',
        '{"type": "ip-dst|port", "value": "203.0.113.9|443", "to_ids": true}\n'
        '{"type": "domain", "value": "a.example", "to_ids": true}\n',
        "203.0.113.9:443\tIntel::ADDR\tfeed.example\na.example\tIntel::DOMAIN\n"
        "run.exe\tIntel::FILE_NAME\tfeed.example\n",
        "#fields\tindicator\tindicator_type\tmeta.source\n203.0.113.9:443\tIntel::ADDR\n"
        "a.example\tIntel::DOMAIN\tfeed\tT\thttps://blog.example\n",
        "#fields\tindicator\tindicator_type\n203.0.113.9:443;Intel::ADDR\na.example;Intel::DOMAIN\n",
        "```text\n| 203.0.113.9:443 | C2 |\n|---|:--|\n| a.example | C2 |\n```\n",
    ],
)
def test_other_feeds_give_their_values_and_no_more(text):
    found = parse_indicators(text)
    assert (values(found), found.unread) == (["203.0.113.9:443", "a.example"], ())


def test_misp_honours_its_flags_and_splits_its_pairs():
    def attribute(type_, value, **fields):
        return {"type": type_, "value": value, "to_ids": True, **fields}

    attributes = [
        attribute("ip-dst|port", "2001:db8::1|443", comment="C2"),
        attribute("domain|ip", "evil.example|203.0.113.9"),
        attribute("domain", "context.example", to_ids=False),
        attribute("domain", "deleted.example", deleted="1"),
        attribute("link", "https://blog.example/post"),
    ]
    objects = [
        {"Attribute": [attribute("hostname", "inner.example")]},
        {"deleted": True, "Attribute": [attribute("hostname", "gone.example")]},
    ]
    event = {"Event": {"info": "Campaign", "Attribute": attributes, "Object": objects}}
    for document in (event, [event], {"response": [event]}):
        found = parse_indicators(json.dumps(document))
        names = dict.fromkeys(["evil.example", "203.0.113.9", "inner.example"], "Campaign")
        assert labelled(found) == {"[2001:db8::1]:443": "C2", **names}
        assert found.left_out == {WITHDRAWN: 2, NOT_IN_LOGS: 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"hello there\n", "no indicator in it: line 1 is 'hello there'"),
        (b'{"objects": [', "not valid"),
        (b'{"hosts": []}', "neither STIX"),
        (b"#separator \\x09\n#fields\tts\tuid\tid.orig_h\n1\tC\t10.0.0.1\n", "a Zeek log"),
        (b"#fields\tts\tuid\thost\n1\tC\ta.example\n", "a Zeek log"),
        (b'{"ts": 1, "id.orig_h": "10.0.0.1", "host": "a.example"}', "is a log"),
        (gzip.compress(b"evil.example\n" * 99, mtime=0)[:-9], "cut short"),
    ],
)
def test_a_file_that_is_no_list_is_refused(tmp_path, content, message):
    (path := tmp_path / "list").write_bytes(content)
    with pytest.raises(OddflowError, match=f"list: .*{message}"):
        read_list(path)


def test_limits_and_links_are_refused(monkeypatch):
    monkeypatch.setattr(lists, "MOST_LINES", 2)
    with pytest.raises(OddflowError, match="over the limit"):
        parse_indicators("a.example\n" * 3)
    with pytest.raises(OddflowError, match="nothing is downloaded"):
        read_list("https://feed.example/list.txt")


def test_each_file_is_accounted_for(tmp_path, caplog):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"\xef\xbb\xbfevil.example\r\n???\r\n"))
    (tmp_path / "b").write_text("# Nothing today\n")
    with caplog.at_level(logging.WARNING, "oddflow"):
        read_lists([tmp_path / "a.gz", tmp_path / "b"])
    assert caplog.messages == [
        "a.gz: 1 indicator; could not read 1 line: line 2 ('???').",
        "b: 0 indicators.",
    ]


PIECES = [
    "evil.example", "203.0.113.9", "2001:db8::1", "http://", "[.]", "/24", ":443", "/a?b", "ip",
    "url", "type", "#fields", "\u00fc", *"\n\n\t ,;|#\"-.:/@[]%\r",
]  # fmt: skip


@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join))
def test_what_is_read_from_any_text_reads_back_the_same(text):
    try:
        spelled = values(parse_indicators(text))
    except OddflowError:
        return
    hosts = [each for each in spelled if "/" not in each]
    assert values(parse_indicators("\n".join(hosts))) == hosts


def test_a_range_may_stand_in_two_columns():
    found = parse_indicators("203.0.113.0\t203.0.113.255\t24\tscanners\n192.0.2.1 192.0.2.255\n")
    assert sorted(found.table["type"]) == ["address", "address", "range"]
