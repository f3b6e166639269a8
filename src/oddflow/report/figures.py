"""Draws with Matplotlib, and gives SVG that takes its colours from the page around it."""

import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

TEXT, MUTED, LINE, CARD = "#1a2230", "#566175", "#dde1e8", "#fffffe"
"""Draw in these, and the page's light or dark theme takes their place."""
COLORS = (
    "#3b7ddd", "#e0692b", "#1f9e73", "#c85aa5", "#b8930f", "#8b6fe0", "#2a9db5", "#8a8f98",
    "#d9485f", "#7a9a2e",
)  # fmt: skip
"""Colours for data, which stand out on both a light and a dark ground."""

_THEME = {TEXT: "text", MUTED: "muted", LINE: "line", CARD: "card"}
_THEMED = re.compile(rf"(?<=: )({'|'.join(_THEME)})(?=[^<>]*>)")
_STYLE: dict[str, Any] = {
    "svg.fonttype": "none",  # Text stays text: small, searchable and escaped.
    "text.parse_math": False,
    "text.color": TEXT,
    "font.size": 10,
    "figure.facecolor": "none",
    "axes.facecolor": "none",
    "axes.edgecolor": MUTED,
    "axes.labelcolor": TEXT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=COLORS),
    "grid.color": LINE,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "legend.facecolor": CARD,
    "legend.edgecolor": LINE,
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
}


def figure_svg(
    draw: Callable[[Axes], object], *, description: str, size: tuple[float, float] = (5.6, 4.0)
) -> Markup:
    """Call `draw` on fresh axes, and give the result as SVG to place in a page.

    `description` is read out by screen readers, and should differ between the figures of a page.
    `size` is in inches. Dollar signs are not read as mathematics, so a logarithmic axis needs a
    plain tick formatter.
    """
    text = io.StringIO()
    styles: list[Any] = ["default", _STYLE | {"svg.hashsalt": description}]
    with matplotlib.style.context(styles), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser supplies the fonts.
        figure = Figure(figsize=size, layout="constrained")
        draw(figure.add_subplot())
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=blank)
    drawing = text.getvalue().partition("<svg")[2]
    drawing = re.sub(r'<g id="[^"]*"', "<g", drawing)  # These would repeat from figure to figure.
    drawing = _THEMED.sub(lambda color: f"var(--{_THEME[color[0]]}, {color[0]})", drawing)
    return Markup('<svg role="img" aria-label="{}"').format(description) + Markup(drawing)
