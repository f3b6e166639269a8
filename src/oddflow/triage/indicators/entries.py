"""What every reader of a list gives."""

from dataclasses import dataclass, field

import polars as pl

from oddflow.triage.indicators.values import PARTS

# `place` numbers the lines or objects of a file from 0. One with no type could not be read.
ENTRY = pl.Schema({"place": pl.UInt32(), "text": pl.String(), "label": pl.String(), **PARTS})

# Why a sound entry is left out.
NOT_IN_LOGS = "of a type that network logs do not show"
WITHDRAWN = "expired, revoked or not meant for detection"


@dataclass(frozen=True)
class Entries:
    """The entries of one list."""

    table: pl.DataFrame  # Has the columns of ENTRY, or those of them that it needs.
    left_out: dict[str, int] = field(default_factory=dict)  # By the reason.
    unit: str = "line"
