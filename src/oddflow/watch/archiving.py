"""Puts the records that a watch has judged into the archive, as `flows` would show them."""

import polars as pl

from oddflow.readers.records import FLOW, Records
from oddflow.readers.stitch.names import with_names
from oddflow.readers.stitch.pipeline import merge_records
from oddflow.readers.stitch.side_records import distinct
from oddflow.store.archive import FLOW_KEY, Archive, ArchiveFile
from oddflow.watch.window import Window


def write_since(serial: int, window: Window, archive: Archive) -> list[ArchiveFile]:
    """Write the records from a serial number on, and give the changes to commit.

    A sensor may report a long connection several times. Its flow is then made anew from all the
    reports in the window, in place of the one that was archived.
    """
    new = window.since(serial).map(lambda table: table.drop("serial"))
    tables, changes = dict(distinct(new).items()), list[ArchiveFile]()
    if len(flows := new[FLOW]):
        if len(earlier := window.before(serial)[FLOW]):
            keys = flows.select(FLOW_KEY).to_series().drop_nulls().implode()
            earlier = earlier.filter(FLOW_KEY.is_in(keys)).drop("serial")
            flows, changes = pl.concat([earlier, flows]), archive.without(earlier)
        tables[FLOW] = with_names(merge_records(flows)[0], window.records)
    return changes + archive.write(Records(tables))
