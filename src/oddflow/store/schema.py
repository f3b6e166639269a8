"""The database's tables, as named migrations that each run once, in order, in a transaction.

Append to `MIGRATIONS`, and never change one that has been released. Times of traffic are
microseconds since 1970, and times by the wall clock are seconds.
"""

import json
import sqlite3
from collections.abc import Callable
from pathlib import Path

from oddflow.store.version_1 import recent_cases

Migration = Callable[[sqlite3.Connection, Path], None]

_INCIDENTS = """
CREATE TABLE incidents (
    id TEXT PRIMARY KEY, score REAL, severity TEXT, severity_rank INTEGER, kind TEXT,
    src_ip TEXT, src_name TEXT, dst_ip TEXT, dst_name TEXT, dst_port INTEGER, protocol TEXT,
    direction TEXT, start INTEGER, end INTEGER, flow_count INTEGER, reason TEXT, hidden_by TEXT,
    source_count INTEGER, destination_count INTEGER, history TEXT, since INTEGER,
    first_stored REAL,
    changed REAL,  -- When it was last new, worse or back.
    last_stored REAL,
    outgrown INTEGER DEFAULT 0  -- It is marked benign, and has gone beyond the mark.
);

-- Apart, so that a query over all incidents reads little.
CREATE TABLE bodies (id TEXT PRIMARY KEY REFERENCES incidents ON DELETE CASCADE, incident BLOB);

CREATE TABLE mentions (
    incident_id TEXT REFERENCES incidents ON DELETE CASCADE, value TEXT,
    PRIMARY KEY (incident_id, value)
) WITHOUT ROWID;

CREATE INDEX mentions_by_value ON mentions (value);

-- The distinct ends of an incident's sample flows, to try allow rules on.
CREATE TABLE ends (
    incident_id TEXT REFERENCES incidents ON DELETE CASCADE, src_ip TEXT, dst_ip TEXT,
    dst_name TEXT, protocol TEXT, dst_port INTEGER
);

CREATE INDEX ends_by_incident ON ends (incident_id);

CREATE TABLE story_incidents (
    incident_id TEXT REFERENCES incidents ON DELETE CASCADE, host TEXT,
    PRIMARY KEY (incident_id, host)
) WITHOUT ROWID;

CREATE INDEX story_incidents_by_host ON story_incidents (host);

CREATE TABLE stories (
    host TEXT PRIMARY KEY, name TEXT, score REAL, severity TEXT, severity_rank INTEGER,
    reason TEXT, start INTEGER, end INTEGER, first_stored REAL, changed REAL, story BLOB
);

-- An unbroken run of an incident, and the bounds of the logs that showed it.
CREATE TABLE episodes (
    incident_id TEXT REFERENCES incidents ON DELETE CASCADE, start INTEGER, end INTEGER,
    logs_start INTEGER, first_logs_end INTEGER, logs_end INTEGER
);

CREATE INDEX episodes_by_incident ON episodes (incident_id);

-- The middle of each period that `scan` has covered.
CREATE TABLE scans (middle INTEGER PRIMARY KEY);

-- Recent incidents of the first release, which kept only enough to mark them.
CREATE TABLE cases (id TEXT PRIMARY KEY, json TEXT);

CREATE TABLE settings (name TEXT PRIMARY KEY, json TEXT)
"""

_STATUSES = """
-- Benign and malicious are copies of the model's marks.
CREATE TABLE statuses (id TEXT PRIMARY KEY, status TEXT, note TEXT, marks BLOB);

CREATE TABLE changes (
    change INTEGER, incident_id TEXT, time REAL, who TEXT, status TEXT, note TEXT,
    previous_status TEXT, previous_note TEXT, previous_marks BLOB,
    undone INTEGER DEFAULT 0, undoes INTEGER,
    PRIMARY KEY (change, incident_id)
);

CREATE INDEX changes_by_incident ON changes (incident_id);

CREATE VIEW queue AS
SELECT incidents.*, coalesce(note, '') AS note,
    CASE WHEN status IS NULL OR (status = 'benign' AND outgrown) THEN 'new' ELSE status END
    AS status
FROM incidents LEFT JOIN statuses USING (id);

CREATE TABLE revision (number INTEGER);

INSERT INTO revision VALUES (0)
"""

_WATCHES = """
CREATE TABLE watches (name TEXT PRIMARY KEY, arrived INTEGER, judged INTEGER, position BLOB);

CREATE TABLE cursors (watch TEXT REFERENCES watches ON DELETE CASCADE, item BLOB);

CREATE TABLE alerts (watch TEXT REFERENCES watches ON DELETE CASCADE, item BLOB);

-- The window: the `size` records of one type with serial numbers from `first` to before `stop`.
CREATE TABLE segments (
    watch TEXT REFERENCES watches ON DELETE CASCADE, type TEXT, first INTEGER, stop INTEGER,
    size INTEGER, records BLOB, PRIMARY KEY (watch, type, first)
);

CREATE TABLE outbox (
    number INTEGER PRIMARY KEY, watch TEXT, destination TEXT, title TEXT, body TEXT, severity TEXT
);

CREATE TABLE destinations (watch TEXT, destination TEXT, PRIMARY KEY (watch, destination))
"""

_ARCHIVE = """
CREATE TABLE archive (
    file TEXT PRIMARY KEY, type TEXT, start INTEGER, end INTEGER, rows INTEGER, bytes INTEGER,
    stored REAL, is_evidence INTEGER,
    retired REAL  -- When it was replaced or ran out. It stays a while for queries under way.
)
"""


def _statements(script: str) -> Migration:
    """Run statements one by one, since `executescript` would end the transaction."""

    def run(connection: sqlite3.Connection, folder: Path) -> None:
        for statement in script.split(";\n"):
            connection.execute(statement)

    return run


def _import_recent_incidents(connection: sqlite3.Connection, folder: Path) -> None:
    rows = [(json.loads(text)["id"], text) for text in recent_cases(folder)]
    connection.executemany("INSERT OR REPLACE INTO cases VALUES (?, ?)", rows)


MIGRATIONS: dict[str, Migration] = {
    "create incidents": _statements(_INCIDENTS),
    "create statuses": _statements(_STATUSES),
    "create watches": _statements(_WATCHES),
    "create archive": _statements(_ARCHIVE),
    "import recent incidents": _import_recent_incidents,
}
