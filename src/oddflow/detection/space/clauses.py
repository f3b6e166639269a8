"""The clauses of those axes whose words depend on more than their own value."""

from oddflow.detection import tuning
from oddflow.detection.space.axis import Row
from oddflow.detection.traffic.activities import ScanShape
from oddflow.units import DAY_US, HOUR_US, SECOND_US, count_text, duration_text, size_text


def contact_noun(row: Row) -> str:
    return "look-up" if row["is_lookup"] else "flow"


def rate(row: Row) -> str:
    flows, span = count_text(row["hourly_flows"], contact_noun(row)), row["last"] - row["first"]
    is_brief = SECOND_US <= span < HOUR_US
    return (
        f"{flows} in {duration_text(span / SECOND_US)}" if is_brief else f"{flows} within an hour"
    )


def rhythm(row: Row) -> str:
    """Give the pace, and say so where the flows are too few or too many to have kept it."""
    span = (row["last"] - row["first"]) / SECOND_US
    per_beat = row["beats"] * row["interval"] / span
    pace = f"every {duration_text(row['interval'])}"
    if row["jitter"] >= row["interval"] / 100:
        pace += f", give or take {duration_text(row['jitter'])},"
    lasting = "on and off for" if per_beat < 0.6 else "for"
    pace = (
        f"{'requests ' * (row['beats'] > row['flow_count'])}{'look-ups ' * row['is_lookup']}{pace}"
    )
    return f"{'in bursts ' * (per_beat >= 1.8)}{pace} {lasting} {duration_text(span)}"


def weaker_rhythm(row: Row) -> str:
    value = row["regularity"]
    return "no rhythm" if value < 0.2 else f"a {'faint' if value < 0.4 else 'weaker'} rhythm"


def transfer(name: str, row: Row) -> str:
    """Uploads and downloads are measured at the network's edge, so a remote source swaps them."""
    verb = "sent" if (name == "upload") == row["from_inside"] else "fetched"
    is_blind = name == "upload" and row["failed"] and row["src_packets"]
    packets = f" in {count_text(row['src_packets'], 'unanswered packet')}" if is_blind else ""
    return f"{verb} {size_text(row[name])}{packets}{_daily(row)}"


def failures(row: Row) -> str:
    if row["is_lookup"]:
        return f"{count_text(row['failures'], 'look-up')} failed"
    return f"{count_text(row['failures'], 'flow')} unanswered or refused"


def tunnel(row: Row) -> str:
    names, size = count_text(row["name_count"], "different name"), size_text(row["name_bytes"])
    return (
        f"looked up {names} under {row['domain'] or 'no domain'}, which carried {size}{_daily(row)}"
    )


def obscurity(row: Row) -> str:
    if row["dst_name"] is None:
        return "to an address with no name"
    is_listed = row["obscurity"] < 1
    return "to a little-known domain" if is_listed else "to a domain on no list of popular ones"


def users(row: Row) -> str:
    count = row["clients"]
    who = "no other host uses" if count == 1 else f"only {count_text(count, 'host')} use"
    return f"{_destination(row, is_new=row['new'] == 1 and row['trust'] > 0)} that {who}"


def novelty(row: Row) -> str:
    if row["new"] == 1:
        return f"{_destination(row, is_new=False)} that is new to this network"
    is_unmarked = row["new"] == tuning.UNMARKED_NEW_SHARE
    return (
        "it is in the baseline, but was never marked"
        if is_unmarked
        else "new behaviour for this host"
    )


def port(row: Row) -> str:
    number = "" if row["dst_port"] is None else f"{row['dst_port']}/"
    return f"{number}{row['protocol'] or 'unknown'}"


def _destination(row: Row, *, is_new: bool) -> str:
    link = "including" if row["fan"] in (ScanShape.HOSTS, ScanShape.SCATTER) else "to"
    if row["domain"]:
        return f"{link} a {'new ' * is_new}domain"
    return f"{link} {'a new' if is_new else 'an'} address"


def _daily(row: Row) -> str:
    return " in a day" if row["last"] - row["first"] > DAY_US else ""
