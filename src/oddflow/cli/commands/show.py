"""``oddflow show``: all that is known about an address, a domain or an incident."""

import logging
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oddflow.cli.commands.scan import Allow, Baseline, Intel, LocalNetworks
from oddflow.cli.log_options import Columns, DayFirst, TimeZone, Year, read_options
from oddflow.cli.output import write
from oddflow.cli.terminal import progress, say

if TYPE_CHECKING:
    from oddflow.detection.results import ScanResult
    from oddflow.pivots.dossier import Dossier
    from oddflow.readers.records import RecordSource

Layout = Literal["table", "markdown", "jsonl"]

Asked = Annotated[
    str,
    typer.Argument(
        metavar="ADDRESS|DOMAIN|ID",
        help="An address, a network, a domain, a host's DHCP name, or an incident's ID.",
    ),
]
Logs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[LOG]...",
        help="Log files, folders, or - for standard input. Without any, what serve has stored.",
    ),
]
Model = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Use this model's baseline, marks and stored incidents."),
]
Mmdb = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        envvar="ODDFLOW_MMDB",
        help="Give owners and countries from this file (needs the mmdb extra). Repeatable.",
    ),
]
Rows = Annotated[int, typer.Option(metavar="N", min=1, max=10**6, help="The most rows in a table.")]
Format = Annotated[
    Layout, typer.Option("--format", help="With markdown, a ticket in which names are defanged.")
]


def command(
    asked: Asked,
    logs: Logs = None,
    model: Model = None,
    baseline: Baseline = None,
    allow: Allow = None,
    intel: Intel = None,
    local_networks: LocalNetworks = None,
    mmdb: Mmdb = None,
    rows: Rows = 10,
    output_format: Format = "table",
    time_zone: TimeZone = "UTC",
    day_first: DayFirst = None,
    year: Year = None,
    columns: Columns = None,
) -> None:
    """Tell all that the logs know about an address, a domain or an incident."""
    from oddflow.jobs.scan import scan
    from oddflow.jobs.show import opened, show
    from oddflow.pivots.owners import Owners
    from oddflow.readers.logs.whole import read_records
    from oddflow.store.locations import default_model

    if not logs and not model and not (model := default_model()).exists():
        raise typer.BadParameter("give the logs to look in, or a --model that has stored some.")
    options = read_options(time_zone, day_first, year, columns)
    owners = Owners(mmdb) if mmdb else None
    with progress() as step, opened(model) as workspace, _read_twice(logs or []) as paths:

        def scanned(top: int | None) -> "ScanResult":
            return scan(
                paths, baseline=baseline or None, model=model, allow=allow, intel=intel or (),
                top=top, local_networks=local_networks or (), options=options, progress=step,
            )  # fmt: skip

        source: RecordSource
        if workspace and not paths:
            source = workspace.archive.scan
        else:
            source = read_records(paths, options, progress=step)[0].scan
        dossier = show(
            asked, source, scanned if paths else None, workspace, n_rows=rows, owners=owners
        )
    write(_laid_out(dossier, output_format))
    if any(len(section.rows) < section.total for section in dossier.sections):
        say(f"For more of the long tables, add --rows {10 * rows}.")
    if dossier.profile and not dossier.sections:
        stored = f"the records that serve has kept for {model}. Give the logs to look in"
        say(f"{dossier.profile.subject.value} is not in {'these logs' if logs else stored}.")


@contextmanager
def _read_twice(logs: list[str]) -> Iterator[list[str]]:
    """Let logs be read again: copy a pipe to a private file, and give each warning once."""
    said: set[str] = set()

    def is_new(record: logging.LogRecord) -> bool:
        count = len(said)
        said.add(record.getMessage())
        return len(said) > count

    with ExitStack() as stack:
        logging.getLogger("oddflow").addFilter(is_new)
        stack.callback(logging.getLogger("oddflow").removeFilter, is_new)
        paths = []
        for log in logs:
            if log == "-" or Path(log).is_fifo():
                pipe = sys.stdin.buffer if log == "-" else stack.enter_context(Path(log).open("rb"))
                copy = Path(stack.enter_context(TemporaryDirectory(prefix="oddflow-")), "input")
                with copy.open("wb") as file:
                    shutil.copyfileobj(pipe, file)
                log = str(copy)
            paths.append(log)
        yield paths


def _laid_out(dossier: "Dossier", layout: Layout) -> str:
    if layout == "markdown":
        from oddflow.report.dossier.ticket import ticket

        return ticket(dossier)
    if layout == "jsonl":
        from oddflow.report.dossier.document import dossier_line

        return dossier_line(dossier)
    from oddflow.cli.incidents import screen
    from oddflow.report.dossier.terminal import dossier_text

    width, color = screen()
    return dossier_text(dossier, width=width, color=color)
