"""Class moments in closed form, however many cells are missing. EM would cost too much in folds."""

import numpy as np

from bayesmodels.arrays import Array, divide, has_missing
from bayesmodels.data.rows import Rows
from bayesmodels.models.classifier.stacking import with_prior_on_means
from bayesmodels.models.gaussian.moments import Moments, column_moments, matrix_moments

RIDGE = 10.0  # the rows' worth of belief that standardised columns are independent


def filled_moments(rows: Rows, classes: int) -> Moments:
    """The moments of standardised rows, as if they were complete.

    Means come from the cells that were seen. Each product with a missing cell is filled in with
    the covariance of all the classes, which is damped where two columns are seldom seen together.
    A column that is seldom seen has an uncertain mean, so it gets more variance.
    """
    if not has_missing(rows.values):
        return matrix_moments(rows, classes)
    columns, count = column_moments(rows, classes), rows.sizes(classes)
    size = rows.values.shape[1]
    scatter, pairs = np.zeros((2, classes, size, size))
    for group, members in rows.by_group():
        root = np.sqrt(rows.weights[members, None])
        residuals = (rows.values[members] - columns.mean[group]) * root
        seen, residuals = ~np.isnan(residuals) * root, np.nan_to_num(residuals)
        scatter[group], pairs[group] = residuals.T @ residuals, seen.T @ seen
    seen = columns.count.sum(axis=0)
    pooled = divide(scatter.sum(axis=0), np.sqrt(np.outer(seen, seen)), 0)
    scatter += (count[..., None] - pairs) * pooled
    doubt = RIDGE * (1 / (seen + 1) - 1 / (count.sum() + 1))
    scatter += (count * doubt)[..., None] * np.eye(size)
    return Moments(count, columns.mean, _without_negative_variances(scatter))


def mean_and_scatter(moments: Moments, kappa: float) -> tuple[Array, Array]:
    """Each class's, for standardised rows, with ``kappa`` more rows at the centre."""
    size = moments.mean.shape[1]
    return with_prior_on_means(moments, np.zeros(size), np.ones(size), kappa)


def _without_negative_variances(scatter: Array) -> Array:
    values, vectors = np.linalg.eigh(scatter)
    return np.asarray((vectors * np.maximum(values, 0)[..., None, :]) @ vectors.mT)
