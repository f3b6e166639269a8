"""Small logs for the detection tests."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from oddflow.synthetic.attacks import Attacker
from oddflow.synthetic.example import example
from oddflow.synthetic.malware import Malware
from oddflow.synthetic.office import MONDAY, Office
from oddflow.synthetic.profiles import DAY_S, HOUR_S

OFFICE = Office(n_workstations=12, n_devices=2, probes_per_hour=30, activity=0.5)
TUESDAY = MONDAY + DAY_S
VICTIM, OTHER = OFFICE.workstations[[2, 5]].tolist()
SERVER = "203.0.113.66"


@cache
def days():
    """An ordinary Monday and Tuesday."""
    flows = OFFICE.flows(MONDAY, hours=48)
    on_monday = pl.col("start").dt.epoch("s") < TUESDAY
    return flows.filter(on_monday), flows.filter(~on_monday)


def attacker(address=VICTIM, *, hour=9.0, day=TUESDAY):
    rng = np.random.default_rng([int(day + 60 * hour), *address.encode()])
    return Attacker(address, day + hour * HOUR_S, rng)


def tuesday_with(*attacks):
    return pl.concat([days()[1], *attacks], how="vertical_relaxed")


def incidents_of(attack, result):
    """Give the rank and incident wherever most sample flows are the attack's."""
    planted = set(attack["flow_id"])
    return [
        (rank, incident)
        for rank, incident in enumerate(result, 1)
        if 2 * len(planted.intersection(incident.flow_ids)) > len(incident.flow_ids)
    ]


def without_files(result):
    """Give a result that can be compared with that of the same flows in other files."""
    baseline = result.baseline and replace(result.baseline, files=())
    return replace(result, logs=replace(result.logs, files=()), baseline=baseline)


@cache
def demo():
    return example()


def demo_with(*more):
    return pl.concat([demo().today, *more], how="vertical_relaxed")


def found(attack, result):
    """Give the worst incident that is mostly this attack, or None."""
    return next((incident for _, incident in incidents_of(attack, result)), None)


@cache
def named_days():
    """The same Monday and Tuesday, with look-ups, handshakes, requests and leases."""
    records, on_monday = OFFICE.records(MONDAY, hours=48), pl.col("start").dt.epoch("s") < TUESDAY
    return tuple(
        records.map(lambda table, rows=rows: table.filter(rows)) for rows in (on_monday, ~on_monday)
    )


def malware(address, *, hour=9.0):
    host = attacker(address, hour=hour)
    return Malware(host.address, host.start, host.rng)
