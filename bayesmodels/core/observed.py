"""Validated data: a family, its statistics, and the rows if they were kept."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayesmodels.arrays import Array, has_missing
from bayesmodels.core.family import Family, LatentGroups
from bayesmodels.data.rows import Rows
from bayesmodels.priors import Prior

if TYPE_CHECKING:
    from bayesmodels.core.row_problem import RowProblem


@dataclass(frozen=True, eq=False)
class Observed:
    """The data of one family. ``+`` merges two batches, even if their labels differ.

    Attributes
    ----------
    name : of the observed variable
    rows : None once only the statistics are kept
    size : the number of observations, that is the sum of the rows' weights
    missing : the missing cells, by group and column
    row_subsample : a few weighted rows in the place of those that are gone, if a model needs some
    """

    name: str
    family: Family
    statistics: Any
    rows: Rows | None
    size: float
    missing: Array
    row_subsample: Rows | None = None

    @classmethod
    def of(cls, family: Family, rows: Rows, name: str = "y") -> Self:
        missing = _count_missing(rows, len(family.groups))
        rows = family.one_row_each(rows) if isinstance(family, LatentGroups) else rows
        used = rows.informative
        size = np.count_nonzero(used) if rows.weight is None else rows.weight.sum(where=used)
        return cls(name, family, family.statistics(rows), rows, float(size), missing)

    @classmethod
    def of_statistics(cls, family: Family, statistics: Any = None) -> Self:
        """For a piece of a larger model, such as one node of a network."""
        return cls("y", family, statistics, None, 0.0, np.zeros((1, 1)))

    def under(self, prior: Prior | None) -> "RowProblem[Any, Any]":
        """These data under a prior. None stands for the family's default."""
        return self.family.problem(self, prior)

    def without_rows(self) -> Self:
        """Forget the rows, unless the family has no statistics that sum them up."""
        return self if isinstance(self.statistics, Rows) else replace(self, rows=None)

    def widened(self, family: Family) -> Self:
        """The same data under a family with more labels."""
        if family == self.family:
            return self
        names = ("statistics", "rows", "missing", "row_subsample")
        parts = {name: self.family.embed(getattr(self, name), family) for name in names}
        return replace(self, family=family, **parts)

    def __add__(self, other: Self) -> Self:
        family = self.family.union(other.family)
        first, second = self.widened(family), other.widened(family)
        if isinstance(family, LatentGroups):  # new rows of an old group join its one row
            merged = self.of(family, first.statistics + second.statistics, self.name)
            return replace(merged, missing=first.missing + second.missing)
        whole = first.rows is not None and second.rows is not None
        return replace(
            first,
            row_subsample=None
            if whole
            else _join(first.rows or first.row_subsample, second.rows or second.row_subsample),
            statistics=first.statistics + second.statistics,
            rows=_join(first.rows, second.rows),
            size=first.size + second.size,
            missing=first.missing + second.missing,
        )


def _count_missing(rows: Rows, groups: int) -> Array:
    """The missing cells, by group and column."""
    if not has_missing(rows.values):
        return np.zeros((groups, rows.values.shape[1]))
    counted = replace(rows, weight=None if rows.weight is None else rows.weight > 0)
    return counted.totals(np.isnan(rows.values).astype(float), groups)


def _join(first: Rows | None, second: Rows | None) -> Rows | None:
    return None if first is None or second is None else first + second


type Data = tuple[Observed, ...]


def merge(first: Data, second: Data) -> Data:
    return tuple(old + new for old, new in zip(first, second, strict=True))


def count_rows(data: Data) -> float:
    """How many rows ``single_rows`` would give."""
    _, weight = _used(data)
    return float(weight.sum() if _is_whole(weight) else len(weight))


def single_rows(data: Data, most: int | None = None, rng: Any = None) -> list[Rows]:
    """Each part's rows, one for each observation, or a random ``most`` of them.

    A row of whole weight is repeated that often. Fractional weights stay weights.
    """
    index, weight = _used(data)
    whole = _is_whole(weight)
    total = int(weight.sum()) if whole else len(index)
    chosen = np.arange(total) if most is None or total <= most else rng.choice(total, most, False)
    if whole:
        chosen = np.searchsorted(np.cumsum(weight), chosen, side="right")
    picked = [each.rows[index[chosen]] for each in data if each.rows is not None]
    return [replace(rows, weight=None) if whole else rows for rows in picked]


def _used(data: Data) -> tuple[Array, Array]:
    rows = [each.rows for each in data if each.rows is not None]
    weight = rows[0].weights
    index = np.flatnonzero((weight > 0) & np.any([each.informative for each in rows], axis=0))
    return index, weight[index]


def _is_whole(weight: Array) -> bool:
    return bool(np.all(weight == np.round(weight)))
