"""``oddflow watch``: report incidents as their flows arrive."""

import gc
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from oddflow.cli.commands.scan import Allow, Budget, Intel, LocalNetworks, Threshold
from oddflow.cli.log_options import Columns, DayFirst, TimeZone, Year, read_options
from oddflow.cli.output import end_torn_line
from oddflow.cli.terminal import say

if TYPE_CHECKING:
    from oddflow.detection.results import Incident, Story

Followed = Annotated[
    str,
    typer.Argument(
        metavar="PATH",
        help="A growing log, a sensor's folder, - for standard input, or a network interface "
        "(needs the pcap extra).",
    ),
]
Model = Annotated[Path, typer.Option(metavar="FILE", help="The model from `oddflow learn`.")]
Format = Annotated[
    Literal["table", "jsonl"], typer.Option("--format", help="How to print the incidents.")
]
Hours = Annotated[
    float,
    typer.Option("--window", metavar="HOURS", help="How much recent traffic to judge together."),
]
MaxFlows = Annotated[
    int,
    typer.Option(
        metavar="N", min=1_000, help="The most flows in the window. It bounds memory and delay."
    ),
]
State = Annotated[
    Path | None,
    typer.Option(metavar="FOLDER", help="Where to save the window, if not beside the model."),
]
Fresh = Annotated[bool, typer.Option("--fresh", help="Start over instead of resuming.")]
SkipOld = Annotated[
    bool,
    typer.Option(
        "--skip-old", help="On the first start, leave out a folder's files from before the window."
    ),
]
Once = Annotated[bool, typer.Option("--once", help="Stop on catching up with a log or folder.")]
Notify = Annotated[
    list[str] | None,
    typer.Option(
        metavar="URL",
        envvar="ODDFLOW_NOTIFY",
        help="Also send alerts to a webhook, chat or mail (needs the notify extra). Repeatable.",
    ),
]


def command(
    path: Followed,
    model: Model,
    allow: Allow = None,
    intel: Intel = None,
    output_format: Format = "table",
    notify: Notify = None,
    hours: Hours = 24,
    max_flows: MaxFlows = 2_000_000,
    budget: Budget = 10,
    threshold: Threshold = None,
    local_networks: LocalNetworks = None,
    state: State = None,
    fresh: Fresh = False,
    skip_old: SkipOld = False,
    once: Once = False,
    time_zone: TimeZone = "UTC",
    day_first: DayFirst = None,
    year: Year = None,
    columns: Columns = None,
) -> None:
    """Follow live logs and print each incident once, and again if it gets worse.

    It resumes where it stopped, and takes up changes to the model and the lists as it runs.
    """
    if not 0 < hours <= 10_000:
        raise typer.BadParameter(
            "use a number of hours above 0, up to 10000.", param_hint="--window"
        )
    from oddflow.units import count_text
    from oddflow.watch.detector import ReloadingDetector
    from oddflow.watch.opening import open_watch
    from oddflow.watch.window import Window

    gc.set_threshold(2_000)  # Short commands hardly collect, but this one runs for months.
    detector = ReloadingDetector(
        model,
        allow=allow,
        intel=intel or (),
        budget=budget,
        threshold=threshold,
        local_networks=local_networks or (),
    )
    with (
        open_watch(
            path,
            detector,
            Window(timedelta(hours=hours), max_flows),
            options=read_options(time_zone, day_first, year, columns),
            state=state,
            fresh=fresh,
            skip_old=skip_old,
            once=once,
            notify=notify or (),
        ) as watch,
        _stop_requests() as should_stop,
    ):
        folder = watch.checkpoint.database.path.parent
        say(f"Watching {'standard input' if path == '-' else path}; state in {folder}")
        watch.run(_Printer(output_format), should_stop)
    hidden = "".join(f"; {count:,} hidden by {cause}" for cause, count in watch.hidden.items())
    alerts, flows = count_text(watch.alert_count, "alert"), count_text(watch.flow_count, "flow")
    say(f"{alerts} in {flows}{hidden}.")


class _Printer:
    """Prints alerts as they come, and numbers the incidents on from one round to the next."""

    def __init__(self, output_format: Literal["table", "jsonl"]) -> None:
        self._format, self._next_rank = output_format, 1
        end_torn_line()

    def __call__(self, news: "Sequence[Incident | Story]") -> None:
        from oddflow.cli.incidents import print_incidents, print_stories
        from oddflow.detection.results import Incident, Story

        incidents = [each for each in news if isinstance(each, Incident)]
        print_incidents(incidents, self._format, first_rank=self._next_rank)
        print_stories([each for each in news if isinstance(each, Story)], self._format)
        self._next_rank += len(incidents)
        with suppress(OSError):  # In a file, alerts must be as durable as the note of them.
            os.fsync(sys.stdout.fileno())


@contextmanager
def _stop_requests() -> Iterator[Callable[[], bool]]:
    """Let the first Ctrl-C or SIGTERM finish the round in hand. A second one does not wait."""
    requests = []

    def note(number: int, frame: object) -> None:
        requests.append(number)
        signal.signal(number, earlier[number])

    numbers = signal.SIGINT, signal.SIGTERM
    earlier = {int(number): signal.signal(number, note) for number in numbers}
    try:
        yield lambda: bool(requests)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
