import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from oddflow.pivots.dossier import Dossier
from oddflow.pivots.profiles import profile
from oddflow.pivots.subjects import Subject
from oddflow.readers.records import ALERT, LEASE, REQUEST
from oddflow.report.dossier.terminal import dossier_text
from oddflow.report.dossier.ticket import inert, ticket
from tests.records import records, row
from tests.report.incidents import HOSTILE, hostile_incident, incident

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
NASTY = "[red]x[/] | ![i](//a.example/i) `c` http://a.example\n# h " + HOSTILE


def hostile_dossiers():
    logs = records(
        row(dst_name=NASTY),
        row(LEASE, host_name=NASTY),
        row(REQUEST, host=NASTY, path=NASTY, user_agent=NASTY, method=NASTY),
        row(ALERT, signature=NASTY),
    )
    found = profile(logs.scan, Subject.parse("10.0.0.1"))
    return [
        Dossier(profile=found, sections=found.sections, related=(hostile_incident(NASTY),)),
        Dossier(incident=hostile_incident(NASTY)),
    ]


@pytest.mark.parametrize("dossier", hostile_dossiers())
def test_log_text_stays_text(dossier):
    text = dossier_text(dossier)
    assert "[red]x[/]" in text
    assert text.replace("\n", "").isprintable()
    assert max(map(len, dossier_text(dossier, width=80).splitlines())) <= 80
    page = MARKDOWN.render(ticket(dossier))
    layout = {"h1", "h2", "p", "ul", "li", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", page)) <= layout
    assert page.count("<h1>") == 1
    assert "a.example" not in page
    assert "://" not in page


@given(st.text("ab1.:/@_*[]()!<>&|`\\~#;", min_size=1, max_size=20))
def test_escaped_text_reads_the_same_but_for_defanging(text):
    shown = MARKDOWN.renderInline(inert(text))
    assert "<" not in shown

    def bare(text):
        return re.sub(r"\[+([.:@])\]+", r"\1", text)

    assert bare(html.unescape(shown)) == bare(text)


def test_a_ticket_says_who_did_what_to_whom():
    text = ticket(Dossier(incident=incident(dst_name="evil.example", src_name="front-desk")))
    title = text.splitlines()[0]
    assert title.startswith("# beacon from 10.0.0.1 (front-desk) to evil[.]example")
    assert "203[.]0[.]113[.]9" in title
    assert "- **ID:** 0123456789abcdef\n- **Severity:** high, score 7.2\n" in text
