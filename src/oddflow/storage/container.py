"""The model file: one line that names and checks it, then a ZIP archive of JSON and Parquet."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from polars.exceptions import PanicException

from oddflow.errors import OddflowError
from oddflow.storage.atomic import StrPath, atomic_write, check_writable, is_stream
from oddflow.storage.packing import Describe, Packer, Rebuild, Unpacker, refuse_name, refuse_object

FORMAT_VERSION = 1
KINDS = {
    "estimator": "a model from `oddflow train` or `oddflow.save`",
    "baseline": "a baseline from `oddflow learn`",
    "watch": "the saved position of `oddflow watch`",
}

_MAGIC = b"oddflow-model "
_VERSION = re.compile(rb"oddflow-model (\d{1,9}) ")
_HEADER = re.compile(rb"oddflow-model 1 ([a-z-]+) (\d+) ([0-9a-f]{64})\n")
_HEADER_LIMIT = 256
_REMEDY = "Restore it from a copy, or make it again."


class LaterReleaseError(OddflowError):
    """A later oddflow wrote the file, which is not damaged."""


def write_model(
    path: StrPath,
    kind: str,
    contents: dict[str, Any],
    *,
    describe: Describe = refuse_object,
    made_from: Iterable[StrPath] = (),
) -> None:
    """Write `contents` atomically as a model of the given kind.

    Values may nest, and may be NumPy arrays and scalars, Polars frames and series, JSON values,
    tuples, sets, dates and durations. `describe` is asked about anything else.
    """
    check_replaceable(path, kind)
    body = _archive(contents, Packer(describe))
    header = f"{FORMAT_VERSION} {kind} {len(body)} {_checksum(kind, body)}\n"
    with atomic_write(path, made_from) as stream:
        stream.write(_MAGIC + header.encode())
        stream.write(body)


def read_model(path: StrPath, kind: str, *, rebuild: Rebuild = refuse_name) -> dict[str, Any]:
    """Check a model file and give back the contents that were written to it."""
    found_kind, body = _verified_body(Path(path))
    if found_kind != kind:
        raise OddflowError(f"{path} is {_name(found_kind)}, but this needs {_name(kind)}.")
    try:
        return _contents(body, rebuild)
    except (Exception, PanicException) as error:  # The checksum held, so another writer made it.
        cause = error if isinstance(error, OddflowError) else "its contents are not as expected"
        raise OddflowError(
            f"{path} cannot be loaded: {cause}. Upgrade oddflow, or make the model again."
        ) from error


def check_replaceable(path: StrPath, kind: str) -> None:
    """Refuse a path that cannot be written, or that holds anything but a model of this kind."""
    path = Path(path)
    check_writable(path)
    if is_stream(path) or not path.exists():
        return
    with path.open("rb") as file:
        line = file.readline(_HEADER_LIMIT)
    if line and not line.startswith(_MAGIC):
        held = "not an oddflow model"
    elif (header := _HEADER.fullmatch(line)) and header[1].decode() != kind:
        held = _name(header[1].decode())
    else:
        return
    raise OddflowError(
        f"{path} already exists and is {held}, so it was left alone. "
        "Choose another name, or delete it first."
    )


def _name(kind: str) -> str:
    return KINDS.get(kind, f"a model of the kind {kind!r}")


def _checksum(kind: str, body: bytes) -> str:
    digest = hashlib.sha256(kind.encode())
    digest.update(body)
    return digest.hexdigest()


def _archive(contents: dict[str, Any], packer: Packer) -> bytes:
    document = {"contents": packer.pack(contents), "objects": packer.objects}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        # A bare ZipInfo has a fixed date, so that the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(document, allow_nan=False))
        for number, table in enumerate(packer.tables):
            archive.writestr(zipfile.ZipInfo(f"{number}.parquet"), table)
    return buffer.getvalue()


def _contents(body: bytes, rebuild: Rebuild) -> dict[str, Any]:
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
            raise OddflowError("its archive has been repacked")
        document = json.loads(archive.read("model.json"))
        unpacker = Unpacker(
            lambda number: archive.read(f"{number}.parquet"), document["objects"], rebuild
        )
        return dict(unpacker.unpack(document["contents"]))


def _verified_body(path: Path) -> tuple[str, bytes]:
    with path.open("rb") as file:
        kind, size, checksum = _parse_header(path, file.readline(_HEADER_LIMIT))
        body = file.read()
    if len(body) < size:
        raise OddflowError(
            f"{path} is cut short: {size - len(body):,} bytes are missing. {_REMEDY}"
        )
    if len(body) > size or _checksum(kind, body) != checksum:
        raise OddflowError(f"{path} has been altered: its checksum does not match. {_REMEDY}")
    return kind, body


def _parse_header(path: Path, line: bytes) -> tuple[str, int, str]:
    if header := _HEADER.fullmatch(line):
        return header[1].decode(), int(header[2]), header[3].decode()
    if not line:
        raise OddflowError(f"{path} is empty. {_REMEDY}")
    if not _MAGIC.startswith(line[: len(_MAGIC)]):
        raise OddflowError(
            f"{path} is not an oddflow model. Make one with `oddflow learn` or `oddflow train`."
        )
    if (version := _VERSION.match(line)) and int(version[1]) > FORMAT_VERSION:
        raise LaterReleaseError(
            f"{path} has format version {int(version[1])}, and this oddflow reads up to version "
            f"{FORMAT_VERSION}. Upgrade oddflow."
        )
    raise OddflowError(f"{path} is cut short or altered in its first line. {_REMEDY}")
