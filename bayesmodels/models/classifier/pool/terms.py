"""Counts of words. The words of one document repeat each other, so their evidence is damped."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesmodels.arrays import DRAWN_VALUES, Array, chunks, divide, has_missing
from bayesmodels.core.log_counts import as_sparse, project, row_sums
from bayesmodels.data.rows import Rows
from bayesmodels.models.classifier.pool.member import Member

SMOOTHING = 0.1  # the count added to each term in each class; 1 would drown a small class's own


@dataclass(frozen=True, eq=False)
class Terms(Member):
    """The multinomial at its posterior mean, times ``sqrt(usual_length / the row's length)``.

    Attributes
    ----------
    counts : (classes, terms)
    term_weights : 1 over the number of a term's copies, and 0 if no training row has it
    """

    name = "counts"

    counts: Array
    term_weights: Array
    usual_length: float

    @classmethod
    def of(cls, counts: Array, rows: Rows) -> Self:
        values, rng = as_sparse(rows.values), np.random.default_rng(0)
        in_rows = values.T @ rng.random(len(rows))
        marks = in_rows + 1j * (rng.random((len(counts), 1)) * counts).sum(axis=0)
        _, mark, copies = np.unique(marks, return_inverse=True, return_counts=True)
        # Terms that only one row has are alike by chance, so they get the others' usual weight.
        recurs, copies = values.sign().T @ rows.weights > 1.5, copies[mark]
        usual = np.median(copies[recurs]) if recurs.any() else 1
        weights = counts.any(axis=0) / np.where(recurs, copies, usual)
        return cls(counts, weights, float(np.average(values @ weights, weights=rows.weights)))

    @cached_property
    def _concentration(self) -> Array:
        return self.counts + SMOOTHING

    def votes(self) -> dict[int, float]:
        return dict(enumerate(self.term_weights.tolist()))

    def _damping(self, length: Array) -> Array:
        return np.sqrt(divide(self.usual_length, length, 0))[:, None]

    def _scores(self, values: Any, rates: Array) -> Array:
        """Under a batch of the terms' rates, which need not sum to 1."""
        counts, weighted = as_sparse(values), rates * self.term_weights
        whole = weighted.sum(axis=-1)[:, None]
        if has_missing(values):
            whole = project(~np.isnan(values), weighted)
        length = counts @ self.term_weights
        scores = project(counts, np.log(rates) * self.term_weights)
        scores -= length[:, None] * np.log(np.where(whole > 0, whole, 1))
        return np.asarray(scores * self._damping(length))

    def scores(self, values: Any) -> Array:
        return np.asarray(self._scores(values, self._concentration[None])[0])

    def without_own_terms(self, rows: Rows) -> Rows:
        """Training rows without the terms that no other row has, which in a new row say nothing."""
        counts = as_sparse(rows.values).copy()
        removed = np.repeat(np.minimum(rows.weights, 1), np.diff(counts.indptr))
        counts.data *= self.counts.sum(axis=0)[counts.indices] > counts.data * removed * (1 + 1e-9)
        return replace(rows, values=counts)

    def leave_one_out(self, rows: Rows) -> Array:
        """The scores of training rows, had each been left out of the counts."""
        counts, removed = as_sparse(rows.values), np.minimum(rows.weights, 1)
        row, term = np.repeat(np.arange(len(rows)), np.diff(counts.indptr)), counts.indices
        taken = np.minimum(counts.data * removed[row], self.counts[rows.groups[row], term])
        logs = np.log1p(-taken / self._concentration[rows.groups[row], term])
        whole = (self._concentration @ self.term_weights)[rows.groups]
        weights, length = self.term_weights[term], counts @ self.term_weights
        change = row_sums(counts, weights * counts.data * logs)
        change -= length * np.log1p(-row_sums(counts, weights * taken) / whole)
        scores = self.scores(counts)
        scores[np.arange(len(rows)), rows.groups] += change * self._damping(length)[:, 0]
        return scores

    def drawn_scores(self, values: Any, size: int, rng: np.random.Generator) -> Array:
        """A log rate varies by 1 / (count + 1).

        Under the Dirichlet itself, a term that a class never had would swamp all the others.
        """
        parts = []
        for block in chunks(size, self.counts.size, DRAWN_VALUES):
            noise = rng.standard_normal((block.stop - block.start, *self.counts.shape))
            rates = self._concentration * np.exp(noise / np.sqrt(self.counts + 1))
            parts.append(self._scores(values, rates))
        return np.concatenate(parts)


@dataclass(frozen=True, eq=False)
class ClassSizes(Member):
    """A class of few words has never seen many of a new row's, and ``Terms`` holds that against it.

    The score is the log of the class's number of words, and it grows with a row as those do.
    """

    name, is_correction = "class sizes", True

    terms: Terms

    def scores(self, values: Any) -> Array:
        weights = self.terms.term_weights
        sizes = np.log1p(self.terms.counts @ weights)
        lengths = as_sparse(values) @ weights / self.terms.usual_length
        return np.outer(np.sqrt(lengths), sizes - sizes.mean())

    def drawn_scores(self, values: Any, size: int, rng: np.random.Generator) -> Array:
        return self.scores(values)[None]
