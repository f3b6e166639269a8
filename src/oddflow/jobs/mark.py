"""Recording and undoing marks."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, get_args

from oddflow.detection.results import Incident
from oddflow.errors import OddflowError
from oddflow.storage.atomic import StrPath
from oddflow.store.model import Model, editing
from oddflow.store.recent import recent_cases
from oddflow.triage.cases import Case, Mark, Verdict

LONGEST_NOTE = 500
SHORTEST_ID = 4

Markable = Incident | Case | Mapping[str, Any] | str


def mark(
    incidents: Markable | Iterable[Markable], verdict: Verdict, *, model: StrPath, note: str = ""
) -> list[Mark]:
    """Record in a model that incidents were benign or malicious. It applies from the next scan.

    Parameters
    ----------
    incidents : Incident, dict, str, or a list of these
        From `scan`, or parsed from its JSON lines, or the id of one that a command has shown.
    verdict : {"benign", "malicious"}
    model : path
        A file from `learn`.
    note : str
        Why. It is quoted in the reasons of later incidents.
    """
    if verdict not in get_args(Verdict):
        raise OddflowError(f"the verdict is {verdict!r}; use 'benign' or 'malicious'.")
    if len(note) > LONGEST_NOTE:
        raise OddflowError(f"the note has {len(note):,} characters; keep it to {LONGEST_NOTE}.")
    is_one = isinstance(incidents, Incident | Case | Mapping | str)
    listed: list[Any] = [incidents] if is_one else list(incidents)  # type: ignore[arg-type]
    note, now = note.encode(errors="replace").decode(), datetime.now(UTC).replace(microsecond=0)
    with editing(model) as saved:
        known = [each.case for each in saved.marks]
        if any(isinstance(each, str) for each in listed):
            known += recent_cases(model)
        cases = [_case(each, known, model) for each in listed]
        new = {case.id: Mark(case=case, verdict=verdict, note=note, time=now) for case in cases}
        saved.marks = [old for old in saved.marks if not _replaces(new.get(old.case.id), old)]
        saved.marks += new.values()
    return list(new.values())


def unmark(ids: str | Iterable[str], *, model: StrPath) -> list[Mark]:
    """Remove the marks on the incidents with these ids, and give them back."""
    with editing(model) as saved:
        cases, wanted = [each.case for each in saved.marks], set()
        for start in [ids] if isinstance(ids, str) else ids:
            if not (case := find_case(start, cases)):
                raise OddflowError(f"{model} has no mark on {start}. See `oddflow mark list`.")
            wanted.add(case.id)
        removed = [each for each in saved.marks if each.case.id in wanted]
        saved.marks = [each for each in saved.marks if each.case.id not in wanted]
    return removed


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


def _case(incident: Markable, known: Sequence[Case], model: StrPath) -> Case:
    if isinstance(incident, Incident):
        return Case.of(incident)
    if isinstance(incident, Mapping):
        return Case.of_alert(incident)
    if case := incident if isinstance(incident, Case) else find_case(incident, known):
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
