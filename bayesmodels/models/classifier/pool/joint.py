"""Gaussians over the codes of all columns: one covariance for all classes, and one for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayesmodels.arrays import DRAWN_VALUES, Array, chunks, has_missing
from bayesmodels.data.rows import Rows
from bayesmodels.models.classifier.pool.encoding import Encoding
from bayesmodels.models.classifier.pool.member import Member
from bayesmodels.models.classifier.pool.moments import RIDGE, mean_and_scatter
from bayesmodels.models.classifier.stacking import Stack
from bayesmodels.models.gaussian.conjugate import NormalWishart
from bayesmodels.models.gaussian.covariance import Matrices, inverse_factor
from bayesmodels.models.gaussian.missing import condition
from bayesmodels.models.gaussian.moments import Moments
from bayesmodels.models.gaussian.priors import WEAK_KAPPA

SHARED = Matrices(pools_groups=True)
POOLING = 10.0  # the rows' worth of belief that a class has the common covariance
# Variance added to each code. Without it a rare label would be a far outlier, and columns that fix
# each other would favour the larger class.
JITTER = 0.15
DRAWING_COST, FEWEST_DRAWS = 2e9, 100  # of draws x matrices x codes ** 3


def _affordable(size: int, matrices: int, codes: int) -> int:
    return min(size, max(int(DRAWING_COST / matrices / codes**3), FEWEST_DRAWS))


@dataclass(frozen=True, eq=False)
class Linear(Member):
    """Linear discriminant analysis, with the covariance ``psi / freedom``.

    Attributes
    ----------
    count, mean : each class's, once the weak prior on its mean is added
    """

    name, shares_columns = "linear", True

    encoding: Encoding
    count: Array
    mean: Array
    psi: Array
    freedom: float

    @classmethod
    def of(cls, encoding: Encoding, moments: Moments) -> Self:
        (mean, scatter), count = mean_and_scatter(moments, WEAK_KAPPA), moments.count[:, 0]
        psi = scatter.sum(axis=0) + RIDGE * np.eye(mean.shape[1])
        spare = max(count.sum() - np.count_nonzero(count), 0)
        return cls(encoding, count + WEAK_KAPPA, mean, psi, float(spare + RIDGE))

    @cached_property
    def _whitener(self) -> Array:
        return inverse_factor(self.psi / self.freedom)

    @cached_property
    def _slopes(self) -> Array:
        return np.asarray(self.mean @ self._whitener.T @ self._whitener)

    def scores(self, values: Array) -> Array:
        codes = self.encoding(values)
        scores: Array = codes @ self._slopes.T - np.vecdot(self._slopes, self.mean) / 2
        if has_missing(scores):
            gapped, covariance = np.isnan(scores[:, 0]), self.psi[None, None] / self.freedom
            scores[gapped] = SHARED.log_density(codes[gapped], self.mean[None], covariance)[0]
        return scores

    def leave_one_out(self, rows: Rows) -> Array:
        """The scores of complete training rows, had each been left out of the moments."""
        white, means = (each @ self._whitener.T for each in (self.encoding(rows.values), self.mean))
        removed, count = np.minimum(rows.weights, 1), self.count[rows.groups]
        residuals, stretch = white - means[rows.groups], count / (count - removed)
        own, length = (np.arange(len(rows)), rows.groups), np.vecdot(residuals, residuals)
        distance = np.vecdot(white, white)[:, None] - 2 * white @ means.T + np.vecdot(means, means)
        along = np.vecdot(white, residuals)[:, None] - residuals @ means.T
        distance[own], along[own] = length * stretch**2, length * stretch
        loss = removed * stretch / self.freedom  # Sherman and Morrison
        distance += along**2 * (loss / np.maximum(1 - loss * length, 1e-12))[:, None]
        return np.asarray(-distance / 2 * (1 - removed / self.freedom)[:, None])

    def drawn_scores(self, values: Array, size: int, rng: np.random.Generator) -> Array:
        codes, side = self.encoding(values), len(self.psi)
        nu = np.full((1, 1), self.freedom + side + 1)
        posterior = NormalWishart(SHARED, self.mean, self.count[:, None], nu, self.psi[None])
        parts = []
        for block in chunks(_affordable(size, 1, side), len(self.mean) * side**2, DRAWN_VALUES):
            draws = posterior.sample(block.stop - block.start, rng)
            parts.append(SHARED.log_density(codes, draws["mu"], draws["cov"]))
        # The precision's mean is nu / psi, where the scores have freedom / psi.
        return np.concatenate(parts) * (self.freedom / nu.item())

    def column_odds(self, values: Array, pair: Array) -> Array:
        codes, (first, second) = self.encoding(values), self.mean[pair.T]
        apart = condition((first - second)[None], np.isnan(codes), self._whitener[None])[0][0]
        slopes = apart @ self._whitener.T @ self._whitener
        odds = np.zeros(values.shape)
        terms = np.nan_to_num(slopes * (codes - (first + second) / 2))
        np.add.at(odds.T, self.encoding.columns, terms.T)
        return odds


@dataclass(frozen=True, eq=False)
class Quadratic(Member):
    """Each class has its own covariance and heavy tails: a stack of one prior."""

    name, shares_columns = "quadratic", True

    encoding: Encoding
    stack: Stack

    @classmethod
    def of(cls, encoding: Encoding, moments: Moments) -> Self:
        (mean, scatter), size = mean_and_scatter(moments, WEAK_KAPPA), len(encoding.columns)
        stack = Stack(
            varies=np.ones(size, bool),
            centre=np.zeros(size),
            unit=np.ones(size),
            kappa=WEAK_KAPPA,
            count=moments.count[:, 0],
            mean=mean,
            scatter=scatter + JITTER * moments.count[..., None] * np.eye(size),
            diagonal=np.array([RIDGE]),
            pooling=np.array([POOLING]),
            weights=np.array([[[0.0, 1.0]]]),
        )
        return cls(encoding, stack)

    def scores(self, values: Array) -> Array:
        return self.stack.class_scores(self.encoding(values))

    def leave_one_out(self, rows: Rows) -> Array:
        """As in ``Linear``."""
        return self.stack.left_out_scores(Rows(self.encoding(rows.values), rows.group, rows.weight))

    def drawn_scores(self, values: Array, size: int, rng: np.random.Generator) -> Array:
        size = _affordable(size, *self.stack.mean.shape)
        return self.stack.drawn_log_densities(self.encoding(values), size, rng)
