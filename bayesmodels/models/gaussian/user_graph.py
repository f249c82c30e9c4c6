"""The Gaussian as an ordinary PyMC graph, in the user's units."""

from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor
from bayesmodels.core.observations import OBSERVATION
from bayesmodels.core.parameters import Parameter
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.errors import PriorError
from bayesmodels.models.gaussian.priors import GaussianPrior
from bayesmodels.models.shared.user_graph import (
    custom_prior,
    deterministic,
    named_dims,
    observe,
    observe_cells,
    visible,
)

type Declared = dict[str, Parameter]


def add_parameters(
    parsed: GaussianPrior, parameters: Declared, start: Parameters
) -> tuple[Tensor, Tensor]:
    """Add the priors. Returns the means, and the sigmas or the covariances' Cholesky factors."""
    pm, pt, wishart = lazy.pm, lazy.pt, parsed.wishart
    matrix = parsed.structure.is_matrix
    spread = (_add_covariance if matrix else _add_sigma)(parsed, parameters, start)
    shape = parsed.mean.shape
    if "mu" in parsed.fixed:
        return pt.as_tensor(parsed.fixed["mu"]), spread
    if parsed.mean_follows_spread and not wishart.has_proper_means:
        raise PriorError("to_pymc cannot write a kappa that is 0 for only some means. Raise it.")
    if not parsed.mean_follows_spread:
        return parsed.mean.add_to_model("mu", parameters["mu"].axes, start["mu"]), spread
    centre, dims = visible(wishart.mean, parameters["mu"].axes), named_dims(parameters["mu"].axes)
    scale = spread / parsed.structure.per_block(np.sqrt(wishart.kappa))
    if matrix:
        mean = pm.MvNormal("mu", centre, chol=scale.reshape((*centre.shape, shape[1])), dims=dims)
    else:
        mean = pm.Normal("mu", centre, scale.reshape(centre.shape), dims=dims)
    return mean.reshape(shape), spread


def _add_scales(
    parsed: GaussianPrior, axes: tuple[Axis, ...], start: Array, jeffreys: bool
) -> Tensor:
    pm, pt, wishart = lazy.pm, lazy.pt, parsed.wishart
    if "sigma" in parsed.fixed:
        return pt.as_tensor(parsed.fixed["sigma"])
    if wishart.has_proper_spread:
        alpha, beta = visible(wishart.nu / 2, axes), visible(wishart.psi / 2, axes)
        variance = pm.InverseGamma("variance", alpha, beta, dims=named_dims(axes)).reshape(
            start.shape
        )
    elif jeffreys:
        log = pm.distributions.transforms.log
        variance = custom_prior("variance", axes, start**2, lambda value: -pt.log(value), log)
    else:
        return parsed.scale.add_to_model("sigma", axes, start)
    deterministic("sigma", pt.sqrt(variance), axes)
    return pt.sqrt(variance)


def _add_sigma(parsed: GaussianPrior, parameters: Declared, start: Parameters) -> Tensor:
    return _add_scales(
        parsed, parameters["sigma"].axes, start["sigma"], not parsed.wishart.in_sigma
    )


def _add_covariance(parsed: GaussianPrior, parameters: Declared, start: Parameters) -> Tensor:
    pm, pt, wishart, own = lazy.pm, lazy.pt, parsed.wishart, parameters["cov"].axes
    if "cov" in parsed.fixed:
        return pt.as_tensor(np.linalg.cholesky(parsed.fixed["cov"]))
    side = wishart.side
    if parsed.eta is not None:
        scales = np.sqrt(parsed.structure.diagonal(start["cov"]))
        sigma = _add_scales(parsed, own[:2], scales, parsed.jeffreys_scales)
        root = pm.LKJCorr("corr_cholesky", n=side, eta=parsed.eta, dims=named_dims(own))
        factor = sigma[..., None] * root.reshape(start["cov"].shape)
        deterministic("cov", factor @ factor.mT, own)
        return factor

    # A Wishart on the precision would give the precision's mode, so the density is written out.
    psi, nu = visible(wishart.psi, own), float(wishart.nu[0, 0])
    constant: Any = 0.0
    if wishart.has_proper_spread:
        constant = wishart.spread_log_normaliser().reshape(psi.shape[:-2])

    def draw(rng: np.random.Generator) -> Array:
        return parsed.structure.sample(wishart.nu, wishart.psi, 1, rng)

    def log_density(value: Tensor) -> Tensor:
        factor = pt.linalg.cholesky(value, on_error="nan")
        whitener = pt.linalg.solve_triangular(factor, np.eye(side), lower=True, b_ndim=2)
        half_log = pt.log(pt.diagonal(factor, axis1=-2, axis2=-1)).sum(axis=-1)
        return (
            -(nu + side + 1) * half_log
            - (whitener @ psi * whitener).sum(axis=(-2, -1)) / 2
            - constant
        )

    covariance = custom_prior(
        "cov",
        own,
        start["cov"],
        log_density,
        pm.distributions.transforms.CholeskyCovTransform(side),
        matrix=True,
        random=draw if wishart.has_proper_spread else None,
    )
    return pt.linalg.cholesky(covariance, on_error="nan")


def add_gaussian(
    parsed: GaussianPrior, parameters: Declared, start: Parameters, rows: Rows, observed: str
) -> None:
    pm = lazy.pm
    mean, spread = add_parameters(parsed, parameters, start)
    columns = parameters["mu"].axes[1]

    def of_rows(value: Tensor, axis: Axis, groups: Array) -> Tensor:
        return value[groups] if len(axis) > 1 else value[0]

    if not parsed.structure.is_matrix:
        sigma = of_rows(spread, parameters["sigma"].axes[0], rows.groups)
        observe_cells(observed, pm.Normal, rows, columns, mu=mean[rows.groups], sigma=sigma)
        return
    # Rows with missing cells get one variable for each pattern, with its marginal distribution.
    patterns, pattern_of = np.unique(np.isnan(rows.values), axis=0, return_inverse=True)
    for number, missing in enumerate(patterns):
        alike, kept = rows[pattern_of.ravel() == number], np.flatnonzero(~missing)
        factor, name = spread, observed
        dims = (OBSERVATION, columns.name) if len(patterns) == 1 else None
        if missing.any():
            factor = lazy.pt.linalg.cholesky(spread[:, kept] @ spread[:, kept].mT, on_error="nan")
            name, dims = f"{observed}_incomplete_{number}", None
        if len(kept):
            arguments = {
                "mu": mean[alike.groups][:, kept],
                "chol": of_rows(factor, parameters["cov"].axes[0], alike.groups),
            }
            observe(name, pm.MvNormal, alike.values[:, kept], alike.weight, dims, **arguments)
