"""Binary logs and live interfaces, turned into text by another program."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from oddflow.errors import OddflowError
from oddflow.readers.capture import meter
from oddflow.readers.text.streams import Stream

CAPTURE = "packet capture"

NFCAPD_MAGIC = (b"\x0c\xa5", b"\xa5\x0c")

# nfdump's own CSV drops the milliseconds before version 1.7.5, and the flags from then on.
_NFDUMP_COLUMNS = "tsr,td,trr,sa,da,sp,dp,pr,flg,ipkt,ibyt,opkt,obyt,ra"
_FIREWALL_COLUMNS = ",evt,nfc,msec"  # Only some builds have these.


@dataclass
class Converter:
    """A program that prints flows as CSV."""

    name: str
    command: list[str]
    header: bytes = b""  # For a program that prints none.
    endless: bool = False  # It follows an interface until it is stopped.
    complaint: str | None = None  # After it has run: what it said was wrong.

    @contextmanager
    def run(self) -> Iterator[Stream]:
        """Start the program and give its output, to be read to the end unless it is endless."""
        options: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with (
            TemporaryFile() as errors,
            subprocess.Popen(
                self.command, stderr=errors, env=os.environ | {"TZ": "UTC"}, **options
            ) as process,
        ):
            output: Any = process.stdout
            try:
                yield Stream(output, on_disk=False)
                process.wait(timeout=1 if self.endless else None)
            except subprocess.TimeoutExpired:
                return
            finally:
                process.terminate()
            errors.seek(0)
            said = errors.read(1 << 16).decode(errors="replace").strip().rpartition("\n")[2]
            # nfdump reports damage, yet exits with success.
            if process.returncode or (said and self.header):
                self.complaint = said or "it is cut short or corrupt"


def for_nfcapd(file: Path) -> Converter:
    """Convert a file written by nfcapd."""
    if not (program := shutil.which("nfdump")):
        raise OddflowError("reading an nfcapd file needs the nfdump program. Install nfdump")

    def command(columns: str) -> list[str]:
        layout = "fmt:%" + columns.replace(",", ",%")
        return [program, "-r", str(file), "-q", "-N", "-6", "-o", layout]

    columns = _NFDUMP_COLUMNS + _FIREWALL_COLUMNS
    if subprocess.run([*command(columns), "-c", "1"], capture_output=True).returncode:
        columns = _NFDUMP_COLUMNS
    header = columns.replace("tsr", "ts").replace("trr", "tr").encode() + b"\n"
    return Converter("nfcapd", command(columns), header)


def for_packets(source: Path | str) -> Converter:
    """Meter a capture, given by its absolute path, or follow the interface with this name."""
    if not (find_spec("nfstream") and find_spec("dns")):
        raise OddflowError("reading packets needs the pcap extra: pip install 'oddflow[pcap]'")
    command = [sys.executable, "-P", "-m", meter.__name__, str(source)]
    return Converter(CAPTURE, command, endless=not Path(source).is_absolute())
