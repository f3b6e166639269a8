"""The queue of hosts and incidents, as SQL."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from oddflow.detection.results import SEVERITIES
from oddflow.net.addresses import canonical_address
from oddflow.store.workspace import Workspace
from oddflow.units import moment

_SHOWN = "hidden_by IS NULL"
TABS = {
    "open": f"status IN ('new', 'investigating') AND {_SHOWN}",
    "new": f"status = 'new' AND {_SHOWN}",
    "investigating": "status = 'investigating'",
    "malicious": "status = 'malicious'",
    "benign": "status = 'benign'",
    "hidden": "hidden_by IS NOT NULL",
    "all": "1",
}
ORDERS = {"worst": "severity_rank DESC, score DESC", "latest": "end DESC", "earliest": "start"}

_BY_HOST = "story_incidents JOIN queue ON id = incident_id"
_MENTIONING = "id IN (SELECT incident_id FROM mentions WHERE {})"
_UNDER_DOMAIN = "value = :domain OR substr(value, -length(:domain) - 1) = '.' || :domain"
_WORDS = "kind || ' ' || reason || ' ' || note || ' ' || coalesce(src_name, '')"
MOST_WORDS = 8


@dataclass(frozen=True)
class Filter:
    """Which incidents to list. A host is listed if one of its incidents is."""

    tab: str = "open"
    severity: str = ""  # The mildest.
    kind: str = ""
    text: str = ""
    host: str = ""
    domain: str = ""
    changed_after: float | None = None
    order: str = "worst"

    def describe(self) -> str:
        """
        >>> Filter(severity="high", text="25").describe()
        'open incidents, high or worse, matching 25'
        """
        after = self.changed_after and f"{moment(int(self.changed_after * 1e6)):%Y-%m-%d %H:%M}"
        parts = {
            "{} incidents": self.tab,
            "{} or worse": self.severity,
            "of kind {}": self.kind,
            "matching {}": self.text,
            "involving {}": self.host or self.domain,
            "new or worse since {}": after,
        }
        return ", ".join(words.format(value) for words, value in parts.items() if value)

    def sql(self) -> tuple[str, dict[str, object]]:
        """Give the condition on a row of `queue`, and its parameters."""
        rank = SEVERITIES.index(self.severity) if self.severity in SEVERITIES else None
        tests: dict[str, tuple[str, object]] = {
            "rank": ("severity_rank >= :rank", rank),
            "kind": ("kind = :kind", self.kind or None),
            "host": (_MENTIONING.format("value = :host"), self.host or None),
            "domain": (_MENTIONING.format(_UNDER_DOMAIN), self.domain or None),
            "after": ("changed > :after", self.changed_after),
        }
        words = [word for word in self.text.lower().split() if word != "port"][:MOST_WORDS]
        tests |= {f"word{n}": _word_test(f":word{n}", word) for n, word in enumerate(words)}
        given = {name: test for name, test in tests.items() if test[1] is not None}
        conditions = [TABS[self.tab], *(f"({condition})" for condition, _ in given.values())]
        return " AND ".join(conditions), {name: value for name, (_, value) in given.items()}


def incident_rows(
    workspace: Workspace, wanted: Filter, limit: int = -1, offset: int = 0
) -> list[sqlite3.Row]:
    condition, values = wanted.sql()
    return workspace.query(
        f"SELECT * FROM queue WHERE {condition} ORDER BY {ORDERS[wanted.order]}, id "
        "LIMIT :limit OFFSET :offset",
        values | {"limit": limit, "offset": offset},
    )


def hosts(workspace: Workspace, wanted: Filter, limit: int = -1, offset: int = 0) -> list[str]:
    """List hosts by their stories. One whose incidents are all cleared has none, and comes last."""
    condition, values = wanted.sql()
    rows = workspace.query(
        f"SELECT host FROM (SELECT DISTINCT host FROM {_BY_HOST} WHERE {condition}) "
        f"LEFT JOIN stories USING (host) ORDER BY score IS NULL, {ORDERS[wanted.order]}, host "
        "LIMIT :limit OFFSET :offset",
        values | {"limit": limit, "offset": offset},
    )
    return [host for (host,) in rows]


def rows_by_id(workspace: Workspace, ids: Iterable[str]) -> list[sqlite3.Row]:
    sql = "SELECT * FROM queue WHERE id IN (SELECT value FROM json_each(?))"
    return workspace.query(f"{sql} ORDER BY {ORDERS['worst']}, id", [json.dumps(list(ids))])


def rows_of_host(workspace: Workspace, host: str, wanted: Filter) -> list[sqlite3.Row]:
    """Give the incidents of a host's story, worst first, and whether each is `listed`."""
    condition, values = replace(wanted, host="").sql()
    return workspace.query(
        f"SELECT queue.*, {condition} AS listed FROM {_BY_HOST} WHERE host = :host "
        f"ORDER BY {ORDERS['worst']}, id",
        values | {"host": host},
    )


def ids_mentioning(workspace: Workspace, values: Iterable[str]) -> list[str]:
    sql = "SELECT incident_id FROM mentions WHERE value IN (SELECT value FROM json_each(?))"
    return [id_ for (id_,) in workspace.query(sql, [json.dumps(list(values))])]


def has_story(workspace: Workspace, host: str | None) -> bool:
    tables = "stories", "story_incidents"
    return any(workspace.query(f"SELECT 1 FROM {t} WHERE host = ? LIMIT 1", [host]) for t in tables)


def weak_hosts(workspace: Workspace) -> list[sqlite3.Row]:
    """Give the hosts whose stories have only findings that are too weak to be incidents."""
    return workspace.query(
        "SELECT host, name FROM stories WHERE host NOT IN (SELECT host FROM story_incidents) "
        "ORDER BY score DESC"
    )


def open_around(workspace: Workspace, row: sqlite3.Row) -> list[str | None]:
    """Give the IDs of the open incidents just before and just after one, worst first."""
    found = (
        workspace.query(
            f"SELECT id FROM queue WHERE {TABS['open']} "
            f"AND (-severity_rank, -score, id) {side} (?, ?, ?) "
            f"ORDER BY -severity_rank {way}, -score {way}, id {way} LIMIT 1",
            [-row["severity_rank"], -row["score"], row["id"]],
        )
        for side, way in (("<", "DESC"), (">", "ASC"))
    )
    return [rows[0]["id"] if rows else None for rows in found]


def tab_counts(
    workspace: Workspace, wanted: Filter, *, of_hosts: bool = False, tabs: Iterable[str] = TABS
) -> dict[str, int]:
    """Count what each tab would list under the filter's other conditions."""
    condition, values = replace(wanted, tab="all").sql()
    counted, rows = "*", "queue"
    if of_hosts:
        counted, rows = "DISTINCT host", _BY_HOST
    counts = ", ".join(f"count({counted}) FILTER (WHERE {TABS[tab]}) AS '{tab}'" for tab in tabs)
    return dict(workspace.query(f"SELECT {counts} FROM {rows} WHERE {condition}", values)[0])


@lru_cache(maxsize=1)
def open_counts(workspace: Workspace, revision: int) -> tuple[int, int]:
    """Count the open hosts and incidents, once for each revision: every tab polls for them."""
    hosts, incidents = (
        tab_counts(workspace, Filter(), of_hosts=of_hosts, tabs=["open"])["open"]
        for of_hosts in (True, False)
    )
    return hosts, incidents


def open_by_severity(workspace: Workspace) -> dict[str, int]:
    sql = f"SELECT severity, count(*) FROM queue WHERE {TABS['open']} GROUP BY severity_rank"
    return {row[0]: row[1] for row in reversed(workspace.query(sql))}


def host_status(rows: Iterable[sqlite3.Row]) -> str:
    """Sum up a host's incidents. It is benign only when none is left that says otherwise."""
    statuses = Counter(row["status"] for row in rows if row["status"] != "new" or is_open(row))
    order = ("malicious", "investigating", "new", "benign")
    return next((status for status in order if statuses[status]), "new")


def is_open(row: sqlite3.Row) -> bool:
    return row["status"] in ("new", "investigating") and not row["hidden_by"]


def _word_test(name: str, word: str) -> tuple[str, object]:
    """A number is a whole port and an address a whole address. Other text may be a part."""
    if word.isascii() and word.isdigit() and len(word) <= 5:
        ports = f"SELECT incident_id FROM ends WHERE dst_port = {name} AND protocol IS NOT 'icmp'"
        return f"id IN ({ports})", int(word)
    if address := canonical_address(word):
        return _MENTIONING.format(f"value = {name}"), address
    mentions = _MENTIONING.format(f"instr(value, {name})")
    return f"instr(id, {name}) = 1 OR instr(lower({_WORDS}), {name}) OR {mentions}", word
