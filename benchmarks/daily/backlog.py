"""Time the watch behind `oddflow serve` as it judges and stores a week's archive of Zeek logs.

Run ``python -m benchmarks.daily.backlog [RECORDS]``.
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scan.inputs import archive
from oddflow.cli.app import _prepare_process
from oddflow.store.workspace import Workspace
from oddflow.watch.background import BackgroundWatch
from oddflow.watch.detector import ReloadingDetector


def measure(logs: str) -> None:
    _prepare_process()
    with TemporaryDirectory() as folder, Workspace.open(Path(folder, "model")) as workspace:
        began = time.monotonic()
        with BackgroundWatch([logs], workspace, ReloadingDetector(workspace.model)) as watch:
            while not (progress := watch.progress).caught_up:
                if progress.error:
                    sys.exit(progress.error)
                time.sleep(0.05)
        speed, usage = progress.records / (time.monotonic() - began), workspace.archive.usage()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        "\n| Records | Records a second | Peak MB | Bytes a stored record |",
        "|---" * 4 + "|",
        sep="\n",
    )
    print(f"| {progress.records:,} | {speed:,.0f} | {peak:,.0f} | {usage.bytes / usage.rows:.0f} |")


if __name__ == "__main__":
    (wanted,) = sys.argv[1:] or ["3000000"]
    if wanted.isdigit():  # Making the logs must not count towards the memory.
        command = [sys.executable, "-m", "benchmarks.daily.backlog", archive(int(wanted))]
        sys.exit(subprocess.call(command))
    measure(wanted)
