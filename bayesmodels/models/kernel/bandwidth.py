"""A normal kernel's width by leave-one-out likelihood."""

import numpy as np
from scipy import optimize, spatial

from bayesmodels.arrays import Array

MOST_PAIRS, FEWEST_ROWS = 4_000_000, 200
DECIMALS = 10  # of a standard deviation. Rows that are closer differ by rounding, and are copies


def leave_one_out_factor(white: Array, weights: Array) -> float:
    """The kernel's sd, for rows whose covariance is the identity.

    A row's copies leave with it, or ties would drive the width to 0. A row's log density has two
    parts. That of its nearest neighbour has no bound, so a few isolated rows may decide the sum,
    and every row counts in it. The rest is bounded, and may be averaged over a sample.
    """
    points, index = np.unique(white.round(DECIMALS), axis=0, return_inverse=True)
    weights, size = np.bincount(index.ravel(), weights), white.shape[1]
    nearest = spatial.KDTree(points).query(points, k=[2])[0][:, 0] ** 2
    mean_nearest = np.average(nearest, weights=weights)
    chosen, shares = _sample(nearest, weights)
    distances = spatial.distance.cdist(points[chosen], points, "sqeuclidean")
    distances[np.arange(len(chosen)), chosen] = np.inf
    distances -= distances.min(axis=1, keepdims=True)

    def loss(log_factor: float) -> float:
        precision = np.exp(-2 * log_factor) / 2
        rest = np.average(np.log(np.exp(-precision * distances) @ weights), weights=shares)
        return float(size * log_factor + precision * mean_nearest - rest)

    # At a maximum, the variance is a mean of squared distances, divided by the number of columns.
    low, high = np.log(np.array([mean_nearest, np.sum(np.ptp(points, axis=0) ** 2)]) / size) / 2
    grid = np.arange(low, high + 0.5, 0.5)
    best = grid[np.argmin([loss(each) for each in grid])]
    bounds = best - 0.5, best + 0.5
    return float(np.exp(optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-7}).x))


def _sample(isolation: Array, weights: Array) -> tuple[Array, Array]:
    """Rows and their shares, spread evenly from the most crowded to the most isolated."""
    if (count := max(MOST_PAIRS // len(weights), FEWEST_ROWS)) >= len(weights):
        return np.arange(len(weights)), weights
    order = np.argsort(isolation, kind="stable")
    places = (np.arange(count) + 0.5) / count * weights.sum()
    return np.unique(order[np.searchsorted(weights[order].cumsum(), places)], return_counts=True)
