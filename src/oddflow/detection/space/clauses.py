"""The clauses of those axes whose words depend on more than their own value."""

from oddflow.detection.space.axis import Row
from oddflow.detection.traffic.activities import ScanShape
from oddflow.units import DAY_US, HOUR_US, SECOND_US, count_text, duration_text, size_text


def rate(row: Row) -> str:
    flows, span = count_text(row["hourly_flows"], "flow"), row["last"] - row["first"]
    is_brief = SECOND_US <= span < HOUR_US
    return (
        f"{flows} in {duration_text(span / SECOND_US)}" if is_brief else f"{flows} within an hour"
    )


def rhythm(row: Row) -> str:
    """Give the pace, and say so where the flows are too few or too many to have kept it."""
    span = (row["last"] - row["first"]) / SECOND_US
    per_beat = row["flow_count"] * row["interval"] / span
    pace = f"every {duration_text(row['interval'])}"
    if row["jitter"] >= row["interval"] / 100:
        pace += f", give or take {duration_text(row['jitter'])},"
    lasting = "on and off for" if per_beat < 0.6 else "for"
    return f"{'in bursts ' * (per_beat >= 1.8)}{pace} {lasting} {duration_text(span)}"


def weaker_rhythm(row: Row) -> str:
    value = row["regularity"]
    return "no rhythm" if value < 0.2 else f"a {'faint' if value < 0.4 else 'weaker'} rhythm"


def transfer(name: str, row: Row) -> str:
    """Uploads and downloads are measured at the network's edge, so a remote source swaps them."""
    verb = "sent" if (name == "upload") == row["from_inside"] else "fetched"
    return f"{verb} {size_text(row[name])}{' in a day' * (row['last'] - row['first'] > DAY_US)}"


def users(row: Row) -> str:
    count = row["clients"]
    who = "no other host uses" if count == 1 else f"only {count_text(count, 'host')} use"
    return f"{_destination(row, is_new=row['new'] == 1 and row['trust'] > 0)} that {who}"


def novelty(row: Row) -> str:
    if row["new"] == 1:
        return f"{_destination(row, is_new=False)} that the baseline never saw"
    return "new behaviour for this host"


def port(row: Row) -> str:
    number = "" if row["dst_port"] is None else f"{row['dst_port']}/"
    return f"{number}{row['protocol'] or 'unknown'}"


def _destination(row: Row, *, is_new: bool) -> str:
    link = "including" if row["fan"] in (ScanShape.HOSTS, ScanShape.SCATTER) else "to"
    return f"{link} {'a new' if is_new else 'an'} address"
