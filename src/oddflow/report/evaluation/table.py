"""An evaluation as text for a terminal."""

from collections.abc import Sequence

import polars as pl

from oddflow.report.evaluation import words
from oddflow.report.evaluation.words import Document
from oddflow.report.rows import TextTable
from oddflow.report.text import printable


def evaluation_table(evaluation: Document) -> str:
    """Lay out every measure, in tables narrow enough to read."""
    results = words.own_threshold(evaluation)
    sections = [
        printable(words.describe_setup(evaluation["setup"]))
        + "\nFigures are percentages, and ± reaches the far end of a 95% interval.\n",
        _measures(results, ("accuracy", "precision", "recall", "f1", "false_alarm_rate")),
        _measures(results, ("miss_rate", "true_negative_rate", "roc_area", "pr_area")),
        "Recall on attack types seen and unseen in training; seconds for one split\n"
        + _measures(
            results,
            ("seen_recall", "unseen_recall", "false_alarm_rate"),
            times=("build", "predict"),
        ),
    ]
    if matched := words.matched_threshold(evaluation):
        title = f"Baselines held to the false-alarm rate of {matched[0]['name']}\n"
        sections.append(title + _measures(matched, words.MATCHED_MEASURES))
    if contenders := words.contenders(evaluation):
        if evaluation["setup"]["split"] == "families":
            sections.append("Recall on the family left out\n" + _by_family(contenders))
        if evaluation["attack_types"]:
            sections.append("Recall by attack type\n" + _by_type(evaluation, contenders))
    leaks = words.describe_leaks(evaluation) or ["None found."]
    sections.append("Leaks\n" + "".join(f"{printable(leak)}\n" for leak in leaks))
    if evaluation["leaks"]["copied_rows"]:
        sections.append(_measures(results, ("accuracy", "accuracy_without_copies")))
    return "\n".join(sections)


def _measures(results: list[Document], names: Sequence[str], times: Sequence[str] = ()) -> str:
    header = ["", *(words.MEASURES[name] for name in names), *times]
    rows = [
        [result["name"]]
        + [_with_margin(result["metrics"][name]) for name in names]
        + [f"{result[f'{time}_seconds']:.2f}" for time in times]
        for result in results
    ]
    return _aligned([header, *rows])


def _by_family(results: list[Document]) -> str:
    rows = [
        [splits[0]["name"], *(_percent(split["metrics"]["recall"]) for split in splits)]
        for splits in zip(*(result["splits"] for result in results), strict=True)
    ]
    return _aligned(_header(["family"], results) + rows)


def _by_type(evaluation: Document, results: list[Document]) -> str:
    rows = [
        [kind["name"], f"{kind['rows']:,}", words.seen_in_training(kind)]
        + [_percent(result["recall_by_type"][kind["name"]]) for result in results]
        for kind in evaluation["attack_types"]
    ]
    return _aligned(_header(["type", "rows", "seen"], results) + rows)


def _header(first: list[str], results: list[Document]) -> list[list[str]]:
    """Put a name such as random-forest on two lines."""
    upper, _, lower = zip(*(result["name"].rpartition("-") for result in results), strict=True)
    lines = [[""] * len(first) + list(upper), first + list(lower)]
    return [line for line in lines if any(line)]


def _percent(estimate: Document) -> str:
    return f"{100 * estimate['value']:.1f}"


def _with_margin(estimate: Document | None) -> str:
    if estimate is None:
        return "-"
    margin = max(estimate["high"] - estimate["value"], estimate["value"] - estimate["low"])
    return f"{100 * estimate['value']:.2f} ±{100 * margin:.2f}"


def _aligned(rows: list[list[str]]) -> str:
    figures = pl.all().exclude("column_0")
    cells = pl.DataFrame(rows, orient="row")
    cells = cells.with_columns(figures.str.pad_start(figures.str.len_chars().max()))
    return TextTable().lines(cells, header=False)
