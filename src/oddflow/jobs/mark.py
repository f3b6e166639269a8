"""Recording and undoing marks."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from oddflow.detection.results import Incident
from oddflow.errors import OddflowError
from oddflow.storage.atomic import StrPath
from oddflow.storage.locking import locked
from oddflow.store.incidents import find_cases
from oddflow.store.model import Model, require_file
from oddflow.store.workspace import Workspace
from oddflow.triage.cases import Case, Mark, Verdict
from oddflow.triage.indicators.confirmed import case_of_value

logger = logging.getLogger("oddflow")

WHO = "command line"  # In the history of verdicts.
LONGEST_NOTE = 500
SHORTEST_ID = 4

Markable = Incident | Case | Mapping[str, Any] | str
_FindCases = Callable[[str], list[Case]]


def mark(
    incidents: Markable | Iterable[Markable], verdict: Verdict, *, model: StrPath, note: str = ""
) -> list[Mark]:
    """Record in a model that incidents were benign or malicious. It applies from the next scan.

    Parameters
    ----------
    incidents : Incident, dict, str, or a list of these
        From `scan`, or parsed from its JSON lines, or the id of one that a command has shown. An
        address, a range, a domain or a URL can be marked malicious, which makes it an indicator.
    verdict : {"benign", "malicious"}
    model : path
        A file from `learn`.
    note : str
        Why. It is quoted in the reasons of later incidents.
    """
    if verdict not in get_args(Verdict):
        raise OddflowError(f"the verdict is {verdict!r}; use 'benign' or 'malicious'.")
    note = checked_note(note)
    is_one = isinstance(incidents, Incident | Case | Mapping | str)
    listed: list[Any] = [incidents] if is_one else list(incidents)  # type: ignore[arg-type]
    with _editing(model) as (saved, stored_cases):
        marked = [each.case for each in saved.marks]
        cases = [_case(each, marked, stored_cases, model) for each in listed]
        if verdict == "benign" and (value := next((c for c in cases if c.is_a_value), None)):
            raise OddflowError(
                f"only an incident can be marked benign. Put {value.destinations[0]} in an allow "
                "list, or undo its mark."
            )
        return add_marks(saved, cases, verdict, note)


def unmark(ids: str | Iterable[str], *, model: StrPath) -> list[Mark]:
    """Remove the marks on the incidents with these ids, or on these values, and give them back."""
    with _editing(model) as (saved, _):
        cases, wanted = [each.case for each in saved.marks], set()
        for start in [ids] if isinstance(ids, str) else ids:
            value = case_of_value(start)
            if not (case := find_case(value.id if value else start, cases)):
                raise OddflowError(f"{model} has no mark on {start}. See `oddflow mark list`.")
            wanted.add(case.id)
        removed = [each for each in saved.marks if each.case.id in wanted]
        saved.marks = [each for each in saved.marks if each.case.id not in wanted]
    return removed


def add_marks(model: Model, cases: Iterable[Case], verdict: Verdict, note: str) -> list[Mark]:
    """Put marks in a model, in place of earlier ones on the same things, and give them."""
    now = datetime.now(UTC).replace(microsecond=0)
    new = {case.id: Mark(case=case, verdict=verdict, note=note, time=now) for case in cases}
    model.marks = [old for old in model.marks if not _replaces(new.get(old.case.id), old)]
    model.marks += new.values()
    return list(new.values())


def checked_note(note: str) -> str:
    if len(note) > LONGEST_NOTE:
        raise OddflowError(f"the note has {len(note):,} characters; keep it to {LONGEST_NOTE}.")
    return note.encode(errors="replace").decode()


def list_marks(model: StrPath) -> list[Mark]:
    """Give a model's marks, oldest first."""
    return Model.read(model).marks


def find_case(start: str, cases: Sequence[Case]) -> Case | None:
    """Find the last of the cases with an id, of which the first few characters are enough."""
    if len(start) < SHORTEST_ID:
        raise OddflowError(f"give at least {SHORTEST_ID} characters of the id {start!r}.")
    found = {case.id: case for case in cases if case.id.startswith(start.lower())}
    if len(found) > 1:
        raise OddflowError(f"{start} could be {' or '.join(list(found)[:3])}. Give more of the id.")
    return next(iter(found.values()), None)


@contextmanager
def _editing(model: StrPath) -> Iterator[tuple[Model, _FindCases]]:
    """Give the model to change, and a search of its stored incidents if those can be opened."""
    Path(model).stat()  # A mistyped name should leave nothing behind.
    require_file(model)
    try:
        workspace = Workspace(model)
    except (OSError, OddflowError) as error:  # Such as another user's. It catches up later.
        logger.info("The stored incidents and their history are out of reach: %s", error)
        with locked(model):
            yield (saved := Model.read(model)), lambda start: []
            saved.write(model)
        return
    with workspace, workspace.editing(WHO) as edit, workspace.database.connection() as connection:
        yield edit.model, lambda start: find_cases(connection, start.lower())


def _case(incident: Markable, marked: list[Case], stored: _FindCases, model: StrPath) -> Case:
    if isinstance(incident, Incident):
        return Case.of(incident)
    if isinstance(incident, Mapping):
        return Case.of_alert(incident)
    if isinstance(incident, Case):
        return incident
    if case := case_of_value(incident) or find_case(incident, marked + stored(incident)):
        return case
    raise OddflowError(
        f"no recent scan or watch with {model} has shown the incident {incident}. Scan again with "
        f"--model {model}, or give the incident's line of `--format jsonl` output."
    )


def _replaces(new: Mark | None, old: Mark) -> bool:
    """Tell whether a mark with the same id is about the same thing, and not more of it."""
    if new is None or new.case.kind != old.case.kind:
        return False
    overlap = set(new.case.destinations) & set(old.case.destinations)
    return new.verdict != old.verdict or bool(overlap)
