"""The page of a reproduction: its tables, with the paper's figures drawn beside ours."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from oddflow.report.figures import COLORS, MUTED, figure_svg
from oddflow.report.page import render_page
from oddflow.report.papers.agreement import Agreement, agreements, tally
from oddflow.report.papers.glossary import GLOSSARIES
from oddflow.report.papers.text import QUICK_WARNING, Record, cells_of, describe_file, heading

_LONG_TABLE = 24


@dataclass(frozen=True)
class _Series:
    label: str
    x: list[Any]
    ours: list[float]
    spread: list[float]
    paper: list[float]


def reproduction_page(reproduction: Record) -> str:
    """Give one self-contained HTML page."""
    sections = [
        table
        | {"cells": cells_of(table), "long": len(table["rows"]) > _LONG_TABLE}
        | {"agreements": _by_heading(table), "tally": tally(table)}
        | {"plots": {figure["title"]: _plot(figure, table["rows"]) for figure in table["figures"]}}
        for table in reproduction["tables"]
    ]
    return render_page(
        "reproduction.html",
        title=f"{reproduction['paper'].upper()}, reproduced",
        paper=reproduction["title"],
        files=[describe_file(file) for file in reproduction["files"]],
        warnings=[QUICK_WARNING] * reproduction["quick"]
        + [f"Left out for want of a file. {directions}" for directions in reproduction["missing"]],
        sections=sections,
        glossary=GLOSSARIES[reproduction["paper"]],
    )


def _by_heading(table: Record) -> dict[str, list[Agreement | None]]:
    return {heading(name, in_paper=True): column for name, column in agreements(table).items()}


def _plot(figure: Record, rows: list[Record]) -> Markup:
    draw = _draw_lines if figure["kind"] == "lines" else _draw_bars
    return figure_svg(partial(draw, figure, rows), description=figure["title"], size=(6.4, 4.0))


def _series_of(figure: Record, rows: list[Record]) -> list[_Series]:
    """Make a series of each measure and group. A figure that is absent becomes NaN."""
    series = []
    for name, group in product(figure["y"], dict.fromkeys(row.get(figure["by"]) for row in rows)):
        members = [row for row in rows if row.get(figure["by"]) == group]
        ours, spread, paper = (
            [np.nan if row.get(key) is None else row[key] for row in members]
            for key in (name, f"{name}_sd", f"paper_{name}")
        )
        series.append(
            _Series(group or name, [row[figure["x"]] for row in members], ours, spread, paper)
        )
    return series


def _draw_lines(figure: Record, rows: list[Record], axes: Axes) -> None:
    for series, color in zip(_series_of(figure, rows), COLORS, strict=False):
        axes.plot(series.x, series.ours, "o-", color=color, markersize=4, label=series.label)
        low, high = np.subtract(series.ours, series.spread), np.add(series.ours, series.spread)
        axes.fill_between(series.x, low, high.clip(max=1), color=color, alpha=0.12, linewidth=0)
        if not np.isnan(series.paper).all():
            label = f"{series.label}, paper"
            axes.plot(series.x, series.paper, "D:", color=color, fillstyle="none", label=label)
    axes.axhline(rows[0]["always_normal"], color=MUTED, linestyle="--", label="always normal")
    if isinstance(rows[0][figure["x"]], int):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel=figure["x"], ylabel=figure["y"][0])
    axes.figure.legend(loc="outside upper center", ncols=3)


def _draw_bars(figure: Record, rows: list[Record], axes: Axes) -> None:
    """Bars start at zero, so close results are told apart by the figures on them."""
    all_series, names = _series_of(figure, rows), list(dict.fromkeys(r[figure["x"]] for r in rows))
    bars: list[tuple[str, list[Any], list[float], dict[str, Any]]] = []
    for series, color in zip(all_series, COLORS, strict=False):
        bars.append((series.label, series.x, series.ours, {"color": color}))
        if not np.isnan(series.paper).all():
            bars.append(
                (f"{series.label}, paper", series.x, series.paper, {"color": color, "alpha": 0.4})
            )
    height = 0.85 / len(bars)
    for number, (label, x, values, style) in enumerate(bars):
        places = [names.index(name) + (number - (len(bars) - 1) / 2) * height for name in x]
        drawn = axes.barh(places, values, height * 0.9, label=label, **style)
        axes.bar_label(
            drawn, fmt="%.2f" if np.nanmax(values) > 1 else "%.3f", padding=3, fontsize=8
        )
    axes.set_yticks(range(len(names)), names)
    axes.invert_yaxis()
    axes.margins(x=0.12)
    axes.grid(visible=False, axis="y")
    axes.figure.legend(loc="outside upper center", ncols=4)
