"""A baseline: a published beacon formula, from RITA's description (version 5).

This is not RITA, and its figures are not RITA's. It scores each pair of a local host and an
outside name or address by the highest of its beacon, connection-time and flood scores, and each
domain by its number of names. The bonuses for prevalence, a missing Host header, a rare signature
and answers that nobody connects to are included. Those for first sightings, MIME types and
indicators are not. It has no use for a baseline, so that is read as more of the log. Unlike
oddflow, it is told which private addresses play the Internet, or it would drop their flows.
"""

from dataclasses import dataclass
from ipaddress import ip_address, ip_network
from itertools import pairwise

import polars as pl

import oddflow
from benchmarks.recorded.cases import Case
from benchmarks.recorded.site import PRIVATE_NETWORKS
from benchmarks.recorded.zeek_tables import Logs, field, read_logs

DAY_SECONDS, BINS, SAMPLE_FLOWS = 86_400, 24, 20
STROBE_FLOWS = 86_400

# The values of each measure that score 0.2, 0.4, 0.6 and 0.8.
BEACON_STEPS = (0.5, 0.7, 0.9, 1.0)
SECONDS_STEPS = (3_600, 14_400, 28_800, 43_200)
NAMES_STEPS = (100, 500, 800, 1_000)

_PAIR = ("src_ip", "target")
_DOMAIN = r"([^.]+\.(?:(?:com|net|org|co|gov|edu|mil|ac|biz)\.)?[^.]+)$"


@dataclass(frozen=True)
class Ends:
    flow_id: str
    src_ip: str
    src_port: int | None
    dst_ip: str
    dst_port: int | None


@dataclass(frozen=True)
class Finding:
    """As much of an incident as grading needs."""

    kind: str
    score: float
    flows: list[Ends]
    direction: str = "outbound"

    @property
    def severity(self) -> str:
        floors = {"critical": 0.8 + 1e-9, "high": 0.6, "medium": 0.4, "low": 0}
        return next(name for name, floor in floors.items() if self.score >= floor)


def findings(case: Case) -> list[Finding]:
    """Give all that scores 0.2 or more, worst first."""
    folders = [*case.logs, *case.baseline]
    flows, logs = oddflow.read_flows(folders), read_logs(*folders)
    rows = [_pairs(_outbound(flows, case).join(_names(logs), "flow_id", "left"))]
    if "dns" in logs:
        rows.append(_domains(logs["dns"], flows))
    listed = (
        pl.concat(rows, how="vertical_relaxed")
        .with_columns(pl.col("score").round(9))
        .filter(pl.col("score") >= 0.2)
    )
    return [
        Finding(kind, score, [Ends(**flow) for flow in sample])
        for _, kind, score, sample in listed.sort("score", "key", descending=True).iter_rows()
    ]


def beacon_scores(flows: pl.DataFrame, first: int, last: int) -> pl.DataFrame:
    """Score each pair that has beats enough, in a window of whole seconds."""
    time = pl.col("time")
    gaps = time.unique().sort().diff().drop_nulls()
    pairs = flows.group_by(_PAIR).agg(
        beats=time.n_unique(),
        timing=_regularity(gaps),
        size=_regularity(pl.col("src_bytes").fill_null(0)),
        span=(time.max() - time.min()) / max(last - first, 1),
        bins=((time - first) * BINS // (last - first + 1)),
    )
    counts = pl.concat_list(pl.col("bins").list.count_matches(n) for n in range(BINS))
    pairs = pairs.filter(pl.col("beats") >= 4).with_columns(counts=counts)

    each, counts = pl.element(), pl.col("counts")
    filled = counts.list.eval(each > 0).list.sum()
    evenness = (1 - counts.list.std(ddof=0) / counts.list.mean()).clip(0)
    heights = each.filter(each > 0) // (each.max() * 0.05).ceil()
    in_two_modes = counts.list.eval(heights.unique_counts().top_k(2).sum()).list.first()
    two_mode_fit = pl.when(filled >= 11).then((in_two_modes / (filled - 1)).clip(0, 1))
    marks = counts.list.eval((each > 0).cast(pl.Int8).cast(pl.String)).list.join("")
    longest_run = (marks + marks).str.split("0").list.eval(each.str.len_bytes()).list.max()
    coverage = pl.max_horizontal("span", longest_run / 12).clip(0, 1) * (filled >= 6)
    histogram = pl.max_horizontal(evenness, two_mode_fit)
    return pairs.select(*_PAIR, beacon=pl.mean_horizontal("timing", "size", histogram, coverage))


def _regularity(values: pl.Expr) -> pl.Expr:
    """Give 1 for values that have no skew (Bowley's) and no spread (median absolute deviation)."""
    low, middle, high = (values.quantile(share, "linear") for share in (0.25, 0.5, 0.75))
    lopsided = (high - low >= 10) & (middle != low) & (middle != high)
    skew = pl.when(lopsided).then((low + high - 2 * middle) / (high - low)).otherwise(0)
    spread = pl.when(middle > 0).then((values - middle).abs().median() / middle).otherwise(0)
    return (1 - skew.abs() + (1 - spread).clip(0)) / 2


def _outbound(flows: pl.DataFrame, case: Case) -> pl.DataFrame:
    networks = [ip_network(each) for each in (*PRIVATE_NETWORKS, "fd00::/8", *case.local_networks)]
    outside = case.recording.outside if case.recording and case.mode == "alone" else ()
    local, remote = [], list(outside)
    for text in {*flows["src_ip"], *flows["dst_ip"]}.difference(outside):
        address = ip_address(text)
        if any(address in network for network in networks):
            local.append(text)
        elif not (address.is_multicast or address.is_link_local or address.is_reserved):
            remote.append(text)
    return flows.filter(pl.col("src_ip").is_in(local)).with_columns(
        leaves=pl.col("dst_ip").is_in(remote), time=pl.col("start").dt.epoch("s")
    )


def _names(logs: Logs) -> pl.DataFrame:
    """Give each connection's server name or Host header, and its client's signature."""
    tables = [
        table.select(
            flow_id="uid",
            name=field(table, name).replace("", None),
            signature=field(table, signature),
            tunnelled=field(table, "method") == "CONNECT",
            hostless=field(table, name).is_null() & (log == "http"),
        )
        for log, name, signature in (("http", "host", "user_agent"), ("ssl", "server_name", "ja3"))
        if (table := logs.get(log)) is not None
    ]
    types = {"flow_id": str, "name": str, "signature": str, "tunnelled": bool, "hostless": bool}
    names = pl.concat(tables) if tables else pl.DataFrame(schema=types)
    return names.unique("flow_id", keep="first")


def _pairs(flows: pl.DataFrame) -> pl.DataFrame:
    n_hosts, last = max(flows["src_ip"].n_unique(), 1), flows["time"].max() or 0
    first = max(flows["time"].min() or 0, last - DAY_SECONDS)
    flows = flows.filter(pl.col("leaves") | pl.col("tunnelled"))
    flows = flows.with_columns(target=pl.coalesce("name", "dst_ip")).with_columns(
        prevalence=pl.col("src_ip").n_unique().over("target") / n_hosts,
        rare=pl.col("signature").is_not_null()
        & (pl.col("target").n_unique().over("src_ip", "signature") == 1),
    )
    pairs = flows.group_by(_PAIR).agg(
        pl.len(),
        pl.col("duration").sum(),
        pl.col("prevalence").first(),
        pl.col("rare", "hostless").any(),
        sample=_sample(),
    )
    beacons = beacon_scores(flows.filter(pl.col("time") >= first), first, last)
    beacon = pl.when(pl.col("len") >= STROBE_FLOWS).then(0.8)
    beacon = beacon.otherwise(_stepped(pl.col("beacon"), BEACON_STEPS))
    long = _stepped(pl.col("duration"), SECONDS_STEPS)
    bonus = 0.15 * (pl.col("prevalence") <= 0.02) - 0.15 * (pl.col("prevalence") >= 0.5)
    bonus += 0.15 * pl.col("rare") + 0.1 * pl.col("hostless")
    return pairs.join(beacons, _PAIR, "left").select(
        key=pl.concat_str(_PAIR, separator=" "),
        kind=pl.when(beacon >= long).then(pl.lit("beacon")).otherwise(pl.lit("long-connection")),
        score=pl.when(beacon + long > 0).then(pl.max_horizontal(beacon, long) + bonus),
        sample="sample",
    )


def _domains(dns: pl.DataFrame, flows: pl.DataFrame) -> pl.DataFrame:
    answers = field(dns, "answers", pl.List(pl.String))
    lookups = dns.select(field(dns, "query"), answers, flow_id="uid").join(flows, "flow_id")
    lookups = lookups.with_columns(key=pl.col("query").str.extract(_DOMAIN))
    lookups = lookups.filter(~pl.col("key").str.contains(r"\.(arpa|local)$"))
    contacts = flows.select(answers="dst_ip", src_ip="src_ip").unique()
    visitors = (
        lookups.select("key", "answers").explode("answers").unique().join(contacts, "answers")
    )
    visited = visitors.join(lookups, ["key", "src_ip"], "anti")["key"].implode()
    names = _stepped(pl.col("query"), NAMES_STEPS)
    return (
        lookups.group_by("key")
        .agg(pl.col("query").n_unique(), sample=_sample())
        .select(
            "key",
            kind=pl.lit("dns-tunnel"),
            score=pl.when(names > 0).then(names + 0.15 * ~pl.col("key").is_in(visited)),
            sample="sample",
        )
    )


def _sample() -> pl.Expr:
    places = pl.int_range(SAMPLE_FLOWS) * pl.len() // SAMPLE_FLOWS
    return pl.struct(*Ends.__annotations__).sort_by("start", "flow_id").gather(places)


def _stepped(value: pl.Expr, steps: tuple[float, ...]) -> pl.Expr:
    """Give 0 below the first step, and rise in straight lines from 0.2 there to 0.8 at the last."""
    rises = (((value - low) / (high - low)).clip(0, 1) for low, high in pairwise(steps))
    return pl.when(value >= steps[0]).then(0.2 * (1 + sum(rises))).otherwise(0.0)
