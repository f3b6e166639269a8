"""The benchmark of recorded infections, on two made-up recordings."""

import tempfile
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from benchmarks.recorded import figures, load_cases
from benchmarks.recorded.beacon_formula import beacon_scores, findings
from benchmarks.recorded.site import INFECTION_START, NOON
from benchmarks.recorded.zeek_tables import SRC, read_logs
from oddflow.synthetic.malware import Malware
from oddflow.synthetic.office import MONDAY, Office
from oddflow.synthetic.zeek import write_zeek_logs

CATALOGUE = """
site.victims = [["office", "10.1.0.22"]]
recordings.office = {what = "Ordinary traffic", site = true}
recordings.pipe = {what = "DNS tunnel, fast", infected = ["10.1.0.20"], domains = ["t.example"]}
"""


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    data, office = tmp_path_factory.mktemp("data"), Office(n_workstations=3, probes_per_hour=0)
    (data / "catalogue.toml").write_text(CATALOGUE)
    tunnel = Malware("10.1.0.20", MONDAY + 600, np.random.default_rng(0)).dns_tunnel("t.example")
    write_zeek_logs(data / "office", office.records(MONDAY, hours=20))
    write_zeek_logs(data / "pipe", tunnel, office.records(MONDAY, hours=1), json=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(data))
        return {(case.mode, case.name): case for case in load_cases(data=data)}


def incident(*uids, severity="high"):
    flows = [SimpleNamespace(flow_id=uid) for uid in uids]
    return SimpleNamespace(flows=flows, severity=severity, direction="outbound")


def test_an_infection_moves_to_a_host_of_the_site_and_uses_its_resolver(cases):
    case = cases["baseline", "pipe"]
    lookups = read_logs(*case.logs)["dns"].filter(pl.col("uid").is_in(case.attack_uids))
    assert case.family == "DNS tunnel"
    assert "10.1.0.22" in case.infected
    assert set(lookups.filter(pl.col(SRC) == "10.1.0.22")["id.resp_h"]) == {"10.1.0.10"}
    assert lookups["ts"].min() == pytest.approx(INFECTION_START, abs=1e-3)
    assert read_logs(*case.baseline)["conn"]["ts"].max() < NOON
    assert case.attack_uids.isdisjoint(read_logs(*case.control_logs)["conn"]["uid"])


def test_figures_count_the_first_incident_that_is_mostly_true(cases):
    case, quiet = cases["site", "pipe"], cases["site", "nothing added"]
    one, two, *_ = case.attack_uids
    second = case.outcome([incident(one, "other"), incident(one, two, "other", severity="low")])
    found = figures([second, case.outcome([]), quiet.outcome([incident(one)])])
    assert (found["top 1"], found["top 3"], found["medium or worse"]) == (0, 0.5, 0)
    assert (found["cases"], found["quiet high"], found["quiet low"]) == (2, 1, 0)


def test_the_formula_finds_a_tunnel_by_its_number_of_names(cases):
    case = cases["alone", "pipe"]
    outcome = case.outcome(findings(case))
    assert (outcome.rank, outcome.incident.kind) == (1, "dns-tunnel")


@pytest.mark.parametrize(("hours", "expected"), [(24, 1), (4, 0.5)])
def test_the_formula_halves_a_perfect_beacon_that_is_short(hours, expected):
    beats = {"src_ip": "a", "target": "b", "src_bytes": 500, "time": range(0, hours * 3_600, 60)}
    assert beacon_scores(pl.DataFrame(beats), 0, 86_399)["beacon"].item() == pytest.approx(expected)
