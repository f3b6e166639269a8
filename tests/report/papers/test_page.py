from oddflow.report.papers.agreement import agreements
from oddflow.report.papers.page import reproduction_page

ROWS = [
    {"p": 1, "accuracy": 0.997, "paper_accuracy": 0.99},
    {"p": 2, "accuracy": 0.991, "paper_accuracy": 0.96},
    {"p": 3, "accuracy": 0.5, "paper_accuracy": None},
]


def test_percentages_counts_and_choices_each_have_their_own_tolerance():
    names = ("recall", "paper_recall", "kept", "paper_kept", "selected", "paper_selected")
    rows = [(98.2, 98.9, 15, 15, True, True), (97.0, 98.9, 16, 15, False, True)]
    assert agreements({"rows": [dict(zip(names, row, strict=True)) for row in rows]}) == {
        "recall": ["matches", "lower"],
        "kept": ["matches", "higher"],
        "selected": ["matches", "lower"],
    }


def test_the_page_says_what_matches_and_what_its_terms_mean(open_file):
    table = {"name": "sweep", "title": "Sweep", "note": "", "places": 3, "figures": []}
    reproduction = {"paper": "nndv", "title": "A paper", "quick": False, "files": [], "missing": []}
    page = open_file(reproduction_page(reproduction | {"tables": [table | {"rows": ROWS}]}))
    assert page.locator("#agreement td").all_inner_texts() == ["1 of 2 ✓", "1 of 2 ▲", "–"]  # noqa: RUF001
    cells = page.locator("#sweep td:last-child").all_inner_texts()
    assert cells == ["0.997 (0.99) ✓", "0.991 (0.96) ▲", "0.500"]
    assert {"NNDV", "k", "p"} <= set(page.locator(".terms dt").all_inner_texts())
