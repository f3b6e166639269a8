"""nfcapd's binary files, turned into CSV by nfdump."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from oddflow.errors import OddflowError
from oddflow.readers.streams import Stream

MAGIC = (b"\x0c\xa5", b"\xa5\x0c")

# nfdump's own CSV drops the milliseconds before version 1.7.5 and the flags after it.
HEADER = b"ts,te,sa,da,sp,dp,pr,flg,ipkt,ibyt,opkt,obyt\n"
_FORMAT = "fmt:%tsr,%ter,%sa,%da,%sp,%dp,%pr,%flg,%ipkt,%ibyt,%opkt,%obyt"


class Dump:
    """The rows that nfdump prints for one file."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self.complained = False

    @contextmanager
    def open(self) -> Iterator[Stream]:
        """Run nfdump. Afterwards, `complained` tells whether it met damage."""
        if not (program := shutil.which("nfdump")):
            raise OddflowError("reading an nfcapd file needs the nfdump program. Install nfdump")
        command = [program, "-r", str(self._file), "-q", "-N", "-6", "-o", _FORMAT]
        with (
            TemporaryFile() as errors,
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=errors, env=os.environ | {"TZ": "UTC"}
            ) as process,
        ):
            output: Any = process.stdout
            yield Stream(output, on_disk=False)
            self.complained = bool(process.wait() or errors.tell())
