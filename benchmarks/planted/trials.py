"""Plant one attack at a time in a network, scan it at default settings, and see where it ranks.

    python -m benchmarks.planted.trials [--seeds 0 1 2] [--network NAME] [--setting NAME] [--peer]

An incident finds the attack when most of its sample flows are planted ones. An attack that
stays under the threshold is missed. Set ODDFLOW_DATA to add three recorded networks.
"""

import argparse
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from benchmarks.planted import networks
from benchmarks.planted.attacks import ATTACKS
from oddflow.jobs.scan import scan
from oddflow.report.rows import TextTable

# Takes a log, a baseline and local networks. Gives each incident's kind and flow IDs, worst first.
Found = list[tuple[str, Sequence[str]]]
Detector = Callable[[pl.DataFrame, pl.DataFrame | None, Sequence[str]], Found]

NOTHING = "nothing planted"


def oddflow(log: pl.DataFrame, baseline: pl.DataFrame | None, local: Sequence[str]) -> Found:
    result = scan(log, baseline=baseline, local_networks=local)
    return [(incident.kind, incident.flow_ids) for incident in result]


def pyod_knn(log: pl.DataFrame, baseline: pl.DataFrame | None, local: Sequence[str]) -> Found:
    """The usual notebook: PyOD's KNN on log-scaled flows, its worst 1% grouped by host pair."""
    from pyod.models.knn import KNN

    def matrix(flows: pl.DataFrame) -> np.ndarray:
        columns = pl.col("duration", "src_bytes", "dst_bytes", "src_packets", "dst_packets")
        return flows.select(columns.fill_null(0).log1p()).to_numpy()

    model = KNN(contamination=0.01).fit(matrix(log if baseline is None else baseline))
    scores = model.decision_scores_ if baseline is None else model.decision_function(matrix(log))
    flagged = log.with_columns(score=scores).filter(pl.col("score") > model.threshold_)
    pairs = flagged.sort("score", descending=True).group_by("src_ip", "dst_ip", maintain_order=True)
    return [("outlier", ids) for ids in pairs.agg(pl.col("flow_id").head(20))["flow_id"].to_list()]


def trials(
    name: str, setting: str, seed: int, detect: Detector, families: Sequence[str] = tuple(ATTACKS)
) -> Iterator[dict[str, object]]:
    """Give a row for the untouched network, then one for each attack."""
    network = networks.load(name, setting, seed)
    case = {"network": name, "setting": setting, "seed": seed}
    quiet = detect(network.log, network.baseline, network.local_networks)
    yield case | {"family": NOTHING, "incidents": len(quiet)}
    for family in families:
        for variant, plan in ATTACKS[family].items():
            rng = np.random.default_rng([seed, zlib.crc32(f"{name} {family} {variant}".encode())])
            victims = rng.permutation(network.victims).tolist()
            attack = plan(network.scene(network.log, victims[0], rng))
            baseline = network.baseline
            if setting == "dirty baseline":  # Another host did the same sort of thing before.
                baseline = _planted(baseline, plan(network.scene(baseline, victims[1], rng)))
            found = detect(_planted(network.log, attack), baseline, network.local_networks)
            yield case | {"family": family, "variant": variant} | _outcome(attack, found)


def _planted(flows: pl.DataFrame, attack: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([flows, attack], how="diagonal_relaxed").sort("start", "flow_id")


def _outcome(attack: pl.DataFrame, found: Found) -> dict[str, object]:
    planted = set(attack["flow_id"])
    hits = [
        (rank, kind)
        for rank, (kind, ids) in enumerate(found, 1)
        if 2 * len(planted.intersection(ids)) > len(ids)
    ]
    rank, kind = hits[0] if hits else (None, None)
    return {"rank": rank, "kind": kind, "pieces": len(hits), "incidents": len(found)}


def report(rows: pl.DataFrame) -> str:
    """Give the shares found, by network and by family, and the attacks that were missed."""
    planted = pl.col("family") != NOTHING

    def within(top: int) -> pl.Expr:
        return (pl.col("rank") <= top).fill_null(False)

    def percent(condition: pl.Expr) -> pl.Expr:
        return (100 * condition.filter(planted).mean()).round().cast(pl.Int64)

    figures = {
        "cases": planted.sum(),
        "top 3 %": percent(within(3)),
        "top 10 %": percent(within(10)),
        "as one incident %": percent(pl.col("pieces") == 1),
    }
    quiet = {"most with nothing planted": pl.col("incidents").filter(~planted).max()}
    attacks = rows.filter(planted)
    tables = [
        rows.group_by("network", "setting", maintain_order=True).agg(**figures, **quiet),
        attacks.group_by("family", maintain_order=True).agg(**figures),
        attacks.group_by("family", "variant", maintain_order=True).agg(
            **figures, named=pl.col("kind").drop_nulls().unique().sort()
        ),
        rows.select(**figures),
    ]
    return "\n".join(TextTable().lines(table) for table in tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--network", nargs="+", choices=[*networks.OFFICES, *networks.RECORDINGS])
    parser.add_argument("--setting", nargs="+", choices=networks.SETTINGS)
    parser.add_argument("--family", nargs="+", choices=ATTACKS, default=list(ATTACKS))
    parser.add_argument("--peer", action="store_true", help="run PyOD's KNN in place of oddflow")
    parser.add_argument("--csv", help="also write every trial to this file")
    options = parser.parse_args()
    detect, rows = pyod_knn if options.peer else oddflow, []
    for name, setting in networks.cases():
        if name in (options.network or [name]) and setting in (options.setting or [setting]):
            print(f"{name}, {setting}", file=sys.stderr, flush=True)
            for seed in options.seeds:
                rows += trials(name, setting, seed, detect, options.family)
    if not rows:
        parser.error(
            "no such case: recordings need ODDFLOW_DATA, and only 'office' has every setting"
        )
    table = pl.DataFrame(rows, infer_schema_length=None)
    print(report(table), end="")
    if options.csv:
        table.write_csv(options.csv)


if __name__ == "__main__":
    main()
