"""Weighted, centred, mergeable statistics. Raw sums of squares would cancel far from zero."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesmodels.arrays import CACHED_VALUES, Array, chunks, divide, has_missing
from bayesmodels.core.statistics import Statistics
from bayesmodels.data.rows import Rows


@dataclass(frozen=True, eq=False)
class Moments(Statistics):
    """Count, mean and scatter about the mean, by group.

    Attributes
    ----------
    count : (groups, columns) for independent columns; (groups, 1) for a matrix
    mean : (groups, columns)
    scatter : (groups, columns), or (groups, columns, columns)
    incomplete : for a matrix, the rows with missing cells, which no statistic sums up
    """

    count: Array
    mean: Array
    scatter: Array
    incomplete: Rows | None = None

    def __add__(self, other: Self) -> Self:
        # Chan, Golub and LeVeque's pairwise update
        count = self.count + other.count
        share, gap = divide(other.count, count, 0), other.mean - self.mean
        scatter = self.scatter + other.scatter + self.outer(gap, self.count * share)
        first, second = self.incomplete, other.incomplete
        incomplete = first + second if first and second else first or second
        return type(self)(count, self.mean + share * gap, scatter, incomplete)

    def outer(self, gap: Array, weight: Array) -> Array:
        """What ``weight`` rows at a distance ``gap`` add to the scatter."""
        if self.scatter.ndim == 2:
            return weight * gap**2
        gap = np.sqrt(weight) * gap
        return gap[..., :, None] * gap[..., None, :]

    def scatter_about(self, centre: Array) -> Array:
        return self.scatter + self.outer(self.mean - centre, self.count)

    def complete_rows(self) -> Self:
        return replace(self, incomplete=None)

    def only_columns(self, kept: Array) -> "Moments":
        """The statistics of some columns, given by position. A row may be complete in those."""
        if self.scatter.ndim == 2:
            return Moments(self.count[:, kept], self.mean[:, kept], self.scatter[:, kept])
        moments = Moments(self.count, self.mean[:, kept], self.scatter[:, kept][:, :, kept])
        if rows := self.incomplete:
            moments += matrix_moments(replace(rows, values=rows.values[:, kept]), len(self.count))
        return moments

    def by_column(self) -> "Moments":
        """The statistics of each column on its own, from every cell that was observed."""
        if self.scatter.ndim == 2:
            return self
        count = np.broadcast_to(self.count, self.mean.shape)
        moments = Moments(count, self.mean, np.diagonal(self.scatter, axis1=1, axis2=2))
        return moments + column_moments(self.incomplete, len(count)) if self.incomplete else moments


def column_moments(rows: Rows, groups: int) -> Moments:
    """Statistics for independent columns."""
    size = rows.values.shape[1]
    total = Moments(*np.zeros((3, groups, size)))
    for part in chunks(len(rows), size, max(CACHED_VALUES, 10 * groups * size)):
        total += _column_block(rows[part], groups)
    return total


def _column_block(rows: Rows, groups: int) -> Moments:
    present = ~np.isnan(rows.values)
    complete = present.all()
    if complete and rows.values.shape[1] == groups == 1 and rows.weight is None:
        gaps = rows.values - rows.values[0]  # from a data point, so that a constant has no scatter
        shift = gaps.mean()
        gaps -= shift
        parts = len(rows), rows.values[0, 0] + shift, np.square(gaps, out=gaps).sum()
        return Moments(*np.reshape(parts, (3, 1, 1)))

    def residuals(centre: Array) -> Array:
        gaps = rows.values - (centre if rows.group is None else centre[rows.group])
        return gaps if complete else np.where(present, gaps, 0)

    count = rows.totals(present, groups)
    mean = np.zeros_like(count)
    for _ in range(2):  # the second pass removes rounding, so a constant column has no scatter
        mean = mean + divide(rows.totals(residuals(mean), groups), count, 0)
    return Moments(count, mean, rows.totals(residuals(mean) ** 2, groups))


def matrix_moments(rows: Rows, groups: int) -> Moments:
    """Statistics for jointly Gaussian columns."""
    size = rows.values.shape[1]
    incomplete = None
    if has_missing(rows.values):
        missing = np.isnan(rows.values).sum(axis=1)
        incomplete = rows[(missing > 0) & (missing < size) & (rows.weights > 0)] or None
        rows = rows[missing == 0]
    total = Moments(np.zeros((groups, 1)), np.zeros((groups, size)), np.zeros((groups, size, size)))
    for part in chunks(len(rows), size, groups * max(CACHED_VALUES, 10 * size**2)):
        block = rows[part]
        count, mean, scatter = (np.zeros_like(each) for each in total.parts()[:3])
        for group, members in block.by_group():
            weight = None if block.weight is None else block.weight[members]
            count[group], mean[group], scatter[group] = weighted_scatter(
                block.values[members], weight
            )
        total += Moments(count, mean, scatter)
    return replace(total, incomplete=incomplete)


def weighted_scatter(values: Array, weight: Array | None) -> tuple[float, Array, Array]:
    """The count, mean and scatter matrix of complete rows."""
    weights = np.ones(len(values)) if weight is None else weight
    count = float(weights.sum())
    if count == 0:
        return 0.0, np.zeros(values.shape[1]), np.zeros((values.shape[1],) * 2)
    origin = values[weights.argmax()]  # a data point, so that a constant column has no scatter
    centred = values - origin
    shift = weights @ centred / count
    centred -= shift
    if weight is not None:
        centred *= np.sqrt(weight)[:, None]
    return count, origin + shift, centred.T @ centred


def soft_moments(values: Array, shares: Array, centre: Array, matrix: bool) -> Moments:
    """Statistics of groups that all rows join, with the weights ``shares`` of shape (groups, rows).

    Sums are taken about ``centre``, which must be near each group's mean, as it is in EM.
    """
    missing, incomplete = np.isnan(values), None
    gaps = np.ascontiguousarray(values.T) - centre[..., None]
    count = shares.sum(axis=1, keepdims=True) + np.zeros(1 if matrix else centre.shape[1])
    if missing.any():
        if matrix:
            gapped, groups = missing.any(axis=1), len(centre)
            group = np.repeat(np.arange(groups), gapped.sum())
            incomplete = Rows(
                np.tile(values[gapped], (groups, 1)), group, shares[:, gapped].ravel()
            )
            missing = np.broadcast_to(gapped[:, None], missing.shape)
        gaps[:, missing.T] = 0
        count = (shares @ ~missing)[:, : count.shape[1]]
    weighted = gaps * shares[:, None]
    shift = divide(weighted.sum(axis=-1), count, 0)
    about = Moments(
        count, shift, weighted @ gaps.mT if matrix else np.einsum("gcn,gcn->gc", weighted, gaps)
    )
    return Moments(count, centre + shift, about.scatter - about.outer(shift, count), incomplete)
