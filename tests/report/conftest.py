import pytest


@pytest.fixture
def open_file(browser, tmp_path):
    """Open a page of HTML. The test fails if it fetches, logs or alerts anything."""
    file, events, contexts = tmp_path / "report.html", [], []

    def note_request(request):
        if request.url.partition("#")[0] != file.as_uri():
            events.append(request)

    def open_page(html, **options):
        file.write_text(html, encoding="utf-8")
        contexts.append(browser.new_context(offline=True, **options))
        page = contexts[-1].new_page()
        page.on("request", note_request)
        for name in ("console", "pageerror", "dialog"):
            page.on(name, lambda event: events.append(event))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert events == []
