"""The coordinates in which missing cells are imputed."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayesmodels.arrays import Array, Parameters, divide
from bayesmodels.models.gaussian.conjugate import NormalWishart
from bayesmodels.models.gaussian.moments import Moments
from bayesmodels.models.gaussian.patterns import Patterns


@dataclass(frozen=True, eq=False)
class Frame:
    """Columns are centred and scaled, and sorted from the most often seen to the least.

    Attributes
    ----------
    origin : (groups, columns)
    unit, order : (covariances, columns), as each covariance matrix has its own
    """

    moments: Moments
    origin: Array
    unit: Array
    order: Array

    @classmethod
    def of(cls, moments: Moments, prior: NormalWishart) -> Self:
        structure, columns = prior.structure, moments.by_column()
        origin = np.where((columns.count > 0) & np.isfinite(prior.kappa), columns.mean, prior.mean)
        count = structure.pool(columns.count)
        scatter = structure.pool(columns.scatter_about(origin)) + structure.diagonal(prior.psi)
        unit = np.sqrt(np.where(scatter > 0, divide(scatter, count + 1), 1))
        return cls(moments, origin, unit, np.argsort(-count, axis=1, kind="stable"))

    def standard_mean(self, mean: Array) -> Array:
        return _reordered((mean - self.origin) / self.unit, self.order)

    def standard_matrix(self, matrix: Array) -> Array:
        return _both_reordered(matrix / self.unit[..., None] / self.unit[:, None], self.order)

    def original_sizes(self, mean: Array, covariance: Array) -> Parameters:
        """In the data's units and order, with the mean still about the origin."""
        back = np.argsort(self.order, axis=1)
        units = self.unit[..., None] * self.unit[:, None]
        return {
            "mu": _reordered(mean, back) * self.unit,
            "cov": _both_reordered(covariance, back) * units,
        }

    def original(self, mean: Array, covariance: Array) -> Parameters:
        sizes = self.original_sizes(mean, covariance)
        return sizes | {"mu": sizes["mu"] + self.origin}

    def standard_moments(self, moments: Moments) -> Moments:
        """Without the incomplete rows."""
        mean = np.where(moments.count > 0, self.standard_mean(moments.mean), 0)
        return Moments(moments.count, mean, self.standard_matrix(moments.scatter))

    def standard_prior(self, prior: NormalWishart) -> NormalWishart:
        return replace(
            prior, mean=self.standard_mean(prior.mean), psi=self.standard_matrix(prior.psi)
        )

    @cached_property
    def complete(self) -> Moments:
        return self.standard_moments(self.moments)

    @cached_property
    def patterns(self) -> Patterns:
        rows = self.moments.incomplete
        assert rows is not None
        values = np.empty_like(rows.values)
        for group, members in rows.by_group():
            own = group % len(self.unit)
            standard = (rows.values[members] - self.origin[group]) / self.unit[own]
            values[members] = standard[:, self.order[own]]
        return Patterns.of(replace(rows, values=values))

    @cached_property
    def count(self) -> Array:
        """Of all the rows: (groups, 1)."""
        patterns, count = self.patterns, self.moments.count
        return count + np.bincount(patterns.group, patterns.weight, len(count))[:, None]

    def sums(self, mean: Array, residuals: Array) -> tuple[Array, Array]:
        """By draw and group, all the rows' sum and scatter about ``mean``."""
        complete, intercept = self.complete, self.patterns.rotated.intercept[:, 0]
        total, scatter = complete.count * (complete.mean - mean), complete.scatter_about(mean)
        for group, rows in self.patterns.by_group:
            total[:, group] += intercept[rows] @ residuals[:, rows]
            scatter[:, group] += residuals[:, rows].mT @ residuals[:, rows]
        return total, scatter


def _reordered(values: Array, order: Array) -> Array:
    """The last axis of (..., groups, columns)."""
    return values[..., np.arange(values.shape[-2])[:, None], order]


def _both_reordered(matrices: Array, order: Array) -> Array:
    block = np.arange(matrices.shape[-3])[:, None, None]
    return matrices[..., block, order[:, :, None], order[:, None, :]]
