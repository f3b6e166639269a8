"""The incidents that have lately been shown, kept beside the model to be marked by their ids."""

import json
import logging
from collections.abc import Sequence

import polars as pl

from oddflow.detection.results import Incident
from oddflow.errors import OddflowError
from oddflow.storage.atomic import StrPath
from oddflow.storage.container import read_model, write_model
from oddflow.storage.locking import locked
from oddflow.store.model import make_state_folder, state_folder
from oddflow.triage.cases import Case

logger = logging.getLogger("oddflow")

MOST_KEPT = 10_000
_FILE, _KIND = "incidents", "incidents"


def keep_recent(incidents: Sequence[Incident], model: StrPath) -> None:
    """Add incidents, given worst first. Failing to is no reason for a scan or a watch to stop."""
    rows = [(each.id, json.dumps(vars(Case.of(each)))) for each in incidents[:MOST_KEPT]][::-1]
    if not rows:
        return
    try:
        path = make_state_folder(model) / _FILE
        with locked(path):
            table = pl.concat([_read(model), pl.DataFrame(rows, ["id", "case"], orient="row")])
            latest = table.unique("id", keep="last", maintain_order=True).tail(MOST_KEPT)
            write_model(path, _KIND, {"cases": latest})
    except (OSError, OddflowError) as error:
        logger.info("To mark these incidents, use their JSON lines and not their ids: %s", error)


def recent_cases(model: StrPath) -> list[Case]:
    """Give the cases, oldest first."""
    return [Case(**json.loads(text, object_hook=_with_tuples)) for text in _read(model)["case"]]


def _read(model: StrPath) -> pl.DataFrame:
    try:
        table: pl.DataFrame = read_model(state_folder(model) / _FILE, _KIND)["cases"]
    except (FileNotFoundError, OddflowError):  # The next scan makes it again.
        return pl.DataFrame(schema={"id": pl.String, "case": pl.String})
    return table


def _with_tuples(fields: dict[str, object]) -> dict[str, object]:
    return {name: tuple(each) if isinstance(each, list) else each for name, each in fields.items()}
