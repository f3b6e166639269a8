"""What the timing benchmarks share. Each module has `results()`, which yields `Result` rows."""

import hashlib
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

ODDFLOW = str(Path(sys.executable).with_name("oddflow"))
# Settings that users do not have. Without bytecode, each command would compile a checkout anew.
_OVERRIDES = ("OPENBLAS_", "OMP_", "MKL_", "PYTHONDONTWRITEBYTECODE")

# A child's peak memory starts from that of its parent, so a small process starts each command.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(code)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float  # A command's peak memory, or how far a call raised this process's.
    estimated: bool = False  # Scaled up from a sample of the work.


@dataclass(frozen=True)
class Result:
    what: str
    input: str
    ours: Timing
    peers: dict[str, Timing] = field(default_factory=dict)
    beside: dict[str, Timing] = field(default_factory=dict)  # Shown, but not the same job.

    @property
    def speedup(self) -> float:
        return min(peer.seconds for peer in self.peers.values()) / self.ours.seconds


def time_call(call: Callable[[], object]) -> Timing:
    """Time a call in this process, at its best."""

    def once() -> Timing:
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        before, start = _megabytes("VmRSS"), time.perf_counter()
        call()
        return Timing(time.perf_counter() - start, max(_megabytes("VmHWM") - before, 0))

    return _best(once)


def time_command(
    arguments: Sequence[object], *, env: dict[str, str] | None = None, runs: int = 5
) -> Timing:
    """Time a whole command, at its best."""

    def once() -> Timing:
        line = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, arguments)]
        run = subprocess.run(line, capture_output=True, text=True, env=os.environ | (env or {}))
        if run.returncode:
            sys.exit(f"{' '.join(map(str, arguments))} failed:\n{run.stderr}")
        seconds, kilobytes = map(float, run.stdout.split())
        return Timing(seconds, kilobytes / 1024)

    return _best(once, runs)


def data_folder() -> Path:
    """Give the folder of public data, with `benchmarks/` and `sensors/` inside."""
    return Path(os.environ.get("ODDFLOW_DATA") or sys.exit("Set ODDFLOW_DATA to the public data."))


def cached_folder(name: str, fill: Callable[[Path], object], sources: Iterable[Path]) -> Path:
    """Give a folder of inputs in TMPDIR. It is filled once, and again if `sources` change."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
    folder = Path(gettempdir(), f"oddflow-benchmarks-{os.getuid()}", f"{name}-{digest[:12]}")
    if not folder.exists():
        folder.parent.mkdir(mode=0o700, exist_ok=True)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            (new := Path(scratch, "new")).mkdir()
            fill(new)
            if not folder.exists():  # Another process may have been quicker.
                new.rename(folder)
    return folder


def main(*sections: Callable[[], Iterable[Result]]) -> None:
    """Print a Markdown table for each section, with every library at its default threading."""
    if any(name.startswith(_OVERRIDES) for name in os.environ):
        plain = {name: text for name, text in os.environ.items() if not name.startswith(_OVERRIDES)}
        os.execve(sys.executable, sys.orig_argv, plain)
    for section in sections:
        print(
            "\n| What | Input | oddflow | Peak MB | Others | Speed-up |", "|---" * 6 + "|", sep="\n"
        )
        for result in section():
            print(_row(result), flush=True)


def _row(result: Result) -> str:
    peers = sorted(result.peers.items(), key=lambda peer: peer[1].seconds)
    others = [f"{name} {_duration(timing)}" for name, timing in peers]
    others += [f"({name} {_duration(timing)})" for name, timing in result.beside.items()]
    ours = _duration(result.ours), f"{result.ours.megabytes:,.0f}"
    speedup = f"{result.speedup:,.{int(result.speedup < 20)}f}x" if peers else ""
    return "| " + " | ".join([result.what, result.input, *ours, ", ".join(others), speedup]) + " |"


def _duration(timing: Timing) -> str:
    seconds = timing.seconds
    text = f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{float(f'{seconds:.3g}'):,g} s"
    return "~" + text if timing.estimated else text


def _best(once: Callable[[], Timing], runs: int = 5) -> Timing:
    """Take the best of up to `runs`. Slow work runs twice, and very slow work once."""
    timings = [once()]
    while len(timings) < runs and sum(one.seconds for one in timings) < (3 if timings[1:] else 6):
        timings.append(once())
    # A later call reuses memory that the process kept, so the largest rise is the true one.
    return Timing(min(one.seconds for one in timings), max(one.megabytes for one in timings))


def _megabytes(name: str) -> float:
    return int(re.findall(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024
