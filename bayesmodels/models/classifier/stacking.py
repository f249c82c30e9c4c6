"""Class covariances shrunk by strengths that the data choose: stacking over a grid of priors.

Each prior is a normal-inverse-Wishart worth ``pooling`` rows. Its mean covariance is the pooled
one, itself pulled toward its diagonal by ``diagonal`` rows. Each Student t predictive has a twin
of the same mean and covariance with heavy tails. Their class probabilities are averaged with the
weights that maximise the leave-one-out log probability of the class (Yao et al. 2018).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import special

from bayesmodels.arrays import (
    CACHED_VALUES,
    DRAWN_VALUES,
    Array,
    Parameters,
    chunks,
    divide,
    has_missing,
)
from bayesmodels.data.rows import Rows
from bayesmodels.models.classifier.averaging import Average, Students
from bayesmodels.models.classifier.stand_ins import evenly
from bayesmodels.models.classifier.threads import for_each
from bayesmodels.models.gaussian.completion import at_mean
from bayesmodels.models.gaussian.conjugate import NormalWishart
from bayesmodels.models.gaussian.covariance import Matrices, inverse_factor, radial_log_density
from bayesmodels.models.gaussian.moments import Moments
from bayesmodels.models.gaussian.priors import (
    column_scales,
    parse_gaussian_prior,
    weak_kappa,
    weak_prior,
)
from bayesmodels.priors import NormalInverseWishart

POOLING, DIAGONAL = (1, 4, 16, 64, 256), (0.1, 1, 10, 100)  # and each 100 times the rows
HEAVY_FREEDOM = 5.0
SCORED_ROWS, SCORED_PAIRS = 4_000, 2_000_000  # each row is scored under each class
WEIGHT_PRIOR = 2.0  # rows' worth of belief in equal weights
NEGLIGIBLE = 1e-3
COMMON_PATTERN = 100  # rows with the same gaps, that repay finding axes for their own columns
STRUCTURE, TINY = Matrices(), np.finfo(float).tiny


class Basis(NamedTuple):
    """Each class's axes, which whiten the prior's covariance and make the scatter diagonal."""

    axes: Array
    scatter: Array
    log_determinant: float


@dataclass(frozen=True, eq=False)
class Stack:
    """Everything is in standardised units, and without the constant columns.

    Attributes
    ----------
    count, mean, scatter : each class's, once the weak prior on its mean is added
    weights : (diagonal, pooling, 2), for the Student t and its heavy-tailed twin
    """

    varies: Array
    centre: Array
    unit: Array
    kappa: float
    count: Array
    mean: Array
    scatter: Array
    diagonal: Array
    pooling: Array
    weights: Array

    @property
    def _spare_rows(self) -> float:
        return max(float(self.count.sum() - (self.count > 0).sum()), 0.0)

    def _target(self, diagonal: float) -> Array:
        pooled = self.scatter.sum(axis=-3)
        return (pooled + diagonal * np.eye(pooled.shape[-1])) / (self._spare_rows + diagonal)

    def standard(self, values: Array) -> Array:
        """Rows in the stack's units and columns."""
        standard = values - self.centre
        standard /= self.unit
        return standard if self.varies.all() else standard[:, self.varies]

    def _only(self, kept: Array) -> Self:
        varies = self.varies.copy()
        varies[varies] = kept
        return replace(
            self,
            varies=varies,
            mean=self.mean[..., kept],
            scatter=self.scatter[..., kept, :][..., kept],
        )

    @cached_property
    def _bases(self) -> list[Basis]:
        bases = []
        for diagonal in self.diagonal:
            whitener = inverse_factor(self._target(diagonal))
            values, vectors = np.linalg.eigh(whitener @ self.scatter @ whitener.T)
            log_determinant = -2 * np.log(np.diagonal(whitener)).sum()
            bases.append(Basis(whitener.T @ vectors, np.maximum(values, 0), log_determinant))
        return bases

    def table(self) -> pd.DataFrame:
        levels = {"diagonal": self.diagonal, "pooling": self.pooling, "tails": ["student", "heavy"]}
        index = pd.MultiIndex.from_product(levels.values(), names=list(levels))
        return pd.DataFrame({"weight": self.weights.ravel()}, index)

    def central_prior(self, most_pooling: float = np.inf) -> NormalInverseWishart:
        """One prior for the parameters, at the weighted geometric mean of each strength."""
        diagonal = np.exp(self.weights.sum(axis=(1, 2)) @ np.log(self.diagonal))
        pooling = np.exp(
            self.weights.sum(axis=(0, 2)) @ np.log(np.minimum(self.pooling, most_pooling))
        )
        psi = np.eye(len(self.unit))
        psi[np.ix_(self.varies, self.varies)] = self._target(diagonal)
        psi = pooling * (psi + psi.T) / 2 * np.outer(self.unit, self.unit)
        return NormalInverseWishart(self.centre, self.kappa, pooling + len(psi) + 1, psi)

    @property
    def _log_share(self) -> Array:
        """The classes' sizes, under which each prior's class probabilities are averaged."""
        return np.log(self.count + 1)[:, None]

    def class_scores(self, values: Array) -> Array:
        """Log class likelihoods up to a term for each row: (rows, classes)."""
        scores = np.empty((len(self.count), len(values)))
        incomplete, width = np.zeros(len(values), bool), values.shape[1] + len(self.count)

        def score_complete_rows(part: slice) -> None:
            standard = self.standard(values[part])
            if has_missing(standard):
                incomplete[part] = gaps = np.isnan(standard).any(axis=1)
                scores[:, part][:, ~gaps] = self._complete(standard[~gaps])
            else:
                scores[:, part] = self._complete(standard)

        for_each(score_complete_rows, list(chunks(len(values), width)))
        gapped = np.flatnonzero(incomplete)
        for part in chunks(len(gapped), width, DRAWN_VALUES):
            scores[:, gapped[part]] = self._by_pattern(self.standard(values[gapped[part]]))
        np.log(np.maximum(scores, TINY, out=scores), out=scores)
        scores -= self._log_share
        return scores.T

    def _by_pattern(self, standard: Array) -> Array:
        """``_incomplete``; but rows that share their gaps with many are complete in the rest."""
        missing, averaged = np.isnan(standard), np.empty((len(self.count), len(standard)))
        packed = np.ascontiguousarray(np.packbits(missing, axis=1))
        _, pattern, sizes = np.unique(
            packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True, return_counts=True
        )
        rare = (sizes < min(COMMON_PATTERN, len(standard)))[pattern] & ~missing.all(axis=1)
        averaged[:, rare] = self._incomplete(standard[rare])
        common = np.flatnonzero(~rare)
        for _, members in Rows(common, pattern[common]).by_group():
            rows = common[members]
            if (seen := ~missing[rows[0]]).any():
                averaged[:, rows] = self._only(seen)._complete(standard[np.ix_(rows, seen)])
            else:
                averaged[:, rows] = special.softmax(self._log_share)
        return averaged

    def _complete(self, standard: Array) -> Array:
        """The priors' average class probabilities, for rows without gaps: (classes, rows)."""
        return self._average(standard)

    @cached_property
    def _average(self) -> Average:
        """Of the priors that have weight."""
        students, size = [], self.mean.shape[1]
        for basis, weights in zip(self._bases, self.weights, strict=True):
            used, heavy = np.nonzero(weights)
            if len(used):
                pooling = self.pooling[used]
                freedom, factor = np.where(heavy, *self._shapes(pooling, self.count[:, None])[::-1])
                spreads = (pooling[:, None] + basis.scatter[:, None, :]) * factor[..., None]
                volume = basis.log_determinant + np.log(spreads).sum(axis=-1)
                peak = radial_log_density(np.zeros(1), size, freedom) - volume / 2
                rates, power = 1 / (spreads * freedom[..., None]), (freedom + size) / 2
                students.append(
                    Students(basis.axes, rates, peak + self._log_share, power, weights[used, heavy])
                )
        return Average(students, self.mean, (HEAVY_FREEDOM + size) / 2)

    def _incomplete(self, standard: Array) -> Array:
        """As ``_complete``, for rows with any gaps."""
        weights = self.weights[self.weights > 0]
        averaged = np.empty((len(self.count), len(standard)))
        for part in chunks(len(standard), len(self.count) * len(weights), 2 * CACHED_VALUES):
            shares = special.softmax(self._log_densities(standard[part]) + self._log_share, axis=1)
            averaged[:, part] = np.einsum("pcr,p->cr", shares, weights)
        return averaged

    def _shapes(self, pooling: Any, count: Array) -> list[tuple[Array, Array]]:
        """The degrees of freedom of both twins, and what turns psi into their shape matrices."""
        freedom, spread = pooling + count + 2, 1 + 1 / (count + self.kappa)
        heavy = np.minimum(freedom, HEAVY_FREEDOM)
        return [(each, spread * (each - 2) / (each * (freedom - 2))) for each in (freedom, heavy)]

    def _densities(self, distance: Array, volume: Array, pooling: Array, count: Array) -> Array:
        """From distances and log determinants under psi: (pooling, 2, classes, rows)."""
        size = self.mean.shape[1]
        twins = [
            radial_log_density(distance / factor, size, freedom)
            - (volume + size * np.log(factor)) / 2
            for freedom, factor in self._shapes(pooling[:, None, None], count)
        ]
        return np.stack(twins, axis=1)

    def _psi(self, diagonal: int, pooling: int) -> Array:
        target = self._target(self.diagonal[diagonal])[..., None, :, :]
        return self.pooling[pooling] * target + self.scatter

    def _log_densities(self, standard: Array) -> Array:
        """Under each prior that has weight, with gaps marginalised: (priors, classes, rows)."""
        parts = []
        for diagonal, pooling, twin in np.argwhere(self.weights > 0):
            freedom, factor = self._shapes(self.pooling[pooling], self.count[:, None])[twin]
            shape = self._psi(diagonal, pooling) * factor[..., None]
            parts.append(
                STRUCTURE.log_density(standard, self.mean[None], shape[None], freedom[None])[0].T
            )
        return np.array(parts)

    def leave_one_out(self, rows: Rows) -> Array:
        """Each row's log class probabilities, had it been left out: (priors, classes, rows).

        Removing a row changes its class's scatter and the pooled one by the same rank-one term.
        """
        standard, own = (
            self.standard(rows.values),
            np.arange(len(self.count))[:, None] == rows.groups,
        )
        removed, kappa = np.minimum(rows.weights, 1), self.count[rows.groups] + self.kappa
        residuals, stretch = standard - self.mean[rows.groups], kappa / (kappa - removed)
        count, scores = self.count[:, None] - own * removed, []
        for basis, diagonal in zip(self._bases, self.diagonal, strict=True):
            rest = max(self._spare_rows - 1, 0) + diagonal
            pooling = self.pooling * (self._spare_rows + diagonal) / rest
            distance, volume = np.empty((2, len(pooling), *own.shape))
            for group, (axes, scatter) in enumerate(zip(basis.axes, basis.scatter, strict=True)):
                inverse, residual = 1 / (pooling[:, None] + scatter), residuals @ axes
                gap = np.where(
                    own[group, :, None],
                    residual * stretch[:, None],
                    (standard - self.mean[group]) @ axes,
                )
                loss = removed * stretch * (self.pooling[:, None] / rest + own[group])
                kept = np.maximum(1 - loss * (inverse @ (residual**2).T), 1e-12)
                distance[:, group] = (
                    inverse @ (gap**2).T + loss * (inverse @ (gap * residual).T) ** 2 / kept
                )
                volume[:, group] = np.log(kept) - np.log(inverse).sum(axis=1, keepdims=True)
            joint = self._densities(distance, volume, self.pooling, count) + np.log(count + 1)
            scores.append(special.log_softmax(joint, axis=2))
        return np.reshape(scores, (self.weights.size, *own.shape))

    def left_out_scores(self, rows: Rows) -> Array:
        """``class_scores`` for complete training rows, had each been left out."""
        averaged = np.tensordot(self.weights.ravel(), np.exp(self.leave_one_out(rows)), 1).T
        count = np.tile(self.count, (len(rows), 1))
        count[np.arange(len(rows)), rows.groups] -= np.minimum(rows.weights, 1)
        return np.asarray(np.log(np.maximum(averaged, TINY)) - np.log(count + 1))

    def drawn_log_densities(self, values: Array, size: int, rng: np.random.Generator) -> Array:
        """Under draws of a prior by its weight, then of parameters: (draws, rows, classes)."""
        standard, parts, side = self.standard(values), [], self.mean.shape[-1]
        shares = np.diff(np.round(np.cumsum(self.weights) * size), prepend=0).astype(int)
        for (diagonal, pooling, heavy), share in zip(
            np.ndindex(self.weights.shape), shares, strict=True
        ):
            for block in chunks(share, len(self.count) * side**2, DRAWN_VALUES):
                draws = self._draws(diagonal, pooling, block.stop - block.start, rng)
                shape = draws["cov"] * (1 - heavy * 2 / HEAVY_FREEDOM)
                freedom = HEAVY_FREEDOM if heavy else None
                parts.append(STRUCTURE.log_density(standard, draws["mu"], shape, freedom))
        return rng.permutation(np.concatenate(parts))

    def _posterior(self, diagonal: int, pooling: int) -> NormalWishart:
        count = self.count[:, None]
        nu = count + self.pooling[pooling] + self.mean.shape[-1] + 1
        psi = self._psi(diagonal, pooling)
        return NormalWishart(STRUCTURE, self.mean, count + self.kappa, nu, psi)

    def _draws(
        self, diagonal: int, pooling: int, size: int, rng: np.random.Generator
    ) -> Parameters:
        return self._posterior(diagonal, pooling).sample(size, rng)


def with_prior_on_means(
    moments: Moments, centre: Array, unit: Array, kappa: float
) -> tuple[Array, Array]:
    """Each class's mean and scatter in standard units, with ``kappa`` more rows at the centre."""
    count = moments.count
    gap = np.where(count > 0, moments.mean - centre, 0) / unit
    pull = moments.outer(gap, kappa * count / (kappa + count))
    return gap * count / (kappa + count), moments.scatter / unit / unit[:, None] + pull


def stack(moments: Moments, rows: Rows) -> Stack | None:
    """Weigh the grid on some rows that the moments include. None if no column varies."""
    centre, variance, constant = column_scales(moments)
    if constant.all():
        return None
    groups, varies, unit = len(moments.mean), ~constant, np.sqrt(variance)
    kappa, rows = weak_kappa(moments), thin(rows, moments)
    moments = moments.only_columns(np.flatnonzero(varies))
    if moments.scatter.ndim == 2:
        moments = replace(moments, scatter=moments.scatter[..., None])
    weak = parse_gaussian_prior(
        weak_prior(STRUCTURE, moments), STRUCTURE, groups, int(varies.sum())
    ).wishart
    moments = at_mean(moments, weak, tolerance=1e-6).moments
    count = moments.count
    mean, scatter = with_prior_on_means(moments, centre[varies], unit[varies], kappa)
    strongest = 100 * max(count.sum(), 10)
    diagonal = _grid(DIAGONAL, float(np.linalg.eigvalsh(scatter.sum(axis=0))[0]), strongest)
    pooling = _grid(POOLING, float(np.linalg.eigvalsh(scatter).min()), strongest)
    equal = np.full((len(diagonal), len(pooling), 2), 1 / (2 * len(diagonal) * len(pooling)))
    result = Stack(
        varies,
        centre,
        unit,
        kappa,
        count[:, 0],
        mean,
        scatter,
        diagonal,
        pooling,
        equal,
    )
    has_others = count[rows.groups, 0] >= 1.5 * np.minimum(rows.weights, 1)  # in its class
    rows = rows[has_others]
    if len(rows):
        parts = (rows[part] for part in chunks(len(rows), groups))
        scores = [result.leave_one_out(own)[:, own.groups, np.arange(len(own))] for own in parts]
        equal[:] = stacking_weights(np.hstack(scores), rows.weights).reshape(equal.shape)
    return result


def pooled_worth(moments: Moments) -> float:
    """The most rows that a prior centred on the pooled covariance may be worth.

    That centre takes EM's expected statistics as seen. So the prior must leave room for what the
    gaps add to its variance, 1 / seen - 1 / rows in the column that is seen least.
    """
    seen = moments.by_column().count.sum(axis=0)[~column_scales(moments)[2]]
    return float(divide(1, 1 / seen.min() - 1 / seen.max(), np.inf))


def _grid(strengths: tuple[float, ...], least_scatter: float, strongest: float) -> Array:
    """Strengths that the scatter dwarfs all give one answer, so the largest stands for them."""
    dwarfed = sum(each < least_scatter / 200 for each in strengths)
    return np.array([*strengths[max(dwarfed - 1, 0) :], strongest])


def stacking_weights(log_scores: Array, counts: Array) -> Array:
    """By EM, under a symmetric Dirichlet that keeps a few rows from deciding everything."""
    scores = np.exp(log_scores - log_scores.max(axis=0))
    weights = np.full(len(scores), 1 / len(scores))
    for _ in range(200):
        weights = weights * (scores @ (counts / (weights @ scores))) + WEIGHT_PRIOR / len(weights)
        weights /= weights.sum()
    weights = np.maximum(weights - NEGLIGIBLE, 0)
    return weights / weights.sum()


def thin(rows: Rows, moments: Moments) -> Rows:
    """The complete rows, or weighted stand-ins spread evenly over classes and distances from them.

    The choice depends on neither the rows' order nor the columns' units.
    """
    _, variance, constant = column_scales(moments)
    means, groups, distance = moments.by_column().mean, rows.groups, np.empty(len(rows))
    for part in chunks(len(rows), len(variance), 100_000):
        gaps = rows.values[part] - means[groups[part]]
        distance[part] = (gaps**2)[:, ~constant] @ (1 / variance[~constant])
    usable = np.flatnonzero(~np.isnan(distance) & (rows.weights > 0))
    most = min(SCORED_ROWS, SCORED_PAIRS // len(means))
    if len(usable) <= most:
        return rows[usable]
    order = usable[np.argsort(rows.groups[usable] - 1 / (2 + distance[usable]))]
    chosen, weights = evenly(order, rows.weights, most)
    return replace(rows[chosen], weight=weights)
