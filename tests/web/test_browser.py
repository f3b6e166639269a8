"""The real command, driven through Chromium. The tests share it."""

import queue
import re

import pytest

from benchmarks.daily.app_process import AppProcess
from oddflow import list_marks, unmark
from oddflow.synthetic.office import INTRANET
from oddflow.web import server
from tests.web import office
from tests.web.office import BEACONER, LATECOMER, SCANNER, SERVER_NAME, SPOOFER

expect = pytest.importorskip("playwright.sync_api").expect

PATIENCE_MS = 60_000  # For a busy machine. How long things take is the benchmark's business.


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    logs, model = office.write_logs(folder / "logs"), folder / "office.model"
    expect.set_options(timeout=PATIENCE_MS)
    with AppProcess("serve", logs, "--model", model) as process:
        process.logs, process.model = logs, model
        process.wait_for("Following logs")
        yield process


@pytest.fixture
def page(browser, app):
    """A signed-in tab. A script error, a breach of policy or a foreign request fails the test."""
    events = []
    with browser.new_context(base_url=app.origin) as context:
        context.on("request", lambda r: r.url.startswith(app.origin) or events.append(r.url))
        context.on("console", lambda m: "Failed to load" in m.text or events.append(m.text))
        context.on("weberror", lambda problem: events.append(problem.error))
        context.on("dialog", lambda dialog: events.append(dialog))
        tab = context.new_page()
        tab.goto(app.link)
        tab.wait_for_url(f"{app.origin}/")
        yield tab
    assert events == []


def rows(page):
    return page.locator(".row").evaluate_all("rows => rows.map(row => row.dataset.id)")


def press(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def test_from_the_queue_to_a_story_its_evidence_and_its_server_and_back(page):
    page.click(f"[data-id='{BEACONER}'] .open")
    steps = page.locator(".steps li")
    expect(steps).to_contain_text([SERVER_NAME, "203.0.113.201"])
    steps.filter(has_text=SERVER_NAME).locator(".kind").click()
    expect(page.locator(".scatter circle.own")).to_be_visible()
    page.click("#records th >> text=Sent")
    page.click("a[rel=next]")
    page.reload()
    expect(page.locator("th[aria-sort=descending]")).to_have_text("Sent")
    expect(page.locator(".pager")).to_contain_text("51 to 100")
    page.click(f".head >> text={SERVER_NAME}")
    expect(page.locator("#clients")).to_contain_text(BEACONER)
    page.go_back()
    expect(page.locator(".pager")).to_contain_text("51 to 100")


def test_the_file_that_opens_the_browser_signs_it_in(browser, app, monkeypatch):
    opened = queue.SimpleQueue()
    monkeypatch.setattr(server.webbrowser, "open", opened.put)
    with server.browser_opened(app.link), browser.new_context() as context:
        page, address = context.new_page(), opened.get()
        assert "token" not in address
        page.goto(address, wait_until="commit")
        expect(page.locator("h1")).to_have_text("Hosts")
        assert page.url == f"{app.origin}/"


def test_back_restores_the_filters_with_the_list(page):
    everyone = rows(page)
    with page.expect_navigation():
        page.select_option("[name=kind]", "port-scan")
    assert rows(page) == [SCANNER]
    page.go_back()
    expect(page.locator("[name=kind]")).to_have_value("")
    assert rows(page) == everyone


def test_the_keyboard_gives_many_verdicts_that_another_tab_sees_and_undoes_them(page, app):
    other = page.context.new_page()
    other.goto("/incidents?status=benign")
    page.goto("/incidents")
    before = rows(page)
    page.keyboard.type("jxjxn")
    page.keyboard.type("both ours\n")
    page.keyboard.press("Escape")
    press(page, "b")
    expect(page.locator(".toast")).to_contain_text("2 incidents marked benign")
    assert {mark.case.id: mark.note for mark in list_marks(app.model)} == dict.fromkeys(
        before[:2], "both ours"
    )
    expect(other.locator(".row")).to_have_count(2)
    press(page, "u")
    assert list_marks(app.model) == []
    expect(page.locator(f"[data-id='{before[0]}']")).to_be_visible()
    page.click("nav >> text=History")
    expect(page.locator("tr", has_text="both ours")).to_contain_text("undone")


def test_a_rule_is_previewed_and_then_hides_old_and_new_traffic(page, app):
    page.goto(f"/incidents?q={SCANNER}+port-scan")
    page.click(".open")
    page.click("text=Allow…")
    expect(page.locator("#preview")).to_contain_text("would hide 1 stored incident")
    page.fill("#rule", f"from {SCANNER}")
    page.click("text=Preview")
    page.click("text=Save the rule")
    page.goto(f"/incidents?status=hidden&q={SCANNER}")
    office.add_flows(
        app.logs, office.malware(SCANNER, 11).logins([INTRANET], tries=600, interval=1)
    )
    expect(page.locator(".row", has_text="password-guessing")).to_contain_text("the allow list")
    page.goto("/")
    assert SCANNER not in rows(page)
    page.goto("/allow")
    page.click("text=Remove")
    page.goto("/")
    expect(page.locator(f"[data-id='{SCANNER}']")).to_be_visible()


def test_a_live_attack_appears_without_a_reload_or_losing_the_selection(page, app):
    page.check(f"[data-id='{BEACONER}'] .pick")
    page.set_viewport_size({"width": 1200, "height": 400})
    expect(page.locator("#bulk")).to_be_in_viewport()
    page.fill("#note", "half a thought")
    servers = [f"10.0.0.{n}" for n in range(1, 250)]
    office.add_flows(app.logs, office.malware(LATECOMER, 11.5).sweep(servers, port=445, interval=1))
    expect(page.locator(f"[data-id='{LATECOMER}']")).to_contain_text("swept")
    expect(page.locator(f"[data-id='{BEACONER}'] .pick")).to_be_checked()
    expect(page.locator("#note")).to_have_value("half a thought")


def test_every_page_keeps_hostile_text_as_text_and_fits_a_dark_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(f"/incidents?q={SPOOFER}+evil")
    incident, domain = (page.get_attribute(a, "href") for a in (".open", ".ends a >> nth=1"))
    host = f"/address?ip={SPOOFER}"
    hostile = [
        "/", "/incidents", f"/story?ip={SPOOFER}", f"{incident}?type=request", domain, host,
        f"{incident}/context", f"{host}&view=records&type=request", "/search?q=<img",
    ]  # fmt: skip
    for path in [*hostile, "/traffic", "/port?number=80", "/allow", "/indicators", "/logs"]:
        assert page.goto(path).status == 200, path
        facts = page.evaluate("""() => ({
            width: document.documentElement.scrollWidth,
            injected: document.querySelectorAll("img, body script, [onerror]").length,
            unnamed: [...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
                .filter((field) => !field.ariaLabel && !field.labels.length).length,
            headings: document.querySelectorAll("h1").length,
            ground: getComputedStyle(document.body).backgroundColor,
        })""")
        assert list(facts.values()) == [360, 0, 0, 1, "rgb(15, 19, 26)"], path
        assert "\u202e" not in page.content()
        assert "<img" in page.inner_text("main") or path not in hostile, path
        links = re.findall(r'href="([^/#][^"]*)"', page.content())
        assert all(link.startswith("https://attack.mitre.org/") for link in links)


def test_print_has_the_whole_of_each_table_and_names_the_filter(page):
    page.set_viewport_size({"width": 700, "height": 1000})
    page.goto("/incidents?kind=beacon")
    link = page.get_attribute(".open", "href")
    page.emulate_media(media="print")
    expect(page.locator(".list > header")).to_contain_text("of kind beacon")
    page.goto(link)
    assert not page.is_visible(".side")
    boxes = [table.bounding_box() for table in page.locator("table").all()]
    assert len(boxes) == 2
    assert all(box["x"] + box["width"] <= 700 for box in boxes)


def test_a_confirmed_verdict_survives_a_kill_and_the_open_tab_carries_on(page, app):
    page.goto("/incidents?kind=upload")
    page.click(".open")
    page.click("button[value=malicious]")
    expect(page.locator(".toast")).to_contain_text("Saved")
    app.stop(kill=True)
    expect(page.locator("#stopped")).to_be_visible()
    app.start()
    expect(page.locator("#restarted")).to_be_visible()
    page.context.new_page().goto(app.link)
    expect(page.locator("#restarted")).to_be_hidden()
    page.reload()
    expect(page.locator("#verdict h2")).to_contain_text("malicious")
    assert [each.verdict for each in unmark(page.url.rpartition("/")[2], model=app.model)] == [
        "malicious"
    ]
