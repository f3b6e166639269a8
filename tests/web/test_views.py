import csv
import io
import re
from html import unescape

import polars as pl
import pytest

from oddflow import list_marks, mark
from oddflow.readers.records import FLOW
from oddflow.web import period
from oddflow.web.app import create_app
from oddflow.web.site import Settings, Visits, open_site
from tests.watch.test_background import until
from tests.web.conftest import TOKEN
from tests.web.office import BEACONER, HOSTILE_NAME, SCANNER, SERVER, SERVER_NAME


def listed(answer):
    return re.findall(r'<li class="row[^"]*" data-id="([^"]+)"', answer.text)


def csv_rows(answer):
    return list(csv.DictReader(io.StringIO(answer.text)))


def test_the_queue_is_worst_first_and_filters_as_a_plain_loop_would(client, site):
    stored = site.workspace.incidents(listed(client.get("/incidents")))
    assert [each.score for each in stored] == sorted((each.score for each in stored), reverse=True)
    conditions = {
        "q=443": lambda each: any(flow.dst_port == 443 for flow in each.flows),
        f"q={BEACONER}+upload": lambda each: (each.src_ip, each.kind) == (BEACONER, "upload"),
        "q=QuillSync": lambda each: each.dst_name == SERVER_NAME,
        "domain=quillsync.example": lambda each: each.dst_name == SERVER_NAME,
        "kind=port-scan": lambda each: each.kind == "port-scan",
        "severity=high": lambda each: each.severity in ("high", "critical"),
    }
    for query, holds in conditions.items():
        assert listed(client.get(f"/incidents?{query}")) == [e.id for e in stored if holds(e)] != []
    assert listed(client.get("/?kind=port-scan")) == [SCANNER]
    assert "Nothing matches" in client.get("/incidents?domain=sync.example").text


def test_pages_of_records_hold_each_flow_once_in_order(client, site, find):
    path = f"/incidents/{find(dst_name=SERVER_NAME)}"
    flows = site.workspace.archive.scan(FLOW).filter(dst_ip=SERVER).collect()
    for sort in ("start", "-src_bytes", "state"):
        pages = (client.get(f"{path}?sort={sort}&page={n}").text for n in range(1, 5))
        ids = [id_ for page in pages for id_ in re.findall(r'<td title="(\w+)"', page)]
        assert sorted(ids) == sorted(flows["flow_id"])
        keys = pl.DataFrame({"flow_id": ids}).join(flows, "flow_id", maintain_order="left")
        assert keys[sort.lstrip("-")].is_sorted(descending=sort.startswith("-"))
    assert len(csv_rows(client.get(f"{path}?export=csv"))) == len(flows)
    assert "median 60 s" in client.get(path).text


def test_a_large_archive_is_read_in_part_only_with_a_note_and_a_way_to_the_whole(
    client, site, monkeypatch
):
    def exported(query):
        return len(csv_rows(client.get(f"/traffic?export=csv&{query}")))

    starts = site.workspace.archive.scan(FLOW).collect()["start"]
    assert 'id="cut"' not in client.get("/traffic").text
    monkeypatch.setattr(period, "QUICK_RECORDS", 100)
    for path in ("/traffic", f"/address?ip={BEACONER}", "/search?q=quill"):
        assert 'whole=1">Read all that is stored' in client.get(path).text
    assert 0 < exported("") < exported("whole=1") == len(starts)
    hour = "since=2025-03-03T09:00&until=2025-03-03T09:59:59.999999"
    assert exported(hour) == (starts.dt.hour() == 9).sum()
    assert client.get("/traffic?since=noon").status_code == 400


def test_one_search_box_finds_each_kind_of_thing(client, find):
    places = {
        BEACONER: f"/address?ip={BEACONER}",
        "hxxp://Quillsync[.]example/a": "/domain?name=quillsync.example",
        "10.1.0.0/24": "/address?ip=10.1.0.0%2F24",
        "port 443": "/port?number=443",
        (id_ := find(kind="port-scan"))[:8]: f"/incidents/{id_}",
    }
    for text, place in places.items():
        assert client.get("/search", query_string={"q": text}).location == place
        assert "Not in the stored records" not in client.get(place).text
    assert f"/domain?name={SERVER_NAME}" in client.get("/search?q=quills").text
    assert f"/address?ip={BEACONER}" in client.get("/search?q=desk-03").text


def test_verdicts_are_marks_and_neither_side_overwrites_the_other(client, site, find):
    id_, model = find(kind="port-scan"), site.workspace.model
    mark(id_, "malicious", model=model, note="seen from a terminal")
    assert listed(client.get("/incidents?status=malicious")) == [id_]
    form = {"incident": f"{id_}:new", "status": "benign", "note": "our scanner"}
    refused = client.post("/verdicts", data=form)
    assert refused.status_code == 409
    assert "seen from a terminal" in refused.text
    assert 'value="our scanner"' in refused.text
    client.post("/verdicts", data=form | {"incident": f"{id_}:malicious"})
    assert [(each.verdict, each.note) for each in list_marks(model)] == [("benign", "our scanner")]
    assert listed(client.get("/?status=benign")) == [SCANNER]
    assert client.post("/verdicts/undo", data={"change": 1}).status_code == 400
    client.post("/verdicts/undo", data={"change": 2})
    assert [each.verdict for each in list_marks(model)] == ["malicious"]


def test_rules_keep_edits_made_elsewhere_and_a_bad_one_is_explained(client, site, find):
    path, id_ = site.allow_file.path, find(kind="port-scan")
    path.write_bytes(b"# caf\xe9\r\nto 192.0.2.1")
    client.post("/allow", data={"rule": f"from {SCANNER}", "note": "ours\nto 0.0.0.0/0"})
    lines = [b"# caf\xe9", b"to 192.0.2.1", f"from {SCANNER}  # ours to 0.0.0.0/0".encode()]
    assert path.read_bytes().splitlines() == lines
    assert id_ in listed(client.get("/incidents?status=hidden"))
    assert "Did you mean 'from'" in unescape(client.get("/allow?rule=form+10.0.0.1").text)
    assert client.post("/allow", data={"rule": "port 1\nport 2"}).status_code == 400
    client.post("/allow/remove", data={"line": lines[2].decode()})
    assert path.read_bytes().splitlines() == lines[:2]
    assert id_ in listed(client.get("/incidents"))


def test_pasted_indicators_are_found_in_the_past(client):
    text = "quillsync[.]example\n198.51.100.251\nnot one"
    answer = client.post("/indicators", data={"text": text}, follow_redirects=True)
    assert "1 of 2 indicators seen" in answer.text
    assert "could not read 1 line" in answer.text
    sightings = csv_rows(client.get(f"{answer.request.full_path}&export=csv"))
    assert BEACONER in {row["src_ip"] for row in sightings}


def test_exports_follow_the_filter_and_hold_nothing_live(client, find):
    (row,) = csv_rows(client.get("/export/incidents.csv?kind=port-scan"))
    assert (row["src_ip"], row["status"]) == (SCANNER, "new")
    report = client.get("/export/report.html?kind=port-scan").text
    assert report.count('<details class="incident') == report.count('<details class="story') == 1
    assert "open incidents, of kind port-scan" in report
    ticket = client.get(f"/incidents/{find(dst_name=SERVER_NAME)}/ticket")
    assert "status[.]quillsync[.]example" in ticket.text
    assert SERVER_NAME not in ticket.text
    query = {"name": HOSTILE_NAME, "view": "records", "type": "request", "export": "csv"}
    requests = client.get("/domain", query_string=query)
    assert {row["host"][:2] for row in csv_rows(requests)} == {"'="}
    assert re.fullmatch(r"attachment; filename=[\w.-]+", requests.headers["Content-Disposition"])


def test_a_later_visit_is_told_what_has_changed(client, site, find):
    assert "this is your first visit" in client.get("/").text
    site.visits.save()
    site.visits = Visits(site.workspace)
    with site.workspace.database.transaction() as connection:
        sql = "UPDATE incidents SET changed = changed + 3600 WHERE id = ?"
        connection.execute(sql, [id_ := find(kind="port-scan")])
    link = re.findall(r'id="changed" href="([^"]+)">1<', client.get("/incidents").text)[0]
    assert listed(client.get(link)) == [id_]


@pytest.mark.parametrize("value", ["", "-1", "9" * 30, "nan", "\x00'\"%_/..\u202e\u00b2", "::/0"])
def test_no_argument_breaks_a_page(client, find, value):
    names = "q", "ip", "name", "number", "page", "sort", "after", "done", "search", "rule", "host"
    paths = "/", "/incidents", "/address", "/domain", "/port", "/search", "/allow", "/story"
    for path in (*paths, "/indicators", "/history", f"/incidents/{find(kind='port-scan')}"):
        assert client.get(path, query_string=dict.fromkeys(names, value)).status_code < 500, path


def test_with_no_model_it_starts_in_the_data_folder_and_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    with open_site(Settings(keep_days=7)) as site:
        client = create_app(site, TOKEN).test_client()
        client.get(f"/?token={TOKEN}")
        assert tmp_path in site.workspace.model.parents
        assert "oddflow serve /opt/zeek/logs" in client.get("/").text
        assert "kept for 7 days" in client.get("/logs").text
        for path in ("/traffic", "/address?ip=::1", "/export/report.html", "/export/incidents.csv"):
            assert client.get(path).status_code == 200


def test_an_empty_queue_says_why_nothing_could_be_read(saved, tmp_path):
    notes = saved("hello there\n" * 300, "logs/notes.txt")
    with open_site(Settings(logs=(str(notes.parent),), model=tmp_path / "new.model")) as site:
        until(lambda: site.watch.progress.caught_up)
        client = create_app(site, TOKEN).test_client()
        client.get(f"/?token={TOKEN}")
        assert "notes.txt: this is not a flow log" in client.get("/").text
