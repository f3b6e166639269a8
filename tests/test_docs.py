"""The manual's examples run, its links lead somewhere, and its commands exist."""

import doctest
import re
import shlex
from pathlib import Path

import pytest
import typer.main

from docs import make_reference
from oddflow.cli.app import build_app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, languages):
    return re.findall(rf"^```(?:{languages})\n(.*?)^```", page.read_text(), re.M | re.S)


def pages_with(languages):
    pages = [page for page in PAGES if blocks(page, languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("pycon")
def test_python_sessions_give_the_output_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "\n".join(blocks(page, "pycon"))
    session = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.DocTestRunner(optionflags=flags).run(session).failed == 0


@pages_with("python")
def test_python_scripts_run_and_produce_something(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for script in blocks(page, "python"):
        exec(script, {})
    assert capsys.readouterr().out or any(tmp_path.iterdir())


@pages_with("sh|console")
def test_commands_use_options_that_exist(page):
    commands = typer.main.get_command(build_app()).commands
    text = "\n".join(blocks(page, "sh|console")).replace("\\\n", " ")
    for name, rest in re.findall(r"(?:^|[ /])oddflow ([a-z]+)([^|#&>\n]*)", text, re.M):
        known = {flag for option in commands[name].params for flag in option.opts}
        used = {word.split("=")[0] for word in shlex.split(rest) if word.startswith("--")}
        assert used <= known | {"--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_is_current():
    assert make_reference.PAGE.read_text() == make_reference.reference(), make_reference.__doc__
