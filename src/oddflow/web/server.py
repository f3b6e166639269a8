"""Listening on loopback, and opening the browser."""

import errno
import logging
import os
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Flask
from waitress.server import create_server

from oddflow.errors import OddflowError
from oddflow.report.page import new_environment

ADDRESS = "127.0.0.1"
USUAL_PORT = 8437


def listen(port: int | None) -> socket.socket:
    """Open a port. With None, that is the usual one if it is free, and otherwise any."""
    try:
        return socket.create_server((ADDRESS, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(0)
        cause = os.strerror(error.errno or 0)
        raise OddflowError(
            f"cannot listen on port {port or USUAL_PORT}: {cause}. Give --port another number."
        ) from None


def run(app: Flask, listener: socket.socket) -> None:
    """Answer requests until the process is interrupted."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A short wait is no news.
    create_server(app, sockets=[listener], threads=6, ident="oddflow").run()


def has_screen() -> bool:
    """Without one, Python would start a text browser in the user's terminal."""
    return sys.platform != "linux" or any(map(os.getenv, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))


@contextmanager
def browser_opened(link: str) -> Iterator[None]:
    """Open a link by way of a private file, since other users can read a command's arguments."""
    with TemporaryDirectory(prefix="oddflow-") as folder:
        page = Path(folder, "open.html")
        forward = new_environment("oddflow.web").get_template("forward.html")
        page.write_text(forward.render(target=link), encoding="utf-8")
        threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield
