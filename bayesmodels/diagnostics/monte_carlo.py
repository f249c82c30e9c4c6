"""The Monte Carlo error of what is estimated from draws, allowing for their autocorrelation."""

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.console import quiet

# An event that n independent draws all miss has a probability below 3 / n, with 95% confidence.
# Two standard errors of this many effective draws reach that bound.
LEAST_ERROR_IN_DRAWS = 1.5


def error_of_mean(draws: Array, chains: int) -> Array:
    """ArviZ's ``mcse`` of each element's mean. The draws run along the first axis, by chain."""
    error, spread = np.zeros(draws.shape[1:]), np.ptp(draws, axis=0)
    if (varies := spread != 0).any():
        with quiet():
            error[varies] = spread[varies] * lazy.array_stats.mcse(_unitless(draws, varies, chains))
    return error


def error_of_ratio(top: Array, bottom: Array, chains: int) -> Array:
    """That of the mean of ``top`` over the mean of ``bottom``, by the delta method."""
    ratio = top.mean(axis=0) / bottom.mean(axis=0)
    return error_of_mean((top - ratio * bottom) / bottom.mean(axis=0), chains)


def share_in_range(
    draws: Array, chains: int, above: float | None, below: float | None
) -> tuple[Array, Array]:
    """Each element's probability of lying in a range, and the standard error of that."""
    inside = np.ones(draws.shape, bool)
    if above is not None:
        inside &= draws > above
    if below is not None:
        inside &= draws < below
    return share(inside.astype(float), draws, chains)


def share(events: Array, draws: Array, chains: int) -> tuple[Array, Array]:
    """The probability of an event, from whether it holds in each draw; and its standard error.

    Draws cannot show an event to be impossible or certain. So one that none or all of them show is
    put half a draw from 0 or 1. A few occurrences say little about their own autocorrelation, so
    the error is at least ``LEAST_ERROR_IN_DRAWS`` over the bulk ESS of the quantity in ``draws``.
    """
    size = len(draws)
    effective = np.full(draws.shape[1:], float(size))
    if (varies := np.ptp(draws, axis=0) != 0).any():
        with quiet():
            effective[varies] = np.fmin(
                size, lazy.array_stats.ess(_unitless(draws, varies, chains))
            )
    error = np.maximum(error_of_mean(events, chains), LEAST_ERROR_IN_DRAWS / effective)
    return np.clip(events.mean(axis=0), 0.5 / size, 1 - 0.5 / size), np.minimum(error, 0.5)


def _unitless(draws: Array, chosen: Array, chains: int) -> Array:
    """As (elements, chains, draws), each of range 1: ArviZ takes one below 1e-15 for a constant."""
    values = draws[:, chosen].T
    values = (values - values[:, :1]) / np.ptp(values, axis=1, keepdims=True)
    return values.reshape(len(values), chains, -1)
