"""Make one flow of all the reports of one connection: repeats, running totals and other sensors'.

Two connections cannot use the same addresses and ports at once, so reports that overlap in time
are of one connection. Reports that do not are merged only if they are alike, and one sensor could
not have written both. A `source` is one observer's rows in one file.
"""

import polars as pl

from oddflow.net.states import COMPLETE
from oddflow.readers.schema import COUNTS, END_US, SENSED_SCHEMA, START_US, TIME
from oddflow.readers.stitch.keys import (
    DST_PORT,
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
from oddflow.units import SECOND_US

MIN_RETRY_US = SECOND_US // 4  # Clients wait longer than this to retry a refused connection.
MAX_SENSORS_IN_FILE = 4
MIN_COPIED_SHARE = 0.1  # Of a conversation's rows in a minute.
MIN_TWINS = 10  # So many of a client's attempts in both of two files are not split by a rotation.

_FROM_ANY = ("flow_id", "service", "dst_name", "src_local", "dst_local", "state", "answered")
_BEGIN, _END, _ID = pl.col("begin"), pl.col("end"), pl.col("flow_id")
_PACKETS = pl.sum_horizontal("src_packets", "dst_packets")
_BYTES = pl.sum_horizontal("src_bytes", "dst_bytes")
# One sensor writes a like row again at once only after TCP has failed or been reset with no data.
_MAY_RECUR = (
    (pl.col("protocol") == "tcp")
    & ~pl.col("state").is_in([*COMPLETE, "S0"])
    & ((pl.col("state") == "REJ") | ~HAS_DATA.fill_null(False))
)


def merge_copies(flows: pl.DataFrame) -> pl.DataFrame:
    """Merge the two-way records that report the same connection with the same client."""
    near = _near_one_another(flows)
    if near.is_empty():
        return flows
    rows = _fullest_first(flows[near["row"]].hstack(near.drop("row")))
    rows = _merge_by_id(rows)
    if len(merged := _merge_overlapping(_merge_twins(_merge_within_source(rows)))) < len(rows):
        chance = _merged_by_chance(flows, rows, merged)
        rows = pl.concat([merged.filter(~chance), rows.filter(chance)])
    if len(rows) == len(near):
        return flows
    return pl.concat([without_rows(flows, near["row"]), rows.select(flows.columns)])


def _near_one_another(flows: pl.DataFrame) -> pl.DataFrame:
    """Find the few rows that have the same ends as another at about the same time."""
    ports = SRC_PORT.cast(pl.Int64) * 65536 + DST_PORT
    key = pl.col("src_ip").hash() ^ pl.col("dst_ip").hash(1) ^ ports.hash(2)
    if (flows["src_port"].fill_null(0) == 0).any():
        # Rows with no ID or port can only be repeats of another file's.
        place = START_US if flows["origin"].n_unique() > 1 else pl.int_range(pl.len())
        name = pl.when(_ID.is_null()).then(place.hash(3)).otherwise(_ID.hash(3))
        key ^= pl.when(NO_PORT).then(name).otherwise(0)
    keyed = flows.select("start", "duration", "protocol", key=key).with_row_index("row")
    keyed = keyed.filter(is_shared(keyed["key"]))
    timed = keyed.select(
        "row", key=pl.col("key") ^ pl.col("protocol").hash(4), begin=START_US, end=END_US
    )
    if timed.is_empty():
        return timed
    near = timed.sort("key", "begin").with_columns(
        cluster=chain_numbers("key", MAX_CLOCK_SKEW_US + 1)
    )
    cluster = pl.col("cluster")
    return near.filter((cluster == cluster.shift()) | (cluster == cluster.shift(-1))).drop("key")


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
    return pl.col("cluster").is_in(sizes.filter(share < MIN_COPIED_SHARE)["cluster"].implode())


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
    return ranked.with_columns(source=hash_of("origin", "observer"))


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


def _merge_within_source(rows: pl.DataFrame) -> pl.DataFrame:
    """Merge the reports of a few unnamed sensors that write to one file."""
    rows = rows.with_columns(group=hash_of("cluster", "source")).sort("group", "begin")
    rows = rows.with_columns(group=chain_numbers("group", MAX_TRANSIT_US))
    spread = _BEGIN.max() - _BEGIN.min()
    overlap = (_BEGIN.max() < _END.min()) & (spread <= MAX_CLOCK_SKEW_US)
    alike = (_PACKETS.min() == _PACKETS.max()) & (spread <= MAX_TRANSIT_US)
    is_new = (_ID.is_not_null() & ~_MAY_RECUR).all()
    is_refusal = (_ID.is_not_null() & (pl.col("state") == "REJ")).all()
    precise = ~IS_ROUNDED.all()
    one_service = pl.col("service").drop_nulls().n_unique() <= 1
    may_be_copies = (pl.len() <= MAX_SENSORS_IN_FILE) & precise & one_service
    rows = _merge_groups(rows, may_be_copies & (overlap | alike & (is_new | is_refusal)))
    # Where the sensors' clocks differ, it takes equal counts.
    rows = rows.with_columns(group=hash_of("cluster", "source", *COUNTS)).sort("group", "begin")
    rows = rows.with_columns(group=chain_numbers("group", MAX_CLOCK_SKEW_US))
    return _merge_groups(
        rows, may_be_copies & is_new & (spread <= MAX_CLOCK_SKEW_US) & (_BYTES.min() > 0)
    )


def _merge_twins(rows: pl.DataFrame) -> pl.DataFrame:
    """Merge each source's first row with the others' first, and so on, if they have as many."""
    others, rows = split(rows, _has_sources("cluster") & ~NO_PORT)
    if rows.is_empty():
        return others
    count, nth = (each.over("cluster", "source") for each in (pl.len(), pl.int_range(pl.len())))
    rows = rows.sort("begin", "rank")
    rows = rows.with_columns(group=hash_of("cluster", count, nth, "src_packets"))
    rows = rows.with_columns(files=pl.col("source").sum().over("group"))
    rows = rows.with_columns(n_twins=pl.n_unique("cluster").over("src_ip", "files"))
    # Two files may be one sensor's, unless they name different ones or have much in common.
    may_be_retry = _MAY_RECUR.all() & (pl.n_unique("observer") == 1)
    may_be_retry &= pl.first("n_twins") < MIN_TWINS
    skew = pl.when(may_be_retry).then(MIN_RETRY_US).otherwise(MAX_CLOCK_SKEW_US)
    merged = _merge_groups(rows, _BEGIN.max() - _BEGIN.min() <= skew)
    return pl.concat([others, merged.select(others.columns)])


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
    merged = (
        rows.sort("rank")
        .with_columns(
            # An estimate must not outbid a count, nor a sensor that missed the reply the others.
            pl.when(pl.col("sample_rate").eq_missing(pl.first("sample_rate").over("group"))).then(
                counts
            ),
            answered=pl.when(pl.col("dst_packets").ne_missing(0)).then(state),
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
