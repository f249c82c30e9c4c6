"""Gathers from a fit's parts the curves that its figure shows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, element_of
from bayesmodels.core.parameters import Role, Support
from bayesmodels.core.protocols import Predictors
from bayesmodels.errors import LimitError
from bayesmodels.plots.forest import MAX_ROWS, forest
from bayesmodels.results.posterior_plot import MAX_PANELS, Panel, panels
from bayesmodels.results.quantities import Element, Quantity
from bayesmodels.results.selection import elements
from bayesmodels.results.table import Interval, quick_table


def plot(quantities: Sequence[Quantity], names: Any, interval: Interval) -> Any:
    found = elements(quantities, names)
    if names is None:
        found = by_default(found)
        if len(found) > MAX_ROWS:
            derived = [each for each in found if not each.index][: MAX_ROWS // 2]
            is_regression = isinstance(found[0].quantity.solutions[0].problem, Predictors)
            own = [e for e in found if e.index and (is_regression or e.key == found[0].key)]
            found = own[: MAX_ROWS - len(derived)] + derived
    if len(found) > MAX_ROWS:
        raise LimitError(
            f"A figure holds {MAX_ROWS} elements at most, and var_names gives {len(found):,}. "
            f"Name fewer, such as {[each.label for each in found[:2]]}."
        )
    table = quick_table((each.quantity for each in found), interval)
    table = table.loc[[each.label for each in found]]
    table = table.rename(columns=dict(zip(interval.names, ("lower", "upper"), strict=True)))
    if len(found) > MAX_PANELS:
        facets = [each.parameter.name for each in found]
        return forest(table, facets, interval.probability)
    rows = (row for _, row in table.iterrows())
    return panels(
        [_panel(each, row) for each, row in zip(found, rows, strict=True)], interval.probability
    )


def by_default(found: Sequence[Element[Quantity]]) -> list[Element[Quantity]]:
    """A symmetric matrix shows each entry once, and nothing shows that has one value or none.

    A model with predictors has its coefficients before its scales, and its latent effects last,
    unless they would crowd the rest out.
    """
    found = [each for each in found if _is_worth_a_panel(each)] or list(found)
    if not isinstance(found[0].quantity.solutions[0].problem, Predictors):
        return found
    if len(found) > MAX_PANELS:
        found = [each for each in found if not each.is_latent] or found
    return sorted(found, key=lambda e: (e.is_latent, e.parameter.support != Support.REAL))


def main_elements(quantities: Sequence[Quantity]) -> list[Element[Quantity]]:
    """What the model is about, which latent effects are not."""
    found = by_default(elements(quantities))
    return [each for each in found if not each.is_latent] or found


def _is_worth_a_panel(element: Element[Quantity]) -> bool:
    parameter, quantity, index = element.parameter, element.quantity, element.index
    if parameter.support == Support.COVARIANCE:
        return index[-2] >= index[-1]
    if quantity.marginal is None:
        return any(np.isfinite(element.pick(quantity.point(e).values)) for e in ("mle", "map"))
    if parameter.role != Role.DERIVED or not index or not quantity.can_draw:
        return True
    is_upper = len(index) == 2 and index[0] < index[1] < parameter.shape[0]
    is_repeat = is_upper and np.allclose(
        element.draws, element_of(quantity.draws, index[::-1]), 1e-12, 0
    )
    return bool(np.ptp(element.draws) > 0 and not is_repeat)


def _panel(element: Element[Any], row: Any) -> Panel:
    quantity, grid = element.quantity, _grid(element, row)
    if quantity.marginal is not None and (masses := quantity.marginal.masses()):
        grid = np.array([min(masses), max(masses)]) + np.array([-0.5, 0.5])
        return Panel(element.label, grid, None, None, None, row, masses=masses)
    drawn = quantity.prior_draws
    with np.errstate(all="ignore"):
        prior, likelihood = quantity.curves(element.index, grid)
        posterior = posterior_curve(element, grid)
        if prior is not None and not np.isnan(prior).all():
            prior = np.exp(prior)
        elif quantity.options.draws and drawn is not None:
            prior = smooth(element_of(drawn, element.index), grid)
        else:
            prior = None
        if likelihood is not None:
            likelihood = np.exp(likelihood - np.nanmax(likelihood))
    return Panel(element.label, grid, prior, likelihood, posterior, row, drawn is not None)


def posterior_curve(element: Element[Any], grid: Array) -> Array | None:
    """The density on a grid: in closed form, as prior times likelihood, or from the draws."""
    quantity, shape = element.quantity, element.parameter.shape
    if (marginal := quantity.marginal) is None:
        return None
    if (density := marginal.log_density(grid.reshape(-1, *[1] * len(shape)))) is not None:
        own = element_of(np.broadcast_to(density, (len(grid), *shape)), element.index)
        if not np.isnan(own).all():
            return np.exp(own)
    if not quantity.options.draws:
        return None
    if quantity.is_product_of_curves:
        prior, likelihood = quantity.curves(element.index, grid)
        if prior is not None and likelihood is not None:
            product = np.exp(prior + likelihood - np.max(prior + likelihood))
            shown = np.mean((element.draws >= grid[0]) & (element.draws <= grid[-1]))
            return product * shown / np.trapezoid(product, grid)
    return smooth(element.draws, grid)


def smooth(draws: Array, grid: Array) -> Array | None:
    """ArviZ's kernel density. Far tails are left out, as they would swamp its bandwidth."""
    if not np.isfinite(draws).mean() > 0.99:  # an expression may be undefined under the prior
        return None
    low, high = np.quantile(draws[np.isfinite(draws)], [0.1, 0.9])
    near = draws[(draws >= low - 4 * (high - low)) & (draws <= high + 4 * (high - low))]
    if not high > low:
        return None
    points, density, _ = lazy.array_stats.kde((near - low) / (high - low), bw="silverman")
    density = density * len(near) / len(draws) / (high - low)
    return np.interp((grid - low) / (high - low), points, density, left=0, right=0)


def _grid(element: Element[Any], row: Any) -> Array:
    """Wide enough for the posterior and the likelihood, and fine enough for each of them."""
    spans = [
        (row["lower"], row["upper"]),
        (row["mle"] - 2 * row["mle_se"], row["mle"] + 2 * row["mle_se"]),
    ]
    marks = [row[name] for name in ("mle", "map", "mean") if np.isfinite(row[name])]
    more = np.empty(0)
    if element.quantity.is_exact and (marginal := element.quantity.marginal) is not None:
        levels = np.linspace(0.025, 0.975, 39).reshape(-1, *[1] * len(element.index))
        quantiles = element_of(marginal.quantile(levels), element.index)
        more = quantiles[np.isfinite(quantiles)]  # so that no spike falls between
    return grid_over(spans, marks, element.bounds, more)


def grid_over(
    intervals: Iterable[Any], marks: Sequence[float], bounds: tuple[float, float], more: Any = ()
) -> Array:
    """Points over all the intervals and marks, close within each interval, and inside bounds."""
    spans = [(a - 0.45 * (b - a), b + 0.45 * (b - a)) for a, b in intervals if 0 < b - a < np.inf]
    if not spans:
        low, high = min(marks, default=0.5), max(marks, default=0.5)
        spans = [(low - (abs(low) or 1), high + (abs(high) or 1))]
    ends = [*np.ravel(spans), *marks]
    margin = 0.03 * np.ptp(ends)
    spans = np.clip([*spans, (min(ends) - margin, max(ends) + margin)], *bounds).tolist()
    inset = 1e-4 * min((b - a for a, b in spans if b > a), default=0)
    grid = np.concatenate([more, *(np.linspace(a, b, 250) for a, b in spans)])
    return np.unique(np.clip(grid, bounds[0] + inset, bounds[1] - inset))
