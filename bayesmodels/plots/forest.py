"""Intervals and point estimates, one row each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.plots import style

MAX_ROWS = 150


def forest(table: pd.DataFrame, facets: Sequence[str], probability: float) -> Any:
    """One panel for each facet. The table has the columns mle, map, mean, lower and upper."""
    parts = list(table.groupby(np.array(facets), sort=False))
    longest = max(len(part) for _, part in parts)
    width = 3.2 + 0.07 * min(40, max(len(str(label)) for label in table.index))
    figure, axes = style.grid(len(parts), width, 0.9 + 0.3 * longest)
    for panel, (facet, part) in zip(axes, parts, strict=True):
        rows = np.arange(len(part))
        label = f"{style.percent(probability)} interval"
        panel.hlines(rows, part["lower"], part["upper"], color=style.POSTERIOR, label=label)
        for offset, name in ((0, "mean"), (-0.24, "mle"), (0.24, "map")):
            panel.plot(
                part[name], rows + offset, linestyle="", markersize=4, **style.ESTIMATORS[name]
            )
        panel.set_yticks(rows, [style.text(label) for label in part.index], fontsize="small")
        panel.set(xlabel=style.text(facet), ylim=(len(part) - 0.4, -0.6))
        panel.locator_params(axis="x", nbins=4)
        if len(part) == 1 and 0 < 1000 * part["lower"].iloc[0] < part["upper"].iloc[0] > 1:
            style.log_axis(panel)
        panel.grid(axis="x", alpha=0.25)
    style.legend(figure)
    return figure


def shrinkage(table: pd.DataFrame, probability: float) -> Any:
    """The table has estimate, lower and upper, by pooling (none, complete, partial) and group."""
    order = table.loc["none"].sort_values("estimate", kind="stable").index
    own, partial, pooled = (
        table.loc["none"].loc[order],
        table.loc["partial"].loc[order],
        table.loc["complete"].iloc[0],
    )
    figure, (panel,) = style.grid(1, float(np.clip(0.13 * len(order), 6.4, 12)), 3.8)
    places, size = np.arange(len(order)), 5 if len(order) <= 30 else 3
    panel.axhspan(pooled["lower"], pooled["upper"], color=style.PRIOR, alpha=0.15, linewidth=0)
    panel.axhline(
        pooled["estimate"], color=style.PRIOR, linestyle="--", linewidth=1, label="complete pooling"
    )
    for part, offset, label, look in (
        (own, -0.15, "no pooling", "mle"),
        (partial, 0.15, "partial pooling", "mean"),
    ):
        marks = style.ESTIMATORS[look] | {"label": label}
        panel.vlines(
            places + offset,
            part["lower"],
            part["upper"],
            color=marks["color"],
            linewidth=0.9,
            alpha=0.45 if look == "mle" else 1,
        )
        panel.plot(places + offset, part["estimate"], linestyle="", markersize=size, **marks)
    labels = [style.text(each, 20) for each in order] if len(order) <= 30 else []
    panel.set_xticks(places[: len(labels)], labels, rotation=90 * (sum(map(len, labels)) > 60))
    panel.set(
        xlabel="groups, in order of their own estimates",
        ylabel=f"theta, with {style.percent(probability)} intervals",
    )
    style.legend(figure)
    return figure
