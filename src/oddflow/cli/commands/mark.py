"""``oddflow mark``: say what an incident turned out to be."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from oddflow.cli.output import FormatOption, print_rows
from oddflow.cli.terminal import say

if TYPE_CHECKING:
    from oddflow.triage.cases import Mark, Verdict

ACTIONS = ("benign", "malicious", "undo", "list")

Words = Annotated[
    list[str],
    typer.Argument(
        metavar="benign|malicious|undo|list [INCIDENT]...",
        help="An incident is its id, or its line of output, or a file of such lines, or - for "
        "standard input. Ids that are given beside a file pick from it. An address or a domain can "
        "be marked malicious too, and any contact with it is then reported.",
    ),
]
Model = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="The model. Without it, the one that `oddflow serve` keeps in your data folder.",
    ),
]
Note = Annotated[str, typer.Option(metavar="TEXT", help="Why; later incidents quote it.")]
Every = Annotated[
    bool, typer.Option("--all", help="Take every incident in a file that has several.")
]


def command(
    words: Words,
    model: Model = None,
    note: Note = "",
    every: Every = False,
    output_format: FormatOption = "table",
) -> None:
    """Record that an incident was benign or malicious, or list or undo such marks.

    For example: oddflow mark benign 3fa9c2d1 --model office.model --note "nightly backup"
    """
    action, given = _split(words)
    from oddflow.cli.named_incidents import named_incidents
    from oddflow.jobs.mark import list_marks, mark, unmark
    from oddflow.report.scan.mark_table import describe_case, mark_frame
    from oddflow.store.locations import default_model

    if not (model or default_model().exists()):
        raise typer.BadParameter("give the model that the marks belong to.", param_hint="--model")
    model = model or default_model()
    changed: Sequence[Mark] = ()
    if action == "list":
        if marks := list_marks(model):
            print_rows([mark_frame(marks, in_words=output_format == "table")], output_format)
        else:
            say(f"{model} has no marks.")
    elif action == "undo":
        ids = [getattr(each, "id", str(each)) for each in named_incidents(given, every=every)]
        changed = unmark(ids, model=model)
    else:
        verdict: Verdict = "benign" if action == "benign" else "malicious"
        changed = mark(named_incidents(given, every=every), verdict, model=model, note=note)
    for each in changed:
        done = "No longer" if action == "undo" else "Marked"
        say(f"{done} {each.verdict}: {each.case.id}, {describe_case(each.case)}.")


def _split(words: list[str]) -> tuple[str, list[str]]:
    """Take the action from among the incidents, wherever it stands."""
    actions = [word for word in words if word.lower() in ACTIONS]
    if len(actions) != 1:
        raise typer.BadParameter(f"say one of {', '.join(ACTIONS)}.")
    action, given = actions[0].lower(), [word for word in words if word not in actions]
    if action == "list" and given:
        raise typer.BadParameter("list takes no incident.")
    if action != "list" and not given and sys.stdin.isatty():
        raise typer.BadParameter("say which incident, by the id that scan or watch showed.")
    return action, given or ["-"]
