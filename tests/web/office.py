"""A small office with an intrusion, and a beacon whose names are hostile."""

import numpy as np
import polars as pl

from oddflow.readers.records import LEASE, REQUEST, Records
from oddflow.synthetic.malware import Malware
from oddflow.synthetic.office import FILES, MONDAY, Office
from oddflow.synthetic.profiles import HOUR_S
from oddflow.synthetic.zeek import write_zeek_logs, zeek_log

OFFICE = Office(n_workstations=8, n_devices=2)
BEACONER, SCANNER, SPOOFER, LATECOMER = OFFICE.workstations[[2, 3, 4, 6]].tolist()
SERVER_NAME, SERVER = "status.quillsync.example", "203.0.113.200"
HOSTILE = "<img\tsrc=x\tonerror=alert(1)>\"'\u202e{{7*7}}"
HOSTILE_NAME = "=cmd|<img>\"'\u202e{{7*7}}&#.evil.example"


def malware(host, hour):
    return Malware(host, MONDAY + hour * HOUR_S, np.random.default_rng(int(hour * 10)))


def write_logs(folder):
    rhythm = {"interval": 60, "seconds": 3 * HOUR_S, "jitter": 0.02}
    spoofed = malware(SPOOFER, 9).polling(HOSTILE_NAME, "203.0.113.7", interval=30, seconds=9_000)
    requests = spoofed[REQUEST].with_columns(user_agent=pl.lit(HOSTILE), path=pl.lit(f"/{HOSTILE}"))
    ordinary = OFFICE.records(MONDAY + 8 * HOUR_S, hours=4)
    ordinary = ordinary.map(lambda table: table.filter(pl.col("src_ip").str.starts_with("10.")))
    is_spoofer = pl.col("src_ip") == SPOOFER
    leases = ordinary[LEASE].with_columns(
        host_name=pl.when(is_spoofer).then(pl.lit(HOSTILE)).otherwise("host_name")
    )
    write_zeek_logs(
        folder,
        Records(dict(ordinary.items()) | {LEASE: leases}),
        Records(dict(spoofed.items()) | {REQUEST: requests}),
        malware(BEACONER, 8.5).named_beacon(SERVER_NAME, [SERVER], **rhythm),
        json=True,
    )
    add_flows(folder, malware(SCANNER, 10).port_scan(FILES, n_ports=300, interval=0.2))
    add_flows(
        folder, malware(BEACONER, 11).upload("203.0.113.201", size=3e9, pieces=6, interval=60)
    )
    return folder


def add_flows(folder, flows):
    with (folder / "conn.log").open("a") as log:
        log.write(zeek_log(flows, json=True))
