"""What missing cells leave of a Gaussian's information."""

import numpy as np
from scipy import linalg

from bayesmodels.arrays import Array, Parameters, divide
from bayesmodels.models.gaussian.conjugate import NormalWishart
from bayesmodels.models.gaussian.covariance import inverse_factor
from bayesmodels.models.gaussian.frame import Frame
from bayesmodels.models.gaussian.patterns import Conditionals
from bayesmodels.models.shared.information import is_affordable, observed_errors

# Of the variance of a row's log density, the most that the expected posterior may leave out
FEW_GAPS = 0.05


def standard_errors(frame: Frame, mle: Parameters, mean_is_fixed: bool) -> Parameters | None:
    """Of the MLE, from the observed information."""
    (groups, side), blocks = mle["mu"].shape, len(mle["cov"])
    cost = frame.patterns.cost + 30 * groups * side**2
    if not is_affordable(groups * side + blocks * side * (side + 1) // 2, cost):
        return None
    # A group with no data has no MLE. Any value will do for it, as it has no information either.
    mean = np.nan_to_num(frame.standard_mean(mle["mu"]))
    covariance = frame.standard_matrix(mle["cov"])
    covariance = np.where(np.isnan(covariance), np.eye(side), covariance)
    count = frame.count.reshape(blocks, -1).sum(axis=1)[:, None, None]

    def split(points: Array) -> tuple[Array, Array]:
        means, covariances = np.split(points, [mean.size], axis=1)
        return means.reshape(-1, *mean.shape), covariances.reshape(-1, *covariance.shape)

    def score(points: Array) -> Array:
        means, covariances = split(points)
        whitener = inverse_factor(covariances)
        given = Conditionals(frame.patterns, precision := whitener.mT @ whitener)
        total, scatter = frame.sums(means, given.residuals(means))
        scatter = (scatter + given.spread(groups)).reshape(len(points), blocks, -1, side, side)
        misfit = scatter.sum(axis=2) - count * covariances
        parts = np.matvec(precision, total), precision @ misfit @ precision / 2
        return np.hstack([each.reshape(len(points), -1) for each in parts])

    axes, (first, second) = np.linalg.cholesky(covariance).mT, np.tril_indices(side)
    products = axes[:, first, :, None] * axes[:, second, None, :]
    of_covariances = (products + products.mT).reshape(blocks, len(first), -1)
    directions = linalg.block_diag(
        *(axes * divide(1, np.sqrt(frame.count), 0)[..., None] * (not mean_is_fixed)),
        *(of_covariances * divide(1, np.sqrt(count), 0)),
    )
    errors = observed_errors(score, np.append(mean, covariance), directions, cost)
    found = frame.original_sizes(*split(errors[None]))
    return {name: values[0] for name, values in found.items()}


def may_have_few_gaps(frame: Frame) -> bool:
    """A screen that needs no EM: the information seen is at most the share of a column seen."""
    seen = frame.moments.by_column().count.min(axis=1, keepdims=True)
    return _is_little(divide(seen, frame.count, 1), frame)


def _is_little(share_seen: Array, frame: Frame) -> bool:
    left_out = divide(1 / np.clip(share_seen, 1e-12, 1) - 1, frame.count, 0)
    return bool(left_out.max() * (frame.patterns.side + 4) ** 2 <= FEW_GAPS)


def has_few_gaps(frame: Frame, expected: NormalWishart) -> bool:
    """Whether a posterior that takes EM's expected statistics as seen predicts as the true one.

    It leaves out the variance 1 / (rows x share of the information seen) - 1 / rows, times about
    the square of a new row's squared distance. The share is judged where it is least: by the
    missing cells' conditional variance, and by the leverage of the rows that miss each column.
    """
    patterns, posterior = frame.patterns, frame.standard_prior(expected)
    rotated, side = patterns.rotated, patterns.side
    whitener = inverse_factor(posterior.psi)
    precision = whitener.mT @ whitener * posterior.nu[..., None]
    given = Conditionals(patterns, precision[None])
    residuals = given.residuals(posterior.mean[None])[0]
    spread = given.spread(len(frame.count))[0]
    imputed = _largest_share(spread, whitener) * divide(posterior.nu, frame.count, 0)[:, 0]
    scatters = np.zeros((len(whitener), side, side))
    leverage = np.zeros(len(whitener))
    for column in np.flatnonzero(patterns.missing.any(axis=0)):
        scatters[:] = 0
        for group, rows in patterns.by_group:
            lacking = residuals[rows][~rotated.seen[rows, column]]
            scatters[group % len(scatters)] += lacking.T @ lacking
        leverage = np.maximum(leverage, _largest_share(scatters, whitener))
    return _is_little(((1 - imputed) * (1 - leverage))[:, None], frame)


def _largest_share(scatter: Array, whitener: Array) -> Array:
    """Of a whole scatter that ``whitener`` whitens, in any direction."""
    return np.asarray(np.linalg.eigvalsh(whitener @ scatter @ whitener.mT)[:, -1])
