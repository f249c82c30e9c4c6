"""Standard errors from the observed information, where EM found the MLE.

The score is the expected score of the complete data (Fisher's identity), so one E step gives it,
and its differences give the information.
"""

from collections.abc import Callable

import numpy as np

from bayesmodels.arrays import Array, chunks, divide
from bayesmodels.core.targets import MAX_FREE_PARAMETERS

STEP = 1e-4  # in standard errors of the complete data
NO_INFORMATION = 1e-7  # as a share of the complete data's
MAX_WORK = 1e11  # in the units of Augmentation.cost
LEAST_COUNT = 1e-3  # a probability with a lower expected count is as good as 0


def is_affordable(dimension: int, cost: float) -> bool:
    """``cost`` is that of one E step."""
    return dimension <= MAX_FREE_PARAMETERS and 2 * dimension * cost <= MAX_WORK


def observed_errors(
    score: Callable[[Array], Array], mle: Array, directions: Array, cost: float
) -> Array:
    """Each element's standard error; NaN if it never moves, or the data do not determine it.

    Parameters
    ----------
    score : the log likelihood's gradient at each of some points, as (points, elements)
    mle : (elements,)
    directions : (free parameters, elements), each about one standard error of the complete data
    cost : of the score at one point
    """
    information = np.empty((len(directions),) * 2)
    for part in chunks(len(directions), int(cost), 10_000_000):
        steps = STEP * directions[part]
        information[part] = (score(mle - steps) - score(mle + steps)) @ directions.T / (2 * STEP)
    values, vectors = np.linalg.eigh((information + information.T) / 2)
    loadings, known = (vectors.T @ directions) ** 2, values > NO_INFORMATION
    determined = loadings[~known].sum(axis=0) < 1e-6 * loadings.sum(axis=0)
    return np.where(determined, np.sqrt((1 / values[known]) @ loadings[known]), np.nan)


def simplex_directions(p: Array, counts: Array, lengths: Array) -> Array:
    """For probabilities in runs of ``lengths`` that each sum to 1. Those at 0 stay there."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    largest = np.lexsort((counts, run))[np.cumsum(lengths) - 1][run]
    moving = np.flatnonzero((counts > LEAST_COUNT) & (largest != np.arange(len(p))))
    directions, each = np.zeros((len(moving), len(p))), np.arange(len(moving))
    directions[each, moving] = divide(p, np.sqrt(counts))[moving]
    directions[each, largest[moving]] = -directions[each, moving]
    return directions
