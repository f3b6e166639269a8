"""Open a log so that each line is a row, even if it was exported inside something else."""

from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import partial

from oddflow.readers.formats.catalog import ENVELOPES
from oddflow.readers.text import documents, streams
from oddflow.readers.text.lines import Lines
from oddflow.readers.text.streams import Stream, open_stream


@contextmanager
def open_log(path: str) -> Iterator[Stream]:
    """Open a file, or standard input for ``-``, with JSON documents and envelopes undone."""
    with open_stream(path) as stream:
        envelope = next((each for each in ENVELOPES if each.opening.search(stream.top)), None)
        depth = documents.depth_of_rows(stream.top)
        if depth is None and envelope and stream.top.lstrip()[:1] == b"{":
            depth = 0  # Its lines may be longer than a row's.

        def rows() -> Generator[bytes, None, bool]:
            blocks = iter(partial(stream.file.read, streams.CHUNK_BYTES), b"")
            is_whole = yield from (
                stream.chunks() if depth is None else documents.objects_as_lines(blocks, depth)
            )
            return is_whole is not False and not stream.cut

        def unwrap(chunk: bytes) -> bytes:
            if not envelope:
                return chunk
            texts = Lines.of(chunk, longest=documents.MAX_OBJECT_BYTES).texts()
            return Lines.join(envelope.unwrap(texts).drop_nulls()).data

        yield stream if depth is None and not envelope else Stream.of(rows(), unwrap)
