"""Sufficient statistics, which merge across batches of rows."""

import dataclasses
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayesmodels.arrays import Array, cell_of
from bayesmodels.core.integrands import Place


@dataclass(frozen=True, eq=False)
class Statistics:
    """Weighted sufficient statistics. ``+`` merges two batches; by default it adds the fields."""

    def __add__(self, other: Self) -> Self:
        pairs = zip(self.parts(), other.parts(), strict=True)
        return type(self)(*(b if a is None else a if b is None else a + b for a, b in pairs))

    def parts(self) -> list[Any]:
        return [getattr(self, each.name) for each in dataclasses.fields(self)]

    def at(self, place: Place) -> Self:
        """Those of one group, or of one column in one group."""
        return type(self)(
            *(None if each is None else cell_of(each, place) for each in self.parts())
        )

    def regrouped(self, positions: Array, size: int) -> Self:
        """The same statistics on a longer group axis, with no data in the new groups."""
        return type(self)(*(regroup(part, positions, size) for part in self.parts()))


def regroup(part: Any, positions: Array, size: int) -> Any:
    """An array, rows or statistics, with group ``g`` at ``positions[g]`` of ``size`` groups."""
    if not isinstance(part, np.ndarray):
        return None if part is None else part.regrouped(positions, size)
    longer = np.zeros((size, *part.shape[1:]), part.dtype)
    longer[positions] = part
    return longer
