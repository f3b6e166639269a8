"""Fuzz the readers with atheris for a bounded time.

    python -m fuzz logs|tables [SECONDS]

An input that breaks a rule of `fuzz/targets.py` is saved in the current folder as crash-*.
"""

import sys
import tempfile
from pathlib import Path

import atheris

# numba cannot compile code that atheris has rewritten.
_COMPILED = ["oddflow.kernels", "oddflow.readers.stitch", "oddflow.readers.text.pairs"]
with atheris.instrument_imports(include=["oddflow"], exclude=_COMPILED):
    from fuzz import seeds, targets

TARGETS = {"logs": (targets.check_log, seeds.logs), "tables": (targets.check_table, seeds.tables)}


def main(name: str = "logs", seconds: str = "60") -> None:
    check, sound_files = TARGETS[name]
    with tempfile.TemporaryDirectory() as corpus:
        for number, data in enumerate(sound_files()):
            Path(corpus, str(number)).write_bytes(data)
        limits = [f"-max_total_time={seconds}", "-max_len=3000", "-timeout=20"]
        atheris.Setup([sys.argv[0], corpus, *limits], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
