"""Setting the status of stored incidents, and undoing that."""

from collections.abc import Iterable, Mapping
from typing import get_args

from oddflow.errors import OddflowError
from oddflow.jobs.mark import add_marks, checked_note, find_case
from oddflow.store.incidents import find_cases
from oddflow.store.statuses import ConflictError, Standing, Status, before_change, shown_status
from oddflow.store.workspace import Edit, Workspace
from oddflow.triage.cases import Case


def set_status(
    workspace: Workspace,
    ids: Iterable[str],
    status: Status,
    *,
    note: str = "",
    who: str = "browser",
    expected: Mapping[str, str] | None = None,
) -> int:
    """Give incidents a status, and return the number of the change once it is on disk.

    Benign and malicious are marks, and the other two remove an incident's marks. `expected` has
    the statuses that the user saw: if one is no longer so, nothing is changed.
    """
    if status not in get_args(Status):
        raise OddflowError(f"the status is {status!r}; use one of {', '.join(get_args(Status))}.")
    note = checked_note(note)
    with workspace.editing(who) as edit, workspace.database.connection() as connection:
        for id_, seen in (expected or {}).items():
            if (now := shown_status(connection, id_)) != seen:
                raise ConflictError(f"Someone has meanwhile set {id_} to {now}. Nothing changed.")
        marked, cases = [each.case for each in edit.model.marks], list[Case]()
        for id_ in ids:
            if not (case := find_case(id_, marked + find_cases(connection, id_))):
                raise OddflowError(f"there is no stored incident {id_}.")
            cases.append(case)
        if not cases:
            raise OddflowError("choose at least one incident.")
        if status == "benign" or status == "malicious":
            add_marks(edit.model, cases, status, note)
            marks = edit.model.marks
            _apply(
                edit,
                {c.id: Standing.of(tuple(m for m in marks if m.case.id == c.id)) for c in cases},
            )
        else:
            _apply(edit, {case.id: Standing(status, note) for case in cases})
    return edit.change


def undo(workspace: Workspace, change: int, *, who: str = "browser") -> int:
    """Put back the statuses, notes and marks that a change replaced. That is a change too."""
    with workspace.editing(who) as edit, workspace.database.connection() as connection:
        _apply(edit, before_change(connection, change))
        edit.undoes = change
    return edit.change


def _apply(edit: Edit, standings: dict[str, Standing]) -> None:
    others = [each for each in edit.model.marks if each.case.id not in standings]
    theirs = [mark for standing in standings.values() for mark in standing.marks]
    edit.model.marks = sorted(others + theirs, key=lambda mark: mark.time)
    edit.standings = standings
