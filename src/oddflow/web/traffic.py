"""What the app draws from stored flows: their course in time, and their rhythm."""

import math

import polars as pl

from oddflow.detection.results import Timeline
from oddflow.readers.records import FLOW, LOOKUP, REQUEST, RecordType
from oddflow.report.scan.histogram import Histogram
from oddflow.units import SECOND_US, moment

N_STEPS = 120

_START = pl.col("start").dt.epoch("us")
_SIZES = {
    FLOW: ("flows", "Sent in a flow", pl.col("src_bytes")),
    LOOKUP: ("look-ups", "Length of a name", pl.col("query").str.len_bytes()),
    REQUEST: ("requests", "Received for a request", pl.col("response_bytes")),
}


def timeline_of(flows: pl.LazyFrame, period: tuple[int, int] | None = None) -> Timeline | None:
    """Count flows and bytes in equal steps, over all the flows or a period of epoch seconds."""
    size = pl.sum_horizontal(pl.col("src_bytes", "dst_bytes").cast(pl.Float64))
    seconds = flows.group_by(second=_START // SECOND_US).agg(flows=pl.len(), bytes=size.sum())
    counted = seconds.collect()
    if counted.is_empty():
        return None
    first, last = period or counted.select(pl.min("second"), last=pl.max("second")).row(0)
    step = math.ceil((last - first + 1) / N_STEPS)
    sums = counted.group_by(place=(pl.col("second") - first) // step).agg(pl.sum("flows", "bytes"))
    places = pl.DataFrame({"place": range((last - first) // step + 1)})
    steps = places.join(sums, "place", "left", maintain_order="left").fill_null(0)
    counts, sizes = (tuple(map(int, steps[name])) for name in ("flows", "bytes"))
    return Timeline(moment(first * SECOND_US), step, counts, sizes)


def rhythm_of(type_: RecordType, records: pl.LazyFrame) -> dict[str, Histogram]:
    """Give the spread of the gaps between records and of their sizes, by heading."""
    plural, heading, size = _SIZES[type_]
    table = records.select(size=size, start=_START).collect()
    found = {
        f"Gap between {plural}": Histogram.of(table["start"].sort().diff() / SECOND_US, "seconds"),
        heading: Histogram.of(table["size"], "bytes"),
    }
    return {heading: histogram for heading, histogram in found.items() if histogram}
