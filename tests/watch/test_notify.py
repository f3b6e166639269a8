import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.network import BOB, CAROL, port_scan, rows
from tests.readers.follow.test_files import append
from tests.watch.test_background import until
from tests.watch.watching import feed, watch_of

pytest.importorskip("apprise")

SECRET = "s3cret-token"


@pytest.fixture
def hook(monkeypatch):
    """A webhook on loopback, which answers with `status` once `gate` is open."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.gate.wait(30)
            status = server.status if self.path == f"/hook?token={SECRET}" else 403
            status = 503 if len(server.refused) < server.hiccups else status
            (server.received if status == 200 else server.refused).append(body["title"])
            self.send_response(status)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("oddflow.watch.notify.POLL_SECONDS", 0.02)
    monkeypatch.setattr("oddflow.watch.notify.FIRST_RETRY_SECONDS", 0.02)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.received, server.refused, server.status, server.hiccups = [], [], 200, 0
        server.gate, server.url = (
            threading.Event(),
            f"http://127.0.0.1:{server.server_port}/hook?token={SECRET}",
        )
        server.gate.set()
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.gate.set()
        server.shutdown()


def test_a_webhook_that_hangs_and_then_fails_blocks_and_loses_nothing(log, model, hook):
    hook.gate.clear()
    hook.status = 500
    with watch_of(log, model, notify=[hook.url]) as watch:
        news = feed(watch, log, port_scan()) + feed(watch, log, port_scan(CAROL))
        assert {BOB, CAROL} <= {each.src_ip for each in news}
        hook.gate.set()
        until(lambda: len(set(hook.refused)) > 1)
        hook.status = 200
        until(lambda: len(hook.received) == watch.alert_count)
    assert all(any(each.id in title for title in hook.received) for each in news)


def test_alerts_wait_for_the_next_run_and_the_url_stays_secret(oddflow, log, model, hook):
    append(log, rows(port_scan()))
    command = ["watch", log, "--model", model, "--once", "--notify"]
    first = oddflow(*command, hook.url + "-mistyped")
    assert (first.returncode, "port-scan" in first.stdout) == (0, True)
    assert "1 notification will be sent on the next run" in first.stderr
    hook.hiccups = len(hook.refused) + 1
    second = oddflow(*command, hook.url)
    assert (len(hook.received), second.stdout) == (1, "")
    third = oddflow(*command, hook.url)
    assert len(hook.received) == 1
    refused = oddflow(*command, f"nonsense://hook?token={SECRET}")
    assert (refused.returncode, "URL 1 (nonsense://)" in refused.stderr) == (1, True)
    assert SECRET not in first.stderr + second.stderr + third.stderr + refused.stderr
    assert not any(
        SECRET.encode() in p.read_bytes() for p in model.parent.rglob("*") if p.is_file()
    )
