"""``oddflow serve``: triage in the browser."""

import gc
import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddflow.cli.commands.scan import Budget, Intel, LocalNetworks, Threshold
from oddflow.cli.commands.watch import MaxFlows
from oddflow.cli.log_options import Columns, DayFirst, TimeZone, Year, read_options
from oddflow.cli.terminal import say

if TYPE_CHECKING:
    from oddflow.web.site import Settings

Logs = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[LOG]...", help="Logs or folders to read and follow. With none, open stored work."
    ),
]
Model = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Holds any baseline and the verdicts. It is made if need be.  "
        "[default: one in your data folder]",
    ),
]
Allow = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="The allow list to apply and edit.  [default: one beside the model]"
    ),
]
Port = Annotated[
    int | None,
    typer.Option(
        metavar="N", min=0, max=65_535, help="Listen here, on 127.0.0.1.  [default: 8437 if free]"
    ),
]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Only print the link.")]
KeepDays = Annotated[
    float | None,
    typer.Option(metavar="DAYS", help="Keep records this long. It is remembered.  [default: 30]"),
]
KeepGigabytes = Annotated[
    float | None,
    typer.Option(
        "--keep-gb", metavar="GB", help="Keep this much of them. It is remembered.  [default: 5]"
    ),
]


def command(
    logs: Logs = None,
    model: Model = None,
    intel: Intel = None,
    allow: Allow = None,
    port: Port = None,
    no_browser: NoBrowser = False,
    keep_days: KeepDays = None,
    keep_gigabytes: KeepGigabytes = None,
    max_flows: MaxFlows = 1_000_000,
    budget: Budget = 10,
    threshold: Threshold = None,
    local_networks: LocalNetworks = None,
    time_zone: TimeZone = "UTC",
    day_first: DayFirst = None,
    year: Year = None,
    columns: Columns = None,
) -> None:
    """Read logs, follow them, and open a local web app in which to give verdicts."""
    from oddflow.web.site import Settings

    settings = Settings(
        logs=tuple(logs or ()),
        model=model,
        intel=tuple(intel or ()),
        allow=allow,
        keep_days=keep_days,
        keep_gigabytes=keep_gigabytes,
        max_flows=max_flows,
        budget=budget,
        threshold=threshold,
        local_networks=tuple(local_networks or ()),
        options=read_options(time_zone, day_first, year, columns),
    )
    serve(settings, port=port, opens_browser=not no_browser)


def serve(settings: "Settings", *, port: int | None, opens_browser: bool) -> None:
    """Run the app until Ctrl-C."""
    from oddflow.web import server
    from oddflow.web.app import create_app
    from oddflow.web.security import new_token
    from oddflow.web.site import open_site

    gc.set_threshold(2_000)  # Short commands hardly collect, but this one runs for months.
    with server.listen(port) as listener, open_site(settings) as site, ExitStack() as stack:
        token, port = new_token(), listener.getsockname()[1]
        link = f"http://{server.ADDRESS}:{port}/?token={token}"
        app = create_app(site, token)
        if not settings.is_demo:
            say(f"Keeping your work in {site.workspace.model} and {site.workspace.folder}")
        say("Open this link. Ctrl-C stops oddflow.")
        print(link, flush=True)
        if "SSH_CONNECTION" in os.environ:
            say(f"First, on your own machine: ssh -N -L {port}:{server.ADDRESS}:{port} THIS-HOST")
        if opens_browser and server.has_screen():
            stack.enter_context(server.browser_opened(link))
        server.run(app, listener)
