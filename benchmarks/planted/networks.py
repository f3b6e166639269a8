"""The networks of the detection benchmark, and the ways of cutting one into log and baseline."""

import os
import tarfile
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from benchmarks.planted.attacks import Scene
from oddflow.readers.logs.whole import read_flows
from oddflow.synthetic.office import FILES, MONDAY, PUBLIC_SERVER, Office
from oddflow.synthetic.profiles import DAY_S, HOUR_S

OFFICES = {
    "small office": {"n_workstations": 6, "n_devices": 1, "probes_per_hour": 0},
    "office": {"n_workstations": 24},
    "large office": {"n_workstations": 150, "n_devices": 20, "probes_per_hour": 600},
}
# Under ODDFLOW_DATA/sensors, each with the start that its local addresses share.
RECORDINGS = {
    "M57 office": ("zeek/m57-2009.conn.log.gz", "192.168."),
    "CTU workstation": ("zeek-labelled/ctu-2023-02-20-linux.conn.log.labeled.gz", "192.168."),
    "public server": ("zeek/rita-rotated.tar", "64.225.56.201"),
}
# Hours of baseline, then hours of log. The log starts at 10:00 if it is short, else at midnight.
SETTINGS = {
    "baseline": (24, 24),
    "no baseline": (0, 24),
    "dirty baseline": (24, 24),
    "hour against week": (168, 1),
    "week against hour": (1, 168),
}

_SECONDS = pl.col("start").dt.epoch("us") / 1e6


@dataclass(frozen=True)
class Network:
    """A log with nothing planted in it, its baseline, and the parts that its hosts may play."""

    log: pl.DataFrame
    baseline: pl.DataFrame | None
    victims: list[str]
    server: str
    exposed: str
    local_networks: tuple[str, ...] = ()

    def scene(self, flows: pl.DataFrame, victim: str, rng: np.random.Generator) -> Scene:
        """Set an attack in the first half of `flows`, to run for up to 12 hours."""
        first, last = flows.select(first=_SECONDS.min(), last=_SECONDS.max()).row(0)
        start = first + rng.uniform(0.02, 0.5) * (last - first)
        outbound = flows.filter(pl.col("src_ip").is_in(self.victims), dst_port=443)
        sites = outbound.filter(~pl.col("dst_ip").str.contains(r"^(10|192\.168)\."))["dst_ip"]
        popular = sites.mode().min() or "198.18.0.1"
        seconds = min(last - start, 12 * HOUR_S)
        return Scene(rng, victim, self.server, self.exposed, str(popular), start, seconds)


def cases() -> list[tuple[str, str]]:
    """Give each network with each setting that is run on it."""
    names = [*OFFICES, *(RECORDINGS if os.environ.get("ODDFLOW_DATA") else ())]
    usual = list(SETTINGS)[:2]
    return [(name, each) for name in names for each in (SETTINGS if name == "office" else usual)]


def load(name: str, setting: str, seed: int) -> Network:
    return _synthetic(name, setting, seed) if name in OFFICES else _recorded(name, setting)


def _synthetic(name: str, setting: str, seed: int) -> Network:
    office = Office(**OFFICES[name], seed=seed)
    before, after = SETTINGS[setting]
    cut = MONDAY + 8 * DAY_S + (10 * HOUR_S if 1 in (before, after) else 0)
    flows = office.flows(cut - before * HOUR_S, hours=before + after)
    log, baseline = flows.filter(cut <= _SECONDS), flows.filter(cut > _SECONDS)
    exposed = PUBLIC_SERVER if office.probes_per_hour else FILES
    return Network(log, baseline if before else None, office.workstations.tolist(), FILES, exposed)


def _recorded(name: str, setting: str) -> Network:
    """Cut a recording in the middle. Its busiest local hosts are the victims."""
    file, prefix = RECORDINGS[name]
    flows = _read(Path(os.environ["ODDFLOW_DATA"], "sensors", file)).sort("start", "flow_id")
    baseline, log = flows[: len(flows) // 2], flows[len(flows) // 2 :]
    local = log.filter(pl.col("src_ip").str.starts_with(prefix))["src_ip"].value_counts()
    busiest = local.sort("count", "src_ip", descending=True).filter(pl.col("count") >= 100)
    victims = busiest["src_ip"][:3].to_list()
    subnet = victims[0].rpartition(".")[0]
    baseline = baseline if setting == "baseline" else None
    return Network(log, baseline, victims, f"{subnet}.77", victims[0], (f"{subnet}.0/24",))


def _read(path: Path) -> pl.DataFrame:
    if path.suffix != ".tar":
        return read_flows(path)
    with TemporaryDirectory() as folder, tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
        return read_flows(folder)
