"""Detection does not depend on which sensor wrote the log or the baseline."""

import pytest

from benchmarks.readers.log_writers import WRITERS
from oddflow import scan
from oddflow.synthetic.example import example


@pytest.fixture(scope="module")
def days():
    return example()


@pytest.mark.parametrize("name", ["suricata", "nfdump_new", "aws", "argus"])
def test_another_sensors_log_against_a_zeek_baseline(name, days, saved):
    incidents = scan(saved(WRITERS[name](days.today)), baseline=days.baseline).incidents
    shown = {(flow.src_ip, flow.dst_ip) for incident in incidents[:10] for flow in incident.flows}
    for description, attack in days.attacks.items():
        assert shown & set(attack.select("src_ip", "dst_ip").rows()), description
    assert len(incidents) <= 2 * len(scan(days.today, baseline=days.baseline).incidents)
