"""The kinds of incident: names for what the axes show. A kind never changes an incident's score."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.results import Technique
from oddflow.detection.space import clauses
from oddflow.detection.space.axes import AXES
from oddflow.detection.space.axis import Row
from oddflow.detection.traffic.activities import ScanShape
from oddflow.net.services import IS_ROUTINE
from oddflow.units import count_text


@dataclass(frozen=True, kw_only=True)
class Kind:
    """A kind of incident."""

    name: str
    about: str
    rules: Mapping[int, pl.Expr]  # By precedence: of all kinds' rules, the lowest that fits wins.
    technique: Technique | None
    next_step: str
    stage: str | None = None  # Its ATT&CK tactic.
    deed: str = "did something unusual with {}"  # For a story. {} stands for the destination.
    detail: Callable[[Row], str] | None = None  # The figure that a story gives with the deed.
    begins_with: str | None = None  # The "flows" or "bytes" whose arrival is its start.
    defining_axis: str | None = None  # It opens the reason, even if the neighbours do the same.
    open_ended_axes: tuple[str, ...] = ()  # They grow with time, so a benign mark leaves them free.
    # What flagged activities of one source must share to be one incident.
    merge_key: tuple[str | pl.Expr, ...] | None = None


def _at(name: str) -> pl.Expr:
    return AXES[name].position


def _amount(name: str) -> Callable[[Row], str]:
    return lambda row: AXES[name].amount(AXES[name].as_logged(row))


def _tries(row: Row) -> str:
    return count_text(row["flow_count"], "time")


_SHAPE, _FAILED, _CLEAR = pl.col("fan"), pl.col("failed"), tuning.NAMING_POSITION
_ALONE = _SHAPE == ScanShape.NONE
_LOGS_IN = pl.col("login") & ~_FAILED
_IS_WIDE = (_SHAPE == ScanShape.HOSTS) & (_at("hosts") >= tuning.MIN_SWEEP_POSITION)
_IS_SEARCH = pl.col("probe") | pl.col("internal")
_IS_HURRIED = pl.col("hourly_flows") >= tuning.MIN_REFUSED_HOURLY_FLOWS
_STRONGEST = pl.max_horizontal(
    _at("regularity"), _at("connected"), _at("hourly_flows"), _at("self_signed_server"), _CLEAR
)
_HAS_BEAT = (_at("regularity") >= _CLEAR) & (
    (pl.col("interval") >= tuning.MIN_BEACON_SECONDS) | (_at("visits") >= 1)
)
_KEEPS_CALLING = _HAS_BEAT | (_at("visits") >= 1) | _IS_HURRIED
_IS_FLOOD = (_SHAPE == ScanShape.CROWD) | (pl.col("hourly_flows") >= tuning.MIN_FLOOD_HOURLY_FLOWS)
_IS_LOADED = (pl.col("src_bytes") > tuning.MIN_FLOOD_BYTES_PER_FLOW * pl.col("flow_count")) & (
    pl.col("src_bytes") * pl.col("ports") >= tuning.MIN_FLOOD_BYTES
)

SIZE_CLASS = (pl.col("src_bytes") / pl.col("flow_count") + 1).log(2).round()
_SAME_SCAN = pl.lit("scan"), pl.when(~pl.col("inward")).then("protocol")
# One program that calls several addresses keeps to one pace and one size.
_PACE_CLASS = (2 * (pl.col("interval") + 1).log(2)).round()
_SAME_CALLS = "protocol", "dst_port", "inward", "kind", _PACE_CLASS, SIZE_CLASS
_CONTROL = "command-and-control"
# Failed logins are all alike, and work is not. Some sensors give no sizes.
_IS_TRIES = (
    (pl.col("same_size_flows") > 1)
    | (pl.col("dst_bytes") == 0)
    | _IS_HURRIED
    & (pl.col("src_bytes") + pl.col("dst_bytes") <= tuning.MAX_LOGIN_BYTES * pl.col("flow_count"))
)
_IS_HOUSEKEEPING = IS_ROUTINE & pl.col("inward")
_SIGNS = (
    "self_signed_server", "bare_address", "posts", "never_looked_up", "odd_port", "own_agent",
    "throwaway_domain",
)  # fmt: skip
_HAS_A_SIGN = pl.max_horizontal(map(_at, _SIGNS)) > 0
_CHANNEL = Technique("T1071", "Application Layer Protocol")
_FIND_PROGRAM = (
    "Find the program on the host that makes these connections, and who owns the server."
)

_KINDS = (
    Kind(
        name="port-scan",
        about="Many ports of a host tried",
        stage="discovery",
        deed="scanned {}",
        detail=_amount("ports"),
        begins_with="flows",
        rules={20: _SHAPE == ScanShape.PORTS},
        defining_axis="ports",
        merge_key=_SAME_SCAN,
        technique=Technique("T1046", "Network Service Discovery"),
        next_step="Ask whether a scan was planned, and see what the source did with open ports.",
    ),
    Kind(
        name="sweep",
        about="Many hosts tried",
        stage="discovery",
        deed="swept {}",
        begins_with="flows",
        rules={40: (_SHAPE == ScanShape.SCATTER) | _IS_WIDE & _IS_SEARCH},
        defining_axis="hosts",
        merge_key=_SAME_SCAN,
        technique=Technique("T1018", "Remote System Discovery"),
        next_step="See which hosts answered, and what the source did with them next.",
    ),
    Kind(
        name="probing",
        about="The Internet's unanswered probes of your addresses, as one summary",
        rules={},
        technique=Technique("T1595", "Active Scanning"),
        next_step="Check that only the services that you mean to publish answer.",
    ),
    Kind(
        name="beacon",
        about="Connections, requests or look-ups at regular intervals",
        stage=_CONTROL,
        deed="beaconed to {}",
        detail=clauses.rhythm,
        rules={120: _HAS_BEAT & ~_IS_HOUSEKEEPING},
        defining_axis="regularity",
        merge_key=_SAME_CALLS,
        open_ended_axes=("visits", "regularity", "repeats"),
        technique=_CHANNEL,
        next_step=_FIND_PROGRAM,
    ),
    Kind(
        name="dead-channel",
        about="Repeated calls that nobody answers",
        stage=_CONTROL,
        deed="kept calling {} in vain",
        detail=_tries,
        rules={110: _FAILED & _KEEPS_CALLING & pl.col("from_inside") & ~_IS_HOUSEKEEPING},
        defining_axis="failures",
        merge_key=_SAME_CALLS,
        open_ended_axes=("visits", "regularity", "repeats", "failures"),
        technique=_CHANNEL,
        next_step=_FIND_PROGRAM,
    ),
    Kind(
        name="long-connection",
        about="A connection held open",
        stage=_CONTROL,
        deed="held a connection open to {}",
        detail=_amount("connected"),
        rules={80: _at("connected") >= _STRONGEST},
        defining_axis="connected",
        open_ended_axes=("connected",),
        technique=_CHANNEL,
        next_step=_FIND_PROGRAM,
    ),
    Kind(
        name="password-guessing",
        about="Many short or refused connections to one login service",
        stage="credential-access",
        deed="tried passwords on {}",
        detail=_tries,
        begins_with="flows",
        rules={
            60: _LOGS_IN & (_at("hourly_flows") >= 1) & _ALONE & _IS_TRIES,
            100: pl.col("login") & _FAILED & _IS_HURRIED & _ALONE,
        },
        defining_axis="hourly_flows",
        technique=Technique("T1110.001", "Password Guessing"),
        next_step="Look in the server's own log for a login from the source that succeeded.",
    ),
    Kind(
        name="password-spraying",
        about="The same, spread over many hosts",
        stage="credential-access",
        deed="tried passwords on {}",
        begins_with="flows",
        rules={30: (_SHAPE == ScanShape.HOSTS) & _LOGS_IN & ~pl.col("probe")},
        defining_axis="hosts",
        technique=Technique("T1110.003", "Password Spraying"),
        next_step="Look in the servers' own logs for a login from the source that succeeded.",
    ),
    Kind(
        name="flood",
        about="A great many flows or packets in a short time",
        stage="impact",
        deed="flooded {}",
        begins_with="flows",
        rules={
            10: (_SHAPE == ScanShape.PORTS) & _FAILED & _IS_LOADED,
            70: _IS_FLOOD,
            75: _FAILED & (pl.col("upload") >= tuning.MIN_FLOOD_BYTES),
        },
        technique=Technique("T1498", "Network Denial of Service"),
        next_step="Check whether the target stayed up, and block or limit the source.",
    ),
    Kind(
        name="upload",
        about="Far more data sent than is usual",
        stage="exfiltration",
        deed="sent data to {}",
        detail=_amount("upload"),
        begins_with="bytes",
        rules={50: (_at("upload") >= _STRONGEST) & ~_FAILED & ~_IS_FLOOD},
        defining_axis="upload",
        technique=Technique("T1048", "Exfiltration Over Alternative Protocol"),
        next_step="Ask the host's owner what was sent, and see what the host fetched beforehand.",
    ),
    Kind(
        name="dns-tunnel",
        about="Data carried in the look-ups of one domain",
        stage=_CONTROL,
        deed="tunnelled through look-ups of {}",
        detail=_amount("name_bytes"),
        rules={2: _at("name_bytes") >= _CLEAR / 2},
        defining_axis="name_bytes",
        open_ended_axes=("visits", "regularity", "failures"),
        technique=Technique("T1071.004", "DNS"),
        next_step="Find the program that makes these look-ups, and block the domain.",
    ),
    Kind(
        name="dga",
        about="A burst of generated domains, most of which do not exist",
        stage=_CONTROL,
        deed="searched generated domains for its server",
        detail=lambda row: (
            f"{row['failed_domains']:,} failed" + f"; then {row['sequel']}" * bool(row["sequel"])
        ),
        rules={1: _SHAPE == ScanShape.DOMAINS},
        defining_axis="failed_domains",
        open_ended_axes=("failed_domains", "visits", "regularity", "failures"),
        technique=Technique("T1568.002", "Domain Generation Algorithms"),
        next_step="Block the domain that resolved, and find the program that asked for it.",
    ),
    Kind(
        name="suspicious-channel",
        about="A connection that ordinary programs would not make",
        stage=_CONTROL,
        deed="opened a suspicious channel to {}",
        rules={150: _HAS_A_SIGN},
        merge_key=("kind", "self_signed_server", "bare_address", "odd_port"),
        open_ended_axes=("visits", "regularity", "repeats", "posts"),
        technique=_CHANNEL,
        next_step=_FIND_PROGRAM,
    ),
    Kind(
        name="program-download",
        about="An executable fetched from an obscure place",
        stage="execution",
        deed="fetched a program from {}",
        rules={140: pl.col("executable") & (pl.col("fetched_program") > 0)},
        defining_axis="fetched_program",
        technique=Technique("T1105", "Ingress Tool Transfer"),
        next_step="Find the file on the host, and see what the host did in the next minutes.",
    ),
    Kind(
        name="lateral-movement",
        about="SSH, SMB, RDP, VNC or WinRM to a workstation",
        stage="lateral-movement",
        deed="got in to {}",
        rules={
            65: (_at("peer_login") >= _CLEAR)
            & ~_IS_FLOOD
            & (_at("local_download") < _at("peer_login"))
        },
        defining_axis="peer_login",
        technique=Technique("T1021", "Remote Services"),
        next_step="Find whose account logged in, and see what the target did afterwards.",
    ),
    Kind(
        name="bulk-download",
        about="Far more data pulled from a local host than is usual",
        stage="collection",
        deed="pulled data from {}",
        detail=_amount("local_download"),
        begins_with="bytes",
        rules={55: _at("local_download") >= _CLEAR},
        defining_axis="local_download",
        technique=Technique("T1039", "Data from Network Shared Drive"),
        next_step="Ask the owner what was fetched, and see what the host sent out afterwards.",
    ),
    Kind(
        name="indicator",
        about="A contact with something that is on a list, or marked malicious",
        stage=_CONTROL,
        deed="contacted the listed {}",
        rules={},
        technique=_CHANNEL,
        next_step="Check the list's entry, and see what the host did before and after the contact.",
    ),
    Kind(
        name="unusual",
        about="None of these fits",
        rules={},
        technique=None,
        next_step="Compare it with its nearest neighbours, and see what else the host did.",
    ),
)
KINDS = {each.name: each for each in _KINDS}


def stage_of(row: Row) -> str | None:
    """Give a conversation's ATT&CK tactic, where its kind's fits the way that it went."""
    stage = KINDS[row["kind"]].stage
    if row["outbound"] and row["kind"] == "sweep":
        return _CONTROL  # It is looking for peers, and learns nothing about this network.
    is_misplaced = row["internal"] and stage in (_CONTROL, "exfiltration")
    return stage if row["from_inside"] and not is_misplaced else None


def kind() -> pl.Expr:
    """Name each conversation by the first rule that fits."""
    rules = {
        place: pl.when(fits).then(pl.lit(each.name))
        for each in KINDS.values()
        for place, fits in each.rules.items()
    }
    return pl.coalesce(*(rules[place] for place in sorted(rules)), pl.lit("unusual"))
