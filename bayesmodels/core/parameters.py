"""What the library knows of a parameter: its axes, its support and its role."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from functools import cached_property

import numpy as np

from bayesmodels.data.labels import Axis, element_labels

REAL, POSITIVE, UNIT = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)


class Support(StrEnum):
    """The values that a parameter can take."""

    REAL = auto()
    NON_NEGATIVE = auto()
    POSITIVE = auto()
    PROBABILITY = auto()
    SIMPLEX = auto()  # probabilities that sum to 1 along the last axis
    COVARIANCE = auto()  # positive definite matrices along the last two axes

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value of any element."""
        if self in (Support.NON_NEGATIVE, Support.POSITIVE):
            return POSITIVE
        return UNIT if self in (Support.PROBABILITY, Support.SIMPLEX) else REAL


class Role(StrEnum):
    FREE = auto()
    FIXED = auto()  # by the prior
    LATENT = auto()  # integrated out of the likelihood
    DERIVED = auto()  # a function of the others


@dataclass(frozen=True)
class Parameter:
    """An array of unknowns. ``name`` is the one that users see.

    A ``hidden`` one is estimated and saved, but results show only what is derived from it.
    """

    name: str
    axes: tuple[Axis, ...]
    support: Support
    role: Role = Role.FREE
    hidden: bool = False

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def labels(self) -> list[str]:
        """ArviZ's label for each element, in C order."""
        return element_labels(self.name, self.axes)

    def elements(self) -> Iterator[tuple[tuple[int, ...], str]]:
        """Each element's index and label."""
        return zip(np.ndindex(self.shape), self.labels, strict=True)

    @property
    def dimension(self) -> int:
        """The number of elements that vary freely."""
        if self.role != Role.FREE:
            return 0
        side = self.shape[-1]
        if self.support == Support.SIMPLEX:
            return self.size // side * (side - 1)
        if self.support == Support.COVARIANCE:
            return self.size // side * (side + 1) // 2
        return self.size

    def is_scale(self, index: tuple[int, ...]) -> bool:
        """Whether an element must lie above 0, as a standard deviation or a variance must."""
        if self.support == Support.COVARIANCE:
            return index[-1] == index[-2]
        return self.support == Support.POSITIVE

    def bounds(self, index: tuple[int, ...]) -> tuple[float, float]:
        """The least and the greatest value of an element."""
        return POSITIVE if self.is_scale(index) else self.support.bounds

    def allows(self, index: tuple[int, ...], value: float) -> bool:
        lowest, highest = self.bounds(index)
        return lowest <= value <= highest and not (value == 0 and self.is_scale(index))
