"""Intervals and point estimates, one row each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.plots import style

MAX_ROWS = 150


def forest(
    table: pd.DataFrame,
    facets: Sequence[str],
    probability: float,
    original: pd.DataFrame | None = None,
    thresholds: Mapping[str, Sequence[float]] | None = None,
) -> Any:
    """One panel for each facet.

    The table has the columns lower and upper, and any of mle, map and mean. ``original`` has such
    a row for each facet, which is drawn behind the others.
    """
    parts = list(table.groupby(np.array(facets), sort=False))
    longest = max(len(part) for _, part in parts)
    width = 3.2 + 0.07 * min(40, max(len(str(label)) for label in table.index))
    figure, axes = style.grid(len(parts), width, 0.9 + 0.3 * longest)
    for panel, (facet, part) in zip(axes, parts, strict=True):
        rows = np.arange(len(part))
        label = f"{style.percent(probability)} interval"
        panel.hlines(rows, part["lower"], part["upper"], color=style.POSTERIOR, label=label)
        for offset, name in ((0, "mean"), (-0.24, "mle"), (0.24, "map")):
            if name in part:
                look = style.ESTIMATORS[name]
                panel.plot(part[name], rows + offset, linestyle="", markersize=4, **look)
        if (
            original is not None
            and np.isfinite(ends := original.loc[facet, ["lower", "upper"]].to_numpy(float)).all()
        ):
            panel.axvspan(*ends, color=style.PRIOR, alpha=0.12, linewidth=0, label="original fit")
            panel.axvline(original.loc[facet, "mean"], color=style.PRIOR, linewidth=0.8)
        style.thresholds(panel, (thresholds or {}).get(facet, ()))
        panel.set_yticks(rows, [style.text(label) for label in part.index], fontsize="small")
        panel.set(xlabel=style.text(facet), ylim=(len(part) - 0.4, -0.6))
        panel.locator_params(axis="x", nbins=4)
        if len(part) == 1 and 0 < 1000 * part["lower"].iloc[0] < part["upper"].iloc[0] > 1:
            style.log_axis(panel)
        panel.grid(axis="x", alpha=0.25)
    style.legend(figure, 4 if original is None else 3)
    return figure
