import shutil
from dataclasses import replace

import pytest

from oddflow.detection.results import Coverage, Timeline
from oddflow.report.scan.page import scan_page
from tests.report.incidents import HOSTILE, START, hostile_incident, incident, result

THREE = result(
    incident(severity="critical"),
    incident(src_ip="10.0.0.12", kind="upload", reason="Sent 500 MB."),
    incident(src_ip="10.0.0.3", severity="low", id="feedbeef"),
)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report. The test fails if the page fetches, logs or alerts anything."""
    file, events, contexts = tmp_path / "report.html", [], []

    def open_page(scanned, **options):
        file.write_text(scan_page(scanned), encoding="utf-8")
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: request.url == file.as_uri() or events.append(request))
        for name in ("console", "pageerror", "dialog"):
            page.on(name, lambda event: events.append(event))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert events == []


def shown(page):
    return [
        int(rank) for rank in page.locator(".incident:visible > summary .rank").all_inner_texts()
    ]


def test_search_and_filters_narrow_the_list(visit):
    page = visit(THREE)
    searches = {"10.0.0.1": [1], "10.0.0.": [1, 2, 3], "UPLOAD 443": [2], "feedbeef": [3], "(": []}
    for words, ranks in (searches | {"cabc": [1, 2, 3], "198.51.100.4": []}).items():
        page.fill("#search", words)
        assert shown(page) == ranks, words
    assert page.inner_text("#shown") == "Nothing matches"
    page.click("#clear")
    page.select_option("#kind", "beacon")
    assert shown(page) == [1, 3]
    page.select_option("#severity", "low")
    assert shown(page) == [3]
    page.click("#clear")
    page.select_option("#host", "10.0.0.1")
    assert shown(page) == [1]
    page.click(".lane >> nth=1")
    assert page.is_visible("#incident-2 .copy")


def test_the_keyboard_reaches_an_incident_and_copies_its_filter(visit):
    page = visit(THREE, permissions=["clipboard-read", "clipboard-write"])
    page.keyboard.type("/beacon\njjk")
    page.keyboard.type("j\n")
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.get_by_text("Copied").wait_for()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == "ip.addr == 10.0.0.3 && ip.addr == 203.0.113.9 && tcp.port == 443"
    page.keyboard.press("Escape")
    assert shown(page) == [1, 2, 3]


def test_hostile_text_stays_text_and_fits_a_phone(visit):
    logs = Coverage(files=(HOSTILE * 3,), problems=(HOSTILE,))
    scanned = result(hostile_incident(), logs=logs, notes=(HOSTILE,), hidden={HOSTILE: 1})
    page = visit(scanned, viewport={"width": 340, "height": 700})
    page.click(".samples summary")
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1
    assert page.inner_text(".reason").startswith("</script><img")
    assert "\u202e" not in page.content()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_the_page_follows_a_dark_theme_and_reads_without_scripts(visit):
    page = visit(THREE, color_scheme="dark", java_script_enabled=False)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 19, 26)"
    page.click("#incident-2 > summary")
    assert page.is_visible("#incident-2 .neighbors")
    assert not page.is_visible("#search")


def test_a_scan_with_no_incidents_says_so(visit):
    page = visit(result(logs=Coverage(), timeline=Timeline(START, 0, (), ())))
    assert "Nothing scored above the threshold" in page.inner_text("main")


@pytest.mark.parametrize("one", [incident(), hostile_incident("<" * 5_000)], ids=["usual", "long"])
def test_any_number_of_incidents_stays_under_five_megabytes(one):
    many = result(*[one] * 100_000)
    page = scan_page(replace(many, logs=replace(many.logs, files=("conn.log",) * 100_000)))
    listed = page.count('<details class="incident')
    assert len(page.encode()) < 5_000_000
    assert listed >= 100
    assert f"the mildest {100_000 - listed:,} of 100,000 are left out" in page
