"""The entry point: picks the command and turns expected failures into one line."""

import atexit
import gc
import logging
import os
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from oddflow.cli.terminal import MessageHandler, say
from oddflow.errors import OddflowError

COMMANDS = (
    "demo", "serve", "scan", "learn", "watch", "mark", "flows", "show", "train",
    "predict", "evaluate", "reproduce",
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
        command = import_module(f"oddflow.cli.commands.{name}").command
        app.command(name, short_help=(command.__doc__ or "").partition("\n")[0])(command)
    return app


def _prepare_process() -> None:
    """Change the settings that belong to a program, and that the library must leave alone."""
    # Imports make a million objects that stay alive; looking them over costs a sixth of a scan.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    # Polars would hand freed memory back every half second, and pay to fault it in again.
    os.environ.setdefault(
        "_RJEM_MALLOC_CONF", "narenas:1,oversize_threshold:0,dirty_decay_ms:10000"
    )
    # So would glibc, until it has seen a block this large freed. The block is never touched.
    bytes(31 << 20)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # Closed, as by `2>&-`.
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
    # Unwind, so that temporary files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def main() -> None:
    """Run the command line."""
    _prepare_process()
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
