"""The app in a process of its own, for benchmarks, tests and screenshots."""

import re
import subprocess
import sys
import time
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit


class AppProcess:
    """Runs ``oddflow ARGUMENTS``, which must start the app, until the ``with`` block ends."""

    def __init__(self, *arguments: object) -> None:
        self.arguments, self.port = list(map(str, arguments)), 0

    def __enter__(self) -> "AppProcess":
        self.start()
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def start(self) -> None:
        """Start it, on the port that it had before."""
        options = ["--no-browser", "--port", str(self.port)]
        command = [sys.executable, "-m", "oddflow", *self.arguments, *options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        with self.process.stdout as output:
            self.link = output.readline().strip()
        parts = urlsplit(self.link)
        self.port, self.origin = parts.port, f"http://{parts.netloc}"
        self._cookie = f"oddflow-{self.port}={parts.query.removeprefix('token=')}"

    def stop(self, *, kill: bool = False) -> None:
        self.process.kill() if kill else self.process.terminate()
        self.process.wait()

    def fetch(self, path: str, form: dict[str, object] | None = None) -> str:
        """Get a page, or post a form and get the page that it leads to."""
        headers = {"Cookie": self._cookie, "Origin": self.origin}
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        connection = HTTPConnection("127.0.0.1", self.port)
        connection.request("POST" if form else "GET", path, form and urlencode(form), headers)
        with connection.getresponse() as response:
            text = response.read().decode()
        connection.close()
        if response.status >= 400:
            raise RuntimeError(f"{path} gave {response.status}")
        return self.fetch(response.headers["Location"]) if response.status >= 300 else text

    def wait_for(
        self, text: str, path: str = "/pulse", seconds: float = 300, pause: float = 0.1
    ) -> None:
        deadline = time.monotonic() + seconds
        while text not in self.fetch(path):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{path} never said {text!r}")
            time.sleep(pause)

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) / 1024
