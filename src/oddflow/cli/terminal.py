"""Messages and progress, on standard error."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from oddflow.report.text import printable


def say(message: str) -> None:
    """Print one line for the user, with any control characters spelled out."""
    print(printable(message), file=sys.stderr, flush=True)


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
