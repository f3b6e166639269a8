"""Incidents in the database: each whole, and as plain columns to filter and sort by."""

import json
import sqlite3
import time
from collections.abc import Collection, Iterable
from dataclasses import replace

import msgspec

from oddflow.detection.results import SEVERITIES, Incident
from oddflow.store import history
from oddflow.store.database import pack, unpack, upsert
from oddflow.store.history import Period
from oddflow.store.model_migrations import migrated_case
from oddflow.triage.cases import Case
from oddflow.units import microseconds

MOST_KEPT = 50_000  # Besides those that have been given a status.

_COLUMNS = (
    "score", "severity", "kind", "src_ip", "src_name", "dst_ip", "dst_name", "dst_port",
    "protocol", "direction", "flow_count", "reason", "source_count", "destination_count",
)  # fmt: skip


def save_incidents(
    connection: sqlite3.Connection,
    incidents: Iterable[Incident],
    period: Period,
    benign: Collection[str] = (),
) -> list[Incident]:
    """Store incidents, and give them back with their history.

    `benign` has the ids of the benign marks that were applied in finding them.
    """
    now = time.time()
    saved = [_save(connection, each, period, each.id in benign, now) for each in incidents]
    if connection.execute("SELECT count(*) FROM incidents").fetchone()[0] > MOST_KEPT:
        connection.execute(
            """
            DELETE FROM incidents WHERE id IN (
                SELECT id FROM queue WHERE status = 'new'
                ORDER BY last_stored DESC, score DESC LIMIT -1 OFFSET ?
            )
            """,
            [MOST_KEPT],
        )
    return saved


def load_incidents(connection: sqlite3.Connection, ids: Iterable[str]) -> list[Incident]:
    """Give those of the incidents that are stored, in the order asked for."""
    sql = "SELECT incident, hidden_by FROM bodies JOIN incidents USING (id) WHERE id = ?"
    rows = [row for id_ in ids for row in connection.execute(sql, [id_])]
    return [replace(unpack(body, Incident), hidden_by=hidden_by) for body, hidden_by in rows]


def find_cases(connection: sqlite3.Connection, start: str) -> list[Case]:
    """Give a few cases whose ids begin so. Of two with one id, the later is the newer."""
    where, bounds = "WHERE id >= ? AND id < ? LIMIT 3", [start, f"{start}~"]
    old = connection.execute(f"SELECT json FROM cases {where}", bounds).fetchall()
    ids = [id_ for (id_,) in connection.execute(f"SELECT id FROM incidents {where}", bounds)]
    return [
        *(msgspec.convert(migrated_case(json.loads(text), 1), Case) for (text,) in old),
        *map(Case.of, load_incidents(connection, ids)),
    ]


def note_revision(connection: sqlite3.Connection) -> None:
    """Tell readers that incidents, stories or statuses have changed."""
    connection.execute("UPDATE revision SET number = number + 1")


def _save(
    connection: sqlite3.Connection, incident: Incident, period: Period, is_benign: bool, now: float
) -> Incident:
    old = connection.execute("SELECT * FROM incidents WHERE id = ?", [incident.id]).fetchone()
    is_flagged = incident.severity != "info"
    if old and old["severity"] != "info" and not is_flagged:
        return incident
    row = {name: getattr(incident, name) for name in _COLUMNS} | {
        "severity_rank": SEVERITIES.index(incident.severity),
        "start": microseconds(incident.start),
        "end": microseconds(incident.end),
    }
    is_whole = not old or period.lapse is None or _supersedes(row, old)
    is_news = not old or row["severity_rank"] > old["severity_rank"]
    row = row if is_whole else {}
    row["hidden_by"] = incident.hidden_by if is_flagged else "the threshold"
    row["outgrown"] = is_benign and not incident.hidden_by
    episodes: list[history.Episode] = []
    if is_flagged:
        found, episodes = history.place(connection, incident, period)
        incident = replace(incident, history=found)
        row |= {"history": found.state, "since": microseconds(found.since)}
        is_news |= bool(old and found.state == "returned" and old["history"] != "returned")
    if not old or any(old[name] != value for name, value in row.items()):
        note_revision(connection)
    row |= {"id": incident.id, "last_stored": now}
    row |= ({} if old else {"first_stored": now}) | ({"changed": now} if is_news else {})
    upsert(connection, "incidents", "id", row)
    history.save_episodes(connection, incident.id, episodes)
    if is_whole:
        _save_body(connection, incident)
    return incident


def _save_body(connection: sqlite3.Connection, incident: Incident) -> None:
    id_, body = incident.id, pack(incident)
    if connection.execute(
        "SELECT 1 FROM bodies WHERE id = ? AND incident = ?", [id_, body]
    ).fetchall():
        return
    upsert(connection, "bodies", "id", {"id": id_, "incident": body})
    ends = {(id_, f.src_ip, f.dst_ip, f.dst_name, f.protocol, f.dst_port) for f in incident.flows}
    own = incident.src_ip, incident.src_name, incident.dst_ip, incident.dst_name
    values = {*own, *incident.addresses, *(value for end in ends for value in end[1:4])} - {None}
    for table in ("ends", "mentions"):
        connection.execute(f"DELETE FROM {table} WHERE incident_id = ?", [id_])
    connection.executemany("INSERT INTO ends VALUES (?, ?, ?, ?, ?, ?)", ends)
    connection.executemany("INSERT INTO mentions VALUES (?, ?)", [(id_, each) for each in values])


def _supersedes(new: dict[str, float], old: sqlite3.Row) -> bool:
    """Tell whether a watch's sighting says more than the stored one.

    An incident shrinks as it slides out of the window, and must stay stored as it was at its worst.
    """
    covers = new["start"] <= old["start"] and new["end"] >= old["end"]
    goes_on = new["severity_rank"] >= old["severity_rank"] and new["end"] > old["end"]
    is_worse = new["score"] > old["score"]
    return bool(is_worse or goes_on or (covers and new["flow_count"] >= old["flow_count"]))
