"""A classifier's calibration, risk against rejection, and learning curve, for each estimate."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.data.labels import Label
from bayesmodels.decisions import scores
from bayesmodels.decisions.loss import Loss
from bayesmodels.models.classifier.evaluation import Predictions
from bayesmodels.plots import style


def calibration(tables: Mapping[str, pd.DataFrame], event: str) -> Any:
    figure, (panel,) = style.grid(1, 5.2, 4.4)
    panel.plot([0, 1], [0, 1], color=style.PRIOR, linestyle="--", linewidth=1, label="calibrated")
    for estimate, table in tables.items():
        look = style.ESTIMATORS[estimate]
        panel.plot(
            table["stated"], table["observed"], color=look["color"], linewidth=0.8, alpha=0.6
        )
        sizes = 12 + 160 * np.sqrt(table["count"] / table["count"].sum())
        panel.scatter(table["stated"], table["observed"], sizes, alpha=0.75, linewidths=0, **look)
    panel.set(xlabel=f"stated probability of {style.text(event)}", ylabel="observed frequency")
    panel.set_title("larger markers hold more rows", loc="right", fontsize="small")
    style.legend(figure)
    return figure


def rejection(tables: Mapping[str, pd.DataFrame]) -> Any:
    figure, (panel,) = style.grid(1, 6, 3.6)
    for estimate, table in tables.items():
        look = style.ESTIMATORS[estimate]
        for column, dashes in (("realised", "solid"), ("expected", "dotted")):
            label = f"{look['label']}, {column}"
            panel.plot(
                table["rejected"], table[column], color=look["color"], linestyle=dashes, label=label
            )
    panel.set(xlabel="share of rows rejected, riskiest first", ylabel="mean loss of the rows kept")
    panel.set(xlim=(0, 1), ylim=(min(0, panel.get_ylim()[0]), None))
    style.legend(figure, 3)
    return figure


def learning_curve(table: pd.DataFrame) -> Any:
    """From a table indexed by ``n`` and ``estimate``, with each score and its ``_se``."""
    figure, panels = style.grid(2, 3.8, 3.2)
    for panel, score in zip(panels, ("log_loss", "error"), strict=True):
        for estimate, part in table.groupby("estimate", sort=False):
            sizes, values = part.index.get_level_values("n"), part[score].replace(np.inf, np.nan)
            panel.errorbar(
                sizes,
                values,
                part[f"{score}_se"],
                markersize=4,
                capsize=2,
                **style.ESTIMATORS[estimate],
            )
        panel.set(xlabel="training rows", ylabel=f"held-out {score.replace('_', ' ')}")
        style.log_sizes(panel, table.index.unique("n"))
    if (table["log_loss"].dropna() > 0).all():
        panels[0].set_yscale("log")
    if not np.isfinite(table["log_loss"]).all():
        panels[0].set_title("gaps: no estimate, or an infinite loss", loc="right", fontsize="small")
    style.legend(figure)
    return figure


def calibration_of(found: Predictions, classes: Sequence[Label]) -> Any:
    return calibration(
        found.each(scores.calibration), str(classes[1]) if len(classes) == 2 else "a class"
    )


def rejection_of(found: Predictions, loss: Loss) -> Any:
    return rejection(found.each(scores.rejection, loss.among_classes()))
