"""What one running app works on."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from flask import current_app

from oddflow.detection.tuning import BUDGET_INCIDENTS
from oddflow.errors import OddflowError
from oddflow.readers.logs.options import ReadOptions
from oddflow.storage.atomic import StrPath
from oddflow.store.workspace import Workspace
from oddflow.units import count_text, size_text
from oddflow.watch.background import BackgroundWatch
from oddflow.watch.detector import ReloadingDetector
from oddflow.web.allow_file import AllowFile

ABSENCE_SECONDS = 30 * 60  # A gap this long between two pages ends a visit.


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of ``oddflow serve``. A limit that is None stays as it was last set."""

    logs: tuple[str, ...] = ()
    model: Path | None = None
    intel: tuple[StrPath, ...] = ()
    allow: Path | None = None
    keep_days: float | None = None
    keep_gigabytes: float | None = None
    max_flows: int = 1_000_000
    budget: int = BUDGET_INCIDENTS
    threshold: float | None = None
    local_networks: tuple[str, ...] = ()
    options: ReadOptions | None = None
    is_demo: bool = False


@dataclass(frozen=True)
class WatchState:
    """What the watch is doing, in a few words."""

    name: Literal["loading", "live", "idle", "failed"]
    heading: str
    detail: str
    share: float = 1.0


class Visits:
    """Knows when the last visit ended. A restart or an absence begins a new one."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._latest = workspace, 0.0
        self.previous: float | None = None

    def note_page(self) -> None:
        now = time.time()
        if now - self._latest > ABSENCE_SECONDS:
            self.previous = self._workspace.setting("last visit")
        self._latest = now

    def mark_seen(self) -> None:
        self.previous = self._latest = time.time()

    def save(self) -> None:
        """Store the time of the latest page. Pages do not, so that they never wait for a writer."""
        if self._latest > self._workspace.setting("last visit", 0):
            self._workspace.set_setting("last visit", self._latest)


@dataclass
class Site:
    """The store, and the watch that fills it."""

    workspace: Workspace
    watch: BackgroundWatch
    logs: tuple[str, ...]
    allow_file: AllowFile
    visits: Visits
    is_demo: bool

    def watch_state(self) -> WatchState:
        progress = self.watch.progress
        if progress.error:
            return WatchState("failed", "Reading has stopped", "See why")
        if not self.logs:
            return WatchState("idle", "Stored work", "No logs are followed")
        if not progress.caught_up:
            read, total = progress.bytes_read, progress.bytes_total
            detail = f"{size_text(read)} of {size_text(total)}"
            return WatchState("loading", "Reading logs", detail, read / total if total else 0)
        stored = count_text(self.workspace.archive.usage().rows, "record")
        skipped = f", {count_text(progress.bad_rows, 'row')} skipped" * bool(progress.bad_rows)
        return WatchState("live", "Following logs", f"{stored} stored{skipped}")


@contextmanager
def open_site(settings: Settings) -> Iterator[Site]:
    """Open the store and start the watch."""
    if settings.model and not settings.logs and not settings.model.exists():
        raise OddflowError(f"there is no model {settings.model}. To start one, give some logs.")
    with Workspace.open(settings.model) as workspace:
        _set_limits(workspace, days=settings.keep_days, gigabytes=settings.keep_gigabytes)
        model = workspace.model
        allow_file = AllowFile(settings.allow or model.with_name(f"{model.name}.allow"), workspace)
        detector = ReloadingDetector(
            model,
            intel=settings.intel,
            allow=allow_file.path,
            allow_may_be_missing=True,
            budget=settings.budget,
            threshold=settings.threshold,
            local_networks=settings.local_networks,
        )
        visits = Visits(workspace)
        with BackgroundWatch(
            settings.logs,
            workspace,
            detector,
            options=settings.options,
            most_flows=settings.max_flows,
        ) as watch:
            try:
                yield Site(workspace, watch, settings.logs, allow_file, visits, settings.is_demo)
            finally:
                visits.save()


def _set_limits(workspace: Workspace, **limits: float | None) -> None:
    if given := {name: limit for name, limit in limits.items() if limit is not None}:
        workspace.set_limits(replace(workspace.archive.limits, **given))


def site() -> Site:
    """Give the site of the app that is answering this request."""
    found: Site = current_app.extensions["oddflow"]
    return found
