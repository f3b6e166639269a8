"""An evaluation as one HTML page, with curves and confusion matrices."""

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from oddflow.report.evaluation import words
from oddflow.report.evaluation.words import Document
from oddflow.report.figures import CARD, COLORS, figure_svg
from oddflow.report.page import render_page

_FALSE_ALARM_TICKS = (0, 0.01, 0.05, 0.1, 0.25, 0.5, 1)
_GRID = np.linspace(0, 1, 100) ** 2


def evaluation_page(evaluation: Document) -> str:
    """Give the page for the JSON form of an evaluation."""
    contenders = words.contenders(evaluation)
    ranked = [result for result in contenders if result["roc_curve"]]
    return render_page(
        "evaluation.html",
        title="Evaluation",
        words=words,
        evaluation=evaluation,
        contenders=contenders,
        colors=dict(zip((result["name"] for result in ranked), COLORS, strict=False)),
        roc=_roc_figure(ranked) if ranked else None,
        pr=_pr_figure(ranked) if ranked else None,
    )


def _roc_figure(results: list[Document]) -> Markup:
    def draw(axes: Axes) -> None:
        axes.set_xscale("function", functions=(_signed_root, lambda root: root * abs(root)))
        _plot(axes, results, "roc_curve", "false_alarm_rate", "recall")
        axes.set_xticks(_FALSE_ALARM_TICKS)
        axes.set(xlim=(-0.0002, 1), xlabel="False alarms", ylabel="Recall")

    return figure_svg(draw, description="Recall against false alarms for each detector")


def _pr_figure(results: list[Document]) -> Markup:
    def draw(axes: Axes) -> None:
        _plot(axes, results, "pr_curve", "recall", "precision")
        axes.set(xlim=(0, 1.01), xlabel="Recall", ylabel="Precision")

    return figure_svg(draw, description="Precision against recall for each detector")


def _plot(axes: Axes, results: list[Document], curve: str, across: str, up: str) -> None:
    """Draw each detector's curve, and a dot where its own threshold puts it."""
    for place, (result, color) in enumerate(zip(results, COLORS, strict=False)):
        style = "--" if result["is_baseline"] else "-"
        axes.plot(*_line(result, curve), style, color=color, zorder=3 - place / 100)
        if (x := result["metrics"][across]) and (y := result["metrics"][up]):
            axes.plot(x["value"], y["value"], "o", color=color, markeredgecolor=CARD, zorder=4)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0 if axis is axes.xaxis else None))


def _line(result: Document, curve: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Give the points whose area is the one reported."""
    across, up = np.transpose(result[curve])
    if curve == "pr_curve":  # Each precision holds back to the recall before it.
        return np.r_[0, across.repeat(2)[:-1]], up.repeat(2)
    # A tie is a straight stretch, which needs points along it to bend with the axis.
    along = np.union1d(np.arange(len(across)), np.interp(_GRID, across, np.arange(len(across))))
    return np.interp(along, np.arange(len(across)), across), np.interp(
        along, np.arange(len(up)), up
    )


def _signed_root(share: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.sign(share) * np.sqrt(np.abs(share))
