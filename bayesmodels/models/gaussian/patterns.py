"""Rows with missing cells, summed up by their group and their pattern of gaps.

The likelihood does not change if a pattern's rows, each with a 1 for the intercept, are rotated.
A rotation leaves at most one more row than there are observed columns, and the rest all zero. What
those would add once imputed is Wishart, so the work does not grow with the rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.data.rows import Rows


class Alike(NamedTuple):
    """The patterns that miss equally many cells.

    Attributes
    ----------
    patterns : their numbers
    cells : (patterns, missing), the missing columns in increasing order
    rows, owner : their rotated rows, and each one's position among ``patterns``
    spare : which of those are rows of a Bartlett factor, that stand for the rows of zeros
    rank, freedom : each of those rows' place in its factor, and the freedom of its diagonal
    """

    patterns: Array
    cells: Array
    rows: Array
    owner: Array
    spare: Array
    rank: Array
    freedom: Array


class Rotated(NamedTuple):
    """In the order of their patterns. ``values`` are 0 where they are not ``seen``."""

    intercept: Array
    values: Array
    seen: Array
    pattern: Array
    rank: Array  # in a Bartlett factor; negative for a row of data


@dataclass(frozen=True, eq=False)
class Patterns:
    """In the order of their groups, and within those of their last observed columns.

    Attributes
    ----------
    pattern_of : each row's
    group, missing, reach : each pattern's; ``reach`` is one past its last observed column
    """

    rows: Rows
    pattern_of: Array
    group: Array
    missing: Array
    reach: Array

    @classmethod
    def of(cls, rows: Rows) -> Self:
        missing = np.isnan(rows.values)
        reach = missing.shape[1] - missing[:, ::-1].argmin(axis=1)
        order = np.lexsort((*np.packbits(missing, axis=1).T, reach, rows.groups))
        ordered, group = missing[order], rows.groups[order]
        changes = (ordered[1:] != ordered[:-1]).any(axis=1) | (group[1:] != group[:-1])
        first, pattern_of = order[np.append(True, changes)], np.empty(len(rows), np.intp)
        pattern_of[order] = np.append(0, np.cumsum(changes))
        return cls(rows, pattern_of, rows.groups[first], missing[first], reach[first])

    @property
    def side(self) -> int:
        return int(self.missing.shape[1])

    @cached_property
    def weight(self) -> Array:
        return np.bincount(self.pattern_of, self.rows.weights)

    @cached_property
    def gaps(self) -> Array:
        """The number of cells that each pattern misses."""
        return np.asarray(self.missing.sum(axis=1))

    @cached_property
    def _data_rows(self) -> Array:
        return np.minimum(np.bincount(self.pattern_of), self.side - self.gaps + 1)

    @cached_property
    def _spare_weight(self) -> Array:
        """That of the rows of zeros, as near as a Wishart's degrees of freedom can come to it."""
        wanted = np.maximum(np.round(self.weight - self._data_rows, 9), 0)
        singular = wanted <= self.gaps - 1  # then only a whole number will do
        rounded_up = np.diff(np.round(np.cumsum(singular * (wanted % 1))), prepend=0)
        return np.where(singular, np.floor(wanted) + rounded_up, wanted)

    @cached_property
    def excess(self) -> Array:
        """How many more rows are imputed than each pattern weighs: 0 under whole weights."""
        return np.asarray(np.round(self._data_rows + self._spare_weight - self.weight, 8))

    @cached_property
    def _lengths(self) -> Array:
        spare_rows = np.minimum(np.ceil(self._spare_weight), self.gaps)
        return np.asarray(self._data_rows + spare_rows, np.intp)

    @cached_property
    def cost(self) -> float:
        """Of imputing once, in the units of ``Augmentation.cost``."""
        each_row = self.side * (12 + self.side / 8) + 40 * self.gaps + 4 * self.gaps**2
        return float(self._lengths @ each_row + np.sum(300 + 100 * self.gaps**2))

    @cached_property
    def rotated(self) -> Rotated:
        rows, counts = self.rows, np.bincount(self.pattern_of)
        starts = np.cumsum(self._lengths) - self._lengths
        pattern = np.repeat(np.arange(len(counts)), self._lengths)
        rank = np.arange(len(pattern)) - (starts + self._data_rows)[pattern]
        order = np.argsort(self.pattern_of, kind="stable")
        whole = np.column_stack([np.ones(len(rows)), np.nan_to_num(rows.values[order], copy=False)])
        whole *= np.sqrt(rows.weights[order, None])
        result, few = np.zeros((len(pattern), self.side + 1)), counts == self._data_rows
        result[few[pattern] & (rank < 0)] = whole[np.repeat(few, counts)]
        ends = np.cumsum(counts)
        for each in np.flatnonzero(~few):
            columns = np.append(True, ~self.missing[each])
            factor = np.linalg.qr(whole[ends[each] - counts[each] : ends[each], columns], "r")
            factor *= np.copysign(1, np.diagonal(factor))[:, None]
            result[starts[each] : starts[each] + len(factor), columns] = factor
        return Rotated(result[:, :1], result[:, 1:], ~self.missing[pattern], pattern, rank)

    @cached_property
    def alike(self) -> list[Alike]:
        found, rotated = [], self.rotated
        for size in np.unique(self.gaps):
            patterns = np.flatnonzero(self.gaps == size)
            cells = np.nonzero(self.missing[patterns])[1].reshape(-1, size)
            rows = np.flatnonzero(self.gaps[rotated.pattern] == size)
            owner = np.searchsorted(patterns, rotated.pattern[rows])
            spare = np.flatnonzero(rotated.rank[rows] >= 0)
            rank = rotated.rank[rows[spare]]
            freedom = self._spare_weight[patterns[owner[spare]]] - rank
            found.append(Alike(patterns, cells, rows, owner, spare, rank, freedom))
        return found

    def stretches(self, labels: Array) -> list[tuple[int, slice]]:
        """Each of the patterns' non-decreasing ``labels``, with its rotated rows."""
        found, starts = np.unique(labels[self.rotated.pattern], return_index=True)
        ends = [*starts[1:], len(self.rotated.pattern)]
        return list(zip(found.tolist(), map(slice, starts, ends), strict=True))

    @cached_property
    def by_group(self) -> list[tuple[int, slice]]:
        return self.stretches(self.group)


class Conditionals:
    """The missing cells given the observed, under a batch of (draws, groups or 1) precisions."""

    def __init__(self, patterns: Patterns, precision: Array) -> None:
        self.patterns, self.precision = patterns, precision
        self.factors = []  # Cholesky's, of the conditional covariances: (draws, patterns, m, m)
        for each in patterns.alike:
            block = patterns.group[each.patterns, None, None] % precision.shape[1]
            own = precision[:, block, each.cells[:, :, None], each.cells[:, None, :]]
            is_scalar = own.shape[-1] == 1
            self.factors.append(own**-0.5 if is_scalar else np.linalg.cholesky(np.linalg.inv(own)))

    def residuals(self, mean: Array, rng: np.random.Generator | None = None) -> Array:
        """The rotated rows less the mean. Missing cells are drawn, or without ``rng`` expected."""
        patterns, rotated = self.patterns, self.patterns.rotated
        residuals, pull = np.empty((2, len(mean), *rotated.values.shape))
        for group, rows in patterns.by_group:
            own = residuals[:, rows]
            np.subtract(rotated.values[rows], rotated.intercept[rows] * mean[:, group, None], own)
            own *= rotated.seen[rows]
            np.matmul(own, self.precision[:, group % self.precision.shape[1]], pull[:, rows])
        for each, factors in zip(patterns.alike, self.factors, strict=True):
            own, cells, factor = each.rows[:, None], each.cells[each.owner], factors[:, each.owner]
            white = -np.einsum("brji,brj->bri", factor, pull[:, own, cells])
            if rng is not None:
                white += _noise(each, white.shape, rng)
            residuals[:, own, cells] = np.einsum("brij,brj->bri", factor, white)
        return residuals

    def spread(self, groups: int) -> Array:
        """The conditional covariances, added up over the rows of each group."""
        patterns = self.patterns
        total = np.zeros((groups, patterns.side, patterns.side, len(self.precision)))
        for each, factors in zip(patterns.alike, self.factors, strict=True):
            group = patterns.group[each.patterns, None, None]
            weighted = patterns.weight[each.patterns, None, None] * (factors @ factors.mT)
            places = group, each.cells[:, :, None], each.cells[:, None, :]
            np.add.at(total, places, np.moveaxis(weighted, 0, -1))
        return np.moveaxis(total, -1, 0)


def _noise(alike: Alike, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    noise = rng.standard_normal(shape)
    if len(alike.spare):
        noise[:, alike.spare] *= np.arange(shape[-1]) > alike.rank[:, None]
        squares = rng.chisquare(alike.freedom, (shape[0], len(alike.spare)))
        noise[:, alike.spare, alike.rank] = np.sqrt(squares)
    return noise
