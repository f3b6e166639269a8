from xml.etree import ElementTree

import matplotlib

from oddflow.report.figures import TEXT, figure_svg


def test_users_text_stays_text():
    hostile = f'<script>"$\\x$" & color: {TEXT} 攻撃'
    svg = figure_svg(lambda axes: axes.set_title(hostile), description=hostile)
    root = ElementTree.fromstring(svg)
    assert root.get("aria-label") == hostile
    assert hostile in root.itertext()
    assert "<script" not in svg


def test_figures_follow_the_theme_repeat_exactly_and_leave_matplotlib_alone():
    before = matplotlib.rcParams["text.color"]
    first, second = (figure_svg(lambda axes: axes.plot([1, 2]), description="up") for _ in "12")
    assert first == second
    assert "fill: var(--muted" in first
    assert matplotlib.rcParams["text.color"] == before
