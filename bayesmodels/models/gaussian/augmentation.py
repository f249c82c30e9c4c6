"""Monotone data augmentation under a covariance matrix (Schafer 1997, section 6.5).

Where every row that has a column has all the earlier ones too, the posterior is a product of
conjugate regressions, each on the rows that have its column. So the cells after a row's last
observed one take no part, and only the gaps before it slow the chain.

A chain's state is the mean and the *whitener*, the inverse of the covariance's Cholesky factor.
Each row of the whitener is one regression.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from bayesmodels.arrays import Array, Parameters, batch_size, chunks, divide
from bayesmodels.core.family import Groups, of_groups
from bayesmodels.core.protocols import Augmentation, LogDensities
from bayesmodels.data.rows import Rows
from bayesmodels.models.gaussian.completion import at_mean, at_mode
from bayesmodels.models.gaussian.conjugate import NormalWishart
from bayesmodels.models.gaussian.covariance import Matrices, inverse_factor, positive_definite
from bayesmodels.models.gaussian.frame import Frame
from bayesmodels.models.gaussian.moments import Moments
from bayesmodels.models.gaussian.patterns import Conditionals

MAX_LEVELS = 6  # each costs a Cholesky factorisation in every sweep
START_TOLERANCE = 1e-2


@dataclass(frozen=True, eq=False)
class GaussianAugmentation(Augmentation):
    """A *level* is a number of leading columns. A row is imputed up to the first that covers it."""

    moments: Moments
    prior: NormalWishart

    @cached_property
    def frame(self) -> Frame:
        return Frame.of(self.moments, self.prior)

    @cached_property
    def is_independent(self) -> bool:
        patterns = self.frame.patterns
        return bool(np.all(patterns.reach + patterns.gaps == patterns.side))

    @cached_property
    def cost(self) -> float:
        patterns, side = self.frame.patterns, self.prior.side
        regressions = len(self._levels) * len(self.frame.count) * (1_000 + 20 * side**2 + side**3)
        return patterns.cost * (1 + self._draws_means_apart) + regressions + 100_000

    @cached_property
    def _levels(self) -> Array:
        patterns = self.frame.patterns
        weight = np.bincount(patterns.reach, patterns.weight, patterns.side + 1)
        weight[-1] = np.inf
        heaviest = np.argsort(-weight, kind="stable")[: None if self.is_independent else MAX_LEVELS]
        return np.sort(heaviest[weight[heaviest] > 0])

    @cached_property
    def _level_of(self) -> Array:
        """Each pattern's."""
        return np.searchsorted(self._levels, self.frame.patterns.reach)

    @cached_property
    def _stretches(self) -> list[tuple[int, slice]]:
        patterns = self.frame.patterns
        return patterns.stretches(patterns.group * len(self._levels) + self._level_of)

    @cached_property
    def _standard_prior(self) -> NormalWishart:
        return self.frame.standard_prior(self.prior)

    @cached_property
    def _given_complete(self) -> NormalWishart:
        """The posterior of the complete rows alone."""
        return self._standard_prior.update(self.frame.complete)

    @cached_property
    def _counts(self) -> Array:
        """Of the incomplete rows that reach each level: (levels, groups, 1)."""
        patterns, counts = (
            self.frame.patterns,
            np.zeros((len(self._levels), *self.frame.count.shape)),
        )
        np.add.at(counts[..., 0], (self._level_of, patterns.group), patterns.weight)
        return np.cumsum(counts[::-1], axis=0)[::-1]

    def _pooled(self, values: Array) -> Array:
        """Added up over the groups that share a covariance, which are the third axis from last."""
        return values.sum(axis=-3, keepdims=True) if self.prior.structure.pools_groups else values

    @cached_property
    def _column_level(self) -> Array:
        return np.searchsorted(self._levels, np.arange(self.prior.side), side="right")

    @cached_property
    def _freedom(self) -> Array:
        """Of each regression's residual variance: (covariances, columns)."""
        added, side = (
            self._pooled(self._counts[..., None])[self._column_level, :, 0, 0],
            self.prior.side,
        )
        return np.asarray(self._given_complete.nu + added.T - side + 1 + np.arange(side))

    # The steps

    def sweeps(self, chains: int, rng: np.random.Generator) -> Iterator[Parameters]:
        rotated = self.frame.patterns.rotated
        while self.is_independent:
            yield self._draw_parameters(rotated.values[None], chains, rng)
        state = self._start(chains, rng)
        given = self._conditionals(state)
        while True:
            if self._draws_means_apart:
                centre, spread = self._means_given(state["mean"], given)
                noise = np.matvec(np.linalg.cholesky(spread), rng.standard_normal(centre.shape))
                state = state | {"mean": centre + noise}
            filled = given.residuals(state["mean"], rng)
            filled += rotated.intercept * state["mean"][:, self._row_groups]
            proposed = self._draw_parameters(filled, chains, rng)
            following = self._conditionals(proposed)
            if self._excess.any():
                proposed = self._metropolis(state, given, proposed, following, rng)
                following = self._conditionals(proposed)
            state, given = proposed, following
            if len(self._never_together):
                state = self._redraw_unseen_covariance(state, rng)
                given = self._conditionals(state)
            yield state

    def _conditionals(self, state: Parameters) -> Conditionals:
        return Conditionals(self.frame.patterns, state["whitener"].mT @ state["whitener"])

    def _start(self, chains: int, rng: np.random.Generator) -> Parameters:
        """About EM's estimate, and wider than the posterior: as if from a tenth of the rows."""
        estimate = at_mean if self.prior.is_proper else at_mode
        expected = estimate(self.moments, self.prior, START_TOLERANCE).moments
        centre = self._standard_prior.update(self.frame.standard_moments(expected))
        nu = np.maximum(centre.nu / 10, centre.side + 2)
        psi = centre.psi * (nu / np.maximum(centre.nu, 1))[..., None]
        draws = replace(centre, nu=nu, psi=psi, kappa=np.maximum(centre.kappa / 10, 1)).sample(
            chains, rng
        )
        return {"mean": draws["mu"], "whitener": inverse_factor(draws["cov"])}

    def _draw_parameters(self, filled: Array, size: int, rng: np.random.Generator) -> Parameters:
        """Given the rotated rows, each complete as far as its level."""
        base, side, levels = self._given_complete, self.prior.side, len(self._levels)
        intercept = self.frame.patterns.rotated.intercept
        shifted = filled - intercept * base.mean[self._row_groups]
        sums = np.zeros((len(filled), levels, *base.mean.shape))
        products = np.zeros((*sums.shape, side))
        for label, rows in self._stretches:
            group, level = divmod(label, levels)
            sums[:, level, group] = intercept[rows, 0] @ shifted[:, rows]
            products[:, level, group] = shifted[:, rows].mT @ shifted[:, rows]
        sums, products = (each[:, ::-1].cumsum(axis=1)[:, ::-1] for each in (sums, products))
        kappa = base.kappa + self._counts
        shift = sums / kappa
        psi = base.psi + self._pooled(products - shift[..., None] * sums[..., None, :])
        # Bartlett's decomposition, in which each row takes the statistics of its own level
        columns, own = np.arange(side), self._column_level
        bartlett = rng.standard_normal((size, *base.psi.shape)) * (columns < columns[:, None])
        squares = rng.chisquare(self._freedom, bartlett.shape[:-1])
        bartlett[..., columns, columns] = np.sqrt(np.maximum(squares, 1e-100))
        inverses = np.linalg.inv(np.linalg.cholesky(psi))
        whitener = (bartlett[:, None] @ inverses).transpose(0, 2, 1, 3, 4)[:, :, own, columns]
        white = (whitener * shift.swapaxes(1, 2)[:, :, own]).sum(axis=-1)
        white += rng.standard_normal(white.shape) / np.sqrt(kappa[own, :, 0].T)
        mean = base.mean + np.linalg.solve(whitener, white[..., None])[..., 0]
        return {"mean": mean, "whitener": whitener}

    @cached_property
    def _row_groups(self) -> Array:
        return self.frame.patterns.group[self.frame.patterns.rotated.pattern]

    @property
    def _draws_means_apart(self) -> bool:
        """Groups that share a covariance share an order of the columns, which may not suit all."""
        return len(self.prior.psi) < len(self.prior.mean) and not np.isinf(self.prior.kappa).any()

    def _means_given(self, mean: Array, given: Conditionals) -> tuple[Array, Array]:
        """The means' normal posterior given the covariance alone, as its centre and covariance.

        ``mean`` is any point near that centre.
        """
        prior, precision = self._standard_prior, given.precision
        if np.isinf(prior.kappa).any():
            return mean, np.zeros((*mean.shape, prior.side))
        total = self.frame.sums(mean, given.residuals(mean))[0] + prior.kappa * (prior.mean - mean)
        information = (prior.kappa + self.frame.count)[..., None] * precision * (1 + 1e-13)
        information -= precision @ given.spread(len(prior.mean)) @ precision
        spread = np.linalg.inv(information)
        return mean + np.matvec(spread, np.matvec(precision, total)), (spread + spread.mT) / 2

    @cached_property
    def _never_together(self) -> Array:
        """The covariances that no row bears on, each as its matrix and its two columns."""
        patterns, complete = self.frame.patterns, self.moments.count
        together = complete[..., None] + np.zeros_like(self.moments.scatter)
        for group in np.flatnonzero(complete == 0):
            seen = 1.0 - patterns.missing[patterns.group == group]
            together[group] = seen.T @ seen
        return np.argwhere(np.triu(self._pooled(together) == 0, 1))

    def _redraw_unseen_covariance(self, state: Parameters, rng: np.random.Generator) -> Parameters:
        """A Metropolis step on the prior alone. Imputed rows would pin such a covariance down.

        It proposes a uniform partial correlation, in which the covariance is linear.
        """
        (block, first, second), whitener = rng.choice(self._never_together), state["whitener"]
        factor, pair = np.linalg.inv(whitener), whitener[:, block][..., [first, second]]
        old, residual = factor @ factor.mT, np.linalg.inv(pair.mT @ pair)
        widest = np.sqrt(residual[:, 0, 0] * residual[:, 1, 1])
        change = widest * rng.uniform(-1 + 1e-6, 1 - 1e-6, len(old)) - residual[:, 0, 1]
        new = old.copy()
        new[:, block, [first, second], [second, first]] += change[:, None]
        both = {"mu": np.vstack([state["mean"]] * 2), "cov": np.vstack([old, new])}
        parts = self._standard_prior.log_density_parts(both)
        before, after = np.split(parts["mu"] + parts["cov"], 2)
        accept = -rng.standard_exponential(len(old)) < after - before
        whitener = np.where(accept[:, None, None, None], inverse_factor(new), whitener)
        return state | {"whitener": whitener}

    # Fractional weights

    @cached_property
    def _excess(self) -> Array:
        """By pattern and column, the rows imputed beyond the weight, of the cells that are used."""
        patterns = self.frame.patterns
        used = np.arange(patterns.side) < self._levels[self._level_of, None]
        return np.asarray(patterns.excess[:, None] * (used & patterns.missing))

    @property
    def suits_the_weights(self) -> bool:
        """Whether the Metropolis step that fractional weights need would often accept."""
        if not self.moments.incomplete or self.moments.incomplete.weight is None:
            return True
        excess = np.zeros(self.prior.mean.shape)
        np.add.at(excess, self.frame.patterns.group, self._excess)
        bias = np.linalg.norm(self._pooled(excess[..., None]), axis=(1, 2))
        return bool(np.all(bias <= 2 * np.sqrt(self._freedom.min(axis=1))))

    def _metropolis(
        self,
        state: Parameters,
        given: Conditionals,
        proposed: Parameters,
        following: Conditionals,
        rng: np.random.Generator,
    ) -> Parameters:
        """Each row imputed beyond the weight adds a power of its conditional volume. Undo that."""
        patterns, blocks = self.frame.patterns, len(self.prior.psi)
        log_ratio = np.zeros((blocks, len(state["mean"])))
        for each, old, new in zip(patterns.alike, given.factors, following.factors, strict=True):
            growth = np.log(np.diagonal(new, 0, -2, -1) / np.diagonal(old, 0, -2, -1))
            powers = self._excess[each.patterns[:, None], each.cells]
            block = patterns.group[each.patterns] % blocks
            np.add.at(log_ratio, block, -(powers * growth).sum(axis=-1).T)
        accept = (-rng.standard_exponential(log_ratio.shape) < log_ratio).T[..., None]
        return {
            "mean": np.where(accept, proposed["mean"], state["mean"]),
            "whitener": np.where(accept[..., None], proposed["whitener"], state["whitener"]),
        }

    # From the draws

    def parameters(self, states: Parameters) -> Parameters:
        factor = np.tril(np.linalg.inv(states["whitener"]))
        return self.frame.original(states["mean"], positive_definite(factor @ factor.mT))

    def _in_blocks(self, draws: Parameters) -> Iterator[tuple[Array, Conditionals]]:
        frame = self.frame
        for part in chunks(batch_size(draws), int(frame.patterns.cost), 30_000_000):
            whitener = inverse_factor(frame.standard_matrix(draws["cov"][part]))
            yield frame.standard_mean(draws["mu"][part]), self._conditionals({"whitener": whitener})

    def _joined(self, parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
        """Blocks of means and matrices, as one batch in the data's units."""
        whole = self.frame.original(*map(np.concatenate, zip(*parts, strict=True)))
        return whole["mu"], whole["cov"]

    def completed(self, draws: Parameters, rng: np.random.Generator) -> Moments | None:
        """A batch of the whole table's statistics, as each draw imputes them.

        None if fractional weights leave no table to impute.
        """
        frame, parts = self.frame, []
        if frame.patterns.excess.any():
            return None
        for mean, given in self._in_blocks(draws):
            total, scatter = frame.sums(mean, given.residuals(mean, rng))
            shift = divide(total, frame.count, 0)
            scatter -= shift[..., None] * total[..., None, :]
            parts.append((mean + shift, (scatter + scatter.mT) / 2))
        return Moments(frame.count, *self._joined(parts))

    def mean_posteriors(self, draws: Parameters) -> tuple[Array, Array]:
        """The centre and covariance of the means' posterior, given each draw's covariance."""
        return self._joined([self._means_given(*each) for each in self._in_blocks(draws)])

    def predictives(self, draws: Parameters, rng: np.random.Generator) -> list[LogDensities]:
        """Given each covariance, which suits a column that is seldom seen; and given each
        imputation, which suits many columns.
        """
        centre, spread = self.mean_posteriors(draws)
        found: list[LogDensities] = [partial(_log_densities, centre, draws["cov"] + spread, None)]
        if batch := self.completed(draws, rng):
            each = [
                self.prior.update(Moments(batch.count, *pair))
                for pair in zip(batch.mean, batch.scatter, strict=True)
            ]
            mean = np.array([own.mean for own in each])
            shape = np.array([own.predictive_scale() for own in each])
            found.append(partial(_log_densities, mean, shape, each[0].freedom))
        return found


def _log_densities(
    mean: Array, shape: Array, freedom: Array | None, rows: Rows, groups: Groups
) -> Array:
    """Under a batch of Gaussians, or with ``freedom`` of Student t's."""
    freedom = None if freedom is None else of_groups(freedom, groups)
    return Matrices().log_density(rows.values, mean[:, groups], shape[:, groups], freedom)
