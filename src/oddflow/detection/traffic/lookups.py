"""Look-ups as contacts with their domains, and how much data their names carry."""

import polars as pl

from oddflow.detection.traffic.columns import KEYS
from oddflow.kernels.groups import is_among, key_of
from oddflow.net.domains import is_top_level
from oddflow.net.services import IS_LOCAL_NAMING

NO_SUCH_NAME = "NXDOMAIN"
OWN_NAME = key_of("source", "name")

_NAME, _DOMAIN = pl.col("dst_name"), pl.col("domain")
_TYPE = pl.col("query_type")
# Blocklists are asked about reversed addresses, and answer from 127.0.0.2 up.
_ASKS_BLOCKLIST = _NAME.str.contains(r"^(\d{1,3}\.){4}") | (
    pl.col("answer").str.starts_with("127.") & (pl.col("answer") != "127.0.0.1")
)


def with_keys(lookups: pl.DataFrame) -> pl.DataFrame:
    """Add the keys of contacts. A cloud's resolver logs no address of its own."""
    return lookups.with_columns(pl.col("dst_ip").fill_null("0.0.0.0")).with_columns(
        source=KEYS["source"], address=KEYS["address"], name=key_of("query")
    )


def as_contacts(lookups: pl.DataFrame) -> pl.DataFrame:
    """Give look-ups the columns of a flow. Reverse look-ups and local naming have no domain."""
    return lookups.filter(
        ~IS_LOCAL_NAMING, ~pl.col("query").str.ends_with(".arpa")
    ).select(
        "start", "flow_id", "src_ip", "src_port", "dst_ip", "source", "address", "name",
        "query_type", "answers",
        pl.col("dst_port").fill_null(53),
        pl.col("protocol").fill_null("udp"),
        service=pl.lit("dns"), state="rcode", dst_name="query", is_lookup=True, proxied=False,
        src_local=False, dst_local=False,
    )  # fmt: skip


def carries_lookups(flows: pl.DataFrame, lookups: pl.DataFrame) -> pl.Series:
    """Tell which flows go to a resolver whose look-ups from that source are logged."""
    ends = key_of("source", "address", "dst_port")
    logged = lookups.select(ends.filter(pl.col("query").is_not_null())).to_series()
    return is_among(flows.select(ends).to_series(), logged)


def without_needless(asked: pl.DataFrame, flows: pl.DataFrame) -> pl.DataFrame:
    """Drop the look-ups of names that their source also connects to. The flows stand for those."""
    return asked.filter(
        ~is_among(*(table.select(OWN_NAME).to_series() for table in (asked, flows)))
    )


def with_name_bytes(asked: pl.DataFrame) -> pl.DataFrame:
    """Add what each look-up's subdomain and text answer hold, where its source first sees them."""
    sizes = pl.col("answers").list.eval(pl.element().str.len_bytes())
    asked = asked.with_columns(
        answer=pl.col("answers").list.first(),
        text_bytes=_TYPE.is_in(["TXT", "NULL"]) * sizes.list.sum(),
    )
    asked = asked.drop("answers").sort("start")
    subdomain = _NAME.str.strip_suffix(_DOMAIN.fill_null("")).str.strip_suffix(".")
    has_failed = pl.col("state").eq_missing(NO_SUCH_NAME)
    inner, top = (
        pl.when(has_failed).then(each).str.extract("([^.]*)$") for each in (subdomain, _NAME)
    )
    labels = asked.select(inner=inner, top=top)
    # A resolver library tries example.com.corp.example when example.com fails.
    has_search_suffix = has_failed & is_top_level(labels["inner"])
    is_first = OWN_NAME.is_first_distinct() & ~has_search_suffix
    is_new_text = key_of("source", "name", "answer").is_first_distinct()
    is_registrable = is_top_level(labels["top"]) | labels["top"].is_in(["example", "test"])
    wants_address = _TYPE.is_in(["A", "AAAA"]).fill_null(True)
    return asked.with_columns(
        name_bytes=is_first * subdomain.str.len_bytes()
        + (is_new_text * pl.col("text_bytes")).fill_null(0),
        new_name=is_first,
        asks_blocklist=_ASKS_BLOCKLIST,
        unregistered=has_failed & wants_address & is_registrable & _DOMAIN.is_not_null(),
    ).drop("query_type", "answer", "text_bytes")
