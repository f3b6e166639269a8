"""Ways to drive a watch one step at a time."""

from datetime import timedelta

import polars as pl

from oddflow.detection.results import Incident
from oddflow.readers.logs.inputs import SplitReader, plan_inputs
from oddflow.readers.records import Records
from oddflow.watch.detector import ReloadingDetector
from oddflow.watch.opening import open_watch
from oddflow.watch.window import Window
from tests.network import rows
from tests.readers.follow.test_files import append


def watch_of(log, model, *, hours=24, most_flows=1_000_000, allow=None, **options):
    window = Window(timedelta(hours=hours), most_flows)
    return open_watch(str(log), ReloadingDetector(model, allow=allow), window, **options)


def feed(watch, log, flows=None):
    """Append flows, and give the alerts on incidents that follow."""
    if flows is not None:
        append(log, rows(flows))
    news = []
    watch.step(incidents_into(news))
    return news


def incidents_into(found):
    return lambda news: found.extend(each for each in news if isinstance(each, Incident))


def records(flows):
    return Records.concat(SplitReader(plan_inputs(flows)[0]))


def later(flows, **time):
    return flows.with_columns(pl.col("start") + timedelta(**time))
