"""``oddflow learn``: save ordinary traffic as a model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddflow.cli.commands.scan import LocalNetworks, Logs, Scheduler
from oddflow.cli.log_options import Columns, DayFirst, TimeZone, Year, read_options
from oddflow.cli.terminal import progress, say

if TYPE_CHECKING:
    from oddflow.detection.results import Incident
    from oddflow.jobs.learn import Learned

_MOST_FLAGGED = 20

Output = Annotated[
    Path,
    typer.Option("--output", "-o", metavar="FILE", help="The model. Its marks are always kept."),
]
Update = Annotated[
    bool,
    typer.Option("--update", help="Add to the model, leaving out the traffic that it flags."),
]
KeepDays = Annotated[
    float | None,
    typer.Option(
        metavar="DAYS",
        help="How long updates keep traffic that does not recur. The model remembers it; at "
        "first it is 30.",
    ),
]


def command(
    logs: Logs,
    output: Output,
    update: Update = False,
    keep_days: KeepDays = None,
    local_networks: LocalNetworks = None,
    scheduler: Scheduler = None,
    time_zone: TimeZone = "UTC",
    day_first: DayFirst = None,
    year: Year = None,
    columns: Columns = None,
) -> None:
    """Save ordinary traffic as a model for scan and watch."""
    if update and not output.exists():
        say(f"{output} does not exist yet, so all of this traffic is taken as normal.")
    with progress() as step:
        from oddflow.jobs.learn import learn

        learned = learn(
            logs,
            output,
            update=update,
            keep_days=keep_days,
            local_networks=local_networks or (),
            options=read_options(time_zone, day_first, year, columns),
            scheduler=scheduler,
            progress=step,
        )
    _list("Left out, since a scan would flag them", learned.left_out, _MOST_FLAGGED)
    flagged = [each for each in learned.unusual if each.severity != "info"]
    if flagged:
        _list("These stand out, and are learnt with the rest. Check them", flagged, _MOST_FLAGGED)
    else:
        _list("The least usual of what is now taken as normal", learned.unusual[:3], 3)
    _sum_up(learned, output, update=update)


def _list(heading: str, incidents: "Sequence[Incident]", most: int) -> None:
    from oddflow.report.scan.captions import clipped, headline

    if incidents:
        say(f"{heading}:")
    for each in incidents[:most]:
        say(f"  {headline(each)}: {clipped(each.reason, 200)}")
    if len(incidents) > most:
        say("  There are more, which `oddflow scan` shows.")


def _sum_up(learned: "Learned", output: Path, *, update: bool) -> None:
    from oddflow.report.scan.captions import moment
    from oddflow.units import count_text

    added, held, left_out = learned.added.flow_count, learned.baseline, learned.left_out_flows
    if learned.known_files:
        say(f"Passed over {count_text(learned.known_files, 'file')} that the model already has.")
    if update and (added or left_out):
        say(f"Left out {count_text(left_out, 'flow')} of activities that a scan would flag.")
    news = f"Learnt {count_text(added, 'flow')}" if added else "Nothing new to learn"
    assert held.start
    assert held.end
    say(
        f"{news}. {output} is based on {count_text(held.flow_count, 'flow')}, from "
        f"{moment(held.start)} to {moment(held.end)} UTC."
    )
