"""Reads and writes Zeek logs with all their fields, apart from the readers that are measured."""

import gzip
import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl
import polars.selectors as cs

from oddflow.synthetic.zeek import json_line

Logs = dict[str, pl.DataFrame]  # By the name of the log, such as "conn".

SRC, SRC_PORT, DST, DST_PORT = "id.orig_h", "id.orig_p", "id.resp_h", "id.resp_p"

_LOG_FILE = re.compile(
    r"(?:[A-Z-]+_)?"  # Some publishers put the sensor's name first.
    r"(conn|dns|http|ssl|quic|x509|files|ssh|dhcp|notice|smtp|irc|rdp|kerberos|dce_rpc|smb_\w+)"
    r"\.log"
)
_NUMBERS = dict.fromkeys(["time", "interval", "double"], pl.Float64)
_NUMBERS |= dict.fromkeys(["count", "int", "port"], pl.Int64)
_GIVEAWAYS = cs.matches("(?i)label|^local_|^@")


def read_logs(*folders: Path) -> Logs:
    """Read the Zeek logs in folders, without labels or the sensor's idea of what is local."""
    tables: dict[str, list[pl.DataFrame]] = {}
    for path in sorted(path for folder in folders for path in folder.iterdir()):
        if named := _LOG_FILE.match(path.name):
            data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            text = data.decode(errors="replace")
            if text.startswith("{"):
                parts = [_from_json(text)]
            else:
                parts = map(_from_tsv, text.split("#fields\t")[1:])
            tables.setdefault(named[1], []).extend(part.drop(_GIVEAWAYS) for part in parts)
    return {name: pl.concat(parts, how="diagonal_relaxed") for name, parts in tables.items()}


def _from_json(text: str) -> pl.DataFrame:
    table = pl.read_ndjson(text.encode(), infer_schema_length=None)
    if table["ts"].dtype == pl.String:
        table = table.with_columns(pl.col("ts").str.to_datetime(time_zone="UTC").dt.epoch() / 1e6)
    return table.rename(lambda name: re.sub("^id_", "id.", name))


def _from_tsv(text: str) -> pl.DataFrame:
    if "   " in text.partition("\n")[0]:  # IoT-23 adds its labels with spaces for tabs.
        text = text.replace("   ", "\t")
    names, types, *lines = text.replace("\r\n", "\n").split("\n")
    rows = pl.DataFrame({"row": [line for line in lines if line and line[0] != "#"]}, {"row": str})
    cells = rows.select(pl.col("row").str.split("\t"))
    return cells.select(
        _typed(pl.col("row").list.get(place, null_on_oob=True).replace("-", None), type_).alias(
            name
        )
        for place, (name, type_) in enumerate(
            zip(names.split("\t"), types.split("\t")[1:], strict=False)
        )
    )


def _typed(text: pl.Expr, type_: str) -> pl.Expr:
    if type_.endswith("]"):
        members = text.str.split(",").list.filter(pl.element() != "(empty)")
        return members.list.eval(_typed(pl.element(), type_[:-1].partition("[")[2]))
    if type_ in _NUMBERS:
        return text.cast(_NUMBERS[type_], strict=False)
    return text == "T" if type_ == "bool" else text.replace("(empty)", "")


def write_logs(folder: Path, parts: Iterable[Logs]) -> Path:
    """Write the parts as one sensor's JSON logs, in order of time."""
    lines: dict[str, list[pl.DataFrame]] = {}
    for logs in parts:
        for name, table in logs.items():
            lines.setdefault(name, []).append(table.select("ts", line=json_line(table.columns)))
    folder.mkdir(parents=True)
    for name, tables in lines.items():
        if len(log := pl.concat(tables).sort("ts", maintain_order=True).drop("ts")):
            log.write_csv(folder / f"{name}.log", include_header=False, quote_style="never")
    return folder


def where(logs: Logs, condition: pl.Expr) -> Logs:
    return {name: table.filter(condition) for name, table in logs.items()}


def split_by_connection(logs: Logs, uids: Iterable[str]) -> tuple[Logs, Logs]:
    """Give the rows that these connections carried, and all the others."""
    uids, carried, others = list(uids), {}, {}
    for name, table in logs.items():
        uid = field(table, "uid")
        if "conn_uids" in table.columns:  # A files log from before Zeek 5.1.
            uid = uid.fill_null(pl.col("conn_uids").list.first())
        among = uid.is_in(uids).fill_null(False)
        carried[name], others[name] = table.filter(among), table.filter(~among)
    return carried, others


def field(table: pl.DataFrame, name: str, dtype: pl.DataType = pl.String) -> pl.Expr:
    """Select a field that a log may lack, as JSON does when no row sets it."""
    unset = pl.repeat(None, pl.len(), dtype=dtype).alias(name)
    return pl.col(name).cast(dtype) if name in table.columns else unset
