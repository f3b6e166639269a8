"""The app on a large store: `python -m benchmarks.daily.app [--flows N]`.

The store has ten days of a synthetic office, with names, and an incident for every thousand flows.
Nine days are put straight into the archive. The real command reads the tenth, and goes on watching.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.daily.app_process import AppProcess
from oddflow import scan
from oddflow.readers.records import FLOW, Records
from oddflow.store.history import Period
from oddflow.store.incidents import save_incidents
from oddflow.store.stories import save_stories
from oddflow.store.workspace import Workspace
from oddflow.synthetic.example import TUESDAY
from oddflow.synthetic.malware import Malware
from oddflow.synthetic.office import FILES, Office
from oddflow.synthetic.profiles import HOUR_S
from oddflow.synthetic.sensor import RESOLVER
from oddflow.synthetic.zeek import write_zeek_logs, zeek_log

DAYS, FLOWS_PER_INCIDENT, DAILY_FLOWS_PER_HOST = 10, 1_000, 2_000
SERVER_NAME = "api.quillpost.example"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--flows", type=int, default=10_000_000)
    n_flows = parser.parse_args().flows
    with TemporaryDirectory() as scratch:
        logs, model = Path(scratch, "logs"), Path(scratch, "office.model")
        hosts = fill(logs, model, n_flows)
        with AppProcess("serve", logs, "--model", model) as app, Workspace(model) as workspace:
            app.wait_for("Following logs", seconds=1_800)
            measure(app, workspace, logs, hosts)


def fill(logs: Path, model: Path, n_flows: int) -> list[str]:
    """Write the last day's logs and store the days before it. Give the workstations."""
    office = Office(n_workstations=max(n_flows // DAYS // DAILY_FLOWS_PER_HOST, 16))
    hosts, ordinary = office.workstations.tolist(), office.records(TUESDAY, hours=24)
    intruder = Malware(hosts[4], TUESDAY + 9 * HOUR_S, np.random.default_rng(0))
    beacon = intruder.named_beacon(SERVER_NAME, ["203.0.113.9"], interval=30, seconds=9 * HOUR_S)
    write_zeek_logs(logs, ordinary, beacon, *intruder.intrusion(hosts[10]).values(), json=True)
    with Workspace.open(model) as workspace:
        for day in range(1, round(n_flows / len(ordinary[FLOW]) + 0.5)):
            files = workspace.archive.write(_days_earlier(ordinary, day))
            with workspace.database.transaction() as connection:
                workspace.archive.add(connection, files)
        _store_copies(workspace, logs, n_flows // FLOWS_PER_INCIDENT)
    return hosts


def measure(app: AppProcess, workspace: Workspace, logs: Path, hosts: list[str]) -> None:
    n_flows = workspace.archive.scan(FLOW).select(pl.len()).collect().item()
    n_incidents, usage = (
        workspace.query("SELECT count(*) FROM queue")[0][0],
        workspace.archive.usage(),
    )
    print(f"\n{n_flows:,} flows among {usage.rows:,} records, and {n_incidents:,} incidents.")
    print("\n| What | Median of 3 | Worst |\n|---|---|---|")
    print(f"| Peak memory, on reading the last day | | {app.peak_megabytes():,.0f} MB |")
    for name, path in pages(app, workspace, hosts[4]).items():
        _report(name, lambda _, path=path: app.fetch(path))
        if 'id="cut"' in app.fetch(path):  # It began with the latest records.
            whole = path + "?&"["?" in path] + "whole=1"
            _report(f"{name}: then all that is stored", lambda _, path=whole: app.fetch(path))

    ids = [id_ for (id_,) in workspace.query("SELECT id FROM queue WHERE status = 'new' LIMIT 3")]

    def give_verdict(n: int) -> None:
        form = {"incident": f"{ids[n]}:new", "status": "benign", "back": "/incidents"}
        assert "Saved: 1 incident" in app.fetch("/verdicts", form)

    def attack(n: int) -> None:
        """A page asks for news every 0.7 s, and this does the same."""
        with (logs / "conn.log").open("a") as log:
            log.write(attacks[n])
        app.wait_for(
            f"ip={hosts[n + 11]}", f"/incidents?kind=port-scan&q={hosts[n + 11]}", pause=0.7
        )

    scanners = [
        Malware(hosts[n + 11], TUESDAY + 24 * HOUR_S, np.random.default_rng(n)) for n in range(3)
    ]
    attacks = [
        zeek_log(each.port_scan(FILES, n_ports=500, interval=0.01), json=True) for each in scanners
    ]
    _report("A live port scan, until it is in the queue", attack, rest=5)
    _report("A verdict, until its page is back", give_verdict)
    print(f"| Peak memory, in all | | {app.peak_megabytes():,.0f} MB |")


def pages(app: AppProcess, workspace: Workspace, host: str) -> dict[str, str]:
    sql = "SELECT id FROM queue WHERE src_ip = ? AND dst_name = ?"
    incident = f"/incidents/{workspace.query(sql, [host, SERVER_NAME])[0][0]}"
    app.fetch("/indicators", {"text": f"{SERVER_NAME}\n198.51.100.0/28"})
    return {
        "Hosts": "/",
        "Incidents": "/incidents",
        "Incidents, filtered by words": "/incidents?q=beacon+quill&page=9",
        "A story": f"/story?ip={host}",
        "An incident": incident,
        "An incident's context": f"{incident}/context",
        "A workstation's profile": f"/address?ip={host}",
        "A workstation's records": f"/address?ip={host}&view=records",
        "The resolver's profile": f"/address?ip={RESOLVER}",
        "A domain's profile": f"/domain?name={SERVER_NAME}",
        "Port 443": "/port?number=443",
        "All traffic": "/traffic",
        "All traffic, by bytes sent": "/traffic?sort=-src_bytes",
        "A search for part of a name": "/search?q=quill",
        "A search for indicators": "/indicators?search=1",
        "A rule's preview": "/allow?rule=kind+beacon",
        "History": "/history",
    }


def _report(name: str, work: Callable[[int], object], rest: float = 0) -> None:
    times = []
    for n in range(3):
        time.sleep(rest)
        start = time.perf_counter()
        work(n)
        times.append(1_000 * (time.perf_counter() - start))
    print(f"| {name} | {statistics.median(times):,.0f} ms | {max(times):,.0f} ms |", flush=True)


def _days_earlier(records: Records, days: int) -> Records:
    def shift(table: pl.DataFrame) -> pl.DataFrame:
        ids = pl.selectors.by_name("flow_id", require_all=False).as_expr() + str(days)
        return table.with_columns(pl.col("start") - timedelta(days=days), ids)

    return records.map(shift)


def _store_copies(workspace: Workspace, logs: Path, count: int) -> None:
    """Store copies of the last day's stories and incidents, as those of other hosts."""
    result, incidents, stories = scan(logs), [], []
    by_id = {incident.id: incident for incident in result}
    for n, story in enumerate(cycle(each for each in result.stories if each.incident_ids)):
        host = f"10.200.{n // 250}.{n % 250 + 1}"
        copies = [
            replace(
                by_id[id_],
                id=f"{n:06x}{id_[6:]}",
                src_ip=host,
                flows=tuple(replace(flow, src_ip=host) for flow in by_id[id_].flows),
            )
            for id_ in story.incident_ids
        ]
        stories.append(replace(story, host=host, incident_ids=tuple(each.id for each in copies)))
        if len(incidents := incidents + copies) >= count:
            break
    with workspace.database.transaction() as connection:
        save_incidents(connection, incidents, Period.of(result.logs))
        save_stories(connection, stories, Period.of(result.logs))


if __name__ == "__main__":
    main()
