"""Prints incidents, for every command that finds them."""

import os
import shutil
import sys
from collections.abc import Sequence

from oddflow.cli.output import Format, print_rows, write
from oddflow.cli.terminal import say
from oddflow.detection.results import Incident, ScanResult
from oddflow.report.scan import captions
from oddflow.report.scan.ecs import ecs_lines
from oddflow.report.scan.incident_table import incident_frame, incident_table

# On a terminal, a longer table would scroll the worst incidents out of sight.
_MOST_ON_SCREEN = 20


def print_incidents(
    incidents: Sequence[Incident], output_format: Format, *, first_rank: int = 1
) -> None:
    """Print incidents. A table has its header only when it starts from the first."""
    if output_format == "jsonl":
        write(ecs_lines(incidents))
    elif output_format == "csv":
        print_rows([incident_frame(incidents)], "csv")
    else:
        on_screen = sys.stdout.isatty()
        color = on_screen and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        width = shutil.get_terminal_size().columns if on_screen else None
        header = first_rank == 1
        write(
            incident_table(
                incidents, width=width, color=color, header=header, first_rank=first_rank
            )
        )


def print_result(result: ScanResult, output_format: Format, *, in_full: bool = False) -> None:
    """Print a scan's incidents, and sum it up on standard error."""
    cut = output_format == "table" and sys.stdout.isatty() and not in_full
    shown = result.incidents[: _MOST_ON_SCREEN if cut else None]
    print_incidents(shown, output_format)
    say(captions.summary(result))
    if len(shown) < len(result):
        say(f"The worst {len(shown)} are shown. For all of them, add --top {len(result)}.")
