"""Stores all that one scan, or one round of a watch, has found."""

import sqlite3
from collections.abc import Iterable
from dataclasses import replace

from oddflow.detection.results import ScanResult
from oddflow.store.database import set_setting
from oddflow.store.history import Period, close_scan
from oddflow.store.incidents import load_incidents, save_incidents
from oddflow.store.stories import drop_untold, save_stories
from oddflow.triage.cases import Mark


def save_result(
    connection: sqlite3.Connection,
    result: ScanResult,
    marks: Iterable[Mark],
    lapse: int | None = None,
) -> ScanResult:
    """Give the result back with its history. `marks` are those that were applied in finding it.

    A watch gives its window's length, in microseconds, as the `lapse` that ends an episode.
    """
    period, shown = Period.of(result.logs, lapse), {each.id for each in result}
    hidden = [each for each in result.hidden_incidents if each.id not in shown]
    benign = {mark.case.id for mark in marks if mark.verdict == "benign"}
    saved = save_incidents(connection, [*result, *hidden], period, benign)
    set_setting(connection, "threshold", result.threshold)
    save_stories(connection, result.stories, period)
    if is_whole := len(result) >= result.above_threshold:  # It is not, if `top` has cut it.
        drop_untold(connection, result.stories, period)
    present = {each.id for each in saved if each.history}
    earlier = close_scan(connection, period) if is_whole and lapse is None else []
    ended = load_incidents(connection, [id_ for id_ in earlier if id_ not in present])
    return replace(result, incidents=tuple(saved[: len(result)]), ended=tuple(ended))
