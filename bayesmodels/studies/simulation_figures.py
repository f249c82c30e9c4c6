"""The estimators' properties as the sample grows, and the ranks of a calibration."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import stats

from bayesmodels import lazy
from bayesmodels.arrays import Array, divide
from bayesmodels.console import quiet
from bayesmodels.plots import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def properties(
    table: pd.DataFrame, standard: Mapping[int, Array], label: str, probability: float
) -> "Figure":
    """One element's consistency, bias, efficiency, normality and coverage.

    ``standard`` holds the MLE's errors in units of the Cramér-Rao sd, by sample size.
    """
    figure, (consistent, unbiased, efficient, normal, coverage) = style.grid(5, 3.6, 2.9)
    for estimator, part in table.groupby("estimator", sort=False):
        sizes = part.index.get_level_values("n")
        look = style.ESTIMATORS[str(estimator)]
        look = look | {"markersize": 8 if estimator == "mle" else 4}  # the MAP may lie on it
        ratios = (divide(part[name], part["cramer_rao"]) for name in ("variance", "variance_se"))
        pairs = ((part["mse"], part["mse_se"]), (part["bias"], part["bias_se"]), tuple(ratios))
        for panel, (value, error) in zip((consistent, unbiased, efficient), pairs, strict=True):
            panel.errorbar(sizes, value, 2 * error, capsize=2, linewidth=1, **look)
        if estimator != "map":
            coverage.errorbar(
                sizes,
                part["coverage"],
                2 * part["coverage_se"],
                capsize=2,
                **look | {"label": None},
            )
    guide = {"color": style.PRIOR, "linestyle": "--", "linewidth": 1}
    consistent.plot(sizes, part["cramer_rao"], label="Cramér-Rao bound, or ideal", **guide)
    if (table["mse"] > 0).any():
        consistent.set_yscale("log")
    for panel, level in ((unbiased, 0), (efficient, 1), (coverage, probability)):
        panel.axhline(level, **guide)
    titles = {
        consistent: ("Consistent", "mean squared error"),
        unbiased: ("Asymptotically unbiased", "bias"),
        efficient: ("Efficient", "variance / Cramér-Rao bound"),
        coverage: (
            "Wald (MLE) and credible intervals",
            f"coverage of {style.percent(probability)} intervals",
        ),
    }
    for panel, (title, quantity) in titles.items():
        panel.set(title=title, xlabel="n", ylabel=quantity)
        style.log_sizes(panel, sizes)
    for size, colour in {min(standard): "#E69F00", max(standard): style.MLE}.items():
        errors = np.sort(standard[size][~np.isnan(standard[size])])
        normal.plot(
            stats.norm.ppf((np.arange(len(errors)) + 0.5) / len(errors)),
            errors,
            color=colour,
            label=f"n = {size:,}",
        )
    normal.plot([-3, 3], [-3, 3], **guide)
    normal.set(
        title="Asymptotically normal",
        xlabel="normal quantile",
        ylabel="standardised MLE",
        xlim=(-3, 3),
        ylim=(-4.5, 4.5),
    )
    normal.legend(frameon=False, fontsize="small")
    handles, names = consistent.get_legend_handles_labels()
    undefined = int(table["undefined"].max())
    note = f"\nUp to {undefined:,} replicates had no estimate." if undefined else ""
    figure.legend(
        handles,
        names,
        loc="center",
        bbox_to_anchor=(0.84, 0.27),
        frameon=False,
        title=f"Bars: ±2 Monte Carlo errors{note}",
    )
    figure.suptitle(style.text(label))
    return figure


def rank_uniformity(ranks: Mapping[str, Array]) -> "Figure":
    """ArviZ's plot of each quantity's ranks, as their distribution less the uniform one."""
    variables = {
        style.text(label).replace("/", "\N{DIVISION SLASH}"): values[None]
        for label, values in ranks.items()
    }
    columns = min(len(ranks), 3)
    size = (3.8 * columns, 3 * -(-len(ranks) // columns))
    with quiet():
        collection = lazy.az.plot_ecdf_pit(
            lazy.az.from_dict({"prior_sbc": variables}),
            backend="matplotlib",
            col_wrap=columns,
            figure_kwargs={"figsize": size, "layout": "constrained"},
        )
    return collection.viz["figure"].item()
