"""No wrong clock, and no gap, costs a watch a flow or an alert."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from oddflow.readers.records import FLOW, LOOKUP, Records
from oddflow.units import HOUR_US
from oddflow.watch.window import Window
from tests.network import beacon, day, incident_of, port_scan, together
from tests.watch.watching import feed, later, records, watch_of


def parts(flows, count):
    return list(flows.iter_slices(len(flows) // count + 1))


@pytest.mark.parametrize("hours", [48, -48, 20])
def test_a_sensor_with_a_wrong_clock_leaves_the_others_flows_alone(hours):
    healthy = records(day(1)[::3])[FLOW]
    wrong = later(records(day(1))[FLOW], hours=hours).with_columns(src_ip=pl.lit("10.9.9.9"))
    window = Window(timedelta(hours=24), 10**6)
    for part in [
        each for pair in zip(parts(healthy, 12), parts(wrong, 12), strict=True) for each in pair
    ]:
        first = window.arrived
        window.add(Records({FLOW: part}))
        seen = window.around(first)[FLOW]
        window.expire()
        own = window.records[FLOW].filter(pl.col("src_ip").is_in(part["src_ip"].implode()))
        assert own["serial"].is_in(seen["serial"].implode()).all()
    assert len(window.records) == len(healthy) + len(wrong)


def test_a_row_from_2099_blinds_nothing_then_or_days_later(log, model):
    stray = later(day(1).head(1), days=27_000)
    with watch_of(log, model) as watch:
        feed(watch, log, stray)
        assert incident_of(feed(watch, log, together(day(1), port_scan())), port_scan())
    with watch_of(log, model) as watch:
        today = later(together(day(1), beacon()), days=3)
        news = [each for part in parts(today, 3) for each in feed(watch, log, part)]
        assert incident_of(news, beacon())
        assert watch.window.records[FLOW]["start"].max() == today["start"].max()


def test_attacks_that_return_after_a_weeks_gap_are_reported_again(log, model):
    today = together(day(1), beacon(), port_scan())
    with watch_of(log, model) as watch:
        first, again = feed(watch, log, today), feed(watch, log, later(today, days=8))
    for attack in (beacon(), port_scan()):
        before, after = incident_of(first, attack), incident_of(again, attack)
        assert (after.id, after.flow_count) == (before.id, before.flow_count)
        assert (before.history.state, after.history.state) == ("new", "returned")
        assert after.history.last_seen == before.end


@pytest.mark.parametrize("seed", range(5))
def test_every_record_is_judged_and_the_window_stays_bounded_in_any_order(seed):
    rng, window = np.random.default_rng(seed), Window(timedelta(hours=24), 600)
    flows = records(day(1).head(200))[FLOW]
    for hour in range(0, 80, 4):
        offsets = rng.choice([0, 0, 0, -5, 48, int(rng.integers(-(10**5), 10**5))], len(flows))
        start = pl.Series((480_000 + hour + offsets) * HOUR_US).cast(flows.schema["start"])
        batch = flows.with_columns(start=start)
        lookups = pl.concat(
            [LOOKUP.schema.to_frame(), batch.select("start", "src_ip", "dst_ip")],
            how="diagonal",
        )
        first = window.arrived
        window.add(Records({FLOW: batch, LOOKUP: lookups}))
        seen = {n for _, t in window.around(first).items() for n in t["serial"]}
        assert seen >= set(range(first, window.arrived))
        window.trim()
        assert 0 < len(window.records[FLOW]) <= len(window.records) <= 900
