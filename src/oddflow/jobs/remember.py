"""Keeping a scan's incidents with a model, to say what has changed since earlier scans."""

from oddflow.detection.results import ScanResult
from oddflow.storage.atomic import StrPath
from oddflow.store.findings import save_result
from oddflow.store.statuses import stored_marks
from oddflow.store.workspace import Workspace


def remember(result: ScanResult, model: StrPath) -> ScanResult:
    """Store a scan beside a model as the command does, so its incidents can be marked by id.

    Returns
    -------
    ScanResult
        The same, with each incident's `history`, and with those that have `ended`.
    """
    with Workspace(model) as workspace:
        workspace.revision()
        with workspace.database.transaction() as connection:
            return save_result(connection, result, stored_marks(connection))
