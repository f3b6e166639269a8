"""Finds the official data files in a folder by their content, whatever their names."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from oddflow.errors import OddflowError
from oddflow.readers.text.streams import open_stream
from oddflow.tables.reading.table import read_table


@dataclass(frozen=True)
class Official:
    """A published file, and the SHA-256 of its uncompressed bytes."""

    name: str
    n_columns: int
    n_rows: int
    home: str
    sha256: str

    @property
    def directions(self) -> str:
        return f"Get {self.name} ({self.n_rows:,} rows) from {self.home}"


_KDD = "https://kdd.ics.uci.edu/databases/kddcup99/kddcup99.html"
_NSL = "https://www.unb.ca/cic/datasets/nsl.html"
_UNSW = "https://research.unsw.edu.au/projects/unsw-nb15-dataset"

KDD_TRAINING = Official(
    "kddcup.data_10_percent", 42, 494_021, _KDD,
    "f8c8267ebcd9c0ed1fd7d6277fe5bfff8732e9b7db8e61b873542b2a534b6f9a",
)  # fmt: skip
KDD_TEST = Official(
    "corrected", 42, 311_029, _KDD,
    "547dfb9c0f0dc1d9944219ec79e851191faebaeb8acbfa1cd171c418397052a4",
)  # fmt: skip
NSL_TRAINING = Official(
    "KDDTrain+.txt", 43, 125_973, _NSL,
    "1b86d2f957b33082081bba410fe129b475efebcc13c9014c3f447c8271aadf95",
)  # fmt: skip
NSL_TEST = Official(
    "KDDTest+.txt", 43, 22_544, _NSL,
    "fa46b0935342616aa83b7c2578db355b6a7aaabbc492248172c7a1e8b7ab8f84",
)  # fmt: skip
UNSW_TRAINING = Official(
    "UNSW_NB15_training-set.csv", 45, 175_341, _UNSW,
    "bec7dd5ec88dc2a0ccc7a07879d338395ed7421750f675fd0339e07dfe0648fa",
)  # fmt: skip
UNSW_TEST = Official(
    "UNSW_NB15_testing-set.csv", 45, 82_332, _UNSW,
    "734fe6642edf758f7c94d7d9149426b49d202fe8e7bf0bef47392489c3c0a559",
)  # fmt: skip


@dataclass(frozen=True)
class Found:
    """A file with an official one's shape. `exact` says whether it has the same bytes too."""

    official: Official
    path: Path
    exact: bool

    def read(self, at_most: int | None = None) -> pl.DataFrame:
        return read_sample(self.path, at_most)


def find_files(
    folder: Path, *, needed: Sequence[Official], optional: Sequence[Official] = ()
) -> dict[Official, Found]:
    """Search a folder and those below it. Compressed files count too."""
    if not folder.is_dir():
        raise OddflowError(f"{folder} is not a folder. Name the folder that holds the data sets.")
    wanted, logger = [*needed, *optional], logging.getLogger("oddflow")
    matches = (_recognize(path, wanted) for path in sorted(folder.rglob("*")) if path.is_file())
    # An exact copy comes last, and so replaces any other.
    found = {file.official: file for file in sorted(filter(None, matches), key=lambda f: f.exact)}
    if absent := [official.directions for official in needed if official not in found]:
        raise OddflowError(f"{folder} lacks the paper's data. {'. '.join(absent)}")
    for official in wanted:
        if official not in found:
            logger.info("Leaving out what needs a missing file. %s", official.directions)
        elif not found[official].exact:
            logger.warning(
                "%s has the shape of %s, but not its bytes.", found[official].path, official.name
            )
    return {official: found[official] for official in wanted if official in found}


def find_cic_tables(folder: Path) -> dict[str, Path]:
    """Find CIC-IDS2017 by its header, since it is published as eight files and often sliced."""
    found = {}
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with suppress(OddflowError, OSError), open_stream(str(path)) as stream:
            if b"Total Length of Fwd Packets" in stream.head.partition(b"\n")[0]:
                found[path.relative_to(folder).as_posix()] = path
    return found


def read_sample(path: Path, at_most: int | None) -> pl.DataFrame:
    """Read a table's rows, or a seeded sample of them."""
    table = read_table(path)
    return table if at_most is None else table.sample(min(at_most, table.height), seed=0)


def _recognize(path: Path, wanted: Sequence[Official]) -> Found | None:
    digest, n_lines = hashlib.sha256(), 0
    try:
        with open_stream(str(path)) as stream:
            n_columns = stream.head.partition(b"\n")[0].count(b",") + 1
            if not (alike := [file for file in wanted if file.n_columns == n_columns]):
                return None
            for chunk in stream.chunks():
                digest.update(chunk)
                n_lines += chunk.count(b"\n") + (not chunk.endswith(b"\n"))
                if n_lines > max(file.n_rows for file in alike) + 1:
                    return None
    except (OddflowError, OSError):  # The folder may hold anything else besides.
        return None
    for file in alike:
        if n_lines - file.n_rows in (0, 1):  # With or without a header.
            return Found(file, path, exact=digest.hexdigest() == file.sha256)
    return None
