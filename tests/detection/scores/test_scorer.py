"""A scan's scores are those of the method that the manual states, worked out the slow way."""

import numpy as np
import polars as pl
import pytest

from oddflow import scan
from oddflow.detection import tuning
from oddflow.detection.scores.scorer import Scorer
from oddflow.detection.space.axes import AXES, axis_names
from oddflow.detection.space.grid import positions
from oddflow.detection.space.placement import Traffic
from oddflow.engine.runners import open_runner
from oddflow.readers.logs.inputs import plan_inputs
from oddflow.synthetic.office import FILES, Office
from oddflow.synthetic.profiles import HOUR_S
from tests.detection.office import SERVER, TUESDAY, attacker, found

K, RANK = tuning.N_NEIGHBORS, tuning.DISTANCE_RANK


def excess(point, other):
    scored = [AXES[name].is_scored for name in axis_names()]
    return np.linalg.norm(np.maximum(point["at"] - other["at"], 0)[scored])


def votes(points):
    """List one entry for each vote, and for no traffic at all on either side."""
    nothing = np.zeros(len(AXES))
    inside = 12 * (np.array(axis_names()) == "from_inside")
    filling = [{"at": at, "owner": None} for at in (nothing, inside) for _ in range(K + 1)]
    return [dict(point) for point in points for _ in range(min(point["sources"], K))] + filling


def by_distance(point, others):
    others = [each for each in others if each is not point]
    others = [each for each in others if not point["owner"] or each["owner"] != point["owner"]]
    distances = np.sqrt(((np.array([each["at"] for each in others]) - point["at"]) ** 2).sum(1))
    return [(distances[n], others[n]) for n in np.argsort(distances)]


def nearest(point, others, count=K):
    ranked = by_distance(point, others)
    return [pair for pair in ranked if pair[0] <= ranked[min(count, len(ranked)) - 1][0]]


def mean_excess(point, reference):
    return np.mean([excess(point, other) for _, other in nearest(point, reference)])


def excess_over_hosts(point, points):
    query = point | {"owner": None}
    near = nearest(query, points, tuning.N_SUPPORT_POINTS)
    hosts = {}
    for _, other in sorted(near, key=lambda pair: (pair[0], excess(point, pair[1]))):
        for host in set(other["voters"]) - {point["src_ip"]}:
            hosts.setdefault(host, excess(point, other))
    filling = [excess(point, {"at": 0})] * tuning.N_SUPPORTING_HOSTS
    return round(np.mean([*hosts.values(), *filling][: tuning.N_SUPPORTING_HOSTS]), 6)


def ordinary(points):
    most = tuning.MAX_ORDINARY_EXCESS_SCORE
    core = [each for each in points if excess_over_hosts(each, points) <= most]
    reference, known = votes(core), set(map(id, core))
    wider = [each for each in points if id(each) in known or mean_excess(each, reference) <= most]
    reference = votes(wider)
    last = {id(each): mean_excess(each, reference) for each in points}
    lone = [each for each in points if each["sources"] == 1 and each["kind"] != "unusual"]
    serious = {(each["src_ip"], each["kind"]) for each in lone if last[id(each)] >= 4}
    return [
        each
        for each in wider
        if last[id(each)] <= tuning.USUAL_THRESHOLD_SCORE
        and not (each["sources"] == 1 and (each["src_ip"], each["kind"]) in serious)
    ]


def score(point, reference):
    own = by_distance(point, reference)[RANK - 1][0]
    near = [other for _, other in nearest(point, reference)]
    gaps = np.array([own - by_distance(other, reference)[RANK - 1][0] for other in near])
    signed_root = np.sqrt(np.mean(gaps**2)) * (-1 if gaps.mean() < 0 else 1)
    distance = mean_excess(point, reference)
    return max(0.8 * distance + 0.2 * min(signed_root, distance), 0)


@pytest.mark.parametrize("seed", [1, 2])
def test_scores_are_those_of_the_stated_method(seed):
    office = Office(n_workstations=4, n_devices=1, probes_per_hour=5, activity=0.15, seed=seed)
    beacon = attacker().beacon(SERVER, interval=50, seconds=3 * HOUR_S)
    flows = [
        office.flows(TUESDAY + 8 * HOUR_S, hours=4),
        beacon,
        attacker().port_scan(FILES, n_ports=40),
    ]
    with open_runner(None, None) as runner:
        _, table = Traffic.read(plan_inputs(flows), (), runner).placed(None, runner)
    points = [row | {"at": at} for row, at in zip(table.to_dicts(), positions(table), strict=True)]
    reference = votes(ordinary(points))
    expected = np.array([score(point, reference) for point in points])
    assert len(points) > 30
    assert Scorer(table, None, 0).scores() == pytest.approx(expected, abs=1e-9)
    # NNDV makes a difference here, so the test would notice its loss.
    assert np.abs(expected - [mean_excess(point, reference) for point in points]).max() > 0.1
    at_beacon = table.select(pl.col("dst_ip") == SERVER).to_series().to_numpy()
    assert found(beacon, scan(flows)).score == pytest.approx(expected[at_beacon][0], abs=0.006)
