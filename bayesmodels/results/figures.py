"""Gathers from a fit's parts the curves that its figure shows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, element_of
from bayesmodels.core.parameters import Support
from bayesmodels.core.protocols import Curves
from bayesmodels.engine.solution import Solution
from bayesmodels.errors import LimitError
from bayesmodels.plots.forest import MAX_ROWS, forest
from bayesmodels.results.posterior_plot import MAX_PANELS, Panel, panels
from bayesmodels.results.selection import Element, elements
from bayesmodels.results.table import Interval, as_table, summarise


def plot(solutions: Sequence[Solution], names: Any, interval: Interval) -> Any:
    found = elements(solutions, names)
    if names is None:  # a symmetric matrix shows each entry once
        found = [
            each
            for each in found
            if each.parameter.support != Support.COVARIANCE or each.index[-2] >= each.index[-1]
        ]
        if len(found) > MAX_ROWS:
            found = [each for each in found if each.key == found[0].key][:MAX_ROWS]
    if len(found) > MAX_ROWS:
        raise LimitError(
            f"A figure holds {MAX_ROWS} elements at most, and var_names gives {len(found):,}. "
            f"Name fewer, such as {[each.label for each in found[:2]]}."
        )
    table = as_table(summarise(solutions, interval, check_exact=False), "parameter")
    table = table.loc[[each.label for each in found]]
    table = table.rename(columns=dict(zip(interval.names, ("lower", "upper"), strict=True)))
    if len(found) > MAX_PANELS:
        facets = [each.parameter.name for each in found]
        return forest(table, facets, interval.probability)
    rows = (row for _, row in table.iterrows())
    return panels(
        [_panel(each, row) for each, row in zip(found, rows, strict=True)], interval.probability
    )


def _curves(element: Element, grid: Array) -> tuple[Array | None, Array | None]:
    """The log prior and the log likelihood, where the problem can draw them."""
    problem, place = element.solution.problem, (element.key, element.index, grid)
    if not isinstance(problem, Curves):
        return None, None
    return problem.prior_curve(*place), problem.likelihood_curve(*place)


def _panel(element: Element, row: Any) -> Panel:
    solution, name, index, grid = element.solution, element.key, element.index, _grid(element, row)
    with np.errstate(all="ignore"):
        prior, likelihood = _curves(element, grid)
        posterior = posterior_curve(element, grid)
        if prior is not None and not np.isnan(prior).all():
            prior = np.exp(prior)
        elif solution.options.draws and name in (draws := solution.prior_draws):
            prior = smooth(element_of(draws[name], index), grid)
        else:
            prior = None
        if likelihood is not None:
            likelihood = np.exp(likelihood - np.nanmax(likelihood))
    proper = name in solution.prior_draws
    return Panel(element.label, grid, prior, likelihood, posterior, row, proper)


def posterior_curve(element: Element, grid: Array) -> Array | None:
    """The density on a grid: in closed form, as prior times likelihood, or from the draws."""
    solution, shape = element.solution, element.parameter.shape
    if (marginal := solution.posterior.marginals.get(element.key)) is not None:
        density = marginal.log_density(grid.reshape(-1, *[1] * len(shape)))
        if density is not None:
            own = element_of(np.broadcast_to(density, (len(grid), *shape)), element.index)
            if not np.isnan(own).all():
                return np.exp(own)
    if not solution.options.draws:
        return None
    if len(solution.problem.estimated) == 1 and solution.problem.independent_cells == shape:
        prior, likelihood = _curves(element, grid)
        if prior is not None and likelihood is not None:
            product = np.exp(prior + likelihood - np.max(prior + likelihood))
            shown = np.mean((element.draws >= grid[0]) & (element.draws <= grid[-1]))
            return product * shown / np.trapezoid(product, grid)
    return smooth(element.draws, grid)


def smooth(draws: Array, grid: Array) -> Array | None:
    """ArviZ's kernel density. Far tails are left out, as they would swamp its bandwidth."""
    low, high = np.quantile(draws, [0.1, 0.9])
    near = draws[(draws >= low - 4 * (high - low)) & (draws <= high + 4 * (high - low))]
    if not high > low:
        return None
    points, density, _ = lazy.array_stats.kde((near - low) / (high - low), bw="silverman")
    density = density * len(near) / len(draws) / (high - low)
    return np.interp((grid - low) / (high - low), points, density, left=0, right=0)


def _grid(element: Element, row: Any) -> Array:
    """Wide enough for the posterior and the likelihood, and fine enough for each of them."""
    spans = [
        (row["lower"], row["upper"]),
        (row["mle"] - 2 * row["mle_se"], row["mle"] + 2 * row["mle_se"]),
    ]
    spans = [
        (a - 0.45 * (b - a), b + 0.45 * (b - a)) for a, b in spans if np.isfinite(b - a) and b > a
    ]
    marks = [row[name] for name in ("mle", "map", "mean") if np.isfinite(row[name])]
    if not spans:
        low, high = min(marks, default=0.5), max(marks, default=0.5)
        spans = [(low - (abs(low) or 1), high + (abs(high) or 1))]
    ends = [*np.ravel(spans), *marks]
    margin = 0.03 * np.ptp(ends)
    spans.append((min(ends) - margin, max(ends) + margin))
    lowest, highest = element.bounds
    grids = [np.linspace(max(a, lowest), min(b, highest), 400) for a, b in spans]
    grid = np.unique(np.concatenate(grids))
    if (posterior := element.solution.posterior).is_exact and element.key in posterior.marginals:
        levels = np.linspace(0.025, 0.975, 39).reshape(-1, *[1] * len(element.index))
        quantiles = element_of(posterior.marginals[element.key].quantile(levels), element.index)
        grid = np.union1d(grid, quantiles[np.isfinite(quantiles)])  # so that no spike falls between
    inset = 1e-4 * np.ptp(grid)
    return np.unique(np.clip(grid, lowest + inset, highest - inset))
