"""Sends alerts on to webhooks, chat or mail, from an outbox that outlasts failures and restarts."""

import hashlib
import logging
import re
import sqlite3
import threading
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any, Self

from oddflow.detection.results import Incident, Story
from oddflow.errors import OddflowError
from oddflow.report.scan.notice import notice
from oddflow.store.database import Database
from oddflow.units import count_text

logger = logging.getLogger("oddflow")

POLL_SECONDS = 0.5
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 1.0, 300.0
LAST_CHANCE_SECONDS = 10.0  # How long a watch that is ending waits for deliveries.


class Notifier:
    """Delivers inside a ``with`` block, in a thread for each URL. Delivery is at least once.

    A URL holds secrets, so it is only ever named by its number and scheme, and stored as a digest.
    """

    def __init__(self, urls: Sequence[str], database: Database, watch: str) -> None:
        self._database, self._watch = database, watch
        self._closing = threading.Event()
        services = {_digest(url, watch): each for url, each in services_for(urls).items()}
        self._destinations = list(services)
        self._threads = [
            threading.Thread(target=self._deliver, args=(destination, *each), daemon=True)
            for destination, each in services.items()
        ]

    def __enter__(self) -> Self:
        self._adopt_undelivered()
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.set()
        deadline = time.monotonic() + LAST_CHANCE_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
        sql = "SELECT count(*) FROM outbox WHERE watch = ?"
        if waiting := self._database.query(sql, [self._watch])[0][0]:
            logger.warning("%s will be sent on the next run.", count_text(waiting, "notification"))

    def queue(self, connection: sqlite3.Connection, news: Sequence[Incident | Story]) -> None:
        """Put alerts in the outbox, in the transaction that notes them as reported."""
        connection.executemany(
            "INSERT INTO outbox VALUES (NULL, ?, ?, ?, ?, ?)",
            [
                (self._watch, destination, *notice(each), each.severity)
                for each in news
                for destination in self._destinations
            ],
        )

    def _adopt_undelivered(self) -> None:
        """Hand what waits for a URL that is no longer given to any new one, as after a typo."""
        with self._database.transaction() as connection:
            rows = connection.execute(
                "SELECT destination FROM destinations WHERE watch = ?", [self._watch]
            )
            known, given = {destination for (destination,) in rows}, set(self._destinations)
            for new in given - known:
                connection.execute("INSERT INTO destinations VALUES (?, ?)", [self._watch, new])
            for gone in known - given if given - known else ():
                mine = "WHERE watch = ? AND destination = ?"
                for new in given - known:
                    connection.execute(
                        "INSERT INTO outbox SELECT NULL, watch, ?, title, body, severity "
                        f"FROM outbox {mine} ORDER BY number",
                        [new, self._watch, gone],
                    )
                for table in ("outbox", "destinations"):
                    connection.execute(f"DELETE FROM {table} {mine}", [self._watch, gone])

    def _deliver(self, destination: str, name: str, service: Any) -> None:
        pause, failed = FIRST_RETRY_SECONDS, 0
        while True:
            is_last = self._closing.is_set()
            try:
                # After a failure the next alert goes first, so one that is refused holds up none.
                rows = self._database.query(
                    "SELECT * FROM outbox WHERE watch = ? AND destination = ? "
                    "ORDER BY number <= ?, number LIMIT 1",
                    [self._watch, destination, failed],
                )
                if rows and _send(service, rows[0]):
                    with self._database.transaction() as connection:
                        connection.execute("DELETE FROM outbox WHERE number = ?", rows[0][:1])
                    if failed:
                        logger.info("Notifications reach %s again.", name)
                    pause, failed = FIRST_RETRY_SECONDS, 0
                    continue
            except OddflowError:  # The watch meets the same trouble with the database, and says so.
                rows = []
            if rows and not failed:
                logger.warning("Cannot notify %s. The alerts are kept, and tried again.", name)
            if is_last and (not rows or pause > FIRST_RETRY_SECONDS):
                return
            if is_last:  # Under cron, one hiccup must not hold alerts back until the next run.
                time.sleep(pause)
            else:
                self._closing.wait(pause if rows else POLL_SECONDS)
            if rows:
                pause, failed = min(2 * pause, LONGEST_RETRY_SECONDS), rows[0]["number"]


def services_for(urls: Sequence[str]) -> dict[str, tuple[str, Any]]:
    """Give a name that is safe to print, and Apprise's service, for each URL."""
    try:
        apprise = import_module("apprise")
    except ImportError:
        raise OddflowError("--notify needs Apprise: pip install 'oddflow[notify]'") from None
    logging.getLogger("apprise").disabled = True  # Its messages may quote a URL.
    services = {}
    for number, url in enumerate(urls, 1):
        scheme = re.match(r"[a-zA-Z0-9]{2,20}://", url)
        name = f"URL {number}" + (f" ({scheme[0]})" if scheme else "")
        service = apprise.Apprise(asset=apprise.AppriseAsset(app_id="oddflow", async_mode=False))
        if not (service.add([url]) or service.add([_as_webhook(url)])):
            raise OddflowError(
                f"--notify {name} is not one that Apprise can use. Give a webhook's https:// "
                "address, or one such as slack://, ntfy:// or mailtos://."
            )
        services[url] = name, service
    return services


def _as_webhook(url: str) -> str:
    """Spell an http(s) URL of no known service as Apprise's plain JSON webhook.

    >>> _as_webhook("https://example.org/hook?a=1&b=2")
    'jsons://example.org/hook?-a=1&-b=2'
    """
    if not url.startswith(("http://", "https://")):
        return url
    return re.sub(r"[?&](?=[^&=]+=)", r"\g<0>-", "json" + url.removeprefix("http"))


def _send(service: Any, message: sqlite3.Row) -> bool:
    urgency = "failure" if message["severity"] in ("high", "critical") else "warning"
    return bool(
        service.notify(
            title=message["title"], body=message["body"], notify_type=urgency, body_format="text"
        )
    )


def _digest(url: str, salt: str) -> str:
    """A slow hash, since a mail password may be short."""
    return hashlib.pbkdf2_hmac("sha256", url.encode(errors="replace"), salt.encode(), 200_000).hex()
