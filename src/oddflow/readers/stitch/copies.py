"""Make one flow of all the reports of one connection: repeats, running totals and other sensors'.

Two connections cannot use the same addresses and ports at once, so reports that overlap in time
are of one connection. Reports that do not are merged only if they are alike, and one sensor could
not have written both, or they lie as far apart as the sensors' clocks do. A `source` is one
observer's rows in one file. Sources decide only among rows that one sensor could not have written,
so it does not matter how a sensor's rows are spread over files.
"""

import polars as pl

from oddflow.net.states import COMPLETE
from oddflow.readers.schema import COUNTS, RECORD_SCHEMA, SENSED_SCHEMA, START_US, TIME
from oddflow.readers.stitch.clusters import near_one_another
from oddflow.readers.stitch.keys import (
    HAS_DATA,
    IS_ROUNDED,
    MAX_CLOCK_SKEW_US,
    MAX_TRANSIT_US,
    NO_PORT,
    SRC_PORT,
    chain_numbers,
    hash_of,
    is_shared,
    split,
    without_rows,
)
from oddflow.readers.stitch.matching import with_best_sensor
from oddflow.readers.stitch.skews import NO_SKEWS, Skews, doubled
from oddflow.units import SECOND_US

MAX_SENSORS_IN_FILE = 4
MIN_COPIED_SHARE = 0.1  # Of a conversation's rows in a minute.

_FROM_ANY = ("flow_id", "service", "dst_name", "src_local", "dst_local", "state", "answered")
_WITH_CLIENT = {"SHR": "SF", "RSTRH": "RSTR"}  # The states of a sensor that saw only the server.
_BEGIN, _END, _ID = pl.col("begin"), pl.col("end"), pl.col("flow_id")
_SOURCE = hash_of("origin", "observer")
_PACKETS = pl.sum_horizontal("src_packets", "dst_packets")
_BYTES = pl.sum_horizontal("src_bytes", "dst_bytes")
# One sensor writes a like row again at once only after TCP has failed or been reset with no data.
_MAY_RECUR = (
    (pl.col("protocol") == "tcp")
    & ~pl.col("state").is_in([*COMPLETE, "S0"])
    & ((pl.col("state") == "REJ") | ~HAS_DATA.fill_null(False))
)
_FOLLOWS = pl.col("cluster") == pl.col("cluster").shift()
# In order of start: rows that one sensor may not have written, after the one before them.
_IS_DOUBTFUL = (
    _FOLLOWS
    & (
        (_END.shift() >= _BEGIN)
        | (_ID.shift() == _ID).fill_null(True)
        | (_SOURCE.shift() != _SOURCE)
    )
    | ~_MAY_RECUR.fill_null(False) & hash_of("cluster", _PACKETS).is_duplicated()
)


def merge_copies(flows: pl.DataFrame) -> pl.DataFrame:
    """Merge the two-way records that report the same connection with the same client."""
    flows = _without_portless_copies(flows)
    if (near := near_one_another(flows)).is_empty():
        return flows
    rows = near.drop("row")
    # Most clusters are only a client's retries, which nothing but a skew can show to be copies.
    doubtful = rows.filter(_IS_DOUBTFUL)
    if doubtful.is_empty() and not len(doubled(_as_attempts(rows), NO_SKEWS, flows["src_ip"])):
        return flows
    retries, rows = split(_fullest_first(rows), _is_in_clusters(doubtful))
    merged = rows = _merge_by_id(rows)
    if len(rows):
        merged = _merge_overlapping(_merge_twins(_merge_alike(rows), flows))
    if len(merged) < len(rows):
        chance = _merged_by_chance(flows, rows, merged)
        merged = pl.concat([merged.filter(~chance), rows.filter(chance)])
    merged, rows = (pl.concat([each, retries]) for each in (merged, rows))
    if len(merged := _merge_skewed(merged, rows, flows["src_ip"])) == len(near):
        return flows
    merged = merged.select(RECORD_SCHEMA.names())
    return pl.concat([without_rows(flows, near["row"]), merged], how="diagonal")


def _as_attempts(rows: pl.DataFrame) -> pl.DataFrame:
    key = hash_of("cluster", "src_packets", "dst_packets")
    return rows.with_columns(key=key, host="src_ip")


def _merged_by_chance(flows: pl.DataFrame, rows: pl.DataFrame, merged: pl.DataFrame) -> pl.Expr:
    """A second sensor doubles much of a conversation. In a flood, a few ports merely collide."""
    minute = hash_of("src_ip", "dst_ip", "dst_port", START_US // (60 * SECOND_US)).alias("minute")
    clusters = rows.with_columns(minute).sort("begin").group_by("cluster")
    before = clusters.agg(pl.first("minute"), before=pl.len())
    sizes = before.join(merged["cluster"].value_counts(name="after"), on="cluster")
    sizes = sizes.filter(pl.col("before") > pl.col("after"))
    nearby = flows.lazy().filter(pl.col("src_ip").is_in(rows["src_ip"].unique().implode()))
    minutes = nearby.select(minute).filter(pl.col("minute").is_in(sizes["minute"].implode()))
    sizes = sizes.join(minutes.group_by("minute").len("total").collect(), on="minute")
    share = (pl.col("before") - pl.col("after")).sum().over("minute") / pl.col("total")
    return _is_in_clusters(sizes.filter(share < MIN_COPIED_SHARE))


def _fullest_first(rows: pl.DataFrame) -> pl.DataFrame:
    """Rank the rows, in an order that does not depend on that of the files."""
    ranked = rows.sort(
        pl.col("sample_rate").fill_null(1),
        -_PACKETS,
        pl.col("origin").is_null(),  # It was put together from parts.
        -_BYTES,
        _BEGIN - _END,
        _BEGIN,
        hash_of(*SENSED_SCHEMA, "observer"),
    ).with_row_index("rank")
    return ranked.with_columns(source=_SOURCE)


def _merge_by_id(rows: pl.DataFrame) -> pl.DataFrame:
    """Merge repeats, and the rows that a device writes as one session starts, grows and ends."""
    name = pl.when(_ID.is_null()).then(_BEGIN.hash()).otherwise(_ID.hash())
    if not is_shared(rows.select(hash_of("cluster", name)).to_series()).any():
        return rows
    # Equal rows with no ID or port are as many flows as the file that has most of them says.
    values = hash_of("cluster", "begin", "duration", *COUNTS, "tcp_flags", "observer")
    nth = pl.int_range(pl.len()).over(values, "origin")
    unnamed = _ID.is_null() & (NO_PORT | pl.col("windowed"))
    name = pl.when(unnamed).then(hash_of(values, nth)).otherwise(name)
    rows = rows.with_columns(group=hash_of("cluster", name))
    # Files that share a row are from the same sensor.
    source = pl.col("source")
    rows = rows.with_columns(shared=source.min().over("group")).with_columns(
        source=pl.col("shared").min().over("cluster", source)
    )
    # Rows of one ID that follow one another are not totals.
    at_once = _BEGIN.max() <= pl.max_horizontal(
        _BEGIN.min() + MAX_CLOCK_SKEW_US, _END.min() - MAX_CLOCK_SKEW_US
    )
    rows = rows.with_columns(
        group=hash_of("group", pl.when(at_once.over("group")).then(0).otherwise(_BEGIN))
    )
    return _merge_groups(rows.drop("shared"), pl.lit(True))


def _merge_alike(rows: pl.DataFrame) -> pl.DataFrame:
    """Merge the reports of a few sensors, named or not, that begin or end together."""
    spread = _BEGIN.max() - _BEGIN.min()
    together = pl.min_horizontal(spread, _END.max() - _END.min()) <= MAX_CLOCK_SKEW_US
    overlap = (_BEGIN.max() < _END.min()) & together
    alike = (_PACKETS.min() == _PACKETS.max()) & (spread <= MAX_TRANSIT_US)
    is_new = (_ID.is_not_null() & ~_MAY_RECUR).all()
    precise = ~IS_ROUNDED.all()
    one_service = pl.col("service").drop_nulls().n_unique() <= 1
    may_be_copies = (pl.len() <= MAX_SENSORS_IN_FILE) & precise & one_service
    rows = rows.sort("cluster", "begin")
    rows = rows.with_columns(group=chain_numbers("cluster", MAX_TRANSIT_US))
    rows = _merge_groups(rows, may_be_copies & (overlap | alike & is_new))
    # Where the sensors' clocks differ, it takes equal counts.
    rows = rows.with_columns(group=hash_of("cluster", *COUNTS)).sort("group", "begin")
    rows = rows.with_columns(group=chain_numbers("group", MAX_CLOCK_SKEW_US))
    return _merge_groups(
        rows, may_be_copies & is_new & (spread <= MAX_CLOCK_SKEW_US) & (_BYTES.min() > 0)
    )


def _merge_twins(rows: pl.DataFrame, flows: pl.DataFrame) -> pl.DataFrame:
    """Merge each source's first row with the others' first, and so on, if they have as many."""
    others, rows = split(rows, _has_sources("cluster") & ~NO_PORT)
    if rows.is_empty():
        return others
    count, nth = (each.over("cluster", "source") for each in (pl.len(), pl.int_range(pl.len())))
    rows = rows.sort("begin", "rank")
    rows = rows.with_columns(group=hash_of("cluster", count, nth, "src_packets"))
    # Two files may be one sensor's, unless they name different ones or are written differently.
    origin = pl.col("origin")
    is_precise = origin.is_in(flows.select(origin.filter(~IS_ROUNDED).unique().implode())["origin"])
    sensor = hash_of("observer", is_precise, _ID.str.contains("^[0-9]+$"))
    same_data = (HAS_DATA & ~_MAY_RECUR.fill_null(False)).fill_null(False).all()
    same_data &= hash_of(*COUNTS).n_unique() == 1
    is_near = _BEGIN.max() - _BEGIN.min() <= MAX_CLOCK_SKEW_US
    merged = _merge_groups(rows, is_near & (same_data | (sensor.n_unique() == pl.len())))
    return pl.concat([others, merged.select(others.columns)])


def _merge_skewed(rows: pl.DataFrame, reports: pl.DataFrame, hosts: pl.Series) -> pl.DataFrame:
    """Settle the clusters that may hold retries, by the skew in those that came to one row.

    `reports` are the rows as they were before any was merged.
    """
    done, rows = split(rows, is_shared(rows["cluster"]))
    if rows.is_empty():
        return done
    reports, copies = split(reports.sort("rank"), _is_in_clusters(done))
    skews = Skews.of(_as_attempts(copies))
    found = doubled(_as_attempts(reports.filter(~NO_PORT)), skews, hosts)
    if len(found):
        found = found.filter(~_is_in_clusters(reports.join(found, on="rank", how="anti")))
        rows = rows.filter(~_is_in_clusters(found))
    if len(skews.gaps):  # Where sensors are known to be several, one may have begun to look late.
        rows = rows.sort("cluster", "begin").with_columns(group=chain_numbers("cluster"))
        rows = _merge_groups(rows, (pl.len() <= skews.n_sensors) & (_BEGIN.max() < _END.min()))
    return pl.concat([done, rows, _merge_groups(found.drop("key", "host"), pl.lit(True))])


def _without_portless_copies(flows: pl.DataFrame) -> pl.DataFrame:
    """Of like rows with no source port, such as two firewalls' of a ping, keep one observer's."""
    if flows["observer"].min() == flows["observer"].max():
        return flows
    places = flows.select((SRC_PORT == 0).arg_true()).to_series()
    rows = flows[places].with_columns(row=places).filter(NO_PORT, pl.col("observer").is_not_null())
    key = hash_of("src_ip", "dst_ip", "dst_port", "protocol", "src_packets", "dst_packets")
    rows = rows.select("row", "observer", key=key, begin=START_US, known=_BYTES)
    rows = with_best_sensor(rows.filter(is_shared(rows["key"])), "observer")
    return without_rows(flows, rows.filter(pl.col("observer") != pl.col("kept"))["row"])


def _is_in_clusters(rows: pl.DataFrame) -> pl.Expr:
    return pl.col("cluster").is_in(rows["cluster"].implode())


def _merge_overlapping(rows: pl.DataFrame) -> pl.DataFrame:
    """Where sources overlap in time, count only the one that saw most, even if it saw pieces."""
    others, rows = split(rows, _has_sources("cluster") & ~NO_PORT)
    if rows.is_empty():
        return others
    rounding = IS_ROUNDED.cast(pl.Int64) * SECOND_US
    rows = rows.sort("cluster", "begin", "rank")
    rows = rows.with_columns(group=chain_numbers("cluster", -rounding))
    sources = rows.group_by("group", "source").agg(
        pl.col("sample_rate").fill_null(1).max(),
        packets=-_PACKETS.sum(),
        size=pl.len(),
        rank=pl.min("rank"),
    )
    best = sources.sort("sample_rate", "packets", "size", "rank").unique("group", keep="first")
    rows = rows.join(best.select("group", best="source", size="size"), on="group")
    whole, pieces = split(rows, pl.col("size") > 1)
    kept = _merge_groups(whole, pl.lit(True)), pieces.filter(source=pl.col("best")).drop("group")
    return pl.concat([others, *(part.drop("best", "size") for part in kept)])


def _has_sources(group: str) -> pl.Expr:
    return (pl.min("source") != pl.max("source")).over(group)


def _merge_groups(rows: pl.DataFrame, condition: pl.Expr) -> pl.DataFrame:
    """Make each `group` that meets a condition into its fullest row, with what the others add."""
    others, rows = split(rows, ((pl.len() > 1) & condition).over("group"))
    if rows.is_empty():
        return others.drop("group")
    counts, state = pl.col(*COUNTS), pl.col("state")
    is_heard = pl.col("src_packets").fill_null(0) > 0
    merged = (
        rows.sort("rank")
        .with_columns(
            # An estimate must not outbid a count, nor a sensor that missed the reply the others.
            pl.when(pl.col("sample_rate").eq_missing(pl.first("sample_rate").over("group"))).then(
                counts
            ),
            answered=pl.when(pl.col("dst_packets").ne_missing(0)).then(
                pl.when(is_heard.any().over("group") & ~is_heard)
                .then(state.replace(_WITH_CLIENT))
                .otherwise(state)
            ),
        )
        .group_by("group")
        .agg(
            pl.exclude(*COUNTS, *_FROM_ANY).first(),
            counts.max(),
            pl.col(_FROM_ANY).first(ignore_nulls=True),
            earliest=_BEGIN.min(),
            latest=_END.max(),
        )
    )
    # Only a difference that the clocks cannot explain makes the flow longer.
    earlier = _BEGIN - pl.col("earliest") > MAX_CLOCK_SKEW_US
    later = pl.col("latest") - _END > MAX_CLOCK_SKEW_US
    merged = merged.with_columns(
        begin=pl.when(earlier).then("earliest").otherwise(_BEGIN),
        end=pl.when(later).then("latest").otherwise(_END),
        longer=earlier | later,
    ).with_columns(
        start=_BEGIN.cast(TIME),
        duration=pl.when("longer").then((_END - _BEGIN) / SECOND_US).otherwise("duration"),
        state=pl.coalesce("answered", state),
    )
    return pl.concat([others, merged.select(others.columns)]).drop("group")
