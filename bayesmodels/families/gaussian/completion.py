"""EM for a covariance matrix whose rows have missing cells."""

from dataclasses import replace

import numpy as np

from bayesmodels.arrays import Array, divide
from bayesmodels.data.rows import Rows
from bayesmodels.families.gaussian.conjugate import NormalWishart
from bayesmodels.families.gaussian.covariance import inverse_factor
from bayesmodels.families.gaussian.missing import condition
from bayesmodels.families.gaussian.moments import Moments, matrix_moments

MAX_ITERATIONS = 5_000


def expected_moments(moments: Moments, mean: Array, covariance: Array) -> Moments:
    """The E step: the statistics that the whole table is expected to have at these parameters."""
    if not (rows := moments.incomplete):
        return moments
    whitener = np.broadcast_to(inverse_factor(covariance), moments.scatter.shape)
    filled, spread = np.empty_like(rows.values), np.zeros_like(moments.scatter)
    for group, members in rows.by_group():
        gaps = rows.values[members] - mean[group]
        gaps, _, spread[group, None] = condition(
            gaps[None], np.isnan(gaps), whitener[group, None], rows.weights[members]
        )
        filled[members] = gaps[0]
    extra = matrix_moments(Rows(filled, rows.group, rows.weight), len(mean))
    return moments.complete_rows() + Moments(extra.count, mean + extra.mean, extra.scatter + spread)


def completed(moments: Moments, prior: NormalWishart, tolerance: float = 1e-10) -> Moments | None:
    """The expected statistics at the posterior mode, or None if EM finds no mode."""
    if not moments.incomplete:
        return moments
    structure, columns = prior.structure, moments.by_column()
    variances = divide(structure.pool(columns.scatter), structure.pool(columns.count), 0)
    if prior.is_proper:
        variances = variances + structure.diagonal(prior.mode_covariance())
    mean, covariance = columns.mean, structure.from_diagonal(variances)
    occupied = structure.pool(columns.count).any(axis=1)[:, None, None] | prior.is_proper
    last_change = np.inf
    for _ in range(MAX_ITERATIONS):
        covariance = np.where(occupied, covariance, np.eye(mean.shape[1]))
        if not prior.is_proper and structure.singular(covariance).any():
            return None
        expected = expected_moments(moments, mean, covariance)
        posterior = replace(prior.update(expected), evidence_offset=None)
        updated = np.where(occupied, posterior.mode_covariance(), covariance)
        # Measured in whitened units, so that a slow collapse of one direction is not taken for
        # rest.
        whitener = inverse_factor(covariance)
        change = abs(whitener @ (updated - covariance) @ whitener.mT).max()
        shift = np.maximum(abs(posterior.mean - mean) - 4 * np.spacing(abs(mean)), 0)
        change = max(change, (shift / np.sqrt(structure.diagonal(covariance))).max())
        mean, covariance = posterior.mean, updated
        if change < tolerance or last_change <= change < 1e-7:  # the second is rounding noise
            return expected
        last_change = change
    return expected if prior.is_proper else None
