"""A guard on real traffic. The benchmark has the figures."""

import pytest

from benchmarks.recorded import load_cases

KINDS = {
    "dnscat2": "dns-tunnel",
    "simda": "dga",
    "proxy-beacon": "beacon",
    "meterpreter-a": "suspicious-channel",
}


@pytest.mark.parametrize("name", KINDS)
def test_a_recorded_infection_and_its_host_come_first(name, public_data):
    cases = load_cases("alone", data=public_data / "recordings")
    case = next(case for case in cases if case.name == name)
    outcome = case.outcome(case.scan())
    assert (outcome.rank, outcome.incident.kind, outcome.host_first) == (1, KINDS[name], True)


def test_no_quiet_recording_has_a_serious_story(public_data):
    cases = [case for case in load_cases("alone", data=public_data / "recordings") if case.quiet]
    assert {story.severity for case in cases for story in case.scan().stories} == {"low", "medium"}
