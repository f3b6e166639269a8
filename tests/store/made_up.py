"""Stores made-up incidents, without scanning."""

from dataclasses import replace
from datetime import timedelta

from oddflow.detection.results import Coverage, ScanResult
from oddflow.store.findings import save_result
from tests.report.incidents import incident

MIDNIGHT = incident().start.replace(hour=0, minute=0, second=0, microsecond=0)


def on_day(day, id_, hours=(9, 10), **fields):
    start, end = (MIDNIGHT + timedelta(day, hours=hour) for hour in hours)
    return replace(incident(id=id_), start=start, end=end, **fields)


def store(workspace, day, *incidents, days=1, marks=(), lapse=None, **fields):
    """Store a scan of the `days` up to the end of `day`."""
    logs = Coverage(
        start=MIDNIGHT + timedelta(day + 1 - days), end=MIDNIGHT + timedelta(day + 0.999)
    )
    usual = {"threshold": 2.0, "above_threshold": len(incidents), "baseline": None}
    result = ScanResult(
        incidents=incidents, logs=logs, timeline=incident().timeline, **usual | fields
    )
    with workspace.database.transaction() as connection:
        return save_result(connection, result, marks, lapse)
