"""Files as bounded chunks of whole lines, however they are compressed."""

import bz2
import codecs
import io
import lzma
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from isal import igzip, isal_zlib

from oddflow.errors import OddflowError
from oddflow.readers.text.errors import UnknownContentError
from oddflow.readers.text.lines import MAX_LINE_BYTES, count_in

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK_BYTES = 16 << 20
STDIN = "-"

# A chunk is limited in lines too, since each costs some memory however short it is.
_CHUNK_LINES = 500_000
# Lines are estimated from every 251st byte: a prime, so as not to match a fixed line length.
_STRIDE = 251
_BLOCK_BYTES = 1 << 20
_TOP_BYTES = 4096
_MOST_LINES_IN_A_CELL = 1000

_DAMAGE: tuple[Any, ...] = (
    EOFError, OSError, isal_zlib.error, lzma.LZMAError, zipfile.BadZipFile, zlib.error,
    zstd.ZstdError,
)  # fmt: skip


def _open_zip(file: io.BufferedReader) -> Any:
    try:
        archive = zipfile.ZipFile(file)
        (member,) = (
            item
            for item in archive.infolist()
            if not item.is_dir() and not item.filename.startswith("__MACOSX/")
        )
        return archive.open(member)
    except (ValueError, RuntimeError, zipfile.BadZipFile):
        raise UnknownContentError(
            "this is a workbook, or a zip archive that is not one readable file. "
            "Unpack it, or save it as CSV"
        ) from None


_OPENERS: dict[bytes, Callable[[io.BufferedReader], Any]] = {
    b"\x1f\x8b": igzip.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"PK\x03\x04": _open_zip,
}


class _Unpacker(io.RawIOBase):
    """Gives all that can be unpacked, and notes whether the stream broke off."""

    def __init__(self, packed: Any) -> None:
        self._packed = packed
        self.cut = False
        self.step = 1 << 14  # Little, since a read that reaches the damage returns nothing.

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self.cut else int(self._packed.readinto1(buffer[: self.step]))
        except _DAMAGE:
            self.cut = True
            return 0


class _Rewritten(io.RawIOBase):
    """Gives blocks that are made from another stream. An `EOFError` means that they broke off."""

    def __init__(self, blocks: Iterator[bytes], source: "Stream") -> None:
        self._blocks, self._source, self._block = blocks, source, memoryview(b"")
        self.cut = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            while not self._block:
                self._block = memoryview(next(self._blocks))
        except (StopIteration, EOFError) as end:
            self.cut |= self._source.cut or isinstance(end, EOFError)
            return 0
        size = min(len(buffer), len(self._block))
        buffer[:size], self._block = self._block[:size], self._block[size:]
        return size


class Stream:
    """The content of one file or of standard input."""

    def __init__(self, file: io.BufferedReader, *, on_disk: bool) -> None:
        self.file = file
        self.on_disk = on_disk  # A plain, regular file, which other readers can open by its path.
        self.top = file.peek(_TOP_BYTES)[:_TOP_BYTES]
        self.head = self.top[:512]

    def rewritten(self, blocks: Iterator[bytes]) -> "Stream":
        """Give a stream of blocks that are made from this one's content."""
        return Stream(io.BufferedReader(_Rewritten(blocks, self)), on_disk=False)

    @property
    def cut(self) -> bool:
        """Whether unpacking has stopped before the proper end."""
        return isinstance(self.file.raw, _Unpacker | _Rewritten) and self.file.raw.cut

    def whole(self, limit: int) -> bytes | None:
        """Give all of the content, unless it is damaged or larger than `limit`."""
        if isinstance(self.file.raw, _Unpacker):
            self.file.raw.step = _BLOCK_BYTES
        content = self.file.read(limit)
        return None if self.file.read(1) or self.cut else content

    def chunks(self, size: int | None = None, *, limit: int = sys.maxsize) -> Iterator[bytes]:
        """Yield about `size` bytes at a time, up to a line's end, and `limit` bytes in all."""
        while blocks := list(self._blocks(min(size or CHUNK_BYTES, limit), limit)):
            if not blocks[-1].endswith(b"\n") and sum(map(len, blocks)) < limit:
                blocks.append(self.file.readline(MAX_LINE_BYTES + 1))
            if not self.head.startswith((b"#separator", b"{")):
                quotes = sum(count_in(block, '"') for block in blocks if b'"' in block)
                blocks += self._rest_of_cell() if quotes % 2 else []
            chunk = b"".join(blocks)
            blocks.clear()  # Or they would stay in memory while the chunk is parsed.
            limit -= len(chunk)
            yield chunk[: chunk.rfind(b"\n") + 1] if self.cut else chunk

    def _blocks(self, size: int, limit: int) -> Iterator[bytes]:
        if self.on_disk and size > _BLOCK_BYTES:
            # Finding the last line's end first spares the copy that joining blocks takes.
            start = self.file.tell()
            self.file.seek(size - 1, io.SEEK_CUR)
            whole = min(size - 1 + len(self.file.readline(MAX_LINE_BYTES + 1)), limit)
            self.file.seek(start)
            if _lines_in(block := self.file.read(whole)) < _CHUNK_LINES:
                yield from filter(None, [block])
                return
            self.file.seek(start)
        lines = 0
        while size > 0 and lines < _CHUNK_LINES:
            if not (block := self.file.read(min(size, _BLOCK_BYTES))):
                return
            size -= len(block)
            lines += _lines_in(block)
            yield block

    def _rest_of_cell(self) -> Iterator[bytes]:
        """Read on through the line that closes an open quote, if one comes soon."""
        room = MAX_LINE_BYTES
        for _ in range(_MOST_LINES_IN_A_CELL):
            yield (line := self.file.readline(MAX_LINE_BYTES + 1))
            if line.count(b'"') % 2 or not line or (room := room - len(line)) < 0:
                return

    @contextmanager
    def as_file(self, path: str) -> Iterator[Path]:
        """Give the content as a plain file, for readers that cannot take a stream."""
        if self.on_disk:
            yield Path(path).absolute()
            return
        with TemporaryDirectory(prefix="oddflow-") as folder:
            with (copy := Path(folder, "content")).open("wb") as file:
                shutil.copyfileobj(self.file, file)
            yield copy

    def require_text(self) -> None:
        """Refuse, by name, the kinds of binary file that get mistaken for text."""
        if self.head[257:262] == b"ustar":
            raise UnknownContentError("this is a tar archive. Unpack it and name the folder")
        if b"\0" in self.head.lstrip(b"\0")[:64]:
            raise UnknownContentError("this is not UTF-8 text. If it is a table, save it as UTF-8")


def _lines_in(block: bytes) -> int:
    return _STRIDE * count_in(block[::_STRIDE], "\n")


@contextmanager
def open_stream(path: str) -> Iterator[Stream]:
    """Open a file, or standard input for ``-``. Compression is found from the content."""
    with ExitStack() as stack:
        file: Any = (
            sys.stdin.buffer if path == STDIN else stack.enter_context(Path(path).open("rb"))
        )
        magic = file.peek(8)
        opener = next((opener for key, opener in _OPENERS.items() if magic.startswith(key)), None)
        if opener:
            file = io.BufferedReader(_Unpacker(stack.enter_context(opener(file))))
        stream = Stream(file, on_disk=not opener and path != STDIN and Path(path).is_file())
        if stream.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            texts = codecs.iterdecode(
                iter(partial(file.read, _BLOCK_BYTES), b""), "utf-16", "replace"
            )
            stream = stream.rewritten(map(str.encode, texts))
        if b"\r" in stream.top[:-1] and b"\n" not in stream.top and b"\0" not in stream.top:
            blocks = iter(partial(stream.file.read, _BLOCK_BYTES), b"")  # As old Macs end lines.
            stream = stream.rewritten(block.replace(b"\r", b"\n") for block in blocks)
        yield stream


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Put a file's name in front of any error about its content."""
    try:
        yield
    except OddflowError as error:
        raise OddflowError(f"{name}: {str(error).rstrip('.')}.") from None
