"""Missing cells under a covariance matrix, given the cells that were observed."""

from typing import Any

import numpy as np

from bayesmodels.arrays import Array, chunks


def condition(
    gaps: Array, missing: Array, whitener: Array, weight: Array | None = None
) -> tuple[Array, Array, Array]:
    """Fill missing cells with their conditional means (Little and Rubin, section 11.2).

    A filled row's Mahalanobis distance is that of its observed cells under their marginal.

    Parameters
    ----------
    gaps : (draws, rows, columns), the rows less the mean
    missing : (rows, columns)
    whitener : (draws, columns, columns), the inverse Cholesky factor of the covariance
    weight : (rows,), given if the conditional covariances are wanted

    Returns
    -------
    filled : like ``gaps``
    adjustment : (draws, rows), the marginal's log determinant less the whole covariance's
    spread : (draws, columns, columns), the weighted sum of the conditional covariances
    """
    precision = whitener.mT @ whitener
    scale = np.sqrt(np.diagonal(precision, axis1=-2, axis2=-1))[:, None, :]
    precision = precision / scale / scale.mT
    scaled = np.where(missing, 0, gaps) * scale
    pull = scaled @ precision
    adjustment, spread = np.zeros(gaps.shape[:2]), np.zeros_like(precision)
    how_many = missing.sum(axis=1)
    for size in np.unique(how_many[how_many > 0]):
        alike = np.flatnonzero(how_many == size)
        for part in chunks(len(alike), len(gaps) * size**2):
            rows = alike[part]
            cells = np.nonzero(missing[rows])[1].reshape(-1, size)
            pairs: Any = (slice(None), cells[:, :, None], cells[:, None, :])
            inverse = np.linalg.inv(precision[pairs])
            scaled[:, rows[:, None], cells] = -np.matvec(inverse, pull[:, rows[:, None], cells])
            adjustment[:, rows] = (
                2 * np.log(scale[:, 0, cells]).sum(axis=-1) - np.linalg.slogdet(inverse)[1]
            )
            if weight is not None:
                np.add.at(spread, pairs, inverse * weight[rows, None, None])
    return scaled / scale, adjustment, spread / scale / scale.mT
