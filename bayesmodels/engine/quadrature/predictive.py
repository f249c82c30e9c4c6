"""The posterior predictive density of new rows, on a grid that is refined for them."""

from contextlib import suppress
from functools import partial

import numpy as np

from bayesmodels.arrays import Array, chunks
from bayesmodels.data.rows import Rows
from bayesmodels.engine.quadrature.grid import Grid, errors
from bayesmodels.engine.quadrature.integral import Integral
from bayesmodels.engine.quadrature.panels import UnresolvedError

AT_ONCE, MAX_REFINEMENTS = 6, 8  # the rows that a grid is refined for, and how often
GROWTH = 200  # of the grid


@np.errstate(all="ignore")
def log_predictive(integral: Integral, rows: Rows, group: int) -> tuple[Array, Array]:
    """For each row, the log density; and whether its estimated error stayed too large."""
    values, unresolved = np.zeros(len(rows)), np.zeros(len(rows), bool)
    used = np.flatnonzero(rows.informative)
    cells = np.column_stack([np.nan_to_num(rows.values[used], nan=np.inf), rows.knowns[used]])
    _, first, inverse = np.unique(cells, axis=0, return_index=True, return_inverse=True)
    found, rough = _of_distinct_rows(integral, rows[used[first]], group)
    values[used], unresolved[used] = found[inverse], rough[inverse]
    return values, unresolved


def _of_distinct_rows(integral: Integral, rows: Rows, group: int) -> tuple[Array, Array]:
    grid, tolerance = integral.grid, integral.accuracy.of_sums
    with suppress(UnresolvedError):
        grid = integral.with_every_peak(grid)
    grid = grid.limited(GROWTH)
    values, rough = np.empty(len(rows)), np.ones(len(rows), bool)
    for attempt in range(MAX_REFINEMENTS + 1):
        left = np.flatnonzero(rough)
        for part in chunks(len(left), grid.logs.size):
            masses, values[left[part]] = _given_each(integral, rows[left[part]], group, grid)
            rough[left[part]] = ~errors(grid.axes, masses).within(tolerance)
        if not len(left := np.flatnonzero(rough)) or attempt == MAX_REFINEMENTS:
            break
        some = np.unique(left[np.linspace(0, len(left) - 1, AT_ONCE).astype(int)])
        try:
            grid = grid.refined(
                tolerance / 2 / len(some), partial(_mean, integral, rows[some], group)
            )
        except UnresolvedError:
            break
    return values, rough


def _given_each(integral: Integral, rows: Rows, group: int, grid: Grid) -> tuple[Array, Array]:
    """For each row, the masses of the posterior that also sees it, and its log density."""
    logs = integral.integrand.log_density_of(rows, group, grid.points()).T + grid.log_masses.ravel()
    logs = np.ascontiguousarray(np.fmax(logs, -np.inf))
    highest = np.maximum(logs.max(axis=1, keepdims=True), -np.finfo(float).max)
    masses = np.exp(logs - highest)
    totals = masses.sum(axis=1, keepdims=True)
    masses /= np.maximum(totals, 1)
    values = (highest + np.log(totals))[:, 0] - grid.log_integral
    return masses.reshape(-1, *grid.logs.shape), values


def _mean(integral: Integral, rows: Rows, group: int, grid: Grid) -> Array:
    return np.asarray(_given_each(integral, rows, group, grid)[0].mean(axis=0))
