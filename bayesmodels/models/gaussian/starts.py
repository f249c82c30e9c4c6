"""Rough points from which to look for a Gaussian's optima."""

import numpy as np

from bayesmodels.arrays import Array, Parameters, divide
from bayesmodels.models.gaussian.covariance import Covariance
from bayesmodels.models.gaussian.moments import Moments
from bayesmodels.models.gaussian.priors import GaussianPrior, column_scales
from bayesmodels.models.shared.truncated_prior import TruncatedPrior


def rough_starts(prior: GaussianPrior, moments: Moments) -> list[Parameters]:
    """Each pairing of a mean and a scale, near the data first and then near their priors."""
    structure, columns, name = prior.structure, moments.by_column(), prior.structure.parameter
    overall, typical, _ = column_scales(moments)
    near_data = prior.mean.inside(np.where(columns.count > 0, columns.mean, overall))
    means = [prior.fixed["mu"]] if "mu" in prior.fixed else _with_centres(prior.mean, near_data)
    if prior.spread_is_fixed:
        return [{"mu": mean, name: prior.fixed[name]} for mean in means]
    starts = []
    for mean in means:
        scatter, count = structure.pool(columns.scatter_about(mean)), structure.pool(columns.count)
        variance = divide(scatter, count, 0)
        fallback = typical.mean() if structure.pools_columns else typical
        own = prior.scale.inside(np.sqrt(np.where(variance > 0, variance, fallback)))
        sigmas = (
            [prior.fixed["sigma"]] if "sigma" in prior.fixed else _with_centres(prior.scale, own)
        )
        for sigma in sigmas:
            spread = _matrix(structure, moments, mean, sigma) if structure.is_matrix else sigma
            starts.append({"mu": mean, name: spread})
    return starts


def _with_centres(prior: TruncatedPrior, near_data: Array) -> list[Array]:
    return [near_data, *prior.centres(near_data)]


def _matrix(structure: Covariance, moments: Moments, mean: Array, sigma: Array) -> Array:
    """A covariance with these scales, and the data's correlation about ``mean``, if any."""
    scatter = structure.pool(moments.scatter_about(mean))
    singular = structure.singular(scatter).any(axis=1)[:, None, None]
    scatter = np.where(singular, np.eye(mean.shape[-1]), scatter)
    ratio = sigma / np.sqrt(structure.diagonal(scatter))
    return scatter * ratio[..., None] * ratio[:, None]
