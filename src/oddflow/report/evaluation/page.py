"""An evaluation as one HTML page, with curves and confusion matrices."""

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray

from oddflow.report.evaluation import words
from oddflow.report.evaluation.words import Document
from oddflow.report.figures import CARD, COLORS, MUTED, figure_svg
from oddflow.report.page import render_page

_FALSE_ALARM_TICKS = (0.01, 0.1, 0.25, 0.5, 1)
_PANEL_INCHES = (3.2, 2.5)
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
        curves={
            each["name"]: (_roc_figure(each, ranked), _pr_figure(each, ranked)) for each in ranked
        },
    )


def _roc_figure(result: Document, everyone: list[Document]) -> Markup:
    def draw(axes: Axes) -> None:
        axes.set_xscale("function", functions=(_signed_root, lambda root: root * abs(root)))
        _plot(axes, result, everyone[0], "roc_curve", "false_alarm_rate", "recall")
        axes.set_xticks(_FALSE_ALARM_TICKS)
        axes.set(xlim=(-0.0002, 1), ylim=(0, 1.03), xlabel="False alarms", ylabel="Recall")

    description = f"Recall against false alarms for {result['name']}"
    return figure_svg(draw, description=description, size=_PANEL_INCHES)


def _pr_figure(result: Document, everyone: list[Document]) -> Markup:
    least = min(precision for each in everyone for _, precision in each["pr_curve"])

    def draw(axes: Axes) -> None:
        _plot(axes, result, everyone[0], "pr_curve", "recall", "precision")
        margin = 0.03 * (1 - least) or 0.03
        axes.set(xlim=(0, 1.02), ylim=(least - margin, 1 + margin))
        axes.set(xlabel="Recall", ylabel="Precision")

    description = f"Precision against recall for {result['name']}"
    return figure_svg(draw, description=description, size=_PANEL_INCHES)


def _plot(axes: Axes, result: Document, first: Document, curve: str, across: str, up: str) -> None:
    """Draw a detector's curve over the first one's, and a dot where its own threshold puts it."""
    color = COLORS[result["is_baseline"]]
    if result is not first:
        axes.plot(*_line(first, curve), color=MUTED, linewidth=1, alpha=0.6)
    axes.plot(*_line(result, curve), color=color)
    if (x := result["metrics"][across]) and (y := result["metrics"][up]):
        axes.plot(x["value"], y["value"], "o", color=color, markeredgecolor=CARD, markersize=8)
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
