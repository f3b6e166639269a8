"""Where a model and its state are kept."""

from contextlib import suppress
from pathlib import Path

from oddflow.storage.atomic import StrPath
from oddflow.storage.permissions import PRIVATE_FOLDER

DATABASE = "state.db"


def default_model() -> Path:
    """Name the model, in the user's data folder, for commands that are given none."""
    from platformdirs import user_data_path

    return user_data_path("oddflow", appauthor=False) / "default.model"


def state_folder(model: StrPath) -> Path:
    """Name the folder, beside a model, for its database and its archive."""
    path = Path(model).resolve()
    return path.with_name(f".{path.name}.state")


def make_private_folder(folder: Path) -> Path:
    """Make a folder that only its owner may enter, or close one that was made more openly."""
    folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        with suppress(PermissionError):  # It is another user's, or the file system has no modes.
            folder.chmod(PRIVATE_FOLDER)
    return folder
