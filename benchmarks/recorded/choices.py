"""What each part of detection buys, and how well weights chosen without a family do on it."""

import argparse
import logging
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.recorded import MODES, Case, Outcome, figures, load_cases
from oddflow.detection import tuning
from oddflow.detection.detect import detect
from oddflow.detection.scores import scorer
from oddflow.detection.scores.normal_traffic import build_baseline
from oddflow.detection.space.axes import AXES
from oddflow.detection.space.placement import Traffic
from oddflow.detection.traffic import contacts
from oddflow.engine.runners import Runner
from oddflow.net.addresses import parse_networks
from oddflow.readers.logs.inputs import SplitReader, plan_inputs
from oddflow.readers.records import FLOW, Records

RUNNER = Runner(Path(), None)
SIGNS = (
    "odd_port", "never_looked_up", "bare_address", "self_signed_server", "posts", "fetched_program",
    "own_agent", "throwaway_domain",
)  # fmt: skip
# The weights that matter, in groups that move together.
GROUPS = {
    "signs": SIGNS,
    "rhythm": ("regularity", "visits", "repeats"),
    "time connected": ("connected",),
    "look-ups": ("name_bytes", "failed_domains"),
    "obscurity": ("obscurity",),
    "rarity": ("clients", "port_users"),
}
MOST_FACTOR = 1.5  # By which a weight is raised or lowered.
MOST_QUIET = 5


@cache
def _records(log: Path) -> Records:
    return Records.concat(batch for split in plan_inputs(log) for batch in SplitReader(split))


def _unlisted(domains: pl.Series) -> pl.Series:
    return pl.zeros(len(domains), pl.UInt8, eager=True).alias("popularity")


@cache
def _traffic(logs: tuple[Path, ...], networks: tuple[str, ...], lacking: str | None) -> Traffic:
    records = Records.concat(map(_records, logs))
    with ExitStack() as changes:
        if lacking == "names":
            records = Records({FLOW: records[FLOW]})
        if lacking == "popularity":
            changes.enter_context(patch.object(contacts, "popularity", _unlisted))
        return Traffic.of(records, parse_networks(networks), RUNNER)


def outcomes(cases: list[Case], lacking: str | None = None) -> list[Outcome]:
    baseline = cache(lambda logs: build_baseline(_traffic(logs, (), lacking), RUNNER))
    return [
        case.outcome(
            detect(
                _traffic(case.logs, case.local_networks, lacking),
                baseline(case.baseline) if case.baseline else None,
                RUNNER,
            )
        )
        for case in cases
    ]


@contextmanager
def weighted(factors: dict[str, float]) -> Iterator[None]:
    changed = {
        name: replace(AXES[name], weight=AXES[name].weight * f) for name, f in factors.items()
    }
    with patch.dict(AXES, changed):
        yield


def ablations(cases: list[Case], *, each_sign: bool) -> Iterator[tuple[str, list[Outcome]]]:
    yield "All of it", outcomes(cases)
    for part in ("names", "popularity"):
        yield f"Without {part}", outcomes(cases, part)
    with patch.object(
        scorer, "ordinary_points", lambda points: points[np.zeros(len(points.places), bool)]
    ):
        yield "Without neighbours", outcomes(cases)
    with patch.object(
        scorer, "ordinary_points", lambda points: points[points.table["sources"].to_numpy() > 0]
    ):
        yield "With any traffic as a neighbour", outcomes(cases)
    with patch.object(tuning, "NNDV_SHARE", 0):
        yield "Without NNDV", outcomes(cases)
    for name, signs in {"signs": SIGNS, **{name: [name] for name in SIGNS if each_sign}}.items():
        with weighted(dict.fromkeys(signs, 0)):
            yield f"Without {name}", outcomes(cases)


def merit(results: list[Outcome]) -> float:
    """Reward high ranks and severities, and punish noise on the quiet cases."""
    found = [each for each in results if not each.case.quiet]
    ranks = sum(1 / each.rank + (each.incident.severity != "low") for each in found if each.rank)
    noise = 0
    for each in results:
        if each.case.quiet:
            noise += each.severities["high"] + each.severities["critical"]
            noise += max(each.severities.total() - MOST_QUIET, 0) * (each.case.mode != "alone")
    return (ranks - noise) / len(found)


def leave_one_family_out(cases: list[Case], n_settings: int) -> list[Outcome]:
    """Give each family's outcomes under the weights that do best on the other families.

    The weights are drawn at random. Those that we ship are no candidate, since they were chosen
    with every family in view. A quiet case gets its worst outcome under any that were picked.
    """
    rng = random.Random(0)
    settings = [{group: rng.uniform(-1, 1) for group in GROUPS} for _ in range(n_settings)]
    results = []
    for setting in settings:
        with weighted(
            {name: MOST_FACTOR ** setting[group] for group in GROUPS for name in GROUPS[group]}
        ):
            results.append(outcomes(cases))
    left_out, chosen = [], []
    for family in sorted({case.family for case in cases if case.family}):
        chosen.append(
            max(results, key=lambda found: merit([o for o in found if o.case.family != family]))
        )
        left_out += [each for each in chosen[-1] if each.case.family == family]
    for place in (place for place, case in enumerate(cases) if case.quiet):
        left_out.append(max((found[place] for found in chosen), key=lambda o: o.severities.total()))
    return left_out


def _row(title: str, results: list[Outcome]) -> str:
    cells = []
    for mode in MODES:
        found = figures([each for each in results if each.case.mode == mode])
        shares = (
            f"{100 * found[name]:.0f}"
            for name in ("top 3", "top 10", "medium or worse", "host first")
        )
        serious = found["quiet high"] + found["quiet critical"]
        listed = found["quiet low"] + found["quiet medium"] + serious
        cells.append(f"{' / '.join(shares)}; {listed} ({serious})")
    return f"| {title} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.recorded.choices", description=__doc__
    )
    parser.add_argument(
        "--settings", type=int, default=24, help="how many weightings to choose among"
    )
    parser.add_argument("--each-sign", action="store_true", help="also leave out each sign in turn")
    options = parser.parse_args()
    logging.getLogger("oddflow").setLevel(logging.ERROR)
    cases = list(load_cases(*MODES))
    print("Per cent in the top 3 / top 10 / medium or worse / host first;")
    print("incidents on quiet traffic (of which high or worse)\n")
    print(f"| | {' | '.join(MODES)} |\n|---|---|---|---|")
    for title, results in ablations(cases, each_sign=options.each_sign):
        print(_row(title, results), flush=True)
    print(_row("Each family left out", leave_one_family_out(cases, options.settings)))


if __name__ == "__main__":
    main()
