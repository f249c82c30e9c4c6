"""Whether draws have tails too heavy for a mean."""

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.console import quiet

HEAVY_TAIL = 0.7  # a Pareto k above this leaves a mean meaningless
FEWEST_DRAWS = 1_000


def tail_order(draws: Array) -> Array:
    """For each element of (chains, draws, ...): 1 if it has no mean, and otherwise infinite.

    Draws cannot show that a mean exists, but a Pareto fit to their tails can rule it out.
    """
    orders = np.full(draws.shape[2:], np.inf)
    if np.prod(draws.shape[:2]) >= FEWEST_DRAWS:
        for index in np.ndindex(orders.shape):
            if HEAVY_TAIL < _pareto_k(draws[:, :, *index]) < np.inf:
                orders[index] = 1
    return orders


def pareto_k_of_weights(weights: Array) -> float:
    """The shape of importance weights' upper tail. Below 0.5, they have a variance."""
    if np.ptp(weights) <= 1e-9 * weights.max():  # they differ by rounding alone
        return 0.0
    return _pareto_k(weights[None], "right")


def _pareto_k(draws: Array, tail: str = "both") -> float:
    try:
        with quiet():
            scaled = draws / max(np.ptp(draws), 1e-300)
            return float(lazy.array_stats.pareto_khat(scaled, r_eff=1, tail=tail))
    except ValueError:  # a tail of equal values
        return 0.0
