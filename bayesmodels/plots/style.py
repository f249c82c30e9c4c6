"""What all figures share. Nothing here changes matplotlib's global settings."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

from bayesmodels import lazy
from bayesmodels.console import printable

# Okabe and Ito's colours, which colour-blind readers can tell apart
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
POSTERIOR, MLE, MAP, PRIOR = COLOURS[0], COLOURS[1], COLOURS[2], "#666666"
ESTIMATORS: dict[str, dict[str, Any]] = {
    "mle": {"label": "MLE", "color": MLE, "marker": "v"},
    "map": {"label": "MAP", "color": MAP, "marker": "D"},
    "mean": {"label": "posterior mean", "color": POSTERIOR, "marker": "o"},
    "posterior": {"label": "posterior", "color": POSTERIOR, "marker": "o"},
}
MARKERS = "os^Dv<>PX*"


def text(value: object, width: int = 40) -> str:
    """A label as plain text: ``$`` would start mathematics, and ``_`` hide a legend entry."""
    shown = textwrap.fill(printable(value), width, max_lines=3, placeholder="…").replace("$", r"\$")
    return f" {shown}" if shown.startswith("_") else shown


def colour(index: int) -> Any:
    return COLOURS[index] if index < len(COLOURS) else lazy.mpl.colormaps["tab20"](index % 20)


def grid(
    count: int, width: float = 3.4, height: float = 2.6, columns: int | None = None
) -> tuple[Any, list[Any]]:
    """A figure with ``count`` panels, and those panels."""
    columns = min(count, columns or (2 if count == 4 else 3))
    rows = math.ceil(count / columns)
    size = (max(width * columns, 5.8), max(height * rows, 3.2) + 0.6)
    figure = lazy.plt.figure(figsize=size, layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.ticklabel_format(useOffset=False, scilimits=(-4, 7))
    return figure, panels


def legend(figure: Any, columns: int = 4, title: str | None = None) -> None:
    """One legend below all panels, with each label once."""
    entries: dict[str, Any] = {}
    for panel in figure.axes:
        handles, labels = panel.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        figure.legend(
            entries.values(),
            entries,
            loc="outside lower center",
            ncols=min(columns, len(entries)),
            frameon=False,
            fontsize="small",
            title=title,
        )


def thresholds(panel: Any, values: Iterable[float]) -> None:
    for value in values:
        panel.axvline(value, color="black", linestyle="--", linewidth=1, label="threshold")


def percent(probability: float) -> str:
    return f"{100 * probability:.6g}%"


def log_sizes(panel: Any, sizes: Any) -> None:
    """A logarithmic x axis, labelled at the sample sizes themselves."""
    panel.set_xscale("log")
    shown = list(sizes)[:: math.ceil(len(sizes) / 7)]
    panel.set_xticks(shown, [f"{size:,.10g}" for size in shown])
    panel.set_xticks([], minor=True)


def log_axis(panel: Any) -> None:
    """A logarithmic x axis, whose minor ticks have no labels to collide."""
    panel.set_xscale("log")
    low, high = panel.get_xlim()
    panel.xaxis.set_major_locator(
        lazy.mpl.ticker.LogLocator(subs=(1, 2, 5) if high < 200 * low else (1,))
    )
    if high < 200 * low or (1e-4 < low and high < 1e4):  # longer numbers would touch
        panel.xaxis.set_major_formatter(lambda value, _: f"{value:g}")
    panel.xaxis.set_minor_formatter("")
