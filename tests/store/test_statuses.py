from concurrent.futures import ThreadPoolExecutor

import pytest

from oddflow.jobs.mark import list_marks, mark, unmark
from oddflow.jobs.status import set_status, undo
from oddflow.store import statuses
from oddflow.store.statuses import ConflictError
from tests.store.made_up import on_day, store

IDS = [f"{number:04}" for number in range(8)]


@pytest.fixture(autouse=True)
def incidents(workspace):
    store(workspace, 0, *(on_day(0, id_) for id_ in IDS))


def shown(workspace, id_="0000"):
    return tuple(workspace.query("SELECT status, note FROM queue WHERE id = ?", [id_])[0])


def test_undo_walks_back_through_statuses_notes_and_marks(workspace):
    steps = []
    for status in ("investigating", "benign", "malicious", "new"):
        before = shown(workspace), list_marks(workspace.model)
        steps.append((set_status(workspace, IDS[:2], status, note=f"so {status}"), before))
        assert shown(workspace) == (status, f"so {status}")
        assert len(list_marks(workspace.model)) == 2 * (status in ("benign", "malicious"))
    with pytest.raises(ConflictError):
        undo(workspace, steps[0][0])
    for change, before in reversed(steps):
        undo(workspace, change)
        assert (shown(workspace), list_marks(workspace.model)) == before


def test_a_stale_page_overwrites_nothing(workspace):
    revision = workspace.revision()
    mark("0000", "malicious", model=workspace.model, note="implant")
    with pytest.raises(ConflictError):
        set_status(workspace, IDS, "benign", expected=dict.fromkeys(IDS, "new"))
    assert (shown(workspace), shown(workspace, "0001")) == (("malicious", "implant"), ("new", ""))
    assert workspace.revision() > revision
    unmark("0000", model=workspace.model)
    history = workspace.query("SELECT who, previous_status, status FROM changes ORDER BY change")
    assert list(map(tuple, history)) == [
        ("command line", "new", "malicious"),
        ("command line", "malicious", "new"),
    ]


def test_writers_at_the_same_time_keep_each_others_verdicts(workspace):
    def give(id_):
        if int(id_) % 2:
            return mark(id_, "benign", model=workspace.model)
        return set_status(workspace, [id_], "benign")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(give, IDS))
    assert sorted(each.case.id for each in list_marks(workspace.model)) == IDS
    assert {shown(workspace, id_)[0] for id_ in IDS} == {"benign"}


def test_the_database_catches_up_with_a_mark_that_a_crash_kept_from_it(workspace, monkeypatch):
    with monkeypatch.context() as crashing:
        crashing.setattr(statuses, "record_change", None)
        with pytest.raises(TypeError):
            set_status(workspace, ["0000"], "malicious")
    workspace.revision()
    assert shown(workspace) == ("malicious", "")


def test_what_outgrows_a_benign_mark_is_new_again(workspace):
    set_status(workspace, ["0000"], "benign")
    store(workspace, 1, on_day(1, "0000"))  # Judged before the mark was taken up.
    assert shown(workspace)[0] == "benign"
    store(workspace, 1, on_day(1, "0000"), marks=list_marks(workspace.model))
    assert shown(workspace)[0] == "new"
    set_status(workspace, ["0000"], "benign", expected={"0000": "new"})
    assert shown(workspace)[0] == "benign"


def test_the_limit_on_incidents_spares_those_with_a_status(workspace, monkeypatch):
    monkeypatch.setattr("oddflow.store.incidents.MOST_KEPT", 1)
    set_status(workspace, ["0003"], "investigating")
    store(workspace, 1, on_day(1, "ffff"))
    assert [id_ for (id_,) in workspace.query("SELECT id FROM queue ORDER BY id")] == [
        "0003",
        "ffff",
    ]
