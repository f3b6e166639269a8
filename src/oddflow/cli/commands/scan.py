"""``oddflow scan``: the incidents in some logs, worst first."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oddflow.cli.log_options import Columns, DayFirst, TimeZone, Year, read_options
from oddflow.cli.output import FormatOption
from oddflow.cli.terminal import progress, say
from oddflow.errors import OddflowError

if TYPE_CHECKING:
    from oddflow.detection.results import ScanResult, Severity

# 1 means that the run failed, and 2 that the command was mistyped.
FOUND_EXIT_CODE = 3

Logs = Annotated[
    list[str], typer.Argument(metavar="LOG", help="Log files, folders, or - for standard input.")
]
Baseline = Annotated[
    list[str] | None,
    typer.Option(
        metavar="LOG",
        help="Ordinary traffic to compare with; repeat for more. Without it, the logs are "
        "compared with themselves.",
    ),
]
Model = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Compare with a model from `oddflow learn`, and its marks."),
]
Allow = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Hide what this list allows, by rules such as: from 10.0.0.14 kind sweep",
    ),
]
Intel = Annotated[
    list[Path] | None,
    typer.Option(
        metavar="FILE",
        help="Report any contact with the addresses, ranges, domains and URLs in this list: plain "
        "text, CSV, Zeek intel, STIX or MISP. Repeatable.",
    ),
]
Top = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, help="Give the N worst, above the threshold or not."),
]
Budget = Annotated[
    int,
    typer.Option(
        metavar="N",
        min=1,
        help="The most incidents that ordinary traffic should raise. It sets the threshold, and "
        "is no cap.",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(metavar="SCORE", help="Report scores above this, whatever the budget."),
]
LocalNetworks = Annotated[
    list[str] | None,
    typer.Option(
        "--local",
        metavar="NETWORK",
        help="A network of yours, such as 192.0.2.0/24; repeat for more. Private ranges, and "
        "hosts that the sensor calls local, always count.",
    ),
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE.html", help="Also write a report to open in a browser.")
]
FailOn = Annotated[
    Literal["low", "medium", "high", "critical"] | None,
    typer.Option(
        help=f"Exit with {FOUND_EXIT_CODE} if an incident or a story is at least this severe."
    ),
]
By = Annotated[
    Literal["incident", "host"],
    typer.Option(help="List incidents, or hosts, each with the story of what it did."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS|local", help="Run on a Dask cluster (needs the cluster extra)."),
]


def command(
    logs: Logs,
    baseline: Baseline = None,
    model: Model = None,
    allow: Allow = None,
    intel: Intel = None,
    by: By = "incident",
    top: Top = None,
    budget: Budget = 10,
    threshold: Threshold = None,
    local_networks: LocalNetworks = None,
    output_format: FormatOption = "table",
    report: Report = None,
    fail_on: FailOn = None,
    scheduler: Scheduler = None,
    time_zone: TimeZone = "UTC",
    day_first: DayFirst = None,
    year: Year = None,
    columns: Columns = None,
) -> None:
    """List the incidents in flow logs, worst first, each with its reason."""
    if report:
        check_report_path(
            report,
            [*logs, *(baseline or ()), *map(str, filter(None, (model, allow, *(intel or ()))))],
        )
    with progress() as step:
        from oddflow.cli.incidents import print_result
        from oddflow.jobs.scan import scan
        from oddflow.kernels.jit import start_without_blas

        start_without_blas()

        result = scan(
            logs,
            baseline=baseline or None,
            model=model,
            allow=allow,
            intel=intel or (),
            top=top,
            budget=budget,
            threshold=threshold,
            local_networks=local_networks or (),
            options=read_options(time_zone, day_first, year, columns),
            scheduler=scheduler,
            progress=step,
        )
    if model:
        result = _remembered(result, model)
    with suppress(typer.Exit):  # Under `| head`, the report and the exit code still matter.
        print_result(result, output_format, in_full=top is not None, by_host=by == "host")
    if report:
        sources = [*logs, *(baseline or ()), *(intel or ()), *filter(None, (model, allow))]
        write_report(report, result, sources)
    if fail_on and _reaches(result, fail_on):
        raise typer.Exit(FOUND_EXIT_CODE)


def _remembered(result: "ScanResult", model: Path) -> "ScanResult":
    """Store the incidents. Failing to is no reason to keep them from the user."""
    from oddflow.jobs.remember import remember

    try:
        return remember(result, model)
    except (OSError, OddflowError) as error:
        say(f"These incidents have no history, and can be marked only by their JSON lines: {error}")
        return result


def check_report_path(path: Path, inputs: Sequence[str] = ()) -> None:
    """Refuse, before the long work, a report that cannot be written or would replace a log."""
    from oddflow.storage.atomic import check_writable, is_stream

    check_writable(path)
    if is_stream(path) or not path.exists() or not path.stat().st_size:
        return
    if any(Path(name).exists() and path.samefile(name) for name in inputs):
        raise OddflowError(f"{path} is one of the inputs. Give the report another name.")
    with path.open("rb") as file:
        is_page = file.read(15).lower() == b"<!doctype html>"
    if not is_page and path.resolve().suffix.lower() not in (".html", ".htm"):
        raise OddflowError(
            f"{path} exists and is not an HTML page, so the report will not replace it. "
            "Give a name such as --report report.html."
        )


def write_report(
    path: Path, result: "ScanResult", made_from: Sequence[str | Path] = (), *, demo: bool = False
) -> None:
    from oddflow.report.scan.page import scan_page
    from oddflow.storage.atomic import write_text

    write_text(path, scan_page(result, demo=demo), made_from)
    say(f"Report: {path}")


def _reaches(result: "ScanResult", severity: "Severity") -> bool:
    from oddflow.detection.results import SEVERITIES

    found = {each.severity for each in result} | {story.severity for story in result.stories}
    return not found.isdisjoint(SEVERITIES[SEVERITIES.index(severity) :])
