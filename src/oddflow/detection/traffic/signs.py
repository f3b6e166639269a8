"""What a connection's handshake, requests and look-ups give away about the program that made it."""

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic.outcomes import IS_MIDSTREAM
from oddflow.kernels.groups import key_of
from oddflow.net.services import IS_ROUTINE, IS_TCP
from oddflow.readers.records import FILE, LOOKUP, Records
from oddflow.readers.stitch.names import with_carriers

SIGNS = ("self_signed", "nameless", "unresolved", "contradicted", "executable", "rare_agent")

_IS_EXECUTABLE = pl.col("mime_type").str.contains(
    "dosexec|msdownload|portable-executable|x-executable|x-sharedlib|x-elf|mach-o|x-msi$|/hta$"
)
_NAME = pl.col("dst_name")


def with_signs(
    contacts: pl.DataFrame,
    records: Records,
    handshakes: pl.DataFrame,
    requests: pl.DataFrame,
) -> pl.DataFrame:
    """Add each of SIGNS, and `blind_post`. Handshakes and requests have the `row` of their flow."""

    def any_of(*tables: pl.DataFrame) -> pl.Series:
        rows = pl.concat(table["row"] for table in tables).drop_nulls()
        return pl.repeat(False, len(contacts), eager=True).scatter(rows, True)

    sent = requests.filter(pl.col("method").is_not_null())
    # Some browsers give a new fingerprint each time.
    known = handshakes.filter(
        pl.col("fingerprint").is_not_null(), key_of("src_ip", "fingerprint").is_duplicated()
    )
    files = records[FILE].filter(_IS_EXECUTABLE)
    # Where the sensor lost the client's packets, it lost the name too.
    is_heard = (pl.col("src_bytes") > 0).fill_null(pl.col("dst_bytes").is_null())
    contacts = contacts.with_columns(
        self_signed=any_of(handshakes.filter("self_signed")),
        nameless=any_of(handshakes, sent) & _NAME.is_null() & is_heard & IS_TCP,
        executable=any_of(requests.filter(_IS_EXECUTABLE), with_carriers(files, contacts)),
        blind_post=any_of(sent.filter(pl.col("method") == "POST", ~pl.col("has_referrer"))),
        rare_agent=any_of(
            _rare(sent, "user_agent", contacts), _rare(known, "fingerprint", contacts)
        ),
    )
    return _with_unresolved(contacts, records[LOOKUP])


def _rare(records: pl.DataFrame, agent: str, contacts: pl.DataFrame) -> pl.DataFrame:
    """Keep the records whose user agent or fingerprint their source shows to hardly any site."""
    sites = contacts.select(pl.coalesce("domain", "dst_ip")).to_series()
    uses = records.select(
        "row", agent=key_of("src_ip", agent), site=sites.gather(records["row"]).hash()
    )
    rare = (
        uses.group_by("agent")
        .agg(pl.n_unique("site"))
        .filter(pl.col("site") <= tuning.MAX_RARE_AGENT_SITES)
    )
    return uses.join(rare, "agent", "semi")


def _with_unresolved(contacts: pl.DataFrame, lookups: pl.DataFrame) -> pl.DataFrame:
    """Tell which addresses were never looked up, on hosts whose look-ups the sensor sees."""
    is_direct = ~(pl.col("is_lookup") | pl.col("proxied") | IS_ROUTINE)
    sites = contacts.lazy().filter(is_direct, pl.col("domain").is_not_null())
    shares = (
        sites.group_by("src_ip", "domain")
        .agg(pl.col("resolved").any())
        .group_by("src_ip")
        .agg(pl.mean("resolved"))
    )
    visible = shares.filter(pl.col("resolved") >= tuning.MIN_RESOLVED_SHARE).collect()["src_ip"]
    # A connection that began before the log was looked up before it too.
    unresolved = (
        is_direct & ~IS_MIDSTREAM & ~pl.col("resolved") & pl.col("src_ip").is_in(visible.implode())
    )
    answered = lookups.filter(pl.col("answers").list.len() > 0)
    asked = answered.select(key_of("src_ip", "query").unique()).to_series()
    return contacts.with_columns(unresolved=unresolved.fill_null(False)).with_columns(
        contradicted=pl.col("unresolved") & key_of("src_ip", "dst_name").is_in(asked.implode())
    )
