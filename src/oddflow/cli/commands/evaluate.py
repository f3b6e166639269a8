"""``oddflow evaluate``: oddflow's methods beside the usual baselines, on a labelled table."""

import json
from contextlib import suppress
from typing import Annotated, Literal

import typer

from oddflow.cli.commands.scan import Report, check_report_path
from oddflow.cli.output import write
from oddflow.cli.table_options import Drop, Keep, Label, Normal, Table
from oddflow.cli.terminal import progress, say

Test = Annotated[
    str | None, typer.Option(metavar="TABLE", help="Test on this table, and train on the first.")
]
Split = Annotated[
    Literal["folds", "time", "order", "families"] | None,
    typer.Option(
        help="Without --test: use random folds (the default), test on the rows that come last in "
        "time or in the file, or leave out one attack family at a time."
    ),
]
Folds = Annotated[int | None, typer.Option(metavar="K", help="How many folds.  [default: 5]")]
TestShare = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="How much to test on, by time or order.  [default: 0.3]"),
]
TimeColumn = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column to split by time on.")
]
NormalOnly = Annotated[bool, typer.Option("--normal-only", help="Train on normal rows alone.")]
Methods = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        metavar="NAME",
        help="hybrid, nndv, knn or ekmc; repeat for more.  [default: all]",
    ),
]
Baselines = Annotated[
    list[str] | None,
    typer.Option(
        "--baseline",
        metavar="NAME",
        help="always-normal, random-forest, gradient-boosting, lightgbm, isolation-forest or none; "
        "repeat for more.  [default: all that are installed]",
    ),
]
FalseAlarmRate = Annotated[
    float,
    typer.Option(metavar="RATE", help="The budget of hybrid, nndv and isolation-forest."),
]
Seed = Annotated[
    int, typer.Option(metavar="N", min=0, max=2**31 - 1, help="Seeds the splits and the detectors.")
]
Format = Annotated[
    Literal["table", "json"], typer.Option("--format", help="How to print the results.")
]


def command(
    table: Table,
    test: Test = None,
    split: Split = None,
    folds: Folds = None,
    test_share: TestShare = None,
    time_column: TimeColumn = None,
    normal_only: NormalOnly = False,
    methods: Methods = None,
    baselines: Baselines = None,
    false_alarm_rate: FalseAlarmRate = 0.01,
    label: Label = None,
    normal: Normal = None,
    keep: Keep = None,
    drop: Drop = None,
    seed: Seed = 0,
    output_format: Format = "table",
    report: Report = None,
) -> None:
    """Compare oddflow's methods with the usual baselines on a labelled table, and name leaks."""
    if report:
        check_report_path(report, [table, test or table])
    with progress() as step:
        from oddflow.report.evaluation.table import evaluation_table
        from oddflow.tables.evaluation.comparison import evaluate

        evaluation = evaluate(
            table,
            test=test,
            split=split,
            folds=folds,
            test_share=test_share,
            time_column=time_column,
            normal_only=normal_only,
            methods=_names(methods),
            baselines=_names(baselines),
            false_alarm_rate=false_alarm_rate,
            label=label,
            normal=normal,
            keep=keep or (),
            drop=drop or (),
            random_state=seed,
            progress=step,
        ).to_dict()
    with suppress(typer.Exit):  # Under `| head`, the report still matters.
        as_json = output_format == "json"
        write(json.dumps(evaluation) + "\n" if as_json else evaluation_table(evaluation))
    if report:
        from oddflow.report.evaluation.page import evaluation_page
        from oddflow.storage.atomic import write_text

        write_text(report, evaluation_page(evaluation), made_from=[table, test or table])
        say(f"Report: {report}")


def _names(options: list[str] | None) -> list[str] | None:
    """Take names given one an option or between commas."""
    if not options:
        return None
    names = [name.strip().lower() for option in options for name in option.split(",")]
    return [name for name in names if name != "none"]
