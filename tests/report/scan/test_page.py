from dataclasses import replace

import pytest

from oddflow.detection.results import Coverage, ScorePart, SensorAlert, Step, Story, Timeline
from oddflow.report.scan.page import scan_page
from tests.report.incidents import END, FLOW, HOSTILE, START, hostile_incident, incident, result

THREE = result(
    incident(severity="critical"),
    incident(src_ip="10.0.0.12", kind="upload", reason="Sent 500 MB.", id="b2"),
    incident(src_ip="10.0.0.3", severity="low", id="feedbeef"),
)


@pytest.fixture
def visit(open_file):
    return lambda scanned, **options: open_file(scan_page(scanned), **options)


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
    page.click("#clear")
    page.click(".lane >> nth=1")
    assert page.is_visible("#incident-b2 .copy")


def lanes(page):
    return [int(rank) for rank in page.locator(".lane:visible .rank").all_inner_texts()]


def test_a_number_finds_a_whole_port_and_nothing_else(visit):
    def on_port(port, **changes):
        flows = (replace(FLOW, dst_port=port),)
        return incident(id=f"a{port}", dst_port=port, flows=flows, **changes)

    page = visit(result(on_port(25), on_port(2525), on_port(80, src_ip="10.0.0.25", flow_count=25)))
    for words, ranks in {"25": [1], "port 25": [1], "25/tcp": [1], "25/udp": [], "2": []}.items():
        page.fill("#search", words)
        assert shown(page) == ranks, words


def test_the_timeline_follows_the_filters_and_says_what_it_leaves_out(visit):
    many = [incident(id=f"a{n}", severity="low" if n > 10 else "high") for n in range(1, 13)]
    page = visit(result(*many))
    assert (lanes(page), page.inner_text("#lanes")) == (
        [*range(1, 11)],
        "The worst 10 of 12 incidents",
    )
    page.click("#more-lanes")
    assert len(lanes(page)) == 12
    page.select_option("#severity", "low")
    assert (lanes(page), page.inner_text("#lanes")) == ([11, 12], "2 matching incidents")


def test_the_host_menu_has_the_hosts_of_sample_flows(visit):
    sweep = incident(id="a", dst_ip=None, flows=(replace(FLOW, dst_ip="10.0.0.77"),))
    page = visit(result(incident(src_name="reception"), sweep))
    page.select_option("#host", "10.0.0.77")
    assert shown(page) == [2]
    assert "10.0.0.1 (reception)" in page.inner_text("#host")


def test_the_address_holds_the_view_through_back_and_reload(visit):
    page = visit(THREE)
    page.select_option("#kind", "beacon")
    page.click("#incident-feedbeef > summary")
    assert page.url.endswith("#incident-feedbeef?kind=beacon")
    page.reload()
    assert (shown(page), page.input_value("#kind")) == ([1, 3], "beacon")
    assert page.is_visible("#incident-feedbeef .copy")
    page.go_back()
    assert not page.is_visible("#incident-feedbeef .copy")
    page.goto("about:blank")
    page.go_back()
    assert (shown(page), page.input_value("#kind")) == ([1, 3], "beacon")
    page.go_back()
    assert (shown(page), page.input_value("#kind")) == ([1, 2, 3], "")


def test_print_has_all_the_evidence_whole_and_names_the_filter(visit):
    page = visit(THREE, viewport={"width": 700, "height": 1000})
    page.select_option("#kind", "beacon")
    page.emulate_media(media="print")
    assert page.inner_text("#filtered") == "Filtered by kind “beacon”: 2 of 3 incidents."
    tables = page.locator("#incident-feedbeef table").all()
    assert [table.evaluate("table => table.checkVisibility()") for table in tables] == [True] * 2
    assert all(box["x"] + box["width"] <= 700 for box in (t.bounding_box() for t in tables))


@pytest.mark.parametrize(("width", "hint"), [(340, "block"), (1200, "none")])
def test_a_table_that_is_cut_off_says_that_it_scrolls(visit, width, hint):
    page = visit(THREE, viewport={"width": width, "height": 700})
    page.wait_for_timeout(50)
    display = "getComputedStyle(document.querySelector('.scroll'), '::before').display"
    assert page.evaluate(display) == hint


def test_it_opens_with_stories_that_lead_to_their_incidents_and_follow_the_filters(visit):
    alert = SensorAlert(
        detector="Zeek notice", signature=HOSTILE, priority=1, count=2, first=START, last=END
    )
    named = replace(THREE[1], dst_name="drop.example", alerts=(alert,))
    step = Step(
        start=START, end=END, stage="exfiltration", kind="upload", text=HOSTILE, score=6,
        incident_id=named.id,
    )  # fmt: skip
    story = Story(
        host="10.0.0.12", name=HOSTILE, score=6, severity="high", reason=HOSTILE, start=START,
        end=END, stages=("exfiltration",), steps=(step,), incident_ids=(named.id,), links=(),
        parts=(ScorePart("exfiltration", "upload", 6, 6),),
    )  # fmt: skip
    page = visit(result(THREE[0], named, stories=(story,)))
    assert page.inner_text("h2 >> nth=0") == "Hosts, worst first"
    page.click(".story .kind")
    evidence = page.inner_text("#incident-b2")
    assert all(text in evidence for text in ("drop.example:443", "Zeek notice", "What to check"))
    assert page.locator("img").count() == 0
    page.select_option("#kind", "beacon")
    assert not page.is_visible("#stories")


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
    page.click("#incident-b2 > summary")
    assert page.is_visible("#incident-b2 .neighbors")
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
