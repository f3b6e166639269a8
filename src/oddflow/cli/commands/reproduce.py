"""``oddflow reproduce``: a paper's tables and figures, beside ours."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from oddflow.cli.commands.scan import check_report_path
from oddflow.cli.output import write
from oddflow.cli.terminal import progress, say
from oddflow.errors import OddflowError
from oddflow.storage.atomic import check_writable, write_text

Paper = Annotated[
    Literal["nndv", "ekmc"],
    typer.Argument(help="nndv uses KDD Cup 99; ekmc uses NSL-KDD and UNSW-NB15."),
]
Data = Annotated[
    Path | None,
    typer.Option(
        metavar="FOLDER",
        envvar="ODDFLOW_DATA",
        help="Holds the official files, under any names, plain or compressed.",
    ),
]
Quick = Annotated[
    bool, typer.Option("--quick", help="Run every step on a small sample, to check the set-up.")
]
Report = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE.html", help="Where to write the page.  [default: oddflow-PAPER.html]"
    ),
]
Json = Annotated[
    Path | None,
    typer.Option(
        "--json",
        metavar="FILE.json",
        help="Where to write the figures.  [default: oddflow-PAPER.json]",
    ),
]


def command(
    paper: Paper,
    data: Data = None,
    quick: Quick = False,
    report: Report = None,
    results: Json = None,
) -> None:
    """Rerun a paper's experiments, and show its figures beside ours and a sound protocol's."""
    stem = f"oddflow-{paper}{'-quick' if quick else ''}"
    report, results = report or Path(f"{stem}.html"), results or Path(f"{stem}.json")
    check_report_path(report)
    if results.suffix.lower() != ".json":
        raise OddflowError(f"--json is {results}. Give a name that ends in .json.")
    check_writable(results)
    with progress() as step:
        from oddflow.report.papers.page import reproduction_page
        from oddflow.report.papers.text import reproduction_text
        from oddflow.tables.papers.reproduction import reproduce

        reproduction = reproduce(paper, data, quick=quick, progress=step)
    with suppress(typer.Exit):  # Under `| head`, the files still matter.
        write(reproduction_text(reproduction))
    write_text(results, json.dumps(reproduction, indent=1) + "\n")
    write_text(report, reproduction_page(reproduction))
    say(f"Wrote {report} and {results}")
