"""Stick breaking: each coordinate is the log odds of a category against all those after it.

Under a Dirichlet the coordinates are independent, which suits NUTS. And each face of the simplex
lies along one coordinate, so that a search can reach it.
"""

from typing import Any

import numpy as np
from scipy import special

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.core.targets import Coordinate
from bayesmodels.models.shared.truncated_prior import LOG_REACH


def stick_coordinate(sticks: Array) -> Coordinate:
    return Coordinate(sticks, reach=LOG_REACH)


def to_sticks(p: Array) -> Array:
    later = np.cumsum(p[..., ::-1], axis=-1)[..., -2::-1] if p.shape[-1] > 1 else p[..., :0]
    return np.log(p[..., :-1] / later)


def from_sticks(sticks: Array) -> Array:
    edge = np.zeros((*sticks.shape[:-1], 1))
    taken = np.concatenate([special.log_expit(sticks), edge], axis=-1)
    left = np.concatenate([edge, special.log_expit(-sticks).cumsum(axis=-1)], axis=-1)
    return np.maximum(np.exp(taken + left), np.finfo(float).tiny)


def stick_log_probabilities(sticks: Any) -> Any:
    """The graph of log(p). Its sum is also the log Jacobian of stick breaking."""
    pt, size = lazy.pt, sticks.type.shape[-1]
    taken, left = np.eye(size, size + 1), np.triu(np.ones((size, size + 1)), 1)
    return -pt.softplus(-sticks) @ taken - pt.softplus(sticks) @ left
