"""Reads the state that the first release kept in files, to move it into the database."""

from pathlib import Path
from typing import Any

import polars as pl

from oddflow.errors import OddflowError
from oddflow.storage.container import read_model

_CHECKPOINT = "checkpoint"


def recent_cases(folder: Path) -> list[str]:
    """Give the recent incidents, each as the JSON of a case in model layout 1."""
    try:
        return list(read_model(folder / "incidents", "incidents")["cases"]["case"])
    except (FileNotFoundError, OddflowError):  # That release too went on without a damaged list.
        return []


def stopped_watch(folder: Path) -> tuple[list[pl.DataFrame], dict[str, Any]] | None:
    """Give the flows of a watch's window, and its notes, if the folder has them."""
    if not (folder / _CHECKPOINT).exists():
        return None
    try:
        saved = read_model(folder / _CHECKPOINT, "watch")
        names = ["flows-{}-{}-{}".format(*segment) for segment in saved["segments"]]
        flows = [read_model(folder / name, "watch")["records"] for name in names]
    except (FileNotFoundError, OddflowError) as error:
        cause = str(error).partition(". ")[0]
        raise OddflowError(f"cannot resume ({cause}). Add --fresh to start over.") from None
    return list(map(_with_todays_columns, flows)), saved["notes"]


def _with_todays_columns(flows: pl.DataFrame) -> pl.DataFrame:
    renamed = flows.rename({"patience": "idle_timeout", "interface": "observer"})
    return renamed.with_columns(windowed=pl.col("observer").is_not_null(), origin=0)


def remove_watch(folder: Path) -> None:
    for path in [folder / _CHECKPOINT, *folder.glob("flows-*"), *folder.glob(".*.partial")]:
        path.unlink(missing_ok=True)
