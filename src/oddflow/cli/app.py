"""The entry point: picks the command and turns expected failures into one line."""

import atexit
import gc
import logging
import os
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Annotated

import typer

from oddflow.cli.terminal import MessageHandler, say
from oddflow.errors import OddflowError

COMMANDS = (
    "demo", "scan", "learn", "watch", "mark", "flows", "train", "predict", "evaluate", "reproduce",
)  # fmt: skip


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"oddflow {version('oddflow')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find intrusions in network flow logs, and show the nearest neighbours as the reason."""


def build_app(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """Assemble the application from the named commands."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for name in names:
        if find_spec(f"oddflow.cli.commands.{name}"):
            app.command(name)(import_module(f"oddflow.cli.commands.{name}").command)
    return app


def main() -> None:
    """Run the command line."""
    # Imports make a million objects that all stay alive; looking them over costs a sixth of a scan.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    logger = logging.getLogger("oddflow")
    logger.handlers = [MessageHandler()]
    logger.setLevel(logging.INFO)
    asked = tuple(name for name in COMMANDS if sys.argv[1:2] == [name])
    try:
        build_app(asked or COMMANDS)(prog_name="oddflow")
    except OddflowError as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        say(f"error: {place}{error.strerror or error}")
        sys.exit(1)
