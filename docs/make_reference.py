"""Write docs/reference.md from what the code declares: `python -m docs.make_reference`."""

import inspect
import re
from collections import Counter
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer.main

import oddflow
from oddflow.cli.app import build_app
from oddflow.detection.space.axes import AXES, axis_names
from oddflow.detection.space.kinds import KINDS

PAGE = Path(__file__).with_name("reference.md")
OPENING = """\
# Command and API reference

<!-- Written by `python -m docs.make_reference`. -->

Results go to standard output and messages to standard error. A LOG is a file, a folder or `-`.

| Exit code | Meaning |
|---|---|
| 0 | The run worked, whatever it found |
| 1 | The input could not be used; one line says why |
| 2 | The command line was wrong |
| 3 | `scan --fail-on` found an incident or a story of that severity. The output is complete |

Only the names on this page and in the guides are public. In Python, bad input raises
`oddflow.OddflowError`, and messages go to the `oddflow` logger. `help(name)` has examples.
"""


def table(headings, rows):
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|" + "---|" * len(headings), *lines[1:], ""])


def command_sections(commands):
    """Options that several commands share are explained once."""
    rows = {name: [(usage(o), meaning(o)) for o in each.params] for name, each in commands.items()}
    counts = Counter(row for its in rows.values() for row in its)
    shared = [row for row, count in counts.items() if count > 1 and row[0].startswith("`-")]
    yield "### Shared options\n\n" + table(["Option", "Meaning"], shared)
    for name, command in commands.items():
        text = inspect.cleandoc(command.help).replace("\b\n", "")
        own = table(["Option", "Meaning"], [row for row in rows[name] if row not in shared])
        flags = [re.match(r"`[\w-]+", row[0])[0] + "`" for row in rows[name] if row in shared]
        also = f"\nShared: {', '.join(flags)}.\n" if flags else ""
        yield f"### oddflow {name}\n\n{text}\n\n{own}{also}"


def kinds_section():
    def attack(kind):
        return ", ".join(filter(None, [kind.technique and kind.technique.id, kind.stage]))

    rows = [(f"`{kind.name}`", kind.about, attack(kind)) for kind in KINDS.values()]
    return "## Kinds of incident\n\n" + table(["Kind", "What was seen", "ATT&CK"], rows)


def axes_section():
    def rows(*roles):
        return [(f"`{name}`", AXES[name].about) for name in axis_names(*roles)]

    behavior = table(["Behaviour", "Measures"], rows("behavior"))
    return f"## Axes\n\n{behavior}\n" + table(["Context", "Grows when"], rows("context", "side"))


def usage(option):
    if option.param_type_name == "argument":
        name = option.metavar or option.name.upper()
        words = [name, "..." if option.nargs < 0 and "..." not in name else ""]
    else:
        words = [", ".join(option.opts + option.secondary_opts), option.metavar]
    return "`" + " ".join(filter(None, words)).replace("|", "\\|") + "`"


def meaning(option):
    notes = [option.help]
    if get_origin(annotation := option.type_descriptor.annotation) is Literal:
        notes.append("One of " + ", ".join(f"`{word}`" for word in get_args(annotation)) + ".")
    default = option.show_default if isinstance(option.show_default, str) else option.default
    if default and option.show_default:
        notes.append(f"Default: {default}.")
    return " ".join(filter(None, notes)).replace("|", "\\|")


def name_section(name, value):
    parameters = inspect.signature(value).parameters.values()
    bare = inspect.Signature([one.replace(annotation=one.empty) for one in parameters])
    text = inspect.getdoc(value).split("\n\nExamples\n")[0].split("\n\n>>>")[0]
    opening, *sections = re.split(r"\n\n(\w[\w ]*)\n-{3,}\n", text)
    parts = [f"### {name}", f"`{name}{bare}`", opening]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts += [f"{title}:", entries(body) if "\n    " in body or " : " in body else body]
    if inspect.isclass(value):
        methods = ", ".join(f"`{one}`" for one in dir(value) if is_own_method(value, one))
        parts += [f"Methods: {methods}."] if methods else []
    return "\n\n".join(parts) + "\n"


def entries(body):
    lines = []
    for entry in re.split(r"\n(?=\S)", body):
        heading, _, meaning = entry.partition("\n")
        name, _, kind = heading.partition(" : ")
        said = " ".join(meaning.split())
        lines.append(f"- `{name}`" + (f" ({kind})" if kind else "") + (f": {said}" if said else ""))
    return "\n".join(lines)


def is_own_method(cls, name):
    method = inspect.getattr_static(cls, name, None)
    is_ours = str(getattr(method, "__module__", "")).startswith("oddflow")
    return not name.startswith("_") and is_ours and inspect.isfunction(inspect.unwrap(method))


def reference():
    commands = typer.main.get_command(build_app()).commands
    names = [name for name in oddflow.__all__ if name != "OddflowError"]
    return "\n".join(
        [
            OPENING,
            "## Commands\n",
            *command_sections(commands),
            kinds_section(),
            axes_section(),
            "## Python\n",
            *(name_section(name, getattr(oddflow, name)) for name in names),
        ]
    )


if __name__ == "__main__":
    PAGE.write_text(reference())
