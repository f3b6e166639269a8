"""How matches change a scan."""

from collections.abc import Sequence

import polars as pl

from oddflow.detection import tuning
from oddflow.detection.scores.candidates import PROBING
from oddflow.detection.traffic.activities import ScanShape
from oddflow.kernels.groups import key_of
from oddflow.triage.cases import Mark

_CHANGED = ("score", "kind", "activity", "fan", "remark", "hidden_by")
_LONGEST_LABEL = 200
_SCORE, _SHAPE, _KIND = pl.col("own_score"), pl.col("fan"), pl.col("kind")


def apply_matches(table: pl.DataFrame, scores: pl.Series, marks: Sequence[Mark]) -> pl.DataFrame:
    """Raise the conversations that have `matches`. `scores` are those from before the marks."""
    rows = table["matches"].is_not_null().arg_true()
    if rows.is_empty():
        return table
    listed = table[rows].with_columns(own_score=scores.gather(rows))
    listed = listed.with_columns(best=pl.col("matches").list.first())
    changed = listed.select(**_grouping(), **_standing(marks)).cast(table.select(_CHANGED).schema)
    return table.with_columns(table[name].clone().scatter(rows, changed[name]) for name in _CHANGED)


def _best(name: str) -> pl.Expr:
    return pl.col("best").struct.field(name)


def _is_probe() -> pl.Expr:
    """Tell what is only the Internet's probing, however well known the prober."""
    is_knock = ~pl.col("from_inside") & (pl.col("failed") | pl.col("probe"))
    return (pl.col("activity") == PROBING) | (is_knock & (_SCORE <= tuning.MIN_REMOTE_SCAN_SCORE))


def _grouping() -> dict[str, pl.Expr]:
    """A finding keeps its kind. Any other contact becomes an activity of the kind `indicator`."""
    is_finding = (_KIND != "unusual") & (_SCORE >= tuning.MIN_STORY_STEP_SCORE)
    # Among the many targets of a sweep, a listed one that answers matters by itself.
    stands_out = _SHAPE.is_in([ScanShape.HOSTS, ScanShape.SCATTER]) & _best("answered")
    stays = is_finding & ~(stands_out & pl.col("from_inside"))
    # Listed visitors to one of our services are one incident, and not one each.
    source = pl.col("source") * pl.col("from_inside")
    own_activity = key_of(pl.lit(1), source, "destination", "port")
    return {
        "kind": pl.when(_is_probe())
        .then(pl.lit("probing"))
        .when(stays)
        .then(_KIND)
        .otherwise(pl.lit("indicator")),
        "activity": pl.when(_is_probe())
        .then(PROBING)
        .when(stays)
        .then("activity")
        .otherwise(own_activity),
        "fan": pl.when(_is_probe() | stays).then(_SHAPE).otherwise(ScanShape.NONE),
    }


def _standing(marks: Sequence[Mark]) -> dict[str, pl.Expr]:
    usual = tuning.USUAL_THRESHOLD_SCORE
    start = pl.when(_is_probe()).then(usual).otherwise(_SCORE.clip(usual))
    # A benign mark cannot vouch for an indicator that its incident did not show.
    excused = [value for m in marks if m.verdict == "benign" for value in m.case.indicators]
    is_news = pl.col("matches").list.eval(~pl.element().struct.field("indicator").is_in(excused))
    return {
        "score": pl.max_horizontal("score", start + _best("rise")).round(2),
        "hidden_by": pl.when(_is_probe() | ~is_news.list.any()).then("hidden_by"),
        "remark": pl.concat_str(_remark(), "remark", separator=" ", ignore_nulls=True),
    }


def _remark() -> pl.Expr:
    field, seen, indicator = _best("field"), _best("seen"), _best("indicator")
    is_cited = pl.col("remark").str.contains(_best("label"), literal=True).fill_null(False)
    uncited = pl.when(~is_cited).then(_best("label").str.head(_LONGEST_LABEL))
    label = pl.format(" ({})", uncited).fill_null("")
    outcome = pl.when(_best("answered")).then(pl.lit("answered")).otherwise(pl.lit("not answered"))
    deed = (
        pl.when(field == "look-up").then(pl.format("It looked up {}", seen))
        .when(field == "answer").then(pl.format("A look-up of {} led to {}", "dst_name", seen))
        .when(field == "source").then(pl.format("{} called and was {}", seen, outcome))
        .when(field.is_in(["fingerprint", "certificate"]))
        .then(pl.format("Its TLS {} is known", field))
        .otherwise(pl.format("It contacted {} and was {}", seen, outcome))
    )  # fmt: skip
    what = (
        pl.when(_best("host_only")).then(pl.format("the logs hide the page, but {}", indicator))
        .otherwise(indicator)
    )  # fmt: skip
    return pl.format("{}: {} is in {}{}.", deed.fill_null(seen), what, _best("list"), label)
