"""The figures that only a report has."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.diagnostics.report import Replication
from bayesmodels.plots import style
from bayesmodels.plots.forest import forest
from bayesmodels.results.figures import grid_over, posterior_curve
from bayesmodels.results.posterior_plot import shown_height
from bayesmodels.results.quantities import Element
from bayesmodels.results.table import Interval

MOST_NAMED = 10  # past this many priors, only the first has its own colour
DASHES = ("solid", "dashed", "dashdot", "dotted")  # so that equal posteriors all show


def overlay(
    elements: Mapping[str, Mapping[str, Element[Any]]],
    numbers: Mapping[str, pd.DataFrame],
    interval: Interval,
    thresholds: Mapping[str, Sequence[float]],
) -> Any:
    """A panel for each title, with the posterior density under each prior."""
    figure, panels = style.grid(len(elements), 6.4 if len(elements) == 1 else 3.6, 2.6)
    priors = list(dict.fromkeys(name for own in elements.values() for name in own))
    for panel, (title, own) in zip(panels, elements.items(), strict=True):
        ends = numbers[title][list(interval.names)].to_numpy(float)
        grid, tops = grid_over(ends, thresholds[title], next(iter(own.values())).bounds), []
        for name, element in own.items():
            at = priors.index(name)
            look = {
                "color": style.colour(at),
                "linestyle": DASHES[at % 4],
                "label": style.text(name),
            }
            if at and len(priors) > MOST_NAMED:
                look = {"color": style.PRIOR, "alpha": 0.4, "label": "the other priors"}
            marginal = element.quantity.marginal
            if marginal is not None and (masses := marginal.masses()):
                panel.plot([*masses], [*masses.values()], **look | {"marker": "o", "linestyle": ""})
                continue
            with np.errstate(all="ignore"):
                curve = posterior_curve(element, grid)
            if curve is not None and np.isfinite(curve).any():
                panel.plot(grid, curve, **look)
                tops.append(shown_height(curve, grid))
        style.thresholds(panel, thresholds[title])
        panel.set(xlabel=style.text(title), ylim=(0, 1.08 * max(tops, default=1)))
        panel.locator_params(nbins=4)
        if panel.get_subplotspec().is_first_col():
            panel.set_ylabel("posterior density")
    style.legend(figure, 4)
    return figure


def intervals(table: pd.DataFrame, interval: Interval) -> Any:
    """From rows by prior and label: a panel for each of the first few labels."""
    labels = table.index.get_level_values(1)
    table = table[labels.isin(labels.unique()[:6])]
    rows = table.droplevel(1).rename(
        columns=dict(zip(interval.names, ("lower", "upper"), strict=True))
    )
    facets = table.index.get_level_values(1).map(str).tolist()
    return forest(rows.filter(["mean", "lower", "upper"]), facets, interval.probability)


def risks(table: pd.DataFrame) -> Any:
    """Each action's expected loss, from a row for each prior and a column for each action."""
    figure, (panel,) = style.grid(1, 6.4, 0.9 + 0.3 * len(table))
    rows = np.arange(len(table))
    for at, (action, losses) in enumerate(table.items()):
        marker = style.MARKERS[at % len(style.MARKERS)]
        panel.plot(losses, rows, marker, color=style.colour(at), label=style.text(action))
    panel.set_yticks(rows, [style.text(name) for name in table.index])
    panel.set(xlabel="expected loss (lower is better)", ylim=(len(table) - 0.4, -0.6))
    panel.grid(axis="x", alpha=0.25)
    style.legend(figure)
    return figure


def replication(hardest: Replication) -> Any:
    figure, (panel,) = style.grid(1, 6.4, 2.6)
    finite = hardest.replicated[np.isfinite(hardest.replicated)]
    low, high = np.quantile(finite, [0.005, 0.995])
    shown = finite[(finite >= low) & (finite <= high)]
    # A statistic of counts has few values, which rounding errors must not split.
    _, first, counts = np.unique(
        np.round((shown - low) / np.ptp(finite), 9), return_index=True, return_counts=True
    )
    look = {"color": style.POSTERIOR, "alpha": 0.4, "label": "in simulated data"}
    if len(first) <= 40:
        width = np.diff(shown[first]).min(initial=np.ptp(finite) / 2)
        panel.bar(shown[first], counts, 0.8 * width, **look)
    else:
        panel.hist(shown, 40, **look)
    panel.axvline(hardest.observed, color=style.MLE, linewidth=2, label="observed")
    panel.set(xlabel=style.text(hardest.name), ylabel="simulated data sets")
    panel.locator_params(nbins=6)
    style.legend(figure)
    return figure


def trace(title: str, element: Element[Any]) -> Any:
    figure, (panel,) = style.grid(1, 6.4, 2.6)
    for at, chain in enumerate(element.draws.reshape(element.quantity.options.chains, -1)):
        panel.plot(chain, color=style.colour(at), linewidth=0.5, alpha=0.7, rasterized=True)
    panel.set(xlabel="draw, in each chain", ylabel=style.text(title))
    return figure
