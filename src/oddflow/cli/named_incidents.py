"""Reads the incidents that a user points at: ids, and any output of scan or watch."""

import json
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path

from oddflow.errors import OddflowError
from oddflow.jobs.mark import find_case
from oddflow.readers.text.streams import STDIN, naming, open_stream
from oddflow.triage.cases import Case
from oddflow.triage.indicators.confirmed import case_of_value

logger = logging.getLogger("oddflow")

MOST_BYTES = 1 << 30

_ID = re.compile(r"\b[0-9a-f]{16}\b")
_FILE_ENDING = re.compile(r"(?i)\.(?:(?:nd)?jsonl?|[ct]sv|txt|log|out|gz|zst|xz|model)$|^\.+/")
_OPENING = re.compile(r"^[ \t\[]*(?=\{)", re.MULTILINE)


def named_incidents(words: list[str], *, every: bool) -> list[Case | str]:
    """Give each incident in full or, where only that is known, as its id.

    An address or a domain comes back as it was given.
    """
    if values := list(filter(_is_a_value, words)):
        rest = [word for word in words if word not in values]
        return [*values, *(named_incidents(rest, every=every) if rest else ())]
    ids = [word for word in words if re.fullmatch(r"(?i)[0-9a-f]+", word) and not _is_file(word)]
    listings = [_listed(word) for word in words if word not in ids]
    listed = [each for listing in listings for each in listing]
    if ids:
        cases = [each for each in listed if isinstance(each, Case)]
        return [find_case(start, cases) or start for start in ids]
    if not every and (most := max(map(len, listings))) > 1:
        raise OddflowError(
            f"the input has {most:,} incidents. Add the ids of those that you mean, or --all."
        )
    return listed


def _is_a_value(word: str) -> bool:
    """Tell an address or a domain from the name of a file, even a mistyped one."""
    looks_like_a_file = "://" not in word and _FILE_ENDING.search(word)
    return not looks_like_a_file and bool(case_of_value(word)) and not os.path.lexists(word)


def _is_file(word: str) -> bool:
    return len(word) < 16 and Path(word).is_file()


def _listed(word: str) -> list[Case | str]:
    """Read a pasted line, a file or standard input. An incident's latest line stands for it."""
    is_pasted = word.lstrip().startswith("{") or bool(re.search(rf"[ ,]{_ID.pattern}[ ,]", word))
    name = "the line" if is_pasted else "standard input" if word == STDIN else word
    with naming(name):
        text = word if is_pasted else _read(word)
        found: dict[str, Case | str] = {case.id: case for case in _cases(text)}
        # In a table or CSV, the first id of a line is its own. Its reason may cite another.
        rows = () if found else map(_ID.search, text.splitlines())
        found |= {row[0]: row[0] for row in rows if row}
        if not found:
            raise OddflowError("there is no incident in it. Give the output of scan or watch")
    return list(found.values())


def _read(path: str) -> str:
    with open_stream(path) as stream:
        stream.require_text()
        content = stream.file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise OddflowError("it is over the limit of 1 GiB. Pick the incident out with grep")
    return content.decode("utf-8-sig", "replace")


def _cases(text: str) -> Iterator[Case]:
    """Read JSON objects, one a line or spread out as jq prints them."""
    decoder, end, broken = json.JSONDecoder(), 0, 0
    while opening := _OPENING.search(text, end):
        try:
            alert, end = decoder.raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            end, broken = opening.end() + 1, broken + 1
            if broken > 100:
                raise OddflowError("it is not JSON lines from scan or watch") from None
            continue
        alert = alert.get("_source", alert)  # As Elasticsearch wraps it.
        if alert.get("rule") != {"name": "story"}:  # A watch prints those among its incidents.
            yield Case.of_alert(alert)
    if broken:
        logger.warning("Passed over JSON that is cut short or damaged.")
