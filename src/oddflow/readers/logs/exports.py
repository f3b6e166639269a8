"""Open a log so that each line is a row, even if it was exported inside something else."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from oddflow.readers.formats.catalog import ENVELOPES
from oddflow.readers.text import documents
from oddflow.readers.text.streams import Stream, open_stream

_BLOCK_BYTES = 1 << 20


@contextmanager
def open_log(path: str) -> Iterator[Stream]:
    """Open a file, or standard input for ``-``, with JSON documents and envelopes undone."""
    with open_stream(path) as stream:
        envelopes = () if stream.head.startswith(b"#separator") else ENVELOPES
        envelope = next((each for each in envelopes if each.opening.search(stream.top)), None)
        depth = documents.depth_of_rows(stream.top)
        if depth is None and envelope and stream.top.lstrip()[:1] == b"{":
            depth = 0  # Its lines may be longer than a row's.
        blocks = iter(partial(stream.file.read, _BLOCK_BYTES), b"")
        chunks = stream.chunks() if depth is None else documents.objects_as_lines(blocks, depth)
        if envelope:
            chunks = map(envelope.unwrap, chunks)
        yield stream if depth is None and not envelope else stream.rewritten(chunks)
