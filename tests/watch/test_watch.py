import json
import os
import signal
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from benchmarks.readers.log_writers import WRITERS
from oddflow.detection.results import SEVERITIES
from oddflow.jobs.learn import learn
from oddflow.jobs.mark import mark, unmark
from oddflow.jobs.scan import scan
from oddflow.readers.logs.options import ReadOptions
from oddflow.readers.records import FLOW, Records
from oddflow.store.checkpoint import Checkpoint
from oddflow.store.workspace import ensure_model
from oddflow.synthetic.office import FILES
from oddflow.synthetic.profiles import HOUR_S, Profile
from oddflow.units import DAY_US
from oddflow.watch.alerts import Alerts
from oddflow.watch.detector import ReloadingDetector
from oddflow.watch.opening import open_watch
from oddflow.watch.window import Window
from tests.network import (
    ALICE,
    BOB,
    CAROL,
    SERVER,
    alerts,
    beacon,
    day,
    header,
    host,
    incident_of,
    port_scan,
    rows,
    start,
    together,
)
from tests.readers.follow.test_files import append
from tests.report.incidents import incident as made_up_incident
from tests.watch.watching import feed, incidents_into, records, watch_of


def test_a_replay_finds_what_scan_finds_and_repeats_only_what_gets_worse(log, model):
    today = together(day(1), beacon(), port_scan())
    with watch_of(log, model) as watch:
        news = [
            each for part in today.iter_slices(len(today) // 12) for each in feed(watch, log, part)
        ]
    for attack in (beacon(), port_scan()):
        expected = incident_of(scan(log, model=model), attack)
        ranks = [SEVERITIES.index(each.severity) for each in news if each.id == expected.id]
        assert ranks == sorted(set(ranks))
        assert ranks[-1] >= SEVERITIES.index(expected.severity)


def test_an_incident_is_reported_again_when_its_severity_rises(log, model):
    attack = port_scan(n_ports=5_000)
    with watch_of(log, model) as watch:
        (first,) = feed(watch, log, attack[:25])
        assert not feed(watch, log, attack[25:26])
        (second,) = feed(watch, log, attack[26:])
    assert second.id == first.id
    assert SEVERITIES.index(second.severity) > SEVERITIES.index(first.severity)


def test_a_mark_by_id_is_about_the_incident_as_it_has_grown(log, model):
    pieces = host(ALICE).upload(SERVER, size=9e9, pieces=9)
    with watch_of(log, model) as watch:
        news = [each for piece in pieces.iter_slices(1) for each in feed(watch, log, piece)]
    (benign,) = mark(news[0].id, "benign", model=model)
    assert benign.case.peaks["upload"] > 7e9


def test_rows_that_are_hours_late_or_wrongly_dated_do_no_harm(log, model):
    shuffled = together(day(1), beacon()).sample(fraction=1, shuffle=True, seed=0)
    stray = day(1).head(1).with_columns(pl.col("start") + timedelta(days=20_000))
    with watch_of(log, model) as watch:
        parts = [shuffled[:2_000], stray, shuffled[2_000:]]
        assert incident_of([each for part in parts for each in feed(watch, log, part)], beacon())
        assert len(watch.window.records[FLOW]) == len(shuffled) + 1


def test_the_window_and_its_files_stay_level_from_day_to_day(log, model):
    sizes, news = [], []
    with watch_of(log, model) as watch:
        for number in range(6):
            flows = together(day(1)[::4], beacon()).with_columns(
                pl.col("start") + timedelta(days=number)
            )
            for half in flows.iter_slices(len(flows) // 2 + 1):
                news += feed(watch, log, half)
            ((on_disk,),) = watch.checkpoint.database.query("PRAGMA page_count")
            sizes.append((len(watch.window.records[FLOW]), on_disk))
    for measure in zip(*sizes, strict=True):
        assert max(measure[3:]) < 1.3 * max(measure[:3])
    beacons = [(each.id, each.severity) for each in news if each.dst_ip == SERVER]
    assert len(beacons) == len(set(beacons)) > 0


def test_a_slow_beacon_outlasts_the_traffic_that_overflows_the_window():
    slow = host(ALICE, hour=0).beacon(SERVER, interval=HOUR_S / 2, seconds=24 * HOUR_S)
    strangers = [f"198.19.{n // 250}.{n % 250}" for n in range(30_000)]
    flood = host(BOB, hour=0).flood(FILES, count=40_000, seconds=24 * HOUR_S, profile=Profile(80))
    one_offs = host(CAROL, hour=0).sweep(strangers, port=80, interval=2.8)
    window = Window(timedelta(hours=24), 8_000)
    for part in records(together(slow, flood, one_offs))[FLOW].iter_slices(1_000):
        window.add(Records({FLOW: part}))
        window.trim(conversations=window.records[FLOW]["dst_ip"].n_unique())
        assert len(window.records) <= 8_000
        assert window.records[FLOW]["dst_ip"].n_unique() <= 1_600
    assert (window.records[FLOW]["dst_ip"] == SERVER).sum() == len(slow)


def test_an_incident_that_is_renamed_keeps_its_first_id():
    known, first = Alerts(DAY_US), made_up_incident(id="first", severity="low")
    assert known.take_incidents([first]) == ([first], {"first"})
    assert known.take_incidents([replace(first, id="second")]) == ([first], set())
    known = Alerts(DAY_US, known)
    assert known.take_incidents([replace(first, id="second", severity="high")])[1] == {"first"}
    later = replace(first, start=first.end + timedelta(2), end=first.end + timedelta(2))
    assert known.take_incidents([later])[1] == {"first"}
    assert not known.take_incidents([first])[1]


def test_marks_rules_and_updates_apply_without_a_restart(log, model, tmp_path, caplog):
    allow = tmp_path / "allow.txt"
    allow.write_text(f"from {BOB}")
    mark(scan(beacon(), model=model)[0], "benign", model=model)
    with watch_of(log, model, allow=allow) as watch:
        assert not feed(watch, log, together(beacon(), port_scan()))
        assert watch.hidden == {"marks": 1, "the allow list": 1}
        allow.write_text("from nobody")
        assert not feed(watch, log)
        assert "Keeping the earlier" in caplog.text
        allow.write_text("")
        assert [each.kind for each in feed(watch, log)] == ["port-scan"]
        unmark(scan(beacon(), baseline=day(0))[0].id, model=model)
        (shown,) = feed(watch, log)
        mark(shown.id, "malicious", model=model)
        assert "malicious" in feed(watch, log)[0].reason
        learn(day(2), model)
        feed(watch, log)
        assert watch.detector(records(beacon())).baseline.flow_count == len(day(2))


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_can_be_followed_across_a_restart(name, tmp_path):
    model = ensure_model(tmp_path / "no-baseline.model")  # A baseline would only take longer.
    text, log = WRITERS[name](together(day(1).head(300), port_scan())).encode(), tmp_path / "log"
    options = {"options": ReadOptions(day_first=True), "once": True}
    news = []
    for end in (len(text) // 3, len(text)):
        log.write_bytes(text[:end])
        with open_watch(
            str(log), ReloadingDetector(model), Window(timedelta(1), 10**6), **options
        ) as watch:
            watch.run(incidents_into(news), lambda: False)
    expected = scan(log, model=model, options=options["options"])
    assert "port-scan" in [each.kind for each in expected]
    assert watch.detector(watch.window.records).incidents == expected.incidents
    assert {each.id for each in expected} <= {each.id for each in news}


def killed_in_save(count):
    """A prelude that sends SIGKILL when the count-th save is written but not committed."""
    return f"""
from contextlib import contextmanager
from oddflow.store.checkpoint import Checkpoint
real, seen = Checkpoint.saving, []
@contextmanager
def saving(self, state):
    with real(self, state) as connection:
        yield connection
        seen.append(1)
        if len(seen) == {count}:
            os.kill(os.getpid(), signal.SIGKILL)
Checkpoint.saving = saving
"""


FULL_DISK_IN_SAVE = """
from oddflow.store.checkpoint import Checkpoint
real = Checkpoint.saving
def saving(self, state):
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    return real(self, state)
Checkpoint.saving = saving
"""


class Crash(BaseException):
    pass


def test_a_crash_before_any_write_loses_no_flow_and_no_alert(log, model, monkeypatch):
    """Each run gets one write further than the last, while the log keeps growing."""
    parts = [port_scan(f"10.7.0.{n}", hour=n, n_ports=100) for n in range(1, 13)]
    write, news = Checkpoint.saving, []
    for number, part in enumerate(parts):
        allowed = iter(range(number % 3))

        @contextmanager
        def failing(*arguments, allowed=allowed):
            with write(*arguments) as connection:
                yield connection
                if next(allowed, None) is None:
                    raise Crash

        monkeypatch.setattr(Checkpoint, "saving", failing)
        append(log, rows(part))
        with suppress(Crash), watch_of(log, model) as watch:
            watch.step(incidents_into(news))
    monkeypatch.setattr(Checkpoint, "saving", write)
    with watch_of(log, model) as watch:
        watch.step(incidents_into(news))
    assert sorted(watch.window.records[FLOW]["flow_id"]) == sorted(together(*parts)["flow_id"])
    assert watch.window.arrived == sum(map(len, parts))
    assert {each.id for each in news} == {each.id for each in scan(log, model=model)}


def test_watch_resumes_after_kills_a_full_disk_and_signals(log, model):
    command = ["watch", log, "--model", model, "--format", "jsonl"]
    endings = [
        (killed_in_save(1), -signal.SIGKILL),
        (killed_in_save(2), -signal.SIGKILL),  # After its alerts are printed.
        (FULL_DISK_IN_SAVE, 1),
        ("", signal.SIGTERM),
        ("", signal.SIGINT),
    ]
    printed = []
    for number, (prelude, ending) in enumerate(endings, 1):
        append(log, rows(port_scan(f"10.7.0.{number}", hour=number)))
        process = start(*command, prelude=prelude)
        if not prelude:
            while f"10.7.0.{number}" not in [each["source"]["ip"] for each in printed]:
                printed.append(json.loads(process.stdout.readline()))
            process.send_signal(ending)
        printed += alerts(process.stdout.read())
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == (ending if prelude else 0)
    expected = {(each.id, each.flow_count) for each in scan(log, model=model)}
    assert len(expected) == 5
    assert {(each["event"]["id"], each["oddflow"]["flow_count"]) for each in printed} == expected
    # Only the two that were printed just before the second kill may come again unchanged.
    later = [(each["event"]["id"], each["event"]["severity"]) for each in printed[2:]]
    assert len(set(later)) == len(later)
    with watch_of(log, model) as watch:
        assert (watch.window.arrived, feed(watch, log)) == (5 * len(port_scan()), [])


def test_a_closed_pipe_does_not_swallow_an_alert(log, model):
    def closed(news):
        raise BrokenPipeError

    append(log, rows(port_scan()))
    with pytest.raises(BrokenPipeError), watch_of(log, model) as watch:
        watch.step(closed)
    with watch_of(log, model) as watch:
        assert incident_of(feed(watch, log), port_scan())


def test_standard_input_resumes_under_its_last_header(oddflow, model, monkeypatch):
    attack, counts = port_scan(), []
    for text in (header() + rows(attack[:3]), rows(attack[2:]).rstrip()):
        reader, writer = os.pipe()
        os.write(writer, text)
        os.close(writer)
        with os.fdopen(reader) as stdin:
            monkeypatch.setattr("sys.stdin", stdin)
            run = oddflow("watch", "-", "--model", model, "--format", "jsonl")
        counts += [each["oddflow"]["flow_count"] for each in alerts(run.stdout)]
    assert counts == [scan(attack, model=model)[0].flow_count]


def test_damaged_state_is_an_error_with_a_remedy(oddflow, log, model, tmp_path):
    append(log, rows(port_scan()))
    command = ["watch", log, "--model", model, "--once", "--state", tmp_path / "state"]
    first = oddflow(*command)
    (tmp_path / "state" / "state.db").write_bytes(b"not a database" * 1_000)
    assert "--fresh" in oddflow(*command).stderr
    assert oddflow(*command, "--fresh").stdout == first.stdout != ""


def test_a_missing_log_is_an_error(oddflow, model):
    run = oddflow("watch", "absent.log", "--model", model)
    assert run.returncode == 1
    assert run.stderr.endswith("absent.log: No such file or directory\n")


def test_probes_of_our_own_loopback_sockets_are_seen_live(model):
    pytest.importorskip("nfstream")
    try:
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW).close()
    except (AttributeError, PermissionError):
        pytest.skip("needs the right to capture packets")
    # Bound but not listening: the ports are ours, and refuse every call.
    targets = [socket.socket() for _ in range(60)]
    for target in targets:
        target.bind(("127.0.0.77", 0))
    process, done = start("watch", "lo", "--model", model, "--format", "jsonl"), threading.Event()

    def probe():
        for _ in range(20):
            for target in targets:
                with socket.socket() as caller:
                    caller.connect_ex(target.getsockname())
            if done.wait(3):
                return
        process.terminate()

    prober = threading.Thread(target=probe)
    prober.start()
    try:
        assert any('"127.0.0.77"' in line for line in process.stdout), process.stderr.read()
    finally:
        done.set()
        prober.join()
        process.terminate()
        process.communicate()
        for target in targets:
            target.close()
    assert process.returncode == 0


def test_a_resting_watch_judges_at_once_only_if_a_glance_shows_something(log, model, monkeypatch):
    monkeypatch.setattr("oddflow.watch.loop.GLANCE_RECORDS", 500)
    monkeypatch.setattr("oddflow.watch.pacing.Pacing.is_rested", lambda self: False)
    with watch_of(log, model) as watch:
        feed(watch, log, day(1)[:-20])
        feed(watch, log, day(1)[-20:])
        assert watch.coverage.flow_count == len(day(1)) - 20
        assert incident_of(feed(watch, log, port_scan(hour=23)), port_scan(hour=23))


def test_many_attackers_at_once_do_not_hide_one_another_from_a_glance(log, model, monkeypatch):
    monkeypatch.setattr("oddflow.watch.loop.GLANCE_RECORDS", 500)
    monkeypatch.setattr("oddflow.watch.pacing.Pacing.is_rested", lambda self: False)
    attacks = [port_scan(f"10.7.0.{number}", hour=23)[:200] for number in range(1, 11)]
    with watch_of(log, model) as watch:
        feed(watch, log, day(1))
        news = feed(watch, log, together(*attacks))
    assert 4 * (500 + sum(map(len, attacks))) < len(watch.window.records)  # Or it would not glance.
    assert all(incident_of(news, attack) for attack in attacks)
