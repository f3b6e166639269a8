import gzip
import os
import shutil
import signal
from datetime import timedelta

import polars as pl
import pytest

from oddflow.errors import OddflowError
from oddflow.jobs.learn import learn
from oddflow.jobs.mark import list_marks, mark
from oddflow.jobs.scan import scan
from oddflow.store.model import Model
from oddflow.synthetic.zeek import zeek_log
from tests.network import (
    FULL_DISK,
    SERVER,
    beacon,
    day,
    incident_of,
    killed_in_write,
    port_scan,
    start,
    together,
)


def write(path, flows):
    path.write_text(zeek_log(flows))
    return path


def tables(path):
    baseline = Model.read(path).baseline
    return [each.rows() for each in vars(baseline).values() if isinstance(each, pl.DataFrame)]


def test_a_model_gives_exactly_the_incidents_of_its_logs(model):
    today = together(day(1), beacon(), port_scan())
    from_model = scan(today, model=model, top=30)
    assert len(from_model) == 30
    assert from_model == scan(today, baseline=day(0), top=30)


def test_the_model_remembers_local_networks(tmp_path):
    path, today, local = tmp_path / "m", together(day(1), beacon()), ["203.0.113.0/24"]
    learn(day(0), path, local_networks=local)
    assert scan(today, model=path) == scan(today, baseline=day(0), local_networks=local)


def test_an_attack_does_not_become_normal(model):
    learned = learn(together(day(1), beacon(), port_scan()), model, update=True)
    assert learned.left_out_flows >= len(beacon()) + 0.95 * len(port_scan())
    assert learned.added.flow_count > 0.9 * len(day(1))
    assert SERVER not in Model.read(model).baseline.sites["host"]
    result = scan(together(day(2), beacon(on=2), port_scan(on=2)), model=model)
    assert incident_of(result, beacon(on=2))
    assert incident_of(result, port_scan(on=2))


def test_an_update_of_nothing_but_an_attack_changes_nothing(model):
    before = tables(model)
    assert learn(beacon(), model, update=True).left_out_flows == len(beacon())
    assert tables(model) == before


def test_traffic_seen_twice_counts_once(model, tmp_path):
    log = write(tmp_path / "conn.log", together(day(1), beacon()))
    first, before = learn(log, model, update=True), tables(model)
    packed = tmp_path / "conn.log.gz"
    packed.write_bytes(gzip.compress(log.read_bytes(), 1))
    for again, known_files in ((log.rename(tmp_path / "conn.log.1"), 1), (packed, 0)):
        learned = learn(again, model, update=True)
        assert (learned.known_files, learned.added.flow_count) == (known_files, 0)
        assert learned.baseline == first.baseline
        assert tables(model) == before


def test_a_log_that_has_grown_replaces_its_earlier_count(tmp_path):
    log, path = tmp_path / "conn.log", tmp_path / "m"
    learn(write(log, day(0).head(3_000)), path)
    learned = learn(write(log, day(0)), path, update=True)
    assert learned.baseline.flow_count == len(day(0)) - learned.left_out_flows


def test_old_traffic_ages_out_so_the_file_stays_bounded(tmp_path):
    path, sizes = tmp_path / "m", []
    for number in range(8):
        # Every day has destinations of its own.
        flows = day(0).with_columns(
            pl.col("start") + timedelta(days=number),
            pl.col("dst_ip").str.replace(r"^198\.18\.", f"198.{30 + number}."),
        )
        learn(flows, path, update=True, keep_days=None if number else 2)
        sizes.append(path.stat().st_size)
    known = Model.read(path).baseline.sites["host"]
    assert not known.str.starts_with("198.32.").any()
    assert known.str.starts_with("198.37.").any()
    assert sizes[-1] < 1.1 * sizes[3]


def test_a_row_from_the_far_future_ages_nothing_out(model):
    stray = day(1).head(1).with_columns(pl.col("start") + timedelta(days=20_000))
    learned = learn(together(day(1), stray), model, update=True)
    assert learned.baseline.start == day(0)["start"].min()


def test_logs_that_are_too_old_to_keep_are_not_dropped_silently(model, caplog):
    old = day(1).with_columns(pl.col("start") - timedelta(days=90))
    assert not learn(old, model, update=True).added.flow_count
    assert "older than the 30 days" in caplog.text


def test_a_cluster_learns_the_same_model(model, tmp_path):
    pytest.importorskip("distributed")
    mark(scan(beacon(), model=model)[0], "malicious", model=model)
    log, twin = (
        write(tmp_path / "conn.log", together(day(1), beacon())),
        shutil.copy(model, tmp_path / "twin"),
    )
    assert learn(log, model, update=True) == learn(log, twin, update=True, scheduler="local")
    assert tables(model) == tables(twin)


def test_marks_survive_updating_and_learning_afresh(model):
    marks = mark(scan(beacon(), model=model)[0], "malicious", model=model, note="implant")
    learn(day(1), model, update=True)
    assert list_marks(model) == marks
    assert learn(day(2), model).baseline.flow_count == len(day(2))
    assert list_marks(model) == marks


def test_a_damaged_model_is_refused_for_updates_and_can_be_learnt_again(model):
    marks = mark(scan(port_scan(), model=model)[0], "malicious", model=model)
    model.write_bytes(model.read_bytes()[:-100])
    with pytest.raises(OddflowError, match="cut short"):
        learn(day(1), model, update=True)
    assert learn(day(1), model).baseline.flow_count == len(day(1))
    assert list_marks(model) == marks


def test_a_model_of_a_later_release_is_not_replaced(model, monkeypatch):
    monkeypatch.setattr("oddflow.store.model.LAYOUT", 1)
    with pytest.raises(OddflowError, match="later oddflow"):
        learn(day(1)[:100], model)


def test_a_log_is_never_replaced_by_the_model(oddflow, tmp_path):
    log = write(tmp_path / "conn.log", day(0))
    run = oddflow("learn", log, "--output", log)
    assert (run.returncode, log.read_text()) == (1, zeek_log(day(0)))
    assert "not an oddflow model" in run.stderr


def test_a_model_must_be_an_ordinary_file():
    with pytest.raises(OddflowError, match="ordinary file"):
        learn(day(0), os.devnull)


def test_the_command_says_how_much_it_left_out(oddflow, model, tmp_path):
    run = oddflow("learn", write(tmp_path / "conn.log", beacon()), "-o", model, "--update")
    assert (run.returncode, run.stdout) == (0, "")
    assert f"Left out {len(beacon())} flows" in run.stderr


@pytest.mark.parametrize(
    ("prelude", "code"),
    [(killed_in_write("office.model"), -signal.SIGKILL), (FULL_DISK, 1)],
    ids=["killed", "full disk"],
)
def test_a_failed_update_leaves_the_old_model_whole(model, tmp_path, prelude, code):
    log, before = write(tmp_path / "conn.log", day(1)), model.read_bytes()
    process = start("learn", log, "-o", model, "--update", prelude=prelude)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, model.read_bytes()) == (code, before)
    assert learn(log, model, update=True).added.flow_count
    assert not list(model.parent.glob("*.partial"))


def test_writers_keep_what_others_wrote_while_they_worked(model):
    incident, others = scan(beacon(), model=model)[0], []

    def meanwhile(step):
        if not others and step == "Learning":
            others.append(learn(day(2), model, update=True))
            mark(incident, "benign", model=model)

    learned = learn(day(1), model, update=True, progress=meanwhile)
    assert learned.baseline.flow_count == others[0].baseline.flow_count + learned.added.flow_count
    assert [each.case.id for each in list_marks(model)] == [incident.id]


def test_an_archive_that_has_only_gained_other_logs_is_nothing_new(tmp_path):
    (archive := tmp_path / "archive").mkdir()
    write(archive / "conn.log", day(0))
    learn(archive, model := tmp_path / "model")
    (archive / "dns.log").write_text("#path\tdns\n#fields\tts\tquery\n1.5\ta\n")
    learned = learn(archive, model, update=True)
    assert (learned.added.flow_count, learned.baseline.flow_count) == (0, len(day(0)))


@pytest.mark.parametrize(("rows", "days"), [(1, 27_000), (1, 60), (3_000, 365), (3_000, 27_000)])
def test_an_update_with_a_wrong_date_ages_nothing_out(model, rows, days):
    wrong = day(0).head(rows).with_columns(pl.col("start") + timedelta(days=days))
    before = Model.read(model).baseline.coverage
    after = learn(wrong, model, update=True).baseline
    assert after.flow_count >= before.flow_count
    assert (after.start, after.end) == (before.start, before.end)
    assert learn(day(1), model, update=True).added.flow_count > 0.9 * len(day(1))


def test_after_a_real_pause_of_a_year_the_old_traffic_ages_out(model):
    for days in (365, 366):
        flows = day(0).with_columns(pl.col("start") + timedelta(days=days))
        learned = learn(flows, model, update=True)
    assert learned.baseline.start > day(0)["start"].min() + timedelta(days=300)


def test_the_command_lists_what_it_learns_and_what_it_leaves_out(oddflow, model, tmp_path):
    log = write(tmp_path / "conn.log", together(day(1), port_scan()))
    first = oddflow("learn", log, "-o", "first.model").stderr
    assert "port-scan" in first.partition("learnt with the rest")[2]
    update = oddflow("learn", log, "-o", model, "--update").stderr
    left_out, _, learnt = update.partition("now taken as normal")
    assert "port-scan" in left_out.partition("Left out")[2]
    assert "port-scan" not in learnt
    assert " -> " in learnt
