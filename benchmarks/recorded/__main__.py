"""Rank recorded infections, each alone and hidden among recorded hosts."""

import argparse
import logging
import sys
from pathlib import Path

from benchmarks.recorded import MODES, Case, Outcome, figures, load_cases


def run(case: Case, *, formula: bool = False, control: bool = False) -> Outcome:
    if formula:
        from benchmarks.recorded.beacon_formula import findings

        return case.outcome(findings(case))
    return case.outcome(
        case.scan(), case.scan(control=True) if control and case.control_logs else None
    )


def _line(outcome: Outcome) -> str:
    case, incident = outcome.case, outcome.incident
    if case.quiet:
        said = f"quiet: {outcome.severities.total()} incidents"
    else:
        said = f"{outcome.rank}: {incident.severity} {incident.kind}" if incident else "missed"
    return f"{case.mode:<10}{case.name:<24}{said}"


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:.0%}" if isinstance(value, float) else str(value)


def main() -> None:
    modes = "; ".join(f"{mode}: {what}" for mode, what in MODES.items())
    parser = argparse.ArgumentParser(prog="python -m benchmarks.recorded", description=__doc__)
    parser.add_argument("--mode", nargs="+", choices=MODES, default=list(MODES), help=modes)
    parser.add_argument("--case", nargs="+", help="only the recordings with these names")
    parser.add_argument("--data", type=Path, help="the folder that holds catalogue.toml")
    parser.add_argument(
        "--control", action="store_true", help="also scan each case without its attack"
    )
    parser.add_argument(
        "--formula",
        action="store_true",
        help="in place of oddflow, run a published beacon formula, from RITA's description",
    )
    options = parser.parse_args()
    logging.getLogger("oddflow").setLevel(logging.ERROR)
    outcomes: dict[str, list[Outcome]] = {}
    for case in load_cases(*options.mode, data=options.data):
        if case.name in (options.case or [case.name]):
            outcome = run(case, formula=options.formula, control=options.control)
            outcomes.setdefault(case.mode, []).append(outcome)
            print(_line(outcome), file=sys.stderr, flush=True)
    names = ["mode", *figures([])]
    print(
        "| " + " | ".join(name.capitalize() for name in names) + " |\n" + "|---" * len(names) + "|"
    )
    for mode, each in outcomes.items():
        print("| " + " | ".join([mode, *map(_cell, figures(each).values())]) + " |")


if __name__ == "__main__":
    main()
