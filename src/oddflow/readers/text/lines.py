"""A chunk of text with its line ends found once, so that nothing loops over lines."""

import io
import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from oddflow.errors import OddflowError
from oddflow.readers.text.errors import UnknownContentError

MAX_LINE_BYTES = 4 << 20

_BLOCK_BYTES = 1 << 18
_FILLED = re.compile(rb"\S")
_BOM = "\ufeff"


class Lines:
    """Whole lines of valid UTF-8, numbered from zero.

    Examples
    --------
    >>> lines = Lines.of(b"a,b\\r\\n\\nc,d,e")
    >>> len(lines), lines.text(0), lines.count(",").tolist()
    (3, 'a,b', [1, 0, 2])
    """

    def __init__(self, data: bytes, offsets: NDArray[np.int64]) -> None:
        self.data = data
        self.offsets = offsets  # Where each line starts, and where the last one stops.

    @classmethod
    def of(cls, chunk: bytes, *, lines_before: int = 0) -> "Lines":
        """Index a chunk. Bytes that are not UTF-8 become the replacement character."""
        if not chunk.isascii():
            chunk = chunk.decode(errors="replace").replace(_BOM, "").encode()
        if b"\n" not in chunk:
            chunk = chunk.replace(b"\r", b"\n")
        if chunk and not chunk.endswith(b"\n"):
            chunk += b"\n"
        offsets = np.concatenate(([0], _places(_marks(chunk, "\n")) + 1))
        if len(chunk) > MAX_LINE_BYTES and (long := np.diff(offsets) > MAX_LINE_BYTES).any():
            number = lines_before + long.argmax() + 1
            raise (UnknownContentError if number == 1 else OddflowError)(
                f"line {number} is longer than the limit of "
                f"{MAX_LINE_BYTES >> 20} MiB. Check that the file has one record on each line"
            )
        return cls(chunk, offsets)

    @classmethod
    def join(cls, texts: pl.Series) -> "Lines":
        """Make one line of each text."""
        sizes = texts.str.len_bytes().cast(pl.Int64).to_numpy() + 1
        data = io.BytesIO()
        texts.to_frame().write_csv(data, include_header=False, quote_style="never")
        return cls(data.getvalue(), np.concatenate(([0], np.cumsum(sizes))))

    @classmethod
    def concat(cls, parts: Sequence["Lines"]) -> "Lines":
        sizes = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return cls(b"".join(part.data for part in parts), np.cumsum(sizes))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def text(self, number: int) -> str:
        """Give one line, without its ending."""
        return self.data[self.offsets[number] : self.offsets[number + 1]].decode().rstrip("\r\n")

    def texts(self) -> pl.Series:
        """Give all lines, without their endings."""
        return self._scan().collect().to_series()

    def matching(self, pattern: str) -> NDArray[np.int64]:
        """Give the numbers of the lines in which a pattern is found."""
        found = self._scan().select(pl.col("line").str.contains(pattern)).collect()
        return np.flatnonzero(found.to_series().to_numpy())

    def _scan(self) -> pl.LazyFrame:
        if self.data and not self.data.startswith(b"x"):
            return pl.scan_lines(self.data)
        # A first line of our own keeps Polars from taking the bytes for a zlib stream.
        return pl.scan_lines(b"\n" + self.data).slice(1)

    def spread(self, count: int) -> list[str]:
        """Give up to `count` lines, from the first on and evenly spread."""
        return [self.text(number) for number in range(0, len(self), -(-len(self) // count) or 1)]

    def others(self, numbers: NDArray[np.int64]) -> NDArray[np.int64]:
        """Give the numbers of all lines but these."""
        return (
            numbers[:0] if len(numbers) == len(self) else np.delete(np.arange(len(self)), numbers)
        )

    def next_filled(self, number: int) -> int:
        """Give the first line after this one that is not all white space, or the line count."""
        filled = _FILLED.search(self.data, self.offsets[number + 1])
        return self.number_at(filled.start()) if filled else len(self)

    def number_at(self, offset: int) -> int:
        """Give the line that a byte is in."""
        return int(self.offsets.searchsorted(offset, "right")) - 1

    def between(self, start: int, stop: int | None = None) -> "Lines":
        """Give a run of lines."""
        if not start and (stop is None or stop >= len(self)):
            return self
        offsets = self.offsets[start : None if stop is None else stop + 1]
        return Lines(self.data[offsets[0] : offsets[-1]], offsets - offsets[0])

    def take(self, numbers: NDArray[np.int64]) -> "Lines":
        """Give the lines with these rising numbers."""
        if not len(numbers):
            return self.between(0, 0)
        breaks = np.flatnonzero(np.diff(numbers) != 1) + 1
        if not len(breaks):
            return self.between(numbers[0], numbers[-1] + 1)
        starts = self.offsets[numbers[np.concatenate(([0], breaks))]]
        stops = self.offsets[numbers[np.concatenate((breaks - 1, [-1]))] + 1]
        data = b"".join(map(self.data.__getitem__, map(slice, starts.tolist(), stops.tolist())))
        return Lines(data, np.concatenate(([0], np.cumsum(np.diff(self.offsets)[numbers]))))

    def count(self, character: str) -> NDArray[np.int64]:
        """Count an ASCII character in each line."""
        # Count the marks in each word of 64 bits, then correct for lines that start mid-word.
        words = _marks(self.data, character)
        totals = np.cumsum(np.bitwise_count(words), dtype=np.int64)
        word, bit = self.offsets >> 6, (self.offsets & 63).astype(np.uint64)
        before: NDArray[np.int64] = totals[word] - np.bitwise_count(words[word] >> bit)
        return np.diff(before)


def count_in(data: bytes, character: str) -> int:
    """Count an ASCII character, many times faster than `bytes.count`."""
    return int(np.bitwise_count(_marks(data, character)).sum())


def _marks(data: bytes, character: str) -> NDArray[np.uint64]:
    """Give a bit for each byte, set where it is the character, and at least one spare bit."""
    array = np.frombuffer(data, np.uint8)
    # These blocks fit the processor's cache.
    blocks = (array[start : start + _BLOCK_BYTES] for start in range(0, len(array), _BLOCK_BYTES))
    bits = (np.packbits(block == ord(character), bitorder="little") for block in blocks)
    padding = np.zeros(8 - (len(data) + 7) // 8 % 8, np.uint8)
    return np.concatenate((*bits, padding)).view("<u8")


def _places(marks: NDArray[np.uint64]) -> NDArray[np.int64]:
    """List the bits that are set. Most words have one at most, so take a bit of each at a time."""
    counts = np.bitwise_count(marks)
    filled = np.flatnonzero(counts != 0)
    words, counts = marks[filled], counts[filled]
    slots = np.cumsum(counts, dtype=np.int64) - counts
    places = np.empty(counts.sum(), np.int64)
    while len(words):
        below = words - np.uint64(1)
        places[slots] = 64 * filled + np.bitwise_count(below & ~words)
        more = np.flatnonzero(words := words & below)
        words, filled, slots = words[more], filled[more], slots[more] + 1
    return places
