"""Puts the records that a watch has judged into the archive, as `flows` would show them."""

import polars as pl

from oddflow.readers.records import FLOW, Records, RecordType
from oddflow.readers.schema import SENSED_SCHEMA, START_US
from oddflow.readers.stitch.keys import MAX_CLOCK_SKEW_US, connection_hash, port_pair_hash
from oddflow.readers.stitch.names import with_names
from oddflow.readers.stitch.nat.traces import from_inside, has_both_views
from oddflow.readers.stitch.pipeline import merge_records
from oddflow.readers.stitch.side_records import distinct
from oddflow.store.archive import RECORD_KEY, Archive, ArchiveFile
from oddflow.watch.window import Window

# NAT gives a reply another address than its request had.
_RELATED = pl.when("one_way").then(port_pair_hash()).otherwise(connection_hash())
_TICK = START_US // MAX_CLOCK_SKEW_US  # Views from both sides of NAT are sure to share only this.


def write_since(serial: int, window: Window, archive: Archive) -> list[ArchiveFile]:
    """Write the records from a serial number on, and give the changes to commit.

    A connection's records may come minutes apart, or from several sensors. They are then merged
    anew from all those in the window, in place of the ones that were archived.
    """
    new, before = (
        part.map(lambda table: table.drop("serial"))
        for part in (window.since(serial), window.before(serial))
    )
    earlier = _related(before, new)
    old, changes = _merged(earlier), list[ArchiveFile]()
    for type_, table in _merged(Records.concat([earlier, new])).items():
        if len(archived := old[type_]):
            same = _digests(archived).join(_digests(table), on=("key", "digest"))["key"].implode()
            changes += archive.without(type_, archived.filter(~RECORD_KEY.is_in(same)))
            table = table.filter(~RECORD_KEY.is_in(same))
        if type_ == FLOW:
            table = with_names(table, window.records)
        changes += archive.write(Records({type_: table}))
    return changes


def _related(earlier: Records, new: Records) -> Records:
    """Keep the earlier records that may be about the same connection as a new one."""
    tests = dict[RecordType, pl.Expr]()
    for type_, table in new.items():
        if "src_port" in table:
            key = _RELATED if type_ == FLOW else connection_hash()
            tests[type_] = key.is_in(table.select(key).to_series().implode())
    ids = [table["flow_id"] for _, table in new.items() if "flow_id" in table]
    is_near = _near(new[FLOW], earlier[FLOW].filter(_has_id(ids)))
    near = earlier[FLOW].filter(is_near)
    if has_both_views(pl.concat([near, new[FLOW]], how="diagonal")):
        is_theirs = _has_id([*ids, near["flow_id"]])
        for type_, table in earlier.items():
            if "flow_id" in table:
                tests[type_] = (is_near if type_ == FLOW else is_theirs) | tests.get(type_, False)
    return Records({type_: earlier[type_].filter(test) for type_, test in tests.items()})


def _has_id(ids: list[pl.Series]) -> pl.Expr:
    return pl.col("flow_id").is_in(pl.concat(ids).implode()) if ids else pl.lit(False)


def _near(*flows: pl.DataFrame) -> pl.Expr:
    ticks = pl.concat([each.select(_TICK).to_series() for each in flows]).unique()
    return _TICK.is_in(pl.concat([ticks - 1, ticks, ticks + 1]).implode())


def _merged(records: Records) -> Records:
    flows = merge_records(records[FLOW])[0]
    inside = from_inside(Records(dict(distinct(records).items()) | {FLOW: flows}))
    return Records(dict(inside.items()) | {FLOW: inside[FLOW].select(SENSED_SCHEMA.names())})


def _digests(records: pl.DataFrame) -> pl.DataFrame:
    """Give a number for the contents of all the records that have each key."""
    keyed = records.select(key=RECORD_KEY, digest=pl.struct(pl.all()).hash())
    return keyed.group_by("key").sum()
