"""``oddflow demo``: a scan of a made-up network."""

from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from oddflow.cli.commands.scan import check_report_path, write_report
from oddflow.cli.commands.serve import NoBrowser, Port, serve
from oddflow.cli.output import FormatOption
from oddflow.cli.terminal import progress, say
from oddflow.errors import OddflowError

if TYPE_CHECKING:
    from oddflow.synthetic.example import Example

Report = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE.html", help="Where to write the report [default: oddflow-demo.html]."
    ),
]
Folder = Annotated[
    Path | None,
    typer.Option("--logs", metavar="FOLDER", help="Keep its Zeek logs here, to try things on."),
]
InApp = Annotated[bool, typer.Option("--serve", help="Open it in the app of `oddflow serve`.")]


def command(
    report: Report = None,
    folder: Folder = None,
    output_format: FormatOption = "table",
    in_app: InApp = False,
    port: Port = None,
    no_browser: NoBrowser = False,
) -> None:
    """Scan a built-in synthetic office network and write its report, or open it in the app."""
    if in_app:
        if report:
            raise typer.BadParameter("the app has a button for that.", param_hint="--report")
        _serve(folder, port=port, opens_browser=not no_browser)
        return
    if report:
        check_report_path(report)
    with progress() as step, TemporaryDirectory() as scratch:
        from oddflow.cli.incidents import print_result
        from oddflow.jobs.scan import scan
        from oddflow.synthetic.example import example

        days = example()
        say("Scanning Tuesday on a synthetic office network, with Monday as the baseline.")
        logs = folder or Path(scratch)
        _write_logs(days, logs, with_bare_flows=folder is not None)
        monday, tuesday = logs / "monday", logs / "tuesday"
        result = scan(tuesday, baseline=monday, progress=step)
    assert result.baseline is not None
    result = replace(  # A scratch folder's name would mean nothing in the report.
        result,
        logs=replace(result.logs, files=(tuesday.name,)),
        baseline=replace(result.baseline, files=(monday.name,)),
    )
    with suppress(typer.Exit):  # Under `| head`, the report still matters.
        print_result(result, output_format)
    *others, last = *days.infections, *days.attacks
    say(f"Planted: {', '.join(others)} and {last}.")
    write_report(report or _free_name(), result, demo=True)


def _serve(folder: Path | None, *, port: int | None, opens_browser: bool) -> None:
    from oddflow.jobs.learn import learn
    from oddflow.synthetic.example import example
    from oddflow.web.site import Settings

    say("Opening Tuesday on a synthetic office network. Verdicts last until you stop it.")
    with TemporaryDirectory(prefix="oddflow-demo-") as scratch:
        logs, model = folder or Path(scratch), Path(scratch, "office.model")
        with progress() as step:
            _write_logs(example(), logs, with_bare_flows=folder is not None)
            learn(logs / "monday", model, progress=step)
        settings = Settings(logs=(str(logs / "tuesday"),), model=model, is_demo=True)
        serve(settings, port=port, opens_browser=opens_browser)


def _write_logs(days: "Example", folder: Path, *, with_bare_flows: bool) -> None:
    """Write a folder for each day, and perhaps its flows as a sensor without names sees them."""
    from oddflow.storage.atomic import write_text
    from oddflow.synthetic.zeek import zeek_log, zeek_logs

    logs: dict[Path, str] = {}
    for day, records, flows in (
        ("monday", days.monday, days.baseline),
        ("tuesday", days.tuesday, days.today),
    ):
        logs |= {folder / day / name: text for name, text in zeek_logs(records).items()}
        if with_bare_flows:
            logs[folder / f"{day}.log"] = zeek_log(flows)
    for path, text in logs.items():
        if path.exists() and path.read_bytes() != text.encode():
            raise OddflowError(f"{path} exists and is not the demo's. Give --logs another folder.")
    for path, text in logs.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_text(path, text)


def _free_name() -> Path:
    """Give the first name that is unused, or holds the report of an earlier demo."""
    names = (Path(f"oddflow-demo{f'-{n}' if n > 1 else ''}.html") for n in count(1))
    return next(path for path in names if _is_free(path))


def _is_free(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not (path.is_symlink() or path.exists())
    with path.open("rb") as file:
        return b'<meta name="oddflow-demo">' in file.read(2_000)
