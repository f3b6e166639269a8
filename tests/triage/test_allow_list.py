import ipaddress
from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oddflow.errors import OddflowError
from oddflow.jobs.scan import scan
from oddflow.triage.allow_list import AllowList
from tests.network import ALICE, SERVER, beacon, day, incident_of, port_scan, together

CONVERSATIONS = pl.DataFrame(
    [
        ("10.0.0.1", "192.0.2.1", "tcp", 443, "beacon"),
        ("10.0.0.2", "192.0.2.200", "udp", 53, "beacon"),
        ("10.0.1.1", "10.0.0.1", "tcp", 8080, "sweep"),
        ("fd00::1", "2001:db8::a", "icmp", None, "flood"),
    ],
    ["src_ip", "dst_ip", "protocol", "dst_port", "kind"],
    orient="row",
).with_columns(score=5.0, dst_name=pl.lit(None, pl.String), hidden_by=pl.lit(None, pl.String))


def hidden(tmp_path, text):
    (tmp_path / "allow.txt").write_bytes(text.encode())
    table = AllowList.read(tmp_path / "allow.txt").apply(CONVERSATIONS)
    return table["hidden_by"].is_not_null().arg_true().to_list()


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("", []),
        ("# nothing yet\n\n", []),
        ("10.0.0.1", [0, 2]),
        ("from 10.0.0.0/24  # the servers", [0, 1]),
        ("to 192.0.2.0/25, 10.0.0.1", [0, 2]),
        ("host 2001:DB8::/32", [3]),
        ("to 2001:db8::a", [3]),
        ("port 53/tcp", []),
        ("port 53/udp, 8000-8100", [1, 2]),
        ("kind beacon port 443", [0]),
        ("sweep\nprotocol icmp", [2, 3]),
        ("from 10.0.0.1 to 192.0.2.200\nfrom 10.0.0.2 to 192.0.2.1", []),
        ("from 10.0.0.1 kind beacon\nfrom 10.0.1.1 kind beacon", [0]),
        ("\ufeffFROM 10.0.0.2, Port: 53, KIND=Beacon\r\n", [1]),
        ("src=10.0.0.1;dst=192.0.2.1;expires=2999-01-01", [0]),
        ("kind beacon until 2001-01-01", []),
    ],
)
def test_rules_hide_what_they_say(tmp_path, text, rows):
    assert hidden(tmp_path, text) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("from 10.0.0.300", "not an address"),
        ("from 10.0.0.1/8", "one host or its whole network"),
        ("10.0.0.1 192.0.2.1", "pair of hosts"),
        ("10.0.0.1,192.0.2.1", "say what the addresses are"),
        ("port 70000", "not a port"),
        ("kind bacon", "not a kind"),
        ("form 10.0.0.1", "Did you mean 'from'"),
        ("10.0.0.1 our scanner", "Put # before a comment"),
        ("kind sweep until 01/02/2030", "not a date"),
        ("until 2999-01-01", "nothing to allow"),
        ("port", "needs a value"),
    ],
)
def test_a_doubtful_rule_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(OddflowError, match=f"allow.txt line 2: .*{message}"):
        hidden(tmp_path, f"# first\n{text}")


def test_a_rule_holds_through_its_last_day(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("oddflow.triage.allow_list.today", lambda: date(2030, 1, 31))
    assert hidden(tmp_path, "sweep until 2030-01-31\nflood until 2030-01-30") == [2]
    assert "line 2: the rule expired on 2030-01-30" in caplog.text


NETWORKS = st.sampled_from(["10.0.0.1", "10.0.0.0/24", "10.0.0.0/8", "192.0.2.128/25", "fd00::/8"])
RULE = st.fixed_dictionaries(
    {}, optional={"from": NETWORKS, "to": NETWORKS, "port": st.sampled_from([53, 443])}
).filter(bool)


@given(rules=st.lists(RULE, max_size=5))
def test_joining_rules_matches_trying_each_in_turn(tmp_path_factory, rules):
    def fits(rule, row):
        ends = {"from": row["src_ip"], "to": row["dst_ip"]}
        return rule.get("port", row["dst_port"]) == row["dst_port"] and all(
            ipaddress.ip_address(address) in ipaddress.ip_network(rule[name])
            for name, address in ends.items()
            if name in rule
        )

    text = "\n".join(" ".join(f"{name} {value}" for name, value in r.items()) for r in rules)
    rows = enumerate(CONVERSATIONS.iter_rows(named=True))
    expected = [number for number, row in rows if any(fits(rule, row) for rule in rules)]
    assert hidden(tmp_path_factory.getbasetemp(), text) == expected


def test_a_scan_counts_what_the_list_hides_and_needs_no_model(tmp_path):
    (tmp_path / "allow.txt").write_text(f"from {ALICE} to {SERVER} kind beacon")
    today = together(day(1), beacon(), port_scan(ALICE))
    result = scan(today, baseline=day(0), allow=tmp_path / "allow.txt")
    assert not incident_of(result, beacon())
    assert incident_of(result, port_scan(ALICE))
    assert result.hidden == {"the allow list": 1}
