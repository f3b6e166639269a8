"""Look-ups as contacts with their domains, and how much data their names carry."""

import polars as pl

from oddflow.kernels.groups import key_of
from oddflow.net.domains import is_top_level
from oddflow.net.services import IS_LOCAL_NAMING

NO_SUCH_NAME = "NXDOMAIN"

_NAME, _DOMAIN = pl.col("dst_name"), pl.col("domain")
_TYPE = pl.col("query_type")
# Blocklists are asked about reversed addresses, and answer from 127.0.0.2 up.
_ASKS_BLOCKLIST = _NAME.str.contains(r"^(\d{1,3}\.){4}") | (
    pl.col("answer").str.starts_with("127.") & (pl.col("answer") != "127.0.0.1")
)


def as_contacts(lookups: pl.DataFrame) -> pl.DataFrame:
    """Give look-ups the columns of a flow. Reverse look-ups and local naming have no domain."""
    carries_text = _TYPE.is_in(["TXT", "NULL"])
    sizes = pl.col("answers").list.eval(pl.element().str.len_bytes())
    return lookups.filter(
        ~IS_LOCAL_NAMING, ~pl.col("query").str.ends_with(".arpa")
    ).select(
        "start", "flow_id", "src_ip", "src_port",
        pl.col("dst_ip").fill_null("0.0.0.0"),  # A cloud's resolver logs no address of its own.
        pl.col("dst_port").fill_null(53),
        pl.col("protocol").fill_null("udp"),
        service=pl.lit("dns"), state="rcode", dst_name="query", is_lookup=True,
        wants_address=_TYPE.is_in(["A", "AAAA"]).fill_null(True),
        answer=pl.col("answers").list.first(),
        text_bytes=carries_text * sizes.list.sum(),
    )  # fmt: skip


def carries_lookups(flows: pl.DataFrame, lookups: pl.DataFrame) -> pl.Series:
    """Tell which flows go to a resolver whose look-ups from that source are logged."""
    ends = key_of("src_ip", "dst_ip", "dst_port")
    logged = lookups.filter(pl.col("query").is_not_null()).select(ends.unique()).to_series()
    return flows.select(ends.is_in(logged.implode())).to_series()


def without_needless(contacts: pl.DataFrame) -> pl.DataFrame:
    """Drop the look-ups of names that their source also connects to. The flows stand for those."""
    asked = key_of("src_ip", "dst_name")
    used = contacts.filter(~pl.col("is_lookup")).select(asked.unique()).to_series()
    return contacts.filter(~(pl.col("is_lookup") & asked.is_in(used.implode())))


def with_name_bytes(contacts: pl.DataFrame) -> pl.DataFrame:
    """Add what each look-up's subdomain and text answer hold, where its source first sees them."""
    is_lookup = contacts["is_lookup"]
    flows, asked = contacts.filter(~is_lookup), contacts.filter(is_lookup).sort("start")
    subdomain = _NAME.str.strip_suffix(_DOMAIN.fill_null("")).str.strip_suffix(".")
    last_label = r"([^.]*)$"
    labels = asked.select(
        inner=subdomain.str.extract(last_label), top=_NAME.str.extract(last_label)
    )
    has_failed = pl.col("state").eq_missing(NO_SUCH_NAME)
    # A resolver library tries example.com.corp.example when example.com fails.
    has_search_suffix = has_failed & is_top_level(labels["inner"])
    is_first = key_of("src_ip", "dst_name").is_first_distinct() & ~has_search_suffix
    is_new_text = key_of("src_ip", "dst_name", "answer").is_first_distinct()
    is_registrable = is_top_level(labels["top"]) | labels["top"].is_in(["example", "test"])
    asked = asked.with_columns(
        name_bytes=is_first * subdomain.str.len_bytes()
        + (is_new_text * pl.col("text_bytes")).fill_null(0),
        new_name=is_first,
        asks_blocklist=_ASKS_BLOCKLIST,
        unregistered=has_failed & pl.col("wants_address") & is_registrable & _DOMAIN.is_not_null(),
    )
    return pl.concat([flows, asked], how="diagonal")
