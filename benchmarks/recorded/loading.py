"""Lists the cases, and builds their logs when they are not yet in the cache."""

import json
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.harness import cached_folder, data_folder
from benchmarks.recorded import catalogue, site, zeek_tables
from benchmarks.recorded.cases import MODES, Case
from benchmarks.recorded.catalogue import Recording, read_catalogue
from benchmarks.recorded.site import NOON, Subnet
from benchmarks.recorded.zeek_tables import SRC, read_logs, split_by_connection, where, write_logs


def load_cases(*modes: str, data: Path | None = None) -> list[Case]:
    """Give the cases of these modes, or of all, with the quiet ones among them."""
    data = (data or data_folder() / "recordings").resolve()
    sources = [catalogue.__file__, site.__file__, zeek_tables.__file__, __file__]
    folder = cached_folder(
        "recorded", lambda new: _build(data, new), [data / "catalogue.toml", *map(Path, sources)]
    )
    truth = json.loads((folder / "truth.json").read_text())
    recordings, _ = read_catalogue(data)
    cases = [_alone(each, data, truth["alone"].get(each.name)) for each in recordings]
    for mode in ("site", "baseline"):
        cases += _in_site(mode, recordings, folder, truth["site"])
    return [case for case in cases if case.mode in (modes or MODES)]


def _alone(recording: Recording, data: Path, uids: list[str] | None) -> Case:
    return Case(
        mode="alone",
        name=recording.name,
        logs=(data / recording.name,),
        local_networks=tuple(recording.local),
        recording=recording if recording.infected else None,
        infected=frozenset(recording.infected),
        attack_uids=None if uids is None else frozenset(uids),
    )


def _in_site(mode: str, recordings: list[Recording], folder: Path, truth: dict) -> Iterator[Case]:
    morning, afternoon = (folder / "morning",), (folder / "afternoon",)
    logs, baseline = (afternoon, morning) if mode == "baseline" else (afternoon + morning, ())
    for recording in (each for each in recordings if each.name in truth):
        infection, control = (folder / part / recording.name for part in ("infections", "controls"))
        yield Case(
            mode=mode,
            name=recording.name,
            logs=(infection, *logs),
            baseline=baseline,
            recording=recording,
            infected=frozenset(truth[recording.name]["hosts"]),
            attack_uids=frozenset(truth[recording.name]["uids"]),
            control_logs=(control, *logs) if control.exists() else logs,
        )
    yield Case(mode=mode, name="nothing added", logs=logs, baseline=baseline)


def _build(data: Path, folder: Path) -> None:
    recordings, victims = read_catalogue(data)
    truth, subnets = {"alone": {}, "site": {}}, {}
    for number, recording in enumerate(recordings, 1):
        if "conn" in (logs := read_logs(data / recording.name)):
            subnet = Subnet(recording, logs, number)
            truth["alone"][recording.name] = sorted(subnet.attack_uids)
            if (recording.site or recording.infected) and not recording.alone_only:
                subnets[recording.name] = subnet

    day = [subnet.background() for subnet in subnets.values() if subnet.recording.site]
    write_logs(folder / "morning", (where(logs, pl.col("ts") < NOON) for logs in day))
    write_logs(folder / "afternoon", (where(logs, pl.col("ts") >= NOON) for logs in day))

    for turn, (name, subnet) in enumerate(subnets.items()):
        if subnet.recording.infected:
            home, victim = victims[turn % len(victims)]
            logs = subnet.infection(subnets[home], victim)
            uids = sorted(map(subnet.uid, subnet.attack_uids))
            attack, rest = split_by_connection(logs, uids)
            truth["site"][name] = {"uids": uids, "hosts": sorted(set(attack["conn"][SRC]))}
            write_logs(folder / "infections" / name, [logs])
            if len(rest["conn"]):
                write_logs(folder / "controls" / name, [rest])
    (folder / "truth.json").write_text(json.dumps(truth))
