"""A small office with attacks in it, and ways to run and kill commands."""

import json
import subprocess
import sys
from functools import cache

import numpy as np
import polars as pl

from oddflow.synthetic.attacks import Attacker
from oddflow.synthetic.office import FILES, MONDAY, Office
from oddflow.synthetic.profiles import DAY_S, HOUR_S
from oddflow.synthetic.zeek import zeek_log

OFFICE = Office(n_workstations=8, n_devices=2, probes_per_hour=10, activity=0.4)
ALICE, BOB, CAROL = OFFICE.workstations[:3].tolist()
SERVER, OTHER_SERVER = "203.0.113.66", "203.0.113.77"


@cache
def day(number):
    return OFFICE.flows(MONDAY, hours=72).filter(
        (pl.col("start").dt.epoch("s") - MONDAY) // DAY_S == number
    )


def host(address, *, hour=9, on=1):
    rng = np.random.default_rng([int(hour), on, *address.encode()])
    return Attacker(address, MONDAY + on * DAY_S + hour * HOUR_S, rng)


def beacon(address=ALICE, server=SERVER, *, on=1, hours=12, interval=120):
    return host(address, on=on).beacon(server, interval=interval, seconds=hours * HOUR_S)


def port_scan(address=BOB, target=FILES, *, on=1, hour=13, n_ports=400):
    return host(address, on=on, hour=hour).port_scan(target, n_ports=n_ports)


def together(*flows):
    return pl.concat(flows).sort("start")


def rows(flows):
    """Give the lines of a Zeek log, without its header."""
    return zeek_log(flows).split("\n", 7)[7].encode()


def header():
    return zeek_log(day(0).clear()).encode()


def incident_of(result, attack):
    """Find the incident, if any, that is mostly this attack."""
    planted = set(attack["flow_id"])
    return next((i for i in result if 2 * len(planted & set(i.flow_ids)) > len(i.flow_ids)), None)


def alerts(text):
    return [json.loads(line) for line in text.splitlines()]


def start(*arguments, prelude="", **options):
    """Start the command line in a process of its own, after running `prelude` there."""
    code = f"import os, resource, signal\n{prelude}\nfrom oddflow.cli.app import main\nmain()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", code, *map(str, arguments)], **pipes | options)


def killed_in_write(name, count=1):
    """A prelude that sends SIGKILL when the count-th file with `name` in it is half written."""
    return f"""
from contextlib import contextmanager
from oddflow.storage import container
real, seen = container.atomic_write, []
@contextmanager
def atomic_write(path, made_from):
    with real(path, made_from) as stream:
        yield stream
        seen.extend([path] * ({name!r} in os.path.basename(path)))
        if len(seen) == {count}:
            stream.truncate(stream.tell() // 2)
            os.kill(os.getpid(), signal.SIGKILL)
container.atomic_write = atomic_write
"""


# The kernel then refuses every write past a file's first 4 kB, as it would on a full disk.
FULL_DISK = """
from oddflow.storage import container
real = container.atomic_write
def atomic_write(path, made_from):
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    return real(path, made_from)
container.atomic_write = atomic_write
"""
