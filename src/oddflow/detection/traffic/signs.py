"""What a connection's handshake, requests and look-ups give away about the program that made it."""

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.traffic.columns import KEYS
from oddflow.detection.traffic.lookups import OWN_NAME
from oddflow.detection.traffic.outcomes import IS_MIDSTREAM
from oddflow.kernels.groups import Groups, is_among, key_of
from oddflow.net.services import IS_ROUTINE, IS_TCP
from oddflow.readers.stitch.names import with_carriers

SIGNS = ("self_signed", "nameless", "unresolved", "contradicted", "executable", "rare_agent")

_IS_EXECUTABLE = pl.col("mime_type").str.contains(
    "dosexec|msdownload|portable-executable|x-executable|x-sharedlib|x-elf|mach-o|x-msi$|/hta$"
)
_NAME = pl.col("dst_name")


def with_signs(
    contacts: pl.DataFrame,
    files: pl.DataFrame,
    lookups: pl.DataFrame,
    handshakes: pl.DataFrame,
    requests: pl.DataFrame,
) -> pl.DataFrame:
    """Add each of SIGNS, and `blind_post`. Handshakes and requests have the `row` of their flow."""

    def any_of(*tables: pl.DataFrame) -> pl.Series:
        rows = pl.concat(table["row"] for table in tables).drop_nulls()
        return pl.repeat(False, len(contacts), eager=True).scatter(rows, True)

    contacts = contacts.with_columns(site=KEYS["site"])
    sent = requests.filter(pl.col("method").is_not_null())
    known = handshakes.select("row", "fingerprint").drop_nulls()
    files = files.filter(_IS_EXECUTABLE)
    # Where the sensor lost the client's packets, it lost the name too.
    is_heard = (pl.col("src_bytes") > 0).fill_null(pl.col("dst_bytes").is_null())
    contacts = contacts.with_columns(
        self_signed=any_of(handshakes.filter("self_signed")),
        nameless=any_of(handshakes, sent) & _NAME.is_null() & is_heard & IS_TCP,
        executable=any_of(requests.filter(_IS_EXECUTABLE), with_carriers(files, contacts)),
        blind_post=any_of(sent.filter(pl.col("method") == "POST", ~pl.col("has_referrer"))),
        # Some browsers give a new fingerprint each time, so one use of it means nothing.
        rare_agent=any_of(
            _rare(sent, "user_agent", contacts, 1), _rare(known, "fingerprint", contacts, 2)
        ),
    )
    return _with_unresolved(contacts, lookups)


def _rare(records: pl.DataFrame, agent: str, contacts: pl.DataFrame, least: int) -> pl.DataFrame:
    """Keep the records whose user agent or fingerprint their source shows to hardly any site."""
    uses = contacts["source", "site"][records["row"]].with_columns(records["row", agent])
    uses = uses.with_columns(agent=key_of("source", agent))
    agents, visits = Groups(uses["agent"]), Groups(uses.select(key_of("agent", "site")).to_series())
    n_sites = np.bincount(agents.of_row[visits.first_row])
    is_rare = (n_sites <= tuning.MAX_RARE_AGENT_SITES) & (agents.total() >= least)
    return uses.filter(is_rare[agents.of_row])


def _with_unresolved(contacts: pl.DataFrame, lookups: pl.DataFrame) -> pl.DataFrame:
    """Tell which addresses were never looked up, on hosts whose look-ups the sensor sees."""
    is_direct = ~(pl.col("is_lookup") | pl.col("proxied") | IS_ROUTINE)
    sites = contacts.lazy().filter(is_direct, pl.col("domain").is_not_null())
    shares = (
        sites.group_by("source", "site")
        .agg(pl.col("resolved").any())
        .group_by("source")
        .agg(pl.mean("resolved"))
    )
    visible = shares.filter(pl.col("resolved") >= tuning.MIN_RESOLVED_SHARE).collect()["source"]
    # A connection that began before the log was looked up before it too.
    unresolved = (
        is_direct & ~IS_MIDSTREAM & ~pl.col("resolved") & is_among(contacts["source"], visible)
    )
    answered = lookups.select(OWN_NAME.filter(pl.col("answers").list.len() > 0)).to_series()
    was_answered = is_among(contacts.select(OWN_NAME).to_series(), answered)
    return contacts.with_columns(unresolved=unresolved.fill_null(False)).with_columns(
        contradicted=pl.col("unresolved") & was_answered
    )
