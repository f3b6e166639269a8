"""Whether an incident is new, ongoing or back, and which have ended, by the traffic's clock."""

import sqlite3
from dataclasses import astuple, dataclass

from oddflow.detection.results import Coverage, History, Incident
from oddflow.units import DAY_US, microseconds, moment


@dataclass(frozen=True)
class Period:
    """The time that some judged logs cover."""

    start: int
    end: int
    # For a watch, the silence that ends an episode. For a scan it is None: there an episode ends
    # when a scan of the time in between has not shown the incident.
    lapse: int | None = None

    @classmethod
    def of(cls, logs: Coverage, lapse: int | None = None) -> "Period":
        start, end = (microseconds(time) if time else 0 for time in (logs.start, logs.end))
        return cls(start, end, lapse)

    @property
    def middle(self) -> int:
        return (self.start + self.end) // 2


@dataclass(frozen=True)
class Episode:
    """An unbroken run of an incident, and the bounds of the logs that showed it."""

    start: int
    end: int
    logs_start: int
    first_logs_end: int
    logs_end: int

    def joined(self, other: "Episode") -> "Episode":
        return Episode(
            min(self.start, other.start),
            max(self.end, other.end),
            min(self.logs_start, other.logs_start),
            min(self.first_logs_end, other.first_logs_end),
            max(self.logs_end, other.logs_end),
        )


def place(
    connection: sqlite3.Connection, incident: Incident, period: Period
) -> tuple[History, list[Episode]]:
    """Give an incident's history, and its episodes with this sighting among them."""
    rows = connection.execute("SELECT * FROM episodes WHERE incident_id = ?", [incident.id])
    times = microseconds(incident.start), microseconds(incident.end)
    sighting = current = Episode(*times, period.start, period.end, period.end)
    others = []
    for episode in [Episode(*row[1:]) for row in rows]:
        if _is_broken(connection, episode, sighting, period.lapse):
            others.append(episode)
        else:
            current = current.joined(episode)
    last_seen = max((each.end for each in others if each.start < current.start), default=None)
    if period.end > current.first_logs_end + (period.lapse or 0):
        history = History("ongoing", moment(current.start))
    elif last_seen is None:
        history = History("new", moment(current.start))
    else:
        history = History("returned", moment(current.start), moment(last_seen))
    return history, [*others, current]


def save_episodes(connection: sqlite3.Connection, id_: str, episodes: list[Episode]) -> None:
    connection.execute("DELETE FROM episodes WHERE incident_id = ?", [id_])
    rows = [(id_, *astuple(episode)) for episode in episodes]
    connection.executemany("INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?)", rows)


def close_scan(connection: sqlite3.Connection, period: Period) -> list[str]:
    """Note that a scan's incidents are all stored. Give those that the scan before it had too."""
    connection.execute("INSERT OR IGNORE INTO scans VALUES (?)", [period.middle])
    rows = connection.execute(
        """
        SELECT DISTINCT id FROM episodes JOIN queue ON id = incident_id
        WHERE logs_end < :middle AND hidden_by IS NULL AND status != 'benign'
            AND NOT EXISTS (SELECT 1 FROM scans WHERE middle > logs_end AND middle < :start)
            AND logs_end + :day >= (SELECT max(logs_end) FROM episodes WHERE logs_end < :middle)
        ORDER BY score DESC
        """,
        {"start": period.start, "middle": period.middle, "day": DAY_US},
    )
    return [id_ for (id_,) in rows]


def _is_broken(
    connection: sqlite3.Connection, one: Episode, other: Episode, lapse: int | None
) -> bool:
    if lapse is not None:
        return max(one.start, other.start) - min(one.end, other.end) > lapse
    between = min(one.logs_end, other.logs_end), max(one.logs_start, other.logs_start)
    found = connection.execute("SELECT 1 FROM scans WHERE middle > ? AND middle < ?", between)
    return bool(found.fetchall())
