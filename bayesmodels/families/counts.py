"""Log probabilities of counts, for dense and sparse rows alike."""

from typing import Any

import numpy as np
from scipy import sparse

from bayesmodels.arrays import Array


def zero_missing(values: Any) -> Any:
    return values if sparse.issparse(values) else np.nan_to_num(values)


def project(counts: Any, weights: Array) -> Array:
    """Counts (rows, columns) times weights (draws, groups, columns): (draws, rows, groups)."""
    draws, groups, columns = weights.shape
    product = counts @ np.ascontiguousarray(weights.reshape(draws * groups, columns).T)
    return np.moveaxis(product.reshape(-1, draws, groups), 1, 0)


def count_log_probability(counts: Any, probabilities: Array) -> Array:
    """Each row's sum of count x log(probability), in which 0 x log(0) is 0."""
    impossible = probabilities == 0
    if not impossible.any():
        return project(counts, np.log(probabilities))
    total = project(counts, np.log(np.where(impossible, 1, probabilities)))
    return np.where(project(counts, impossible.astype(float)) > 0, -np.inf, total)
