"""What the session logs of stateful firewalls share."""

import polars as pl

from oddflow.net.states import connection_state
from oddflow.readers.formats import values


def _read_session_ids(cells: pl.Series, _: str | None) -> pl.Series:
    return values.IDENTIFIER.read(cells, None).str.strip_suffix(".0").replace(["0", ""], None)


# A packet that is denied before it has a session gets the number 0.
SESSION_ID = values.ValueType(None, pl.String(), _read_session_ids)


def session_state() -> pl.Expr:
    """Give the state that the counts show, or else the firewall's `ending` for a TCP session."""
    return pl.coalesce(connection_state(), pl.when(pl.col("protocol") == "tcp").then("ending"))
