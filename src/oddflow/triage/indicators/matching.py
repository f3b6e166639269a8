"""Giving each conversation of a scan its `matches`."""

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic.building import Partition
from oddflow.engine.runners import Runner
from oddflow.engine.spill import detached, load
from oddflow.readers.records import FLOW, RecordType
from oddflow.triage.indicators.confirmed import CONFIRMED
from oddflow.triage.indicators.index import Indicators
from oddflow.triage.indicators.sightings import LISTING, find_sightings

# How far a match lifts a conversation that is at the usual threshold: to high, medium and low.
_ANSWERED, _UNANSWERED, _WEAK = (
    tuning.SEVERITY_SCORES[severity] + margin - tuning.USUAL_THRESHOLD_SCORE
    for severity, margin in (("high", 0.5), ("medium", 0.25), ("medium", -0.25))
)
# Which of the fields that show one indicator is told.
_FIELDS = pl.Enum(
    ["request", "destination", "name", "server name", "server", "source", "certificate",
     "fingerprint", "look-up", "answer"]
)  # fmt: skip
_MATCH = [*LISTING, "field", "seen", "answered", "host_only", "count", "first", "last", "rise"]
_CONTEXT = (
    "is_lookup", "proxied", "relayed", "failed", "from_inside", "inward", "clients", "is_server",
    "familiar", "popularity", "unresolved",
)  # fmt: skip
_FIELD, _IS_ADDRESS = pl.col("field"), pl.col("type").is_in(["address", "range"])
_IN_DNS = _FIELD.is_in(["look-up", "answer"])


def with_matches(
    partitions: list[Partition], indicators: Indicators, runner: Runner
) -> list[Partition]:
    """Add the column `matches` to placed partitions: for each conversation a list, or null."""
    steps = runner.map("Matching indicators", _match, partitions, indicators)
    partitions, relayed = [part for part, _ in steps], pl.concat(table for _, table in steps)
    if relayed.is_empty():
        return partitions
    return runner.map("Matching behind proxies", _inherit, partitions, relayed)


def _match(part: Partition, indicators: Indicators) -> tuple[Partition, pl.DataFrame]:
    """Match a partition. Also give what its proxies met on behalf of their clients."""
    records, contacts = part.records(), part.flows()
    flows = contacts.filter(load(*part.links, columns=["is_logged"])["is_logged"])

    def source(type_: RecordType) -> pl.LazyFrame:
        return flows.lazy() if type_ == FLOW else records.scan(type_)

    found = _in_conversations(find_sightings(source, indicators), contacts)
    context = part.conversations(*_CONTEXT)
    found = found.hstack(context[found["conversation"]]).filter(~_is_innocent())
    # To use a name whose alias is listed is to reach the alias.
    follows = (_FIELD == "answer") & ~_IS_ADDRESS & ~pl.col("is_lookup") & ~pl.col("failed")
    found = found.with_columns(pl.col("answered") | follows).with_columns(rise=_rise())
    relayed = found.filter("relayed", _FIELD == "destination").select("dst_name", *_MATCH)
    own = found.filter(~pl.col("relayed")).select("conversation", *_MATCH)
    return _storing(part, own, len(context)), detached(relayed)


def _in_conversations(sightings: pl.DataFrame, contacts: pl.DataFrame) -> pl.DataFrame:
    """Find each sighting's `conversation`: by all of its ends, or else by its name or address."""
    ends = ["src_ip", "dst_ip", "dst_port"]
    contacts = contacts.select(*ends, "dst_name", "conversation")
    contacts = contacts.filter(pl.col("src_ip").is_in(sightings["src_ip"].unique().implode()))
    attempts = [
        ([*ends, "dst_name"], pl.lit(True)),
        (["src_ip", "dst_name"], pl.col("dst_name").is_not_null()),
        (ends, ~_IN_DNS),  # The resolver is not to blame.
    ]
    found, left = [], sightings.with_row_index()
    for keys, applies in attempts:
        known = contacts.select(*keys, "conversation").unique()
        found.append(left.filter(applies).join(known, keys, nulls_equal=True))
        left = left.join(found[-1], "index", "anti")
    return pl.concat(found)


def _is_innocent() -> pl.Expr:
    """Tell where the address of a confirmed case turns out to serve everyone."""
    is_common = pl.col("clients") > tuning.MAX_LINKED_HOSTS
    is_ours = pl.col("inward") & pl.col("from_inside")
    is_inbound = _FIELD == "source"
    return (
        (pl.col("list") == CONFIRMED)
        & _IS_ADDRESS
        & pl.any_horizontal(
            pl.col("proxied") & _FIELD.is_in(["destination", "server"]),
            (pl.col("popularity") > 0) & ~pl.col("unresolved"),
            is_ours & (is_inbound | is_common | pl.col("is_server") | pl.col("familiar")),
        )
    )


def _rise() -> pl.Expr:
    # Many programs share a fingerprint, and listed hosts knock at every door of the Internet.
    is_weak = pl.col("host_only") | (_FIELD == "fingerprint") | ~pl.col("from_inside")
    return (
        pl.when(is_weak).then(_WEAK - 0.25 * ~pl.col("answered"))
        .when("answered").then(_ANSWERED)
        .otherwise(_UNANSWERED)
    )  # fmt: skip


def _inherit(part: Partition, relayed: pl.DataFrame) -> Partition:
    """Only a proxy sees the address behind a name. Pass its matches to the clients that asked."""
    table = part.conversations("proxied", "matches").with_row_index("conversation")
    asked = part.flows().cast({"conversation": pl.UInt32})
    asked = asked.filter(table["proxied"].gather(asked["conversation"]))
    asked = asked.group_by("conversation", "dst_name").agg(
        count=pl.len(), first=pl.min("start"), last=pl.max("start")
    )
    passed = asked.join(relayed.drop("count", "first", "last"), "dst_name")
    own = table.drop_nulls("matches").explode("matches").unnest("matches")
    both = pl.concat(each.select("conversation", *_MATCH) for each in (own, passed))
    return _storing(part, both, len(table)) if len(passed) else part


def _storing(part: Partition, found: pl.DataFrame, height: int) -> Partition:
    """Keep each indicator of a conversation once, by the field that says most. Weightiest first."""
    rank = _FIELD.cast(_FIELDS).to_physical()
    found = found.cast({"conversation": pl.UInt32})
    order = [-pl.col("rise"), rank, pl.col("first", *LISTING, "seen")]
    found = found.sort(order).filter(_FIELD.first().over("conversation", *LISTING) == _FIELD)
    lists = found.group_by("conversation").agg(matches=pl.struct(_MATCH))
    rows = pl.select(conversation=pl.int_range(height, dtype=pl.UInt32))
    return part.adding(rows.join(lists, "conversation", "left", maintain_order="left")[["matches"]])
