import socket

import pytest

from oddflow.errors import OddflowError
from oddflow.web import server
from tests.web.conftest import TOKEN
from tests.web.office import BEACONER


def routes(client, method):
    rules = client.application.url_map.iter_rules()
    private = (rule for rule in rules if not rule.endpoint.startswith("assets."))
    return [rule.rule.replace("<id_>", "abcd") for rule in private if method in rule.methods]


def test_nothing_is_read_or_changed_without_the_token(stranger):
    for query in ("", "?token=", "?token=wrong", "?token=%C3%A9"):
        answers = [stranger.get(path + query) for path in [*routes(stranger, "GET"), "/nowhere"]]
        answers += [stranger.post(path + query) for path in routes(stranger, "POST")]
        assert {answer.status_code for answer in answers} == {401}
        assert not any(BEACONER in answer.text or "Hosts" in answer.text for answer in answers)


def test_the_token_becomes_a_cookie_and_leaves_the_address(stranger):
    answer = stranger.get(f"/incidents?q=25&token={TOKEN}")
    assert 'url=/incidents?q=25"' in answer.text
    assert TOKEN not in answer.text
    assert {"HttpOnly", "SameSite=Strict"} <= set(answer.headers["Set-Cookie"].split("; "))
    assert stranger.get("/").status_code == 200


def test_only_loopback_names_are_answered(stranger):
    codes = {"127.0.0.1:9": 200, "localhost:9": 200, "evil.test": 421, "localhost.evil.test": 421}
    for host, code in codes.items():
        assert stranger.get(f"/?token={TOKEN}", headers={"Host": host}).status_code == code


def test_a_change_needs_the_exact_origin(client, site, find):
    form = {"incident": f"{find(kind='port-scan')}:new", "status": "benign"}
    del client.environ_base["HTTP_ORIGIN"]
    for origin in (None, "null", "http://localhost:81", "https://localhost", "http://evil.test"):
        for path in routes(client, "POST"):
            answer = client.post(path, data=form, headers={"Origin": origin} if origin else {})
            assert answer.status_code == 403
    assert client.get("/verdicts", query_string=form).status_code == 405
    assert not site.workspace.query("SELECT * FROM changes")


def test_no_form_leads_off_the_app_and_every_answer_has_the_policy(client):
    for target in ("//evil.test", "http://evil.test", "/\\evil.test", "\t//evil.test"):
        answer = client.post("/seen", data={"back": target})
        assert answer.location[0] == "/"
        assert answer.location[1] not in "/\\"
    for path in ("/", "/nowhere", "/assets/app.js", "/export/report.html"):
        policy = client.get(path).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "unsafe" not in policy


def test_it_listens_on_loopback_and_steps_aside_only_from_the_usual_port(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setattr(server, "USUAL_PORT", port := taken.getsockname()[1])
        with server.listen(None) as listener:
            assert listener.getsockname()[0] == "127.0.0.1"
        with pytest.raises(OddflowError, match="Give --port another number"):
            server.listen(port)
