"""Rows of counts with missing cells, by gamma latent variables (Caron and Doucet 2012).

A row with gaps divides the likelihood by its observed terms' total probability, to the power of
its count. Given one gamma *exposure* for each pattern of gaps, the terms are independent gammas.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from bayesmodels.arrays import Array, Parameters, batch_size, chunks, divide
from bayesmodels.data.rows import Rows
from bayesmodels.models.categorical.family import sample_dirichlet
from bayesmodels.models.shared.information import (
    is_affordable,
    observed_errors,
    simplex_directions,
)


@dataclass(frozen=True, eq=False)
class TermPatterns:
    """The distinct patterns of gaps in each group.

    Attributes
    ----------
    counts : (groups, terms), of all the observed cells
    present : by group, 1 for each observed term, as (patterns, terms)
    totals : by group, each pattern's weighted count
    """

    counts: Array
    present: dict[int, Array]
    totals: dict[int, Array]

    @classmethod
    def of(cls, counts: Array, incomplete: Rows) -> Self:
        present, totals = {}, {}
        for group, members in incomplete.by_group():
            rows = incomplete[members]
            packed = np.packbits(~np.isnan(rows.values), axis=1)
            keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}")[:, 0]
            _, first, pattern = np.unique(keys, return_index=True, return_inverse=True)
            present[group] = 1.0 - np.isnan(rows.values[first])
            totals[group] = np.bincount(pattern, np.nansum(rows.values, axis=1) * rows.weights)
        return cls(counts, present, totals)

    @cached_property
    def cost(self) -> float:
        patterns = sum(len(each) for each in self.totals.values())
        return float(patterns * (self.counts.shape[1] + 40) + 120 * self.counts.size + 20_000)

    @cached_property
    def whole(self) -> Array:
        """The count in the complete rows: (groups, 1)."""
        gapped = [np.sum(self.totals.get(group, 0)) for group in range(len(self.counts))]
        return np.maximum(self.counts.sum(axis=1) - gapped, 0)[:, None]

    def exposures(self, p: Array, rng: np.random.Generator | None = None) -> tuple[Array, Array]:
        """The incomplete rows' lengths, had no cell been missing; expected, or drawn with ``rng``.

        They are added up over the rows that have each term, and over all of them.
        """
        of_terms, of_all = np.zeros(p.shape), np.zeros((*p.shape[:2], 1))
        for group, present in self.present.items():
            totals = self.totals[group]
            drawn = totals if rng is None else rng.standard_gamma(totals, (len(p), len(totals)))
            lengths = drawn / np.maximum(p[:, group] @ present.T, 1e-290)
            of_terms[:, group], of_all[:, group, 0] = lengths @ present, lengths.sum(axis=1)
        return of_terms, of_all

    def standard_errors(self, mle: Array) -> Array | None:
        """From the observed information."""
        if not is_affordable(mle.size - len(mle), self.cost):
            return None

        def score(points: Array) -> Array:
            p = points.reshape(-1, *mle.shape)
            return (divide(self.counts, p, 0) - self.exposures(p)[0]).reshape(points.shape)

        flat = np.nan_to_num(mle).ravel()
        directions = simplex_directions(flat, self.counts.ravel(), np.full(*mle.shape))
        return observed_errors(score, flat, directions, self.cost).reshape(mle.shape)

    def sweeps(
        self, concentration: Array, start: Array, chains: int, rng: np.random.Generator
    ) -> Iterator[Parameters]:
        """Under a Dirichlet prior, from about the probabilities ``start``."""
        shape, size = concentration + self.counts, (chains, *self.counts.shape)
        p = sample_dirichlet(1 + start * self.counts.sum(axis=1, keepdims=True) / 10, chains, rng)
        while True:
            complete = self.whole + concentration.sum(axis=1, keepdims=True)
            exposure = self.exposures(p, rng)[0] + rng.standard_gamma(complete, (*size[:2], 1))
            # Gamma(a) is Gamma(a + 1) U^(1/a), whose log cannot underflow.
            logs = np.log(rng.standard_gamma(shape + 1, size) / np.maximum(exposure, 1e-290))
            logs -= rng.standard_exponential(size) / shape
            p = np.maximum(special.softmax(logs, axis=-1), np.finfo(float).tiny)
            yield {"p": p}

    def completed(self, draws: Parameters, rng: np.random.Generator) -> Array:
        """The counts of the whole table, as each draw imputes them."""
        parts = []
        for part in chunks(batch_size(draws), int(self.cost), 10_000_000):
            of_terms, of_all = self.exposures(p := draws["p"][part], rng)
            parts.append(self.counts + rng.poisson(np.clip(p * (of_all - of_terms), 0, 1e18)))
        return np.concatenate(parts)
