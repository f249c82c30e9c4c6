"""The figure of partial pooling."""

from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.plots import style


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
