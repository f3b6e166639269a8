"""From contacts to conversations: all that one source did to one port of one destination."""

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic import timing
from oddflow.detection.traffic.columns import ENDS, KEYS, MEASURED, NAMED, PORT, UNNAMED, declared
from oddflow.detection.traffic.contacts import Contacts
from oddflow.detection.traffic.outcomes import IS_MIDSTREAM, with_outcomes
from oddflow.detection.traffic.period import Period
from oddflow.detection.traffic.signs import SIGNS
from oddflow.kernels.arrays import Array, frozen
from oddflow.kernels.groups import Groups, key_of, per_key
from oddflow.net.addresses import Network, is_local, is_multicast
from oddflow.net.backscatter import is_backscatter
from oddflow.net.protocols import ICMP_ERRORS
from oddflow.readers.schema import END_US, START_US
from oddflow.units import DAY_US, SECOND_US

# Far beyond any real flow, and small enough that totals of damaged rows cannot overflow.
MOST_BYTES = 2**44
STEPS = 8  # Logarithms are rounded to this many a doubling, so that they add alike in any order.

# Readers put the ICMP type in the source port.
_IS_ERROR = (pl.col("protocol") == "icmp") & pl.col("src_port").is_in(ICMP_ERRORS)
_FLAGS = ("failed", "src_local", "dst_local", "one_sided", "wants_reply", "was_opened")
_NAMED_FLAGS = (*SIGNS, "throwaway", "proxied", "explained", "asks_blocklist", "unregistered")
_RHYTHM = ("regularity", "interval", "jitter", "beats")


def summarize(
    contacts: Contacts, networks: tuple[Network, ...], period: Period
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give a row for each conversation, and each contact's start, bytes and `conversation`."""
    table = with_outcomes(contacts.table).with_columns(
        wants_reply=~(_IS_ERROR.fill_null(False) | is_backscatter(contacts.table)),
        was_opened=~IS_MIDSTREAM,
    )
    is_named = "target" in table
    keys = {name: KEYS[name] for name in ("source", "destination", "port")}
    if not is_named:
        keys["destination"] = KEYS["address"]
    table = table.with_columns(**{name: key for name, key in keys.items() if name not in table})
    groups = Groups(table.select(key_of(*keys)).to_series())
    links = table.select(
        START_US,
        pl.col("src_bytes", "dst_bytes").fill_null(0).clip(0, MOST_BYTES),
        conversation=groups.of_row,
    ).rechunk()
    ends = table.select(END_US).to_series().to_numpy()
    starts, ends = period.without_strays(links["start"].to_numpy(), ends)
    links = links.with_columns(start=starts)
    order, offsets = groups.sort(np.argsort(starts))

    conversations = table.select(*ENDS, *keys).rechunk()[groups.first_row].with_columns(PORT)
    conversations = conversations.with_columns(
        **_measure(table, links[order], frozen(ends[order]), order, offsets)
    )
    if is_named:
        conversations = _with_names(conversations, table, groups, order, offsets, starts)
        conversations = _with_polling(conversations, contacts.requests, groups)
    else:
        conversations = conversations.with_columns(**UNNAMED)
    return declared(_with_places(conversations, networks), MEASURED, NAMED), links


def _measure(
    table: pl.DataFrame, links: pl.DataFrame, ends: Array, order: Array, offsets: Array
) -> dict[str, Array]:
    starts, sent, received = (frozen(links[name].to_numpy()) for name in links.columns[:3])
    firsts, counts = offsets[:-1], np.diff(offsets)
    flags = _packed(table, _FLAGS)[order]
    packets = table["src_packets"].fill_null(0).clip(0, MOST_BYTES).to_numpy()[order]
    rates, was_opened = table["sample_rate"], flags >> _FLAGS.index("was_opened") & 1
    return {
        "first": starts[firsts],
        "last": np.maximum.reduceat(ends, firsts),
        "flow_count": counts,
        "failed_flows": np.add.reduceat(flags & 1, firsts, dtype=np.int64),
        "midstream": 2 * np.add.reduceat(was_opened, firsts, dtype=np.int64) < counts,
        "src_packets": np.add.reduceat(packets, firsts),
        "src_bytes": np.add.reduceat(sent, firsts),
        "dst_bytes": np.add.reduceat(received, firsts),
        "same_size_flows": _same_size_flows(sent + received, offsets),
        "daily_sent": timing.peaks(starts, sent, offsets, DAY_US),
        "daily_received": timing.peaks(starts, received, offsets, DAY_US),
        "sample_rate": np.ones(len(counts), np.uint32)
        if rates.null_count() == len(rates)
        else np.maximum.reduceat(rates.fill_null(1).to_numpy()[order], firsts),
        **_any_of_each(flags, firsts, _FLAGS),
        **timing.pace(starts, ends, offsets),
    }


def _packed(table: pl.DataFrame, names: tuple[str, ...]) -> Array:
    """Give truth values as the bits of one number, which is cheaper to sort and reduce."""
    packed = np.zeros(len(table), np.uint16)
    for bit, name in enumerate(names):
        if table[name].any():
            packed |= table[name].fill_null(False).to_numpy() * np.uint16(1 << bit)
    return packed


def _any_of_each(flags: Array, firsts: Array, names: tuple[str, ...]) -> dict[str, Array]:
    found = np.bitwise_or.reduceat(flags, firsts)
    return {name: found & (1 << bit) > 0 for bit, name in enumerate(names)}


def _same_size_flows(sizes: Array, offsets: Array) -> Array:
    """Count the flows of each conversation in which all are much the same size."""
    steps = np.rint(STEPS * np.log2(sizes + 1.0))
    counts = np.diff(offsets)
    mean = np.add.reduceat(steps, offsets[:-1]) / counts
    variance = np.add.reduceat(steps * steps, offsets[:-1]) / counts - mean * mean
    return np.where((mean > 0) & (variance <= (tuning.SAME_SIZE_DOUBLINGS * STEPS) ** 2), counts, 1)


def _with_names(
    conversations: pl.DataFrame,
    table: pl.DataFrame,
    groups: Groups,
    order: Array,
    offsets: Array,
    starts: Array,
) -> pl.DataFrame:
    def ordered(name: str) -> Array:
        return table[name].fill_null(strategy="zero").cast(pl.Int64).to_numpy()[order]

    firsts = offsets[:-1]
    named = conversations.with_columns(
        *table.select("target", "domain", "is_lookup")[groups.first_row],
        **_any_of_each(_packed(table, _NAMED_FLAGS)[order], firsts, _NAMED_FLAGS),
        popularity=np.minimum.reduceat(ordered("popularity"), firsts),
        blind_posts=np.add.reduceat(ordered("blind_post"), firsts),
        name_count=np.add.reduceat(ordered("new_name"), firsts),
        name_bytes=timing.peaks(frozen(starts[order]), ordered("name_bytes"), offsets, DAY_US),
    )
    address, addresses = _first_and_all(table["dst_ip"], table["address"], groups)
    name, names = _first_and_all(table["dst_name"], table["name"], groups)
    named = named.with_columns(
        dst_ip=address,
        addresses=addresses,
        dst_name=pl.when(names.is_null()).then(name).otherwise("domain"),
        relayed=False,
    )
    # The program that a host fetched from an address may be what then calls that address.
    downloads = named.filter("executable", ~pl.col("proxied")).select(key_of("source", "dst_ip"))
    return named.with_columns(
        names_in_view=pl.col("source").is_in(
            named.filter(pl.col("domain").is_not_null())["source"].implode()
        ),
        after_download=key_of("source", "dst_ip").is_in(downloads.to_series().implode()),
    )


def _first_and_all(
    values: pl.Series, keys: pl.Series, groups: Groups
) -> tuple[pl.Series, pl.Series]:
    """Give each conversation's least value, and a sorted list of them if it has several."""
    rows = Groups(keys + pl.Series(groups.of_row).hash()).first_row
    rows = rows[np.bincount(groups.of_row[rows])[groups.of_row[rows]] > 1]
    mixed = pl.DataFrame({"row": groups.of_row[rows], "value": values.gather(rows)})
    listed = mixed.drop_nulls().sort("value").group_by("row").agg("value")
    several = listed.filter(pl.col("value").list.len() > 1)
    places = pl.repeat(None, len(groups), dtype=pl.UInt32, eager=True)
    places = places.scatter(several["row"], np.arange(len(several)))
    least = values.gather(groups.first_row).scatter(listed["row"], listed["value"].list.first())
    return least, several["value"].gather(places)


def _with_polling(
    conversations: pl.DataFrame, requests: pl.DataFrame | None, groups: Groups
) -> pl.DataFrame:
    """Take the rhythm of a conversation's requests, where that is clearer than its flows'."""
    if requests is None or requests.is_empty():
        return conversations
    rows = groups.of_row[requests["row"].to_numpy()]
    polled = Groups(pl.Series(rows.astype(np.uint64)))
    order, offsets = polled.sort(np.argsort(requests["start"].to_numpy()))
    starts, rows = frozen(requests["start"].to_numpy()[order]), rows[polled.first_row]
    pace = timing.pace(starts, starts, offsets)
    is_clearer = pace["regularity"] > conversations["regularity"].to_numpy()[rows]
    last = np.maximum(starts[offsets[1:] - 1], conversations["last"].to_numpy()[rows])
    return conversations.with_columns(
        conversations["last"].clone().scatter(rows, last),
        *(
            conversations[name].clone().scatter(rows[is_clearer], pace[name][is_clearer])
            for name in (*_RHYTHM, "visits")
        ),
    )


def _with_places(conversations: pl.DataFrame, networks: tuple[Network, ...]) -> pl.DataFrame:
    """Say which ends are local, and excuse what is only a broadcast or the way to a resolver."""
    is_named = conversations["target"].null_count() < len(conversations)
    keys = {name: KEYS[name] if is_named else pl.col("destination") for name in ("site", "address")}
    conversations = conversations.with_columns(**keys)
    address = pl.first()
    local = is_local(address, networks).alias("local")
    sources = per_key(conversations["src_ip"], conversations["source"], local)
    destinations = per_key(
        conversations["dst_ip"],
        conversations["address"],
        local,
        is_multicast(address).alias("multicast"),
        address.str.ends_with(".255").alias("last"),
    )
    dst_local = pl.col("dst_local") | destinations["local"]
    is_broadcast = destinations["last"] & dst_local & (pl.col("dst_bytes") == 0)
    is_to_group = (destinations["multicast"] | is_broadcast) & pl.col("protocol").ne_missing("tcp")
    conversations = conversations.with_columns(
        pl.col("src_local") | sources["local"],
        dst_local=dst_local & pl.col("domain").is_null(),
        expects_no_reply=~pl.col("wants_reply") | is_to_group,
    )
    # Of what asks for no answer, only the volume can be odd. Look-ups speak for their flows.
    is_polled = pl.col("beats") > pl.col("flow_count")
    silent, explained = pl.col("expects_no_reply"), pl.col("explained")
    # Flows that never open are the keep-alives of one connection, which the sensor cuts up.
    kept_alive = pl.col("midstream") & (pl.col("regularity") > 0)
    connected = pl.when(kept_alive).then((pl.col("last") - pl.col("first")) / SECOND_US)
    return conversations.with_columns(
        pl.col("same_size_flows", "visits", "regularity")
        * ~(silent | explained | kept_alive & ~is_polled),
        (pl.coalesce(connected, "connected") * ~(silent | explained)).alias("connected"),
        pl.col("hourly_flows", "daily_sent", "daily_received") * ~explained,
        pl.col("failed_flows") * ~silent,
    )
