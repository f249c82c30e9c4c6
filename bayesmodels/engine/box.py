"""The bounds and kinks within which a search moves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesmodels.arrays import Array

STEP, LONGER_STEP = 1e-4, 1e-3  # an integral's gradient is itself from differences, and noisier

type Function = Callable[[Array], tuple[float, Array]]  # a log density and its gradient


def rounding[Heights: (float, Array)](value: Heights) -> Heights:
    """The change in a log density that rounding alone can make."""
    return 1e-14 * (100 + abs(value))


@dataclass(frozen=True, eq=False)
class Box:
    """Each field has a number for each coordinate, as ``core.targets.Coordinate`` describes them.

    ``widest`` is the most that may be taken for a coordinate's standard deviation. ``step``
    is that of a difference of gradients, in standard deviations.
    """

    lower: Array
    upper: Array
    reach: Array
    corner: Array
    corner_width: Array
    widest: Array
    step: float = STEP

    @classmethod
    def open(cls, reach: Array, is_integral: bool = False) -> Self:
        """With no bounds and no kinks."""
        endless, zeros = np.full(len(reach), np.inf), np.zeros(len(reach))
        widest = np.where(np.isfinite(reach), 1, endless)
        return cls(
            -endless,
            endless,
            reach,
            zeros * np.nan,
            zeros,
            widest,
            LONGER_STEP if is_integral else STEP,
        )

    @property
    def limits(self) -> tuple[Array, Array]:
        return np.maximum(self.lower, -self.reach), np.minimum(self.upper, self.reach)

    def smooth_piece(self, position: Array) -> tuple[Array, Array]:
        """The limits, cut off at any kink."""
        lower, upper = self.limits
        return (
            np.where(position > self.corner, self.corner + self.corner_width, lower),
            np.where(position <= self.corner, self.corner - self.corner_width, upper),
        )

    def pinned(self, where: Array, position: Array) -> Self:
        """The box with some coordinates held where they are."""
        lower, upper = (np.where(where, position, edge) for edge in (self.lower, self.upper))
        return replace(self, lower=lower, upper=upper, corner=np.where(where, np.nan, self.corner))

    def at_kink(self, position: Array) -> Array:
        return np.asarray(abs(position - self.corner) <= 2 * self.corner_width)

    def across_kinks(self, function: Function, position: Array) -> Array | None:
        """The position beyond any kink at which the density goes on rising."""
        if not (at_kink := self.at_kink(position)).any():
            return None
        side = np.where(position > self.corner, -1, 1)
        across = np.where(at_kink, self.corner + side * self.corner_width, position)
        rising = at_kink & (function(across)[1] * side > 0) & (function(position)[1] * side > 0)
        return np.where(rising, across, position) if rising.any() else None
