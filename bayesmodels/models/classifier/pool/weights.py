"""The weights of a logarithmic pool: a multinomial logistic regression on held-out scores."""

from typing import Any

import numpy as np
from scipy import linalg, optimize, special

from bayesmodels.arrays import Array
from bayesmodels.data.rows import Rows

PRIOR_SD, CORRECTION_SD = 0.2, 1.0  # of a weight about its usual value
MAX_STEPS = 200


def pool_weights(
    scores: Array, rows: Rows, log_prior: Array, usual: Array, is_correction: Any = False
) -> tuple[Array, Array]:
    """The most probable weights, and their covariance.

    Parameters
    ----------
    scores : (rows, classes, members), each row's from models that have not seen it
    rows : their classes and weights
    log_prior : (classes,)
    usual : (members,), the prior's mean
    is_correction : (members,), which weights may be below 0
    """
    scores = scores - scores[np.arange(len(rows)), rows.groups][:, None]
    counts, signed = rows.weights, np.broadcast_to(is_correction, len(usual))
    sd, least = np.where(signed, CORRECTION_SD, PRIOR_SD), np.where(signed, -np.inf, 0)

    def loss(weights: Array) -> float:
        misfit = counts @ special.logsumexp(log_prior + scores @ weights, axis=1)
        return float(misfit + np.sum(((weights - usual) / sd) ** 2) / 2)

    weights = usual
    for _ in range(MAX_STEPS):  # Newton's, each to the least of the quadratic within the bounds
        shares = special.softmax(log_prior + scores @ weights, axis=1)
        expected = np.einsum("rc,rcm->rm", shares, scores)
        gaps = (scores - expected[:, None]) * np.sqrt(shares * counts[:, None])[..., None]
        gaps = gaps.reshape(-1, len(usual))
        gradient = counts @ expected + (weights - usual) / sd**2
        root = np.linalg.qr(np.vstack([gaps, np.diag(1 / sd)]), mode="r")
        aim = root @ weights - linalg.solve_triangular(root, gradient, trans="T")
        step = optimize.lsq_linear(root, aim, (least, np.inf), "bvls", tol=1e-14).x - weights
        worst = loss(weights) + 1e-13 * counts.sum()
        while abs(step).max() > 1e-12 and loss(weights + step) > worst:
            step /= 2
        weights = np.maximum(weights + step, least)
        if abs(step).max() < 1e-9:
            break
    inverse = linalg.solve_triangular(root, np.eye(len(usual)))
    return weights, inverse @ inverse.T
