"""The model, the allow list and the indicators of a watch, read again whenever they change."""

import logging
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

import polars as pl

from oddflow.detection.detect import detect
from oddflow.detection.results import ScanResult
from oddflow.detection.space.placement import Traffic
from oddflow.detection.tuning import BUDGET_INCIDENTS
from oddflow.engine.runners import Runner
from oddflow.errors import OddflowError
from oddflow.jobs.scan import check_limits
from oddflow.net.addresses import parse_networks
from oddflow.readers.logs.inputs import SplitReader, plan_inputs
from oddflow.readers.records import Records
from oddflow.readers.text.errors import NoFlowsError
from oddflow.storage.atomic import StrPath
from oddflow.store.model import Model
from oddflow.triage.adjusters import adjusters_for
from oddflow.triage.allow_list import AllowList, today
from oddflow.triage.cases import Mark
from oddflow.triage.indicators.lists import read_lists

logger = logging.getLogger("oddflow")

Contents = TypeVar("Contents")

_SETTLE_SECONDS = 0.5  # An editor may empty a file before it writes the new text.


class _Followed(Generic[Contents]):
    """The last good contents of a file."""

    def __init__(
        self, path: StrPath, read: Callable[[StrPath], Contents], *, is_edited: bool = True
    ) -> None:
        self.path, self._read, self._is_edited = Path(path), read, is_edited
        self._stamp, self._day = self._look(), today()
        self.contents = read(path)

    def refresh(self) -> bool:
        stamp, day = self._look(), today()  # A rule can expire in a file that has not changed.
        is_settling = self._is_edited and stamp and abs(time.time() - stamp[0]) < _SETTLE_SECONDS
        if is_settling or (stamp, day) == (self._stamp, self._day):
            return False
        has_changed, self._stamp, self._day = stamp != self._stamp, stamp, day
        try:
            self.contents = self._read(self.path)
        except (OSError, OddflowError) as error:
            logger.warning("Keeping the earlier %s: %s", self.path, error)
            return False
        if has_changed:
            logger.info("Read %s again.", self.path)
        return True

    def _look(self) -> tuple[float, int, int] | None:
        try:
            status = self.path.stat()
        except OSError:
            return None
        return status.st_mtime, status.st_size, status.st_ino


class _LeanRunner(Runner):
    """Takes one part at a time, since the window needs the memory."""

    threads = 1


class ReloadingDetector:
    """Scans records as `scan` would with a model."""

    def __init__(
        self,
        model: StrPath,
        *,
        allow: StrPath | None = None,
        allow_may_be_missing: bool = False,
        intel: Iterable[StrPath] = (),
        budget: int = BUDGET_INCIDENTS,
        threshold: float | None = None,
        local_networks: Iterable[str] = (),
    ) -> None:
        check_limits(budget=budget, threshold=threshold)
        self.model_path, self._budget, self._threshold = model, budget, threshold
        self._networks = parse_networks(local_networks)
        self._model = _Followed(model, Model.read, is_edited=False)
        read = _read_if_there if allow_may_be_missing else AllowList.read
        self._allow = _Followed[AllowList | None](allow, read) if allow else None
        self._lists = [_Followed(path, lambda path: read_lists([path])[0]) for path in intel]

    @property
    def marks(self) -> list[Mark]:
        return self._model.contents.marks

    def refresh(self) -> bool:
        """Take up any new baseline, marks, rules or indicators, and say whether there were some."""
        changes = [file.refresh() for file in (self._model, self._allow, *self._lists) if file]
        return any(changes)

    def warm_up(self) -> None:
        """Load the compiled code now, so that the first alert does not wait for it."""
        flow = pl.DataFrame({"start": [1e9], "src_ip": "192.0.2.1", "dst_ip": "192.0.2.2"})
        self(Records.concat(SplitReader(plan_inputs(flow)[0])))

    def __call__(self, records: Records) -> ScanResult | None:
        """Give None if the records hold no traffic, but only the likes of leases."""
        model, runner = self._model.contents, _LeanRunner(Path(), None)  # All is in memory.
        records = records.map(lambda table: table.drop("serial", strict=False))
        networks = self._networks + parse_networks(model.local_networks)
        try:
            traffic = Traffic.of(records, networks, runner)
        except NoFlowsError:
            return None
        return detect(
            traffic,
            model.baseline,
            runner,
            budget=self._budget,
            threshold=self._threshold,
            show_hidden=True,
            adjuster=adjusters_for(
                model.marks,
                model.baseline,
                self._allow.contents if self._allow else None,
                [file.contents for file in self._lists],
            ),
        )


def _read_if_there(path: StrPath) -> AllowList | None:
    return AllowList.read(path) if Path(path).exists() else None
