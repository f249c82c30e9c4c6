"""The Gaussian's working graphs, whitened around a point so that units and correlation vanish."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor
from bayesmodels.core.targets import Coordinate, Target, Tensors, Terms
from bayesmodels.data.rows import Rows
from bayesmodels.models.gaussian.conjugate import NormalWishart
from bayesmodels.models.gaussian.covariance import Matrices, inverse_factor, positive_definite
from bayesmodels.models.gaussian.moments import Moments, matrix_moments
from bayesmodels.models.gaussian.priors import GaussianPrior
from bayesmodels.models.shared.truncated_prior import (
    location_coordinate,
    log_coordinate,
    prior_term,
)


def gaussian_target(
    parsed: GaussianPrior, wisharts: list[NormalWishart], moments: Moments, around: Parameters
) -> Target:
    build = _matrix_target if isinstance(parsed.structure, Matrices) else _variance_target
    return build(parsed, wisharts, moments, around)


def _normal_factors(
    parsed: GaussianPrior, wisharts: list[NormalWishart], moments: Moments
) -> dict[str, tuple[Array, ...]]:
    """Likelihood and conjugate prior have one form: exponent, scatter, weight and centre."""
    pool = parsed.structure.pool
    factors: dict[str, tuple[Array, ...]] = {
        "data": (pool(moments.count), pool(moments.scatter), moments.count, moments.mean)
    }
    for index, each in enumerate(wisharts):
        factors[f"wishart{index}"] = (
            each.exponent,
            each.psi,
            np.nan_to_num(each.kappa, posinf=0),
            each.mean,
        )
    return factors


def with_heights(target: Target, heights: Array) -> Target:
    """For a mixture of conjugate priors: each weighted component's log density at the origin."""
    constants = []
    for index, height in enumerate(heights):
        scatter, weight, centre = (
            target.data[f"wishart{index}_{key}"] for key in ("scatter", "weight", "centre")
        )
        trace = scatter if scatter.ndim == 2 else np.diagonal(scatter, axis1=1, axis2=2)
        constants.append(height + (trace.sum() + (weight * centre**2).sum()) / 2)
    return replace(target, data=target.data | {"constants": np.array(constants)})


def _conjugate_term(factor: Callable[[str], Tensor], data: Tensors) -> Tensor:
    if "constants" not in data:
        return factor("wishart0")
    parts = [factor(f"wishart{index}") for index in range(data["constants"].type.shape[0])]
    return lazy.pt.logsumexp(lazy.pt.stack(parts) + data["constants"])


def _variance_target(
    parsed: GaussianPrior, wisharts: list[NormalWishart], moments: Moments, around: Parameters
) -> Target:
    centre, sigma = around["mu"], around["sigma"]
    unit = np.broadcast_to(sigma, centre.shape)
    coordinates, data = {}, {"unit": unit, "sigma": sigma, "power": 2.0 - parsed.wishart.in_sigma}
    mean_kind = None
    if "mu" not in parsed.fixed:
        coordinates["mu"], mean_kind, mean_data = location_coordinate(parsed.mean, centre, unit)
        data |= mean_data
    if "sigma" not in parsed.fixed:
        coordinates["sigma"] = log_coordinate(parsed.scale, sigma)
        data |= parsed.scale.graph_data()
    for name, (exponent, scatter, weight, mean) in _normal_factors(
        parsed, wisharts, moments
    ).items():
        data |= {
            f"{name}_exponent": exponent,
            f"{name}_scatter": scatter / sigma**2,
            f"{name}_weight": weight,
            f"{name}_centre": np.where(weight > 0, (mean - centre) / unit, 0),
        }

    def constrain(position: Parameters) -> Parameters:
        zeros = np.zeros((len(next(iter(position.values()))), 1, 1))
        return {
            "mu": centre + unit * position.get("mu", zeros),
            "sigma": sigma * np.exp(position.get("sigma", zeros)),
        }

    return Target(_variance_terms, coordinates, data, constrain, (mean_kind, parsed.scale.kind))


def _variance_terms(position: Tensors, data: Tensors, mean_kind: Any, scale_kind: Any) -> Terms:
    pt = lazy.pt
    shift, log_scale = position.get("mu", 0.0), position.get("sigma", 0.0)
    precision = pt.exp(-2 * log_scale)

    def factor(name: str) -> Tensor:
        spread = data[f"{name}_exponent"] * log_scale + data[f"{name}_scatter"] * precision / 2
        offset = data[f"{name}_weight"] * (data[f"{name}_centre"] - shift) ** 2 * precision / 2
        return -spread.sum() - offset.sum()

    log_prior, log_jacobian = _conjugate_term(factor, data), 0.0
    if "mu" in position:
        log_prior += prior_term(mean_kind, "mu", data["mu_origin"] + data["unit"] * shift, data)
        log_jacobian += pt.log(data["unit"]).sum()
    if "sigma" in position:
        log_prior += prior_term(scale_kind, "sigma", data["sigma"] * pt.exp(log_scale), data)
        power = data["power"]  # 2 if the prior is written in the variance
        log_jacobian += (pt.log(power) + power * (pt.log(data["sigma"]) + log_scale)).sum()
    parts = {"shift": shift, "log_scale": log_scale + pt.zeros_like(data["sigma"])}
    return Terms(factor("data"), log_prior, log_jacobian, parts)


def _matrix_target(
    parsed: GaussianPrior, wisharts: list[NormalWishart], moments: Moments, around: Parameters
) -> Target:
    """Coordinates are the Cholesky factor of the whitened precision, which is nearly normal.

    Bounds and kinks must lie along coordinates. So such a prior on the scales gets log scales and
    a factor of the correlation instead, and such a prior on the means gets unwhitened means.
    """
    centre, covariance = around["mu"], positive_definite(around["cov"])
    (groups, size), blocks = centre.shape, len(covariance)
    sigma = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    root = np.linalg.cholesky(covariance / sigma[..., None] / sigma[:, None])  # of the correlation
    whitener = inverse_factor(covariance)
    unit = np.broadcast_to(sigma, centre.shape)
    basis = root if parsed.mean.is_smooth else np.eye(size)
    basis = np.broadcast_to(basis, (groups, size, size))
    data: dict[str, Any] = {"root": root, "sigma": sigma, "unit": unit, "basis": basis}
    data["white_basis"] = whitener @ (unit[..., None] * basis)
    coordinates, mean_kind = {}, None
    if "mu" not in parsed.fixed:
        coordinates["mu"], mean_kind, mean_data = location_coordinate(parsed.mean, centre, unit)
        data |= mean_data
    separate = parsed.eta is not None and ("sigma" in parsed.fixed or not parsed.scale.is_smooth)
    if "cov" not in parsed.fixed:
        coordinates["lower"] = Coordinate(np.zeros((blocks, size * (size - 1) // 2)))
        if not separate:
            coordinates["diagonal"] = Coordinate(np.zeros((blocks, size)), reach=100)
        elif "sigma" not in parsed.fixed:
            coordinates["scales"] = log_coordinate(parsed.scale, sigma)
    if parsed.eta is not None:
        data |= {"eta": parsed.eta, "jeffreys": parsed.jeffreys_scales, **parsed.scale.graph_data()}
    for name, (exponent, scatter, weight, mean) in _normal_factors(
        parsed, wisharts, moments
    ).items():
        data |= {
            f"{name}_exponent": exponent,
            f"{name}_scatter": whitener @ scatter @ whitener.mT,
            f"{name}_weight": weight,
            f"{name}_centre": np.matvec(whitener, np.where(weight > 0, mean - centre, 0)),
        }
    if moments.incomplete:
        data |= _pattern_data(moments.incomplete, centre, unit)

    def constrain(position: Parameters) -> Parameters:
        draws = len(next(iter(position.values())))
        shift = np.matvec(basis, position.get("mu", np.zeros((draws, groups, size))))
        triangle = np.zeros((draws, blocks, size, size))
        triangle[..., *np.tril_indices(size, -1)] = position.get("lower", 0)
        triangle[..., *np.diag_indices(size)] = np.exp(
            np.clip(position.get("diagonal", 0), -300, 300)
        )
        if separate:
            factor = root @ triangle
            factor /= np.linalg.norm(factor, axis=-1, keepdims=True)
            factor *= np.exp(position.get("scales", np.zeros(1)))[..., None]
        else:
            factor = root @ np.linalg.inv(triangle)
        factor *= sigma[..., None]
        return {"mu": centre + unit * shift, "cov": positive_definite(factor @ factor.mT)}

    return Target(
        _matrix_terms, coordinates, data, constrain, (mean_kind, parsed.scale.kind, separate)
    )


def _pattern_data(rows: Rows, centre: Array, unit: Array) -> dict[str, Array]:
    """Standardised statistics of the incomplete rows that share a group and a pattern of gaps."""
    values = (rows.values - centre[rows.groups]) / unit[rows.groups]
    keys, cell = np.unique(
        np.column_stack([rows.groups, ~np.isnan(values)]), axis=0, return_inverse=True
    )
    moments = matrix_moments(Rows(np.nan_to_num(values), cell.ravel(), rows.weight), len(keys))
    return {
        "pattern_group": np.eye(len(centre))[keys[:, 0]],
        "pattern_present": keys[:, 1:],
        "pattern_count": moments.count,
        "pattern_mean": moments.mean,
        "pattern_scatter": moments.scatter,
    }


def _times(matrices: Tensor, vectors: Tensor) -> Tensor:
    return (matrices * vectors[:, None, :]).sum(axis=-1)


def _matrix_terms(
    position: Tensors, data: Tensors, mean_kind: Any, scale_kind: Any, separate: bool
) -> Terms:
    pt = lazy.pt
    blocks, size = data["sigma"].type.shape
    identity = np.eye(size)
    log_root = pt.log((data["root"] * identity).sum(axis=-1))
    log_diagonal = position.get("diagonal", pt.zeros((blocks, size)))
    triangle = pt.exp(log_diagonal)[..., None] * identity
    if "lower" in position:
        below = np.zeros((size, size), int)
        below[np.tril_indices(size, -1)] = np.arange(size * (size - 1) // 2)
        triangle += position["lower"][:, below.ravel()].reshape((blocks, size, size)) * np.tri(
            size, k=-1
        )

    # factor: the Cholesky factor of the covariance in units of sigma; whitener: its whitened
    # inverse
    if separate:
        log_scales = position.get("scales", pt.zeros((blocks, size)))
        factor = data["root"] @ triangle
        log_norms = pt.log((factor**2).sum(axis=-1)) / 2
        factor = factor * pt.exp(log_scales - log_norms)[..., None]
        whitener = pt.linalg.solve_triangular(factor, data["root"], lower=True, b_ndim=2)
        log_diagonal = log_norms - log_scales
    else:
        whitener = triangle
        factor = pt.linalg.solve_triangular(triangle.mT, data["root"].mT, lower=False, b_ndim=2).mT
        log_scales = pt.log((factor**2).sum(axis=-1)) / 2

    means = position.get("mu", pt.zeros_like(data["unit"]))
    shift, white_shift = _times(data["basis"], means), _times(data["white_basis"], means)

    def normal_factor(name: str) -> Tensor:
        spread = (data[f"{name}_exponent"] * log_diagonal).sum()
        spread -= (whitener @ data[f"{name}_scatter"] * whitener).sum() / 2
        gaps = _times(whitener, data[f"{name}_centre"] - white_shift)
        return spread - (data[f"{name}_weight"] * gaps**2).sum() / 2

    log_likelihood, log_prior, log_jacobian = (
        normal_factor("data"),
        _conjugate_term(normal_factor, data),
        0.0,
    )
    if "pattern_count" in data:
        log_likelihood += _incomplete_term(data, shift, factor @ factor.mT)
    if "mu" in position:
        log_prior += prior_term(mean_kind, "mu", data["mu_origin"] + data["unit"] * shift, data)
        log_jacobian += pt.log(data["unit"] * (data["basis"] * identity).sum(axis=-1)).sum()
    log_sigma = pt.log(data["sigma"]) + log_scales
    half_log_correlation = (log_root - log_diagonal - log_scales).sum()
    if separate:
        log_jacobian += (size + 1) * half_log_correlation + ("scales" in position) * log_sigma.sum()
    elif "lower" in position:
        log_jacobian += (size + 1) * (
            log_root + pt.log(data["sigma"])
        ).sum() + blocks * size * np.log(2)
        log_jacobian += ((np.arange(size) - 2 * size) * log_diagonal).sum()
        if "eta" in data:  # from the covariance on to its scales and correlations
            log_jacobian -= (size * log_sigma + np.log(2)).sum()
    if "eta" in data:
        log_prior += (
            2 * (data["eta"] - 1) * half_log_correlation - 2 * data["jeffreys"] * log_sigma.sum()
        )
        log_prior += prior_term(scale_kind, "sigma", pt.exp(log_sigma), data)
        log_jacobian += data["jeffreys"] * (log_sigma + np.log(2)).sum()
    parts = {"shift": shift, "white_shift": white_shift, "factor": factor, "whitener": whitener}
    return Terms(log_likelihood, log_prior, log_jacobian, parts | {"log_diagonal": log_diagonal})


def _incomplete_term(data: Tensors, shift: Tensor, covariance: Tensor) -> Tensor:
    """Each pattern's marginal likelihood. Its missing rows and columns become the identity's."""
    pt, present, member = lazy.pt, data["pattern_present"], data["pattern_group"]
    (blocks, size), patterns = data["sigma"].type.shape, present.type.shape[0]
    identity = np.eye(size)
    if blocks > 1:
        covariance = (member @ covariance.reshape((blocks, size * size))).reshape(
            (patterns, size, size)
        )
    masked = (
        covariance * present[:, :, None] * present[:, None, :] + (1 - present)[..., None] * identity
    )
    factor = pt.linalg.cholesky(masked, on_error="nan")
    whitener = pt.linalg.solve_triangular(factor, identity, lower=True, b_ndim=2)
    gaps = _times(whitener, (data["pattern_mean"] - member @ shift) * present)
    per_row = pt.log((factor * identity).sum(axis=-1)) + gaps**2 / 2
    return (
        -(data["pattern_count"] * per_row).sum()
        - (whitener @ data["pattern_scatter"] * whitener).sum() / 2
    )
