"""Puts the records that a watch has judged into the archive, as `flows` would show them."""

import polars as pl

from oddflow.readers.records import FLOW, Records
from oddflow.readers.schema import SENSED_SCHEMA, START_US
from oddflow.readers.stitch.keys import MAX_CLOCK_SKEW_US, connection_hash, port_pair_hash
from oddflow.readers.stitch.names import with_names
from oddflow.readers.stitch.nat.views import Traces, from_inside, may_have_both_views
from oddflow.readers.stitch.pipeline import merge_records
from oddflow.readers.stitch.side_records import distinct
from oddflow.store.archive import FLOW_KEY, Archive, ArchiveFile
from oddflow.watch.window import Window

# NAT gives a reply another address than its request had.
_RELATED = pl.when("one_way").then(port_pair_hash()).otherwise(connection_hash())
_TICK = START_US // MAX_CLOCK_SKEW_US  # Views from both sides of NAT are sure to share only this.


def write_since(serial: int, window: Window, archive: Archive) -> list[ArchiveFile]:
    """Write the records from a serial number on, and give the changes to commit.

    A connection's records may come minutes apart, or from several sensors. Its flow is then made
    anew from all those in the window, in place of the one that was archived.
    """
    new = window.since(serial).map(lambda table: table.drop("serial"))
    tables, changes = dict(distinct(new).items()), list[ArchiveFile]()
    if len(records := new[FLOW]):
        earlier = window.before(serial)[FLOW].select(records.columns)
        related = _RELATED.is_in(records.select(_RELATED).to_series().implode())
        if may_have_both_views([Traces.of(records), Traces.of(earlier)]):
            ticks = records.select(_TICK).to_series()
            related |= _TICK.is_in(pl.concat([ticks - 1, ticks, ticks + 1]).implode())
        earlier = earlier.filter(related)
        old, flows = _flows(earlier), _flows(pl.concat([earlier, records]))
        same = _digests(old).join(_digests(flows), on=("key", "digest"))["key"].implode()
        changes = archive.without(old.filter(~FLOW_KEY.is_in(same)))
        tables[FLOW] = with_names(flows.filter(~FLOW_KEY.is_in(same)), window.records)
    return changes + archive.write(Records(tables))


def _flows(records: pl.DataFrame) -> pl.DataFrame:
    return from_inside(Records({FLOW: merge_records(records)[0]}))[FLOW].select(
        SENSED_SCHEMA.names()
    )


def _digests(flows: pl.DataFrame) -> pl.DataFrame:
    """Give a number for the contents of all the flows that have each key."""
    keyed = flows.select(key=FLOW_KEY, digest=pl.struct(pl.all()).hash())
    return keyed.group_by("key").sum()
