"""Messages and progress, on standard error."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from oddflow.report.text import printable


def say(message: str) -> None:
    """Print one line for the user, with any control characters spelled out."""
    try:
        print(printable(message), file=sys.stderr, flush=True)
    except OSError:  # Under `2>&1 | head`, or on a full disk, the rest of the work still matters.
        silence(sys.stderr)


def silence(stream: TextIO) -> None:
    """Give up on a stream that has failed. Python flushes again on exit, and would complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class MessageHandler(logging.Handler):
    """Shows what the library logs."""

    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Give a function that names the step in hand, shown with a clock on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda step: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as display:
        task = display.add_task("Starting", total=None)
        yield lambda step: display.update(task, description=printable(step))
