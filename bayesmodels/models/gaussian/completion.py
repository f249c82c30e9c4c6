"""EM for a covariance matrix whose rows have missing cells."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayesmodels.arrays import Array, Parameters, divide
from bayesmodels.data.rows import Rows
from bayesmodels.models.gaussian.conjugate import NormalWishart
from bayesmodels.models.gaussian.covariance import inverse_factor
from bayesmodels.models.gaussian.missing import condition
from bayesmodels.models.gaussian.moments import Moments, matrix_moments
from bayesmodels.models.shared.em import run_em

TOLERANCE, MAX_CYCLES = 1e-9, 1_000
COLLAPSED = 1e-8  # a correlation's eigenvalue below which rounding drowns EM's steps


class Completion(NamedTuple):
    """The expected statistics where EM stopped. It has ``collapsed`` if that is singular."""

    moments: Moments
    converged: bool = True
    collapsed: bool = False


def expected_moments(moments: Moments, mean: Array, covariance: Array) -> Moments:
    """The E step: the statistics that the whole table is expected to have at these parameters."""
    return _expect(moments, mean, covariance)[0]


def _expect(moments: Moments, mean: Array, covariance: Array) -> tuple[Moments, Array, float]:
    """Also the missing cells' summed covariance given the others, and their entropy."""
    spread, entropy = np.zeros_like(moments.scatter), 0.0
    if not (rows := moments.incomplete):
        return moments, spread, entropy
    whitener = np.broadcast_to(inverse_factor(covariance), moments.scatter.shape)
    filled = np.empty_like(rows.values)
    for group, members in rows.by_group():
        gaps, weights = rows.values[members] - mean[group], rows.weights[members]
        gaps, adjustment, spread[group, None] = condition(
            gaps[None], np.isnan(gaps), whitener[group, None], weights
        )
        filled[members], entropy = gaps[0], entropy - adjustment[0] @ weights / 2
    extra = matrix_moments(Rows(filled, rows.group, rows.weight), len(mean))
    extra = Moments(extra.count, mean + extra.mean, extra.scatter + spread)
    return moments.complete_rows() + extra, spread, entropy


@dataclass(frozen=True, eq=False)
class _Objective:
    """EM moves the covariance alone, as its Cholesky factor with a log diagonal.

    So its leaps stay positive definite, and a slow collapse is never taken for rest.
    """

    moments: Moments
    prior: NormalWishart
    occupied: Array

    def pack(self, covariance: Array) -> Parameters:
        side = covariance.shape[-1]
        factor = np.linalg.cholesky(np.where(self.occupied, covariance, np.eye(side)))
        pivots = np.log(np.diagonal(factor, axis1=1, axis2=2))
        return {"lower": np.tril(factor, -1), "pivots": pivots}

    def covariance(self, point: Parameters) -> Array:
        factor = point["lower"] + self.prior.structure.from_diagonal(np.exp(point["pivots"]))
        return factor @ factor.mT

    def scales(self, point: Parameters) -> Parameters:
        spread = np.sqrt(self.prior.structure.diagonal(self.covariance(point)))
        return {"lower": spread[..., None], "pivots": np.ones(1)}

    def best_mean(self, covariance: Array) -> Array:
        """By least squares. EM would creep toward the mean of a column that is seldom seen."""
        expected, spread, _ = _expect(self.moments, np.zeros_like(self.moments.mean), covariance)
        posterior, whitener = self.prior.update(expected), inverse_factor(covariance)
        lost = divide(whitener @ spread @ whitener.mT, posterior.kappa[..., None], 0)
        kept = (1 + 1e-14) * np.eye(lost.shape[-1]) - lost  # the share of the information
        whitened = np.linalg.solve(kept, whitener @ posterior.mean[..., None])
        return (np.linalg.cholesky(covariance) @ whitened)[..., 0]

    @np.errstate(all="ignore")
    def step(self, point: Parameters) -> tuple[float, Parameters] | None:
        structure, covariance = self.prior.structure, self.covariance(point)
        spread = np.sqrt(structure.diagonal(covariance))[..., None]
        if not np.isfinite(correlation := covariance / spread / spread.mT).all():
            return None
        if not self.prior.is_proper and np.linalg.eigvalsh(correlation).min() < COLLAPSED:
            return None
        try:
            expected, _, entropy = _expect(self.moments, self.best_mean(covariance), covariance)
            posterior = self.prior.update(expected)
            following = self.pack(posterior.mode_covariance())
            misfit = structure.trace_ratio(posterior.psi, covariance).sum()
        except np.linalg.LinAlgError:
            return None
        value = entropy - np.sum(posterior.exponent * point["pivots"]) - misfit / 2
        return (float(value), following) if np.isfinite(value) else None


def _moved(moments: Moments, offset: Array) -> Moments:
    if rows := moments.incomplete:
        rows = replace(rows, values=rows.values + offset[rows.groups])
    return Moments(moments.count, moments.mean + offset, moments.scatter, rows)


def at_mode(moments: Moments, prior: NormalWishart, tolerance: float = TOLERANCE) -> Completion:
    """The expected statistics at the posterior mode."""
    if not moments.incomplete:
        return Completion(moments)
    structure, columns = prior.structure, moments.by_column()
    variances = divide(structure.pool(columns.scatter), structure.pool(columns.count), 0)
    if prior.is_proper:
        variances = variances + structure.diagonal(prior.mode_covariance())
    occupied = structure.pool(columns.count).any(axis=1)[:, None, None] | prior.is_proper
    if np.any(occupied[..., 0] & ~(variances > 0)):
        return Completion(moments, False, True)
    # Working about the start keeps a large offset from drowning EM's small steps.
    origin = np.where((columns.count > 0) & np.isfinite(prior.kappa), columns.mean, prior.mean)
    objective = _Objective(
        _moved(moments, -origin), replace(prior, mean=prior.mean - origin), occupied
    )
    start = objective.pack(structure.from_diagonal(variances))
    run = run_em(objective.step, start, objective.scales, tolerance, MAX_CYCLES)
    if run.failed:
        return Completion(moments, False, True)
    covariance = objective.covariance(run.parameters)
    expected = expected_moments(objective.moments, objective.best_mean(covariance), covariance)
    return Completion(_moved(expected, origin), run.converged)


def at_mean(moments: Moments, prior: NormalWishart, tolerance: float = TOLERANCE) -> Completion:
    """Under a proper prior, the expected statistics at the posterior mean, for the posterior.

    At the mode, a column that is seldom seen would keep the prior's mode as its variance, which
    is several times too small. The mean is the mode under a prior of a lower power.
    """
    power = np.maximum(prior.nu - prior.side - 1, 1)
    return at_mode(
        moments, _Tempered(**vars(prior) | {"nu": prior.nu + power - prior.exponent}), tolerance
    )


class _Tempered(NormalWishart):
    """Its ``nu`` may be too low for a density, so it has no evidence."""

    def log_normaliser(self) -> Array:
        return np.zeros(1)
