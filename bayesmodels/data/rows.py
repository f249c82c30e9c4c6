"""Validated rows: the one form in which data reaches a family."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from bayesmodels.arrays import Array


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of numbers, with NaN for a missing cell.

    Attributes
    ----------
    values : array or sparse array of shape (rows, columns)
    group : each row's position on the group axis; None if there is one group
    weight : how many times each row counts; None if once
    known : a known quantity for each row, such as an exposure
    """

    values: Any
    group: Array | None = None
    weight: Array | None = None
    known: Array | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def __getitem__(self, index: Any) -> Self:
        parts = (self.values, self.group, self.weight, self.known)
        return type(self)(*(None if part is None else part[index] for part in parts))

    def __add__(self, other: Self) -> Self:
        def join(first: Array | None, second: Array | None, default: float) -> Array | None:
            if first is None and second is None:
                return None
            pairs = ((first, len(self)), (second, len(other)))
            return np.concatenate([np.full(n, default) if a is None else a for a, n in pairs])

        stack = sparse.vstack if sparse.issparse(self.values) else np.vstack
        return type(self)(
            stack([self.values, other.values]),
            join(self.group, other.group, 0),
            join(self.weight, other.weight, 1.0),
            join(self.known, other.known, 1.0),
        )

    @property
    def groups(self) -> Array:
        return np.zeros(len(self), np.intp) if self.group is None else self.group

    @property
    def weights(self) -> Array:
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def dense(self) -> Array:
        return self.values.toarray() if sparse.issparse(self.values) else self.values

    @property
    def informative(self) -> Array:
        """Which rows have at least one cell."""
        if sparse.issparse(self.values) or not np.isnan(self.values[:, 0]).any():
            return np.ones(len(self), bool)
        return ~np.isnan(self.values).all(axis=1)

    @property
    def knowns(self) -> Array:
        return np.ones(len(self)) if self.known is None else self.known

    def regrouped(self, positions: Array, size: int) -> Self:
        """The same rows on a longer group axis, where group ``g`` stands at ``positions[g]``."""
        return self if self.group is None else replace(self, group=positions[self.group])

    def by_group(self) -> Iterator[tuple[int, Array | slice]]:
        """Each group that has rows, with the index of its rows."""
        if self.group is None:
            yield 0, slice(None)
            return
        narrow = self.group.astype(
            np.min_scalar_type(self.group.max(initial=0))
        )  # it sorts by radix
        order = np.argsort(narrow, kind="stable")
        ends = np.cumsum(np.bincount(self.group))
        for group, members in enumerate(np.split(order, ends[:-1])):
            if len(members):
                yield group, members

    def sizes(self, groups: int) -> Array:
        """The weight of the rows in each group: (groups, 1)."""
        return np.bincount(self.groups, self.weight, groups)[:, None].astype(float)

    def totals(self, values: Any, groups: int) -> Array:
        """The weighted sum of ``values`` (rows, columns) in each group: (groups, columns)."""
        if self.group is None and self.weight is None and not sparse.issparse(values):
            return values.sum(axis=0, keepdims=True, dtype=float)
        places = self.groups.astype(np.int32), np.arange(len(self) + 1, dtype=np.int32)
        membership = sparse.csc_array((self.weights, *places), shape=(groups, len(self)))
        if sparse.issparse(values) and groups <= 12:  # a dense factor is quicker while it is narrow
            return np.asarray(values.T @ membership.toarray().T).T
        if sparse.issparse(values):
            return np.asarray((membership.tocsr() @ values).toarray())
        return np.asarray(membership @ values)
