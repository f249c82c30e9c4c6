"""Covariance structures. Each holds the linear algebra that differs between them.

A *covariance* here is an array of variances (groups, columns) or of matrices (groups, columns,
columns), with length one along the axes that the structure pools. Any of them may be a batch.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy import special

from bayesmodels.arrays import CACHED_VALUES, Array, chunks, divide
from bayesmodels.core.marginals import CovarianceMarginal, Marginal, SigmaMarginal
from bayesmodels.core.parameters import Support
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.errors import LimitError, check_choice
from bayesmodels.models.gaussian.missing import condition
from bayesmodels.models.gaussian.moments import Moments, column_moments, matrix_moments

MAX_MATRIX_COLUMNS = 1_000
SINGULAR = 1e-13  # the smallest eigenvalue of a correlation matrix, relative to the largest
LOG_TWO_PI = np.log(2 * np.pi)


@dataclass(frozen=True)
class Covariance(ABC):
    pools_groups: bool = False
    pools_columns: bool = False

    parameter: ClassVar[str]
    support: ClassVar[Support]

    @property
    def is_matrix(self) -> bool:
        return self.support == Support.COVARIANCE

    def pool(self, values: Array) -> Array:
        """Add up counts or scatters, of one point, over what shares a covariance."""
        axes = tuple(
            axis for axis, pooled in enumerate((self.pools_groups, self.pools_columns)) if pooled
        )
        return values.sum(axis=axes, keepdims=True)

    @abstractmethod
    def axes(self, groups: Axis, columns: Axis) -> tuple[Axis, ...]: ...

    @abstractmethod
    def moments(self, rows: Rows, groups: int) -> Moments: ...

    @abstractmethod
    def order(self, columns: int) -> int:
        """The side of each independent block: 1 for variances."""

    @abstractmethod
    def to_parameter(self, covariance: Array) -> Array: ...

    @abstractmethod
    def from_parameter(self, parameter: Array) -> Array: ...

    @abstractmethod
    def per_block(self, numbers: Array) -> Array:
        """Numbers shaped like counts, made to broadcast against covariances."""

    @abstractmethod
    def diagonal(self, covariance: Array) -> Array: ...

    @abstractmethod
    def from_diagonal(self, variances: Array) -> Array: ...

    @abstractmethod
    def log_determinant(self, covariance: Array) -> Array:
        """Of each block, shaped like counts."""

    @abstractmethod
    def trace_ratio(self, scatter: Array, covariance: Array) -> Array:
        """trace(covariance^-1 scatter) of each block, shaped like counts."""

    @abstractmethod
    def singular(self, scatter: Array) -> Array:
        """Which columns of each block keep it from being inverted, shaped like its diagonal."""

    @abstractmethod
    def standard_error(self, covariance: Array, count: Array) -> Array:
        """Of the parameter's MLE, from the Fisher information."""

    @abstractmethod
    def marginal(self, freedom: Array, psi: Array) -> Marginal: ...

    @abstractmethod
    def sample(self, nu: Array, psi: Array, size: int, rng: np.random.Generator) -> Array:
        """Inverse Wishart draws."""

    @abstractmethod
    def colour(self, covariance: Array, noise: Array) -> Array:
        """Give standard normal noise (draws, rows, columns) each draw's and row's covariance."""

    @abstractmethod
    def log_density(
        self, values: Array, mean: Array, covariance: Array, freedom: Any = None
    ) -> Array:
        """Gaussian, or Student's t with ``freedom``, for a batch: (draws, rows, groups).

        Missing cells are marginalised.
        """


def radial_log_density(distance: Array, size: Any, freedom: Any) -> Array:
    """A standard Gaussian or t density in ``size`` dimensions, from the squared distance."""
    if freedom is None:
        return -0.5 * (distance + size * LOG_TWO_PI)
    half = np.maximum(size, 1e-300) / 2
    normaliser = (
        special.gammaln(half) - special.betaln(freedom / 2, half) - half * np.log(freedom * np.pi)
    )
    return np.where(size > 0, normaliser, 0) - (freedom + size) / 2 * np.log1p(distance / freedom)


@dataclass(frozen=True)
class Variances(Covariance):
    """Independent columns. The parameter is ``sigma``."""

    parameter, support = "sigma", Support.POSITIVE

    def axes(self, groups: Axis, columns: Axis) -> tuple[Axis, ...]:
        return (
            groups.pooled() if self.pools_groups else groups,
            columns.pooled() if self.pools_columns else columns,
        )

    def moments(self, rows: Rows, groups: int) -> Moments:
        return column_moments(rows, groups)

    def order(self, columns: int) -> int:
        return 1

    def to_parameter(self, covariance: Array) -> Array:
        return np.sqrt(covariance)

    def from_parameter(self, parameter: Array) -> Array:
        return parameter**2

    def per_block(self, numbers: Array) -> Array:
        return numbers

    def diagonal(self, covariance: Array) -> Array:
        return covariance

    def from_diagonal(self, variances: Array) -> Array:
        return variances

    def log_determinant(self, covariance: Array) -> Array:
        return np.log(covariance)

    def trace_ratio(self, scatter: Array, covariance: Array) -> Array:
        return scatter / covariance

    def singular(self, scatter: Array) -> Array:
        return ~(scatter > 0)

    def standard_error(self, covariance: Array, count: Array) -> Array:
        return np.sqrt(divide(covariance, 2 * count))

    def marginal(self, freedom: Array, psi: Array) -> Marginal:
        return SigmaMarginal(freedom / 2, psi / 2)

    def sample(self, nu: Array, psi: Array, size: int, rng: np.random.Generator) -> Array:
        return psi / np.maximum(rng.chisquare(nu, (size, *psi.shape)), 1e-100)

    def colour(self, covariance: Array, noise: Array) -> Array:
        return np.sqrt(covariance) * noise

    def log_density(
        self, values: Array, mean: Array, covariance: Array, freedom: Any = None
    ) -> Array:
        draws, groups, size = mean.shape
        covariance = np.broadcast_to(covariance, mean.shape)
        inverse_scale, half_log = covariance**-0.5, np.log(covariance) / 2
        if freedom is not None:
            freedom = np.broadcast_to(freedom, (draws, groups, np.shape(freedom)[-1]))
        result = np.empty((draws, groups, len(values)))
        for part in chunks(len(values), draws * size, CACHED_VALUES):
            block = np.ascontiguousarray(values[part].T)
            missing = np.isnan(block)
            present = 1.0 - missing if missing.any() else np.ones((size, 1))
            for group in range(groups):
                squares = block - mean[:, group, :, None]
                squares *= inverse_scale[:, group, :, None]
                squares *= squares
                if present.shape == missing.shape:
                    squares[:, missing] = 0
                own = None if freedom is None else freedom[:, group, :, None]
                if own is None or self.pools_columns:
                    density = radial_log_density(
                        squares.sum(axis=1, keepdims=True), present.sum(axis=0), own
                    )[:, 0]
                else:  # each column has its own variance, and so its own t
                    density = radial_log_density(np.zeros(1), 1, own)[..., 0] @ present
                    density = density - ((own + 1).mT @ np.log1p(squares / own))[:, 0] / 2
                result[:, group, part] = density - half_log[:, group] @ present
        return result.mT


@dataclass(frozen=True)
class Matrices(Covariance):
    """Jointly Gaussian columns. The parameter is ``cov``."""

    parameter, support = "cov", Support.COVARIANCE

    def axes(self, groups: Axis, columns: Axis) -> tuple[Axis, ...]:
        other = Axis(f"other_{columns.name}", columns.labels)
        return (groups.pooled() if self.pools_groups else groups, columns, other)

    def moments(self, rows: Rows, groups: int) -> Moments:
        return matrix_moments(rows, groups)

    def order(self, columns: int) -> int:
        return columns

    def to_parameter(self, covariance: Array) -> Array:
        return covariance

    def from_parameter(self, parameter: Array) -> Array:
        return parameter

    def per_block(self, numbers: Array) -> Array:
        return numbers[..., None]

    def diagonal(self, covariance: Array) -> Array:
        return np.diagonal(covariance, axis1=-2, axis2=-1)

    def from_diagonal(self, variances: Array) -> Array:
        return variances[..., None] * np.eye(variances.shape[-1])

    def log_determinant(self, covariance: Array) -> Array:
        return 2 * np.log(self.diagonal(np.linalg.cholesky(covariance))).sum(axis=-1, keepdims=True)

    def trace_ratio(self, scatter: Array, covariance: Array) -> Array:
        whitener = inverse_factor(covariance)
        return (whitener @ scatter * whitener).sum(axis=(-2, -1))[..., None]

    def singular(self, scatter: Array) -> Array:
        constant = ~(self.diagonal(scatter) > 0)
        spread = np.sqrt(np.where(constant, 1, self.diagonal(scatter)))
        values, vectors = np.linalg.eigh(
            np.nan_to_num(scatter / spread[..., None] / spread[..., None, :])
        )
        null = values <= SINGULAR * values[..., -1:]
        return constant | ((vectors**2 * null[..., None, :]).sum(axis=-1) > 1e-10)

    def standard_error(self, covariance: Array, count: Array) -> Array:
        spread = np.sqrt(self.diagonal(covariance))
        return (
            np.hypot(spread[..., None] * spread[..., None, :], covariance)
            * np.sqrt(divide(1, count))[..., None]
        )

    def marginal(self, freedom: Array, psi: Array) -> Marginal:
        return CovarianceMarginal(freedom[..., None], psi)

    def sample(self, nu: Array, psi: Array, size: int, rng: np.random.Generator) -> Array:
        # Bartlett's decomposition, turned so that the result's Cholesky factor comes out directly
        side = psi.shape[-1]
        bartlett = np.tril(rng.standard_normal((size, *psi.shape)), -1)
        squares = rng.chisquare(nu - side + 1 + np.arange(side), (size, *psi.shape[:-1]))
        bartlett += self.from_diagonal(np.sqrt(np.maximum(squares, 1e-100)))
        factor = np.linalg.cholesky(psi) @ np.tril(np.linalg.inv(bartlett))
        return positive_definite(factor @ factor.mT)

    def colour(self, covariance: Array, noise: Array) -> Array:
        factor = np.linalg.cholesky(covariance)
        return noise @ factor[:, 0].mT if factor.shape[1] == 1 else np.matvec(factor, noise)

    def log_density(
        self, values: Array, mean: Array, covariance: Array, freedom: Any = None
    ) -> Array:
        if np.isnan(values[:1]).any() and 0 < (seen := ~np.isnan(values).all(axis=0)).sum() < len(
            seen
        ):
            values, mean, covariance = (
                values[:, seen],
                mean[..., seen],
                covariance[..., seen, :][..., seen],
            )
        draws, groups, size = mean.shape
        whitener = np.broadcast_to(inverse_factor(covariance), (draws, groups, size, size))
        half_log = np.log(self.diagonal(whitener)).sum(axis=-1)
        if freedom is not None:
            freedom = np.broadcast_to(freedom, (draws, groups, 1))
        result = np.empty((draws, groups, len(values)))
        for part in chunks(len(values), draws * size, max(CACHED_VALUES, 256 * size)):
            block = np.ascontiguousarray(values[part].T)
            missing = np.isnan(block)
            incomplete = missing.any()
            observed = size - missing.sum(axis=0) if incomplete else size
            for group in range(groups):
                gaps, adjustment = block - mean[:, group, :, None], np.zeros(1)
                if incomplete:
                    filled, adjustment, _ = condition(gaps.mT, missing.T, whitener[:, group])
                    gaps = filled.mT
                white = whitener[:, group] @ gaps
                distance = np.einsum("bdn,bdn->bn", white, white)
                density = radial_log_density(
                    distance, observed, None if freedom is None else freedom[:, group]
                )
                result[:, group, part] = density + half_log[:, group, None] - adjustment / 2
        return result.mT


def positive_definite(covariance: Array) -> Array:
    """Draws with their diagonal raised by a few rounding errors, so that each can be factorised."""
    side = covariance.shape[-1]
    return covariance * (1 + 2 * side * np.finfo(float).eps * np.eye(side))


def inverse_factor(covariance: Array) -> Array:
    """The inverse of the Cholesky factor.

    Columns are scaled first, so that units cost no digits.
    """
    spread = np.sqrt(np.diagonal(covariance, axis1=-2, axis2=-1))[..., None, :]
    return np.tril(np.linalg.inv(np.linalg.cholesky(covariance / spread / spread.mT))) / spread


STRUCTURES = {
    "full": Matrices(),
    "shared": Matrices(pools_groups=True),
    "diagonal": Variances(),
    "spherical": Variances(pools_columns=True),
}


def structure(name: str, columns: int) -> Covariance:
    """The structure with this name. With one column, a matrix is just a variance."""
    check_choice("covariance", name, STRUCTURES)
    chosen = STRUCTURES[name]
    if columns == 1:
        return Variances(pools_groups=chosen.pools_groups)
    if chosen.order(columns) > MAX_MATRIX_COLUMNS:
        raise LimitError(
            f"A covariance matrix may have {MAX_MATRIX_COLUMNS:,} columns at most, and the data "
            f"has {columns:,}. Use covariance='diagonal', or fewer columns."
        )
    return chosen
