"""One paper's reproduction, from a folder of data to plain values."""

from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from oddflow.errors import OddflowError
from oddflow.tables.papers import ekmc_paper, nndv_paper
from oddflow.tables.papers.files import find_files
from oddflow.tables.papers.tables import Progress


def reproduce(
    paper: Literal["nndv", "ekmc"],
    folder: Path | None,
    *,
    quick: bool = False,
    progress: Progress = lambda step: None,
) -> dict[str, Any]:
    """Run a paper's experiments, and give the results ready for JSON.

    `quick` runs every step on a small sample, to check the set-up; its figures mean little.
    """
    recipe = {"nndv": nndv_paper, "ekmc": ekmc_paper}[paper]
    if folder is None:
        directions = ". ".join(official.directions for official in recipe.NEEDED)
        raise OddflowError(f"name the data folder with --data or ODDFLOW_DATA. {directions}")
    progress("Looking for the data")
    files = find_files(folder, needed=recipe.NEEDED, optional=recipe.OPTIONAL)
    tables = recipe.run(files, folder, quick=quick, progress=progress)
    return {
        "paper": paper,
        "title": recipe.TITLE,
        "quick": quick,
        "files": [
            {"name": official.name, "rows": official.n_rows, "exact": file.exact}
            | {"path": file.path.relative_to(folder).as_posix()}
            for official, file in files.items()
        ],
        "missing": [official.directions for official in recipe.OPTIONAL if official not in files],
        "tables": [asdict(table) for table in tables],
    }
