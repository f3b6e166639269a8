"""Prints incidents, for every command that finds them."""

import os
import shutil
import sys
from collections.abc import Sequence

from oddflow.cli.output import Format, print_rows, write
from oddflow.cli.terminal import say
from oddflow.detection.results import Incident, ScanResult, Story
from oddflow.report.scan import captions
from oddflow.report.scan.ecs import ecs_lines, json_lines
from oddflow.report.scan.incident_table import incident_frame, incident_table
from oddflow.report.scan.stories import host_text, story_event, story_frame, story_table

# On a terminal, a longer table would scroll the worst incidents out of sight.
_MOST_ON_SCREEN = 20
_WORST_HOSTS = 3


def print_incidents(
    incidents: Sequence[Incident], output_format: Format, *, first_rank: int = 1
) -> None:
    """Print incidents. A table has its header only when it starts from the first."""
    if output_format == "jsonl":
        write(ecs_lines(incidents))
    elif output_format == "csv":
        print_rows([incident_frame(incidents)], "csv")
    else:
        width, color = screen()
        header = first_rank == 1
        write(
            incident_table(
                incidents, width=width, color=color, header=header, first_rank=first_rank
            )
        )


def print_stories(stories: Sequence[Story], output_format: Format) -> None:
    if output_format == "jsonl":
        write(json_lines(map(story_event, stories)))
    elif output_format == "csv":
        print_rows([story_frame(stories)], "csv")
    else:
        width, color = screen()
        write(story_table(stories, width=width, color=color))


def print_result(
    result: ScanResult, output_format: Format, *, in_full: bool = False, by_host: bool = False
) -> None:
    """Print a scan's incidents, and sum it up on standard error."""
    cut = output_format == "table" and sys.stdout.isatty() and not in_full
    most, listed = _MOST_ON_SCREEN if cut else None, result.stories if by_host else result
    if by_host:
        print_stories(result.stories[:most], output_format)
    else:
        print_incidents(result.incidents[:most], output_format)
    for line in (*captions.changes(result), captions.summary(result)):
        say(line)
    if most and len(listed) > most:
        say(f"The worst {most} are shown. For all of them, add --top {len(listed)}.")
    if result.stories and output_format == "table" and sys.stdout.isatty() and not by_host:
        say("Worst hosts (--by host tells their stories):")
        for story in result.stories[:_WORST_HOSTS]:
            kinds = ", ".join(dict.fromkeys(step.kind for step in story.steps))
            say(f"  {story.severity:8}  {story.score:4.1f}  {host_text(story)}: {kinds}")


def screen() -> tuple[int | None, bool]:
    """Give the terminal's width, or None for a pipe, and say whether to use colour."""
    if not sys.stdout.isatty():
        return None, False
    color = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return shutil.get_terminal_size().columns, color
