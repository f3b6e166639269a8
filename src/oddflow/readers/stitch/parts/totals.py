"""Add up the one-way records of each session, at the one observer that saw most."""

import numpy as np
import polars as pl

from oddflow.kernels.arrays import Array, Ints
from oddflow.net.states import SYN
from oddflow.readers.schema import COUNTS
from oddflow.readers.stitch.parts.observers import OBSERVED_COLUMNS, observers_of


def side_totals(records: pl.DataFrame, places: Ints, count: int) -> dict[str, pl.Series]:
    """Give the counts of `count` sessions, and whether a filter blocked either side.

    A record's place is twice its session, plus one if the server sent it.
    """
    n_records = np.bincount(places, minlength=2 * count)
    counted = _is_counted(records, places, n_records)
    blocked = _blocked_places(records, places, 2 * count)
    failed = blocked[0::2] | blocked[1::2]
    counted &= ~(failed[places >> 1] & (places & 1 == 1))  # An attempt counts, but not its reply.
    returned = counted & ~_is_mirrored(records, n_records[places ^ 1] > 0)
    totals = {"blocked": pl.Series(failed)}
    for unit in ("packets", "bytes"):
        sent, received = records[f"src_{unit}"], records[f"dst_{unit}"]
        sums = np.zeros(2 * count, np.int64)
        np.add.at(sums, places, sent.fill_null(0).to_numpy() * counted)
        if received.max():
            np.add.at(sums, places ^ 1, received.fill_null(0).to_numpy() * returned)
        unknown = _unknown_places(records, unit, places, n_records)
        for side, name in enumerate(("src", "dst")):
            total = pl.Series(np.ascontiguousarray(sums[side::2]))
            totals[f"{name}_{unit}"] = total.scatter(np.flatnonzero(unknown[side::2]), None)
    return totals


def _is_counted(records: pl.DataFrame, places: Ints, n_records: Ints) -> Array:
    counted = np.ones(len(records), bool)
    if not len(rows := np.flatnonzero(n_records[places] > 1)):
        return counted
    parts, places = records.select(OBSERVED_COLUMNS)[rows], places[rows]
    observers = observers_of(parts, places).to_numpy()
    any_one = np.empty(len(n_records), np.int64)
    any_one[places] = observers
    contested = np.zeros(len(n_records), bool)
    contested[places[any_one[places] != observers]] = True
    if not contested.any():
        return counted
    seen = parts.with_columns(row=rows, place=places, observer=observers).filter(contested[places])
    sums = seen.group_by("place", "observer").agg(
        pl.col(COUNTS).sum(), exact=pl.col("sample_rate").is_null().all()
    )
    ranking = "exact", "src_bytes", "src_packets", "dst_bytes", "dst_packets"
    best = sums.sort(ranking).unique("place", keep="last")
    counted[seen.join(best, on=("place", "observer"), how="anti")["row"].to_numpy()] = False
    return counted


def _blocked_places(records: pl.DataFrame, places: Ints, n_places: int) -> Array:
    """Tell which sides got nothing past some observer."""
    blocked = np.zeros(n_places, bool)
    if records["blocked"].any():
        blocked[places[records["blocked"].fill_null(False).to_numpy()]] = True
        seen = records.select("observer", "blocked", place=places).filter(blocked[places])
        passed = seen.group_by("place", "observer").agg(pl.col("blocked").fill_null(False).all())
        blocked[:] = False
        blocked[passed.filter("blocked")["place"].to_numpy()] = True
    return blocked


def _is_mirrored(records: pl.DataFrame, has_replies: Array) -> Array:
    """Some exporters repeat a record's counts as the reply's, whatever the real reply was."""
    sent, received = records.select("src_bytes", "dst_bytes")
    equal = (sent == received) & records["src_packets"].eq_missing(records["dst_packets"])
    only_syns = records["tcp_flags"].eq_missing(SYN).to_numpy()
    mirrored: Array = equal.fill_null(False).to_numpy() & (has_replies | only_syns)
    return mirrored


def _unknown_places(records: pl.DataFrame, unit: str, places: Ints, n_records: Ints) -> Array:
    unknown = np.zeros(len(n_records), bool)
    # A side that has no record sent nothing, unless the other's records leave that open.
    is_open = records[f"dst_{unit}"].is_null() | records["sample_rate"].is_not_null() & (
        records[f"dst_{unit}"] == 0
    )
    unknown[places[is_open.to_numpy()] ^ 1] = True
    unknown &= n_records == 0
    uncounted = places[records[f"src_{unit}"].is_null().to_numpy()]
    unknown[uncounted] = unknown[uncounted ^ 1] = True
    return unknown
