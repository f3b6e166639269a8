"""How marks change a scan."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from oddflow.detection import tuning
from oddflow.detection.space.axes import axis_names
from oddflow.detection.space.axes.context import RARE_DESTINATION
from oddflow.detection.space.grid import behavior
from oddflow.detection.space.kinds import KINDS
from oddflow.detection.traffic.activities import ScanShape
from oddflow.kernels.arrays import Array
from oddflow.neighbors.index import NeighborIndex
from oddflow.net.domains import Popularity, is_under, popularity, registered_domains
from oddflow.scoring.costs import cheapest, cost_matrix
from oddflow.scoring.votes import Ballots
from oddflow.triage.cases import Case, Mark

# Of many sources only the worst is measured, and the others may each have called more often.
_VARIES_BY_SOURCE = ("hourly_flows", "failures", "visits", "regularity", "repeats")
_SCOPE = [
    "src_ip", "dst_ip", "addresses", "domain", "dst_name", "contradicted", "is_lookup", "protocol",
    "dst_port", "inward", "kind", "hosts", "ports", "crowd", "failed_domains",
]  # fmt: skip
_NOVELTY = pl.col("new") * RARE_DESTINATION
_NORMAL, _MALICIOUS = 0, 1


def apply_marks(
    table: pl.DataFrame, marks: Sequence[Mark], normal: pl.DataFrame | None
) -> pl.DataFrame:
    """Hide or raise scored conversations. `normal` has the points of the baseline."""
    places = behavior(table)
    rows = np.flatnonzero(_is_notable(places) | _may_be_marked(table, marks))
    relevant, places = table[rows], places[rows]
    is_benign = np.array([mark.verdict == "benign" for mark in marks] + [False])
    # Each of these gives a conversation's mark by its number, or -1.
    covering, outgrown = _covering(relevant, places, marks)
    like = _like(relevant, places, marks, normal)
    hidden = is_benign[covering]
    raising = np.where(covering >= 0, np.where(hidden, -1, covering), like)

    cited = [mark.cite() for mark in marks]
    remarks = pl.Series(
        [f"It is like {case}, which raises its score." for case in cited]
        + [f"It belongs to {case}, which raises its score." for case in cited]
        + [f"It goes beyond {case}." for case in cited]
    )
    remark = np.select(
        [raising >= 0, outgrown >= 0],
        [raising + len(marks) * (covering >= 0), outgrown + 2 * len(marks)],
        -1,
    )
    raised = rows[raising >= 0]
    scores = (
        table["score"].gather(raised).clip(tuning.USUAL_THRESHOLD_SCORE)
        + tuning.MALICIOUS_RISE_SCORE
    ).round(2)
    return table.with_columns(
        table["score"].clone().scatter(raised, scores),
        table["hidden_by"].clone().scatter(rows[hidden], "marks"),
        table["remark"].clone().scatter(rows[remark >= 0], remarks.gather(remark[remark >= 0])),
    )


def is_marked(table: pl.DataFrame, marks: Sequence[Mark]) -> pl.Series:
    """Tell which conversations a mark is about."""
    marked = np.zeros(len(table), bool)
    if marks:
        rows = np.flatnonzero(_may_be_marked(table, marks))
        marked[rows] = _covering(table[rows], behavior(table[rows]), marks)[0] >= 0
    return pl.Series(marked)


def _may_be_marked(table: pl.DataFrame, marks: Sequence[Mark]) -> Array:
    sources = [end for mark in marks for end in mark.case.sources]
    has_many = any(mark.case.source_count > 1 for mark in marks)
    is_remote = ~pl.col("from_inside") & has_many
    return table.select(pl.col("src_ip").is_in(sources) | is_remote).to_series().to_numpy()


def _covering(table: pl.DataFrame, places: Array, marks: Sequence[Mark]) -> tuple[Array, Array]:
    """Find the mark that is about each conversation, and any benign one that it has outgrown."""
    covering, outgrown = np.full((2, len(table)), -1)
    ends = table.select(_SCOPE).with_row_index()
    sources = [source for mark in marks for source in mark.case.sources]
    by_source = ends.filter(pl.col("src_ip").is_in(sources)).partition_by("src_ip", as_dict=True)
    peaks = _places([mark.case for mark in marks], [mark.case.peaks for mark in marks])
    for number, mark in enumerate(marks):  # Oldest first, so that the last word stands.
        case = mark.case
        near = ends if case.source_count > 1 else by_source.get(case.sources[:1])
        if near is None:
            continue
        found = near.filter(_has_the_ends_of(mark))
        rows, measured = found["index"].to_numpy(), _is_measured(case.peaks)
        if mark.verdict == "malicious":  # The two hosts may also have honest business.
            is_alike = (
                np.linalg.norm((places[rows] - peaks[number]) * measured, axis=1)
                <= tuning.MAX_LIKE_CASE_ON_PORT_SCORE
            )
            covering[rows[is_alike | (found["kind"] == case.kind).to_numpy()]] = number
            continue
        is_summary = case.kind == "probing" or case.peaks.get("crowd", 1) > 1
        free = (
            _VARIES_BY_SOURCE
            if is_summary
            else KINDS.get(case.kind, KINDS["unusual"]).open_ended_axes
        )
        excess = np.maximum(places[rows] - peaks[number], 0) * ~np.isin(
            axis_names("behavior"), free
        )
        # A case from before look-ups were read says nothing for a tunnel through its resolver.
        excess *= measured | found["is_lookup"].to_numpy()[:, None]
        is_copy = np.linalg.norm(excess, axis=1) <= tuning.MAX_BENIGN_EXCESS_SCORE
        covering[rows[is_copy]], outgrown[rows[~is_copy]] = number, number
    return covering, outgrown


def _has_the_ends_of(mark: Mark) -> pl.Expr:
    """Tell whether a conversation of the case's source goes where the case went.

    Only a case that tried many hosts or ports reaches beyond those that it lists, and then only to
    more of the same.
    """
    case, destination = mark.case, _goes_to(mark)
    port = pl.col("dst_port").is_in(case.ports).fill_null(True)
    protocol = pl.col("protocol") == case.protocol if case.protocol else pl.lit(True)
    if case.kind == "probing":
        has_spread = pl.col("kind") == "probing"
    elif case.peaks.get("crowd", 1) > 1:
        return destination & (pl.col("crowd") > 1)
    elif case.kind == "dga":
        return pl.col("failed_domains") > 0
    elif case.source_count > 1:
        return pl.col("src_ip").is_in(case.sources) & destination & port & protocol
    else:
        fans = [pl.col(name) > 1 for name in ("hosts", "ports") if case.peaks.get(name, 1) > 1]
        has_spread = pl.any_horizontal(False, *fans)
    same_side = pl.col("inward") == (case.direction in ("internal", "inbound"))
    return (
        protocol
        & (destination | (has_spread & same_side & (case.destination_count > 1)))
        & (port | (has_spread & (case.port_count > 1)))
    )


def _goes_to(mark: Mark) -> pl.Expr:
    """Tell whether a conversation goes to a case's names or, where either has none, its addresses.

    A benign mark needs all of a conversation's addresses, and a name that DNS does not contradict.
    """
    case, is_benign = mark.case, mark.verdict == "benign"
    listed = pl.col("addresses").list.eval(pl.element().is_in(case.destinations))
    at_address = pl.coalesce(
        listed.list.all() if is_benign else listed.list.any(),
        pl.col("dst_ip").is_in(case.destinations),
    )
    if not case.names:
        return at_address
    names = pl.Series(case.names)
    domains = registered_domains(names)
    # A popular domain has many unrelated services, so there a mark covers only its own names.
    owned = domains.zip_with(domains.is_not_null() & (popularity(domains) < Popularity.TOP), names)
    by_name = is_under(pl.col("dst_name"), owned.to_list()) & ~(pl.col("contradicted") & is_benign)
    return pl.when(pl.col("domain").is_null()).then(at_address).otherwise(by_name)


def _like(
    table: pl.DataFrame, places: Array, marks: Sequence[Mark], normal: pl.DataFrame | None
) -> Array:
    """Find the malicious case that each conversation resembles, where the vote agrees."""
    is_malicious = np.array([mark.verdict == "malicious" for mark in marks])
    to_servers = [_goes_to(mark) for mark in marks if mark.verdict == "malicious"]
    is_suspect = table.select(pl.any_horizontal(~pl.col("habitual"), *to_servers)).to_series()
    rows = np.flatnonzero(is_suspect.to_numpy() & _is_notable(places) & is_malicious.any())
    known = _places([mark.case for mark in marks], [mark.case.behavior for mark in marks])
    nearest, is_twin = _nearest_malicious(table[rows], places[rows], marks, known)
    # The same thing to the same server is no safer for having been in the baseline.
    habitual, novelty = (each.to_numpy() for each in table[rows].select("habitual", _NOVELTY))
    queries = _with_novelty(places[rows], np.where(is_twin, 1, novelty))
    is_asked = (nearest >= 0) & (is_twin | ~habitual)
    like = np.full(len(table), -1)
    if is_asked.any():
        usual = known[:0] if normal is None else behavior(normal)
        voters = np.vstack([_with_novelty(usual, 0), _with_novelty(known, 1)])
        classes = np.concatenate([np.zeros(len(usual), np.int64), is_malicious])
        queries[:, :-1] *= np.any([_is_measured(mark.case.behavior) for mark in marks], axis=0)
        verdicts = _vote(queries[is_asked], voters, classes)
        like[rows[is_asked]] = np.where(verdicts == _MALICIOUS, nearest[is_asked], -1)
    return like


def _nearest_malicious(
    table: pl.DataFrame, places: Array, marks: Sequence[Mark], known: Array
) -> tuple[Array, Array]:
    """Find the nearest malicious mark within reach, and tell close copies to its own server."""
    nearest, least = np.full(len(table), -1), np.full(len(table), np.inf)
    is_twin = np.zeros(len(table), bool)
    ends = table.select("from_inside", *_SCOPE)
    for number, mark in enumerate(marks):
        if mark.verdict != "malicious":
            continue
        distance = np.linalg.norm(
            (places - known[number]) * _is_measured(mark.case.behavior), axis=1
        )
        same_way, same_port, same_server = ends.select(_compared_with(mark)).to_numpy().T
        in_reach = same_way & (
            distance
            <= np.where(same_port, tuning.MAX_LIKE_CASE_ON_PORT_SCORE, tuning.MAX_LIKE_CASE_SCORE)
        )
        closer = in_reach & (distance < least)
        nearest[closer], least[closer] = number, distance[closer]
        is_twin |= in_reach & same_port & same_server & (distance <= tuning.MAX_BENIGN_EXCESS_SCORE)
    return nearest, is_twin


def _compared_with(mark: Mark) -> list[pl.Expr]:
    case = mark.case
    protocol = pl.col("protocol").eq_missing(case.protocol) | (case.protocol is None)
    return [
        ((pl.col("from_inside") == (case.direction != "inbound")) & protocol).alias("same_way"),
        (pl.col("dst_port").is_in(case.ports).fill_null(True) | (case.port_count > 1)),
        _goes_to(mark).alias("same_server"),
    ]


def _vote(queries: Array, voters: Array, classes: Array) -> Array:
    """Let the nearest normal points and marked cases decide, where a miss costs more."""
    index, n_voters = NeighborIndex(voters, duplicates="count"), min(tuning.N_VOTERS, len(voters))
    ballots = Ballots.count(index.point_of_row, classes, 2)
    shares = index.search(queries, n_voters).map(
        lambda found: ballots.shares(found, n_voters, "distance")
    )
    costs = cost_matrix(2, normal=_NORMAL, miss_cost=tuning.MISS_COST_FACTOR, false_alarm_cost=1)
    return cheapest(shares, costs, precedence=np.array([_NORMAL, _MALICIOUS], float))


def _is_notable(places: Array) -> Array:
    is_notable: Array = np.linalg.norm(places, axis=1) >= tuning.NOTABLE_STRENGTH
    return is_notable


def _with_novelty(places: Array, novelty: Array | float) -> Array:
    return np.column_stack(
        [places, tuning.NEW_CONTACT_SCORE * np.broadcast_to(novelty, len(places))]
    )


def _is_measured(measures: Mapping[str, float]) -> Array:
    """Tell which axes of behaviour a case has. It says nothing of those added since."""
    return np.array([name in measures for name in axis_names("behavior")])


def _places(cases: Sequence[Case], measures: Sequence[Mapping[str, float]]) -> Array:
    """Place stored measures on today's axes."""
    ports = [case.ports[0] if len(case.ports) == 1 else -1 for case in cases]
    columns = {
        name: [float(each.get(name, 0)) for each in measures] for name in axis_names("behavior")
    }
    ends = {
        "protocol": [case.protocol or "" for case in cases],
        "dst_port": ports,
        "from_inside": [case.direction != "inbound" for case in cases],
        "internal": [case.direction == "internal" for case in cases],
        "outbound": [case.direction in ("outbound", "external") for case in cases],
        "fan": [
            ScanShape.SCATTER * (case.kind == "sweep" and case.port_count > 1) for case in cases
        ],
        "popularity": 0,
        "asks_blocklist": False,
        "sample_rate": 1,
    }
    return behavior(pl.DataFrame({**columns, **ends}))
