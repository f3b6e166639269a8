"""Hosts' stories in the database: for each host the worst, or a later one that is as bad."""

import sqlite3
import time
from collections.abc import Sequence

from oddflow.detection.results import SEVERITIES, Story
from oddflow.store.database import pack, unpack, upsert
from oddflow.store.history import Period
from oddflow.store.incidents import note_revision
from oddflow.units import microseconds


def save_stories(connection: sqlite3.Connection, stories: Sequence[Story], period: Period) -> None:
    """Store stories, after their incidents."""
    now = time.time()
    for story in (each for each in stories if each.severity != "info"):
        connection.executemany(
            "INSERT OR IGNORE INTO story_incidents SELECT id, ? FROM incidents WHERE id = ?",
            [(story.host, id_) for id_ in story.incident_ids],
        )
        row = {
            name: getattr(story, name) for name in ("host", "name", "score", "severity", "reason")
        }
        row |= {
            "severity_rank": SEVERITIES.index(story.severity),
            "start": microseconds(story.start),
            "end": microseconds(story.end),
            "story": pack(story),
        }
        old = connection.execute("SELECT * FROM stories WHERE host = ?", [story.host]).fetchone()
        if not old:
            row |= {"first_stored": now, "changed": now}
        elif old["story"] == row["story"] or not _supersedes(connection, row, old, period):
            continue
        elif row["severity_rank"] > old["severity_rank"] or row["start"] > old["end"]:
            row["changed"] = now
        upsert(connection, "stories", "host", row)
        note_revision(connection)


def drop_untold(connection: sqlite3.Connection, told: Sequence[Story], period: Period) -> None:
    """Drop the stories of a period that it no longer gives, unless an incident of theirs stands."""
    hosts = {story.host for story in told if story.severity != "info"}
    sql = "SELECT host, story FROM stories WHERE start >= ? AND end <= ?"
    for host, blob in connection.execute(sql, [period.start, period.end]).fetchall():
        if host not in hosts and not any(_standing(connection, blob)):
            connection.execute("DELETE FROM stories WHERE host = ?", [host])
            note_revision(connection)


def load_story(connection: sqlite3.Connection, host: str) -> Story | None:
    row = connection.execute("SELECT story FROM stories WHERE host = ?", [host]).fetchone()
    return unpack(row[0], Story) if row else None


def _supersedes(
    connection: sqlite3.Connection, new: dict[str, float], old: sqlite3.Row, period: Period
) -> bool:
    is_retold = period.start <= old["start"] and old["end"] <= period.end
    goes_on = new["severity_rank"] >= old["severity_rank"] and new["end"] > old["end"]
    is_worse = new["score"] > old["score"]
    return is_retold or goes_on or is_worse or not all(_standing(connection, old["story"]))


def _standing(connection: sqlite3.Connection, story: bytes) -> list[bool]:
    """Tell which of a stored story's incidents are neither hidden nor benign."""
    sql = "SELECT 1 FROM queue WHERE id = ? AND hidden_by IS NULL AND status != 'benign'"
    return [
        bool(connection.execute(sql, [id_]).fetchall()) for id_ in unpack(story, Story).incident_ids
    ]
