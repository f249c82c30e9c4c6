"""Running an optimiser uphill, in coordinates that the curvature standardises."""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from bayesmodels.arrays import Array
from bayesmodels.engine.box import Box, Function
from bayesmodels.engine.curvature import FLAT_REMEASURED, curvature

MAX_KINKS_CROSSED = 20

type Optimiser = Callable[[Function, optimize.Bounds], Array]  # it starts from zero


def rough_optimiser(function: Function, bounds: optimize.Bounds) -> Array:
    """SciPy's L-BFGS-B. It scouts among starts and places the sampler, and verifies nothing."""

    def loss(free: Array) -> tuple[float, Array]:
        value, gradient = function(free)
        return -value, -gradient

    options = {"maxiter": 1000, "ftol": 1e-13, "gtol": 1e-7}
    start = np.zeros(len(bounds.lb))
    return optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x


@np.errstate(all="ignore")
def climb(
    function: Function, start: Array, box: Box, optimiser: Optimiser, decorrelate: bool = False
) -> Array:
    """Where an optimiser ends. It sees one smooth piece of the density at a time."""
    position = np.clip(start, *box.limits)
    if not np.isfinite(function(position)[0]):
        return position
    for _ in range(MAX_KINKS_CROSSED):
        position = _within_piece(function, position, box, optimiser, decorrelate)
        if (across := box.across_kinks(function, position)) is None:
            break
        position = across
    return position


def _within_piece(
    function: Function, start: Array, box: Box, optimiser: Optimiser, decorrelate: bool
) -> Array:
    lower, upper = box.smooth_piece(start)
    start = np.clip(start, lower, upper)
    matrix, scale = curvature(function, start, box, np.ones(len(start)))
    # A coordinate's reach is no bound for the optimiser: beyond it the density is merely level.
    low = np.where(lower > -box.reach, (lower - start) / scale, -np.inf)
    high = np.where(upper < box.reach, (upper - start) / scale, np.inf)
    rotated = np.isinf(low) & np.isinf(high) & np.diagonal(matrix).astype(bool) & decorrelate
    values, vectors = np.linalg.eigh((matrix * scale * scale[:, None])[np.ix_(rotated, rotated)])
    whitener = vectors * np.maximum(abs(values), FLAT_REMEASURED) ** -0.5
    base = function(start)[0]

    def position_of(free: Array) -> Array:
        step = np.array(free, float)
        step[rotated] = whitener @ step[rotated]
        return start + scale * step

    def standardised(free: Array) -> tuple[float, Array]:
        """Less its value at the start, and always finite."""
        position = position_of(free)
        value, gradient = function(np.clip(position, lower, upper))
        gradient = np.where(abs(position) > box.reach, 0, gradient * scale)
        gradient[rotated] = gradient[rotated] @ whitener
        return max(value - base, -1e100) if np.isfinite(value) else -1e100, gradient

    free = optimiser(standardised, optimize.Bounds(low, high))
    found = np.select([free <= low, free >= high], [lower, upper], position_of(free))
    found = np.clip(found, lower, upper)
    return found if function(found)[0] >= base else start
