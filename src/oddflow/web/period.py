"""The stretch of stored time that a page reads.

A large archive takes seconds to read. So unless a period is asked for, a page begins with as many
of the latest records as are quick to read, and says so.
"""

from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl
from flask import abort, request

from oddflow.readers.records import CERTIFICATE, LEASE, RecordType
from oddflow.units import SECOND_US, microseconds, moment
from oddflow.web.site import site

QUICK_RECORDS = 1_500_000

_SHORTEST_US = 600 * SECOND_US
_WHERE_QUICK_ENDS = """
SELECT end, newest FROM (
    SELECT end, max(end) OVER () AS newest, sum(rows) OVER (ORDER BY end DESC, file) AS total
    FROM archive WHERE retired IS NULL AND start <= ?
) WHERE total > ? ORDER BY end DESC LIMIT 1
"""


@dataclass(frozen=True)
class StoredPeriod:
    """An open end is None. It is a source of records."""

    since: datetime | None = None
    until: datetime | None = None
    is_cut: bool = False  # For speed, and not because the user asked.

    @classmethod
    def asked(cls, anchor: datetime | None = None) -> "StoredPeriod":
        """Read the address. A period that has to be cut ends at `anchor`, or at the latest."""
        since, until = _time("since"), _time("until")
        if since or until or "whole" in request.args:
            return cls(since, until)
        workspace = site().workspace
        if workspace.archive.usage().rows <= QUICK_RECORDS:
            return cls()
        latest = microseconds(anchor) if anchor else 2**63 - 1
        for end, newest in workspace.query(_WHERE_QUICK_ENDS, [latest, QUICK_RECORDS]):
            since = moment(min(end, min(newest, latest) - _SHORTEST_US)).replace(
                second=0, microsecond=0
            )
        return cls(since, anchor, is_cut=True)

    def __call__(self, type_: RecordType) -> pl.LazyFrame:
        # These two are few, and describe traffic that comes long after them.
        ends = () if type_ in (LEASE, CERTIFICATE) else (self.since, self.until)
        return site().workspace.archive.scan(type_, *ends)


def _time(name: str) -> datetime | None:
    if not (text := request.args.get(name)):
        return None
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except (OverflowError, ValueError):
        abort(400, f"{name} is {text[:40]!r}. Write a time as in 2030-01-31T14:00.")
