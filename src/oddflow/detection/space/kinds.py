"""The kinds of incident: names for what the axes show. A kind never changes an incident's score."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.results import Technique
from oddflow.detection.space.axes import AXES
from oddflow.detection.traffic.activities import ScanShape


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A kind of incident."""

    name: str
    about: str
    rules: Mapping[int, pl.Expr]  # By precedence: of all kinds' rules, the lowest that fits wins.
    technique: Technique | None
    next_step: str
    defining_axis: str | None = None  # It opens the reason, even if the neighbours do the same.
    open_ended_axes: tuple[str, ...] = ()  # They grow with time, so a benign mark leaves them free.
    # What flagged activities of one source must share to be one incident.
    merge_key: tuple[str | pl.Expr, ...] | None = None


def _at(name: str) -> pl.Expr:
    return AXES[name].position


_SHAPE, _FAILED, _CLEAR = pl.col("fan"), pl.col("failed"), tuning.NAMING_POSITION
_ALONE = _SHAPE == ScanShape.NONE
_LOGS_IN = pl.col("login") & ~_FAILED
_IS_WIDE = (_SHAPE == ScanShape.HOSTS) & (_at("hosts") >= tuning.MIN_SWEEP_POSITION)
_IS_SEARCH = pl.col("probe") | pl.col("internal")
_IS_HURRIED = pl.col("hourly_flows") >= tuning.MIN_REFUSED_HOURLY_FLOWS
_STRONGEST = pl.max_horizontal(_at("regularity"), _at("connected"), _at("hourly_flows"), _CLEAR)
_HAS_BEAT = (_at("regularity") >= _CLEAR) & (pl.col("interval") >= tuning.MIN_BEACON_SECONDS)
_IS_FLOOD = (_SHAPE == ScanShape.CROWD) | (pl.col("hourly_flows") >= tuning.MIN_FLOOD_HOURLY_FLOWS)
_IS_LOADED = pl.col("src_bytes") > tuning.MIN_FLOOD_BYTES_PER_FLOW * pl.col("flow_count")

SIZE_CLASS = (pl.col("src_bytes") / pl.col("flow_count") + 1).log(2).round()
_SAME_SCAN = pl.lit("scan"), pl.when(~pl.col("inward")).then("protocol")
# One program that calls several addresses keeps to one pace and one size.
_PACE_CLASS = (2 * (pl.col("interval") + 1).log(2)).round()
_SAME_CALLS = "protocol", "dst_port", "inward", "kind", _PACE_CLASS, SIZE_CLASS
_CHANNEL = Technique("T1071", "Application Layer Protocol")
_FIND_PROGRAM = (
    "Find the program on the host that makes these connections, and who owns the server."
)

_KINDS = (
    Kind(
        name="port-scan", about="Many ports of a host tried",
        rules={20: _SHAPE == ScanShape.PORTS}, defining_axis="ports", merge_key=_SAME_SCAN,
        technique=Technique("T1046", "Network Service Discovery"),
        next_step="Ask whether a scan was planned, and see what the source did with open ports.",
    ),
    Kind(
        name="sweep", about="Many hosts tried",
        rules={40: (_SHAPE == ScanShape.SCATTER) | _IS_WIDE & _IS_SEARCH},
        defining_axis="hosts", merge_key=_SAME_SCAN,
        technique=Technique("T1018", "Remote System Discovery"),
        next_step="See which hosts answered, and what the source did with them next.",
    ),
    Kind(
        name="probing", about="The Internet's unanswered probes of your addresses, as one summary",
        rules={}, technique=Technique("T1595", "Active Scanning"),
        next_step="Check that only the services that you mean to publish answer.",
    ),
    Kind(
        name="beacon", about="Connections at regular intervals",
        rules={120: _HAS_BEAT}, defining_axis="regularity", merge_key=_SAME_CALLS,
        open_ended_axes=("visits", "regularity", "repeats"),
        technique=_CHANNEL, next_step=_FIND_PROGRAM,
    ),
    Kind(
        name="dead-channel", about="Repeated calls that nobody answers",
        rules={110: _FAILED & (_HAS_BEAT | (_at("visits") >= 1)) & pl.col("from_inside")},
        defining_axis="failures", merge_key=_SAME_CALLS,
        open_ended_axes=("visits", "regularity", "repeats", "failures"),
        technique=_CHANNEL, next_step=_FIND_PROGRAM,
    ),
    Kind(
        name="long-connection", about="A connection held open",
        rules={80: _at("connected") >= _STRONGEST}, defining_axis="connected",
        open_ended_axes=("connected",), technique=_CHANNEL, next_step=_FIND_PROGRAM,
    ),
    Kind(
        name="password-guessing", about="Many short or refused connections to one login service",
        rules={
            60: _LOGS_IN & (_at("hourly_flows") >= 1) & _ALONE,
            100: pl.col("login") & _IS_HURRIED & _ALONE,
        },
        defining_axis="hourly_flows", technique=Technique("T1110.001", "Password Guessing"),
        next_step="Look in the server's own log for a login from the source that succeeded.",
    ),
    Kind(
        name="password-spraying", about="The same, spread over many hosts",
        rules={30: (_SHAPE == ScanShape.HOSTS) & _LOGS_IN & ~pl.col("probe")},
        defining_axis="hosts", technique=Technique("T1110.003", "Password Spraying"),
        next_step="Look in the servers' own logs for a login from the source that succeeded.",
    ),
    Kind(
        name="flood", about="A great many flows or packets in a short time",
        rules={
            10: (_SHAPE == ScanShape.PORTS) & _FAILED & _IS_LOADED,
            70: _IS_FLOOD,
            90: _FAILED & (_at("upload") >= _CLEAR),
            130: _at("hourly_flows") >= 2.5 * _CLEAR,
        },
        technique=Technique("T1498", "Network Denial of Service"),
        next_step="Check whether the target stayed up, and block or limit the source.",
    ),
    Kind(
        name="upload", about="Far more data sent than is usual",
        rules={50: (_at("upload") >= _STRONGEST) & ~_FAILED & ~_IS_FLOOD}, defining_axis="upload",
        technique=Technique("T1048", "Exfiltration Over Alternative Protocol"),
        next_step="Ask the host's owner what was sent, and see what the host fetched beforehand.",
    ),
    Kind(
        name="unusual", about="None of these fits", rules={}, technique=None,
        next_step="Compare it with its nearest neighbours, and see what else the host did.",
    ),
)  # fmt: skip
KINDS = {each.name: each for each in _KINDS}


def kind() -> pl.Expr:
    """Name each conversation by the first rule that fits."""
    rules = {
        place: pl.when(fits).then(pl.lit(each.name))
        for each in KINDS.values()
        for place, fits in each.rules.items()
    }
    return pl.coalesce(*(rules[place] for place in sorted(rules)), pl.lit("unusual"))
