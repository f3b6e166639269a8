import polars as pl

from benchmarks.planted.networks import load
from benchmarks.planted.trials import report, trials


def test_an_attack_is_found_by_an_incident_made_mostly_of_its_flows():
    ordinary = load("small office", "baseline", 0).log["flow_id"].to_list()

    def oracle(log, baseline, local):
        assert baseline["start"].max() < log["start"].min()
        planted = log.filter(~pl.col("flow_id").is_in(ordinary))["flow_id"][:2].to_list()
        half_right = [("unusual", ordinary[:2] + planted)] * 3
        return [*half_right, ("beacon", ordinary[:1] + planted)]

    quiet, *attacks = rows = list(trials("small office", "baseline", 0, oracle, ["beacon"]))
    assert quiet["incidents"] == 4
    assert [row["rank"] for row in attacks] == [4] * 5
    cases, top_3, top_10, _ = report(pl.DataFrame(rows)).splitlines()[-1].split()
    assert (cases, top_3, top_10) == ("5", "0", "100")
