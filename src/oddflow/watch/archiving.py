"""Puts the records that a watch has judged into the archive, as `flows` would show them."""

import polars as pl

from oddflow.readers.records import FLOW, Records
from oddflow.readers.schema import SENSED_SCHEMA, START_US
from oddflow.readers.stitch.keys import MAX_CLOCK_SKEW_US, connection_hash, port_pair_hash
from oddflow.readers.stitch.names import with_names
from oddflow.readers.stitch.nat.views import Traces, from_inside, may_have_both_views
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
    earlier = Records({type_: _related(before[type_], table) for type_, table in new.items()})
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


def _related(earlier: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Keep the earlier records that may be about the same connection as a new one."""
    if "src_port" not in new or earlier.is_empty():
        return new.clear()
    key = _RELATED if "one_way" in new else connection_hash()
    related = key.is_in(new.select(key).to_series().implode())
    if "one_way" in new and may_have_both_views([Traces.of(new), Traces.of(earlier)]):
        ticks = new.select(_TICK).to_series()
        related |= _TICK.is_in(pl.concat([ticks - 1, ticks, ticks + 1]).implode())
    return earlier.filter(related).select(new.columns)


def _merged(records: Records) -> Records:
    flows = merge_records(records[FLOW])[0]
    flows = from_inside(Records({FLOW: flows}))[FLOW].select(SENSED_SCHEMA.names())
    return Records(dict(distinct(records).items()) | {FLOW: flows})


def _digests(records: pl.DataFrame) -> pl.DataFrame:
    """Give a number for the contents of all the records that have each key."""
    keyed = records.select(key=RECORD_KEY, digest=pl.struct(pl.all()).hash())
    return keyed.group_by("key").sum()
