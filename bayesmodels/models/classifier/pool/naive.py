"""Naive Bayes on the discrete columns, in which columns that say the same thing share one vote."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from bayesmodels.arrays import Array, divide, has_missing
from bayesmodels.data.rows import Rows
from bayesmodels.models.categorical.family import look_up, sample_dirichlet
from bayesmodels.models.classifier.pool.member import Member, pair_odds
from bayesmodels.models.gaussian.moments import Moments

NEAR_COPY = 4  # a power of the overlap, which is near 0 for all but near copies


@dataclass(frozen=True, eq=False)
class Naive(Member):
    """A column's weight is 1 over the sum of its overlaps with the columns that the row has.

    Attributes
    ----------
    counts : by the position of each discrete column that varies, (classes, labels)
    compared : the positions of some columns; any other has the weight 1
    overlap : (compared, compared), from ``overlaps``
    """

    name = "discrete columns"

    counts: dict[int, Array]
    compared: Array
    overlap: Array

    @cached_property
    def _concentrations(self) -> dict[int, Array]:
        """Under Dirichlet(1), over the labels that training saw."""
        return {at: counts + counts.any(axis=0) for at, counts in self.counts.items()}

    def column_weights(self, values: Array) -> Array:
        """Shaped like ``values``, or with one row for all."""
        cells = values[:, self.compared]
        present = ~np.isnan(cells) if has_missing(cells) else np.ones((1, len(self.compared)))
        weights = np.ones((len(present), values.shape[1]))
        copies = np.maximum(present @ self.overlap.T**NEAR_COPY, 1)  # they overlap others as one
        weights[:, self.compared] = 1 / np.maximum(
            copies * ((present / copies) @ self.overlap.T), 1
        )
        return weights

    def votes(self) -> dict[int, float]:
        weights = self.column_weights(np.zeros((1, max(self.counts) + 1)))[0]
        return {at: float(weights[at]) for at in self.counts}

    def _by_column(self, values: Array) -> Iterator[tuple[int, Array]]:
        weights = self.column_weights(values)
        for at, own in self._concentrations.items():
            shares = own / own.sum(axis=1, keepdims=True)
            yield at, weights[:, [at]] * look_up(shares[None], values[:, [at]])[0]

    def scores(self, values: Array) -> Array:
        return np.asarray(sum(scores for _, scores in self._by_column(values)))

    def column_odds(self, values: Array, pair: Array) -> Array:
        odds = np.zeros(values.shape)
        for at, scores in self._by_column(values):
            odds[:, at] = pair_odds(scores, pair)
        return odds

    def leave_one_out(self, rows: Rows) -> Array:
        """The scores of training rows, had each been left out of the counts."""
        values, removed = rows.values.copy(), np.minimum(rows.weights, 1)
        for at, counts in self.counts.items():  # a label that no other row has counts as missing
            labels = np.nan_to_num(values[:, at]).astype(np.intp)
            values[counts.sum(axis=0)[labels] <= removed, at] = np.nan
        scores, weights = self.scores(values), self.column_weights(values)
        for at, own in self._concentrations.items():
            seen = np.flatnonzero(~np.isnan(values[:, at]))
            group = rows.groups[seen]
            cell, whole = own[group, values[seen, at].astype(np.intp)], own.sum(axis=1)[group]
            taken = np.minimum(removed[seen], cell - 1)  # a stand-in may outweigh its cell
            change = np.log1p(-taken / cell) - np.log1p(-taken / whole)
            scores[seen, group] += np.broadcast_to(weights[:, at], len(rows))[seen] * change
        return scores

    def drawn_scores(self, values: Array, size: int, rng: np.random.Generator) -> Array:
        weights = self.column_weights(values)
        drawn = (  # a label that training never saw has the concentration 0, and no row has it
            weights[:, [at]] * look_up(sample_dirichlet(own + 1e-9, size, rng), values[:, [at]])
            for at, own in self._concentrations.items()
        )
        return np.asarray(sum(drawn))


def overlaps(moments: Moments, columns: Array) -> tuple[Array, Array]:
    """The distinct columns, and the share of each one's variance that each other one explains.

    The variance is that within the classes, and the share is adjusted for chance. ``columns`` says
    which column each of the moments' own comes from.
    """
    scatter, count = moments.scatter.sum(axis=0), moments.count
    distinct, starts = np.unique(columns, return_index=True)
    whiteners, ranks = [], []
    for start, stop in zip(starts, [*starts[1:], len(columns)], strict=True):
        variances, axes = np.linalg.eigh(scatter[start:stop, start:stop])
        varies = variances > 1e-9 * count.sum()
        whiteners.append(axes * divide(1, np.sqrt(np.where(varies, variances, 0)), 0))
        ranks.append(varies.sum())
    whitener = linalg.block_diag(*whiteners)
    squares = (whitener.T @ scatter @ whitener) ** 2
    explained = np.add.reduceat(np.add.reduceat(squares, starts), starts, axis=1)
    shares = divide(explained, np.array(ranks)[:, None], 0)
    chance = divide(ranks, count.sum() - np.count_nonzero(count), 1)
    adjusted = np.clip(divide(shares - chance, 1 - chance, 0), 0, 1)
    return distinct, np.maximum(adjusted, np.eye(len(distinct)))
