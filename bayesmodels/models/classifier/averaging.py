"""The stack's class probabilities for complete rows, arranged so that each row costs little.

A Student t density is ``base ** -power``, where the base is linear in the squared distance. Priors
of one diagonal strength share their axes, so two matrix products give the bases of them all. What
is left is logarithms and exponentials, which are slow, and so avoided where they can be.
"""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

import numpy as np

from bayesmodels.arrays import CACHED_VALUES, DRAWN_VALUES, Array, chunks

FEWEST_ROWS = 256  # in a block, for a matrix product to run at full speed
MOST_PLAIN_POWER = 1e6  # up to this, power * log(base) is right to 1e-9 without the slower log1p
LOWEST_LOG = np.log(np.finfo(float).tiny)
UNSEEN = 40.0  # a term that is lower than another by this much, in logs, cannot change their sum


class Students(NamedTuple):
    """Densities ``exp(height) * (1 + rates @ squares) ** -power``, of priors that share their axes.

    Attributes
    ----------
    axes : (classes, columns, columns); ``squares`` is ``((row - mean) @ axes) ** 2``
    rates : (classes, priors, columns)
    height, power : (classes, priors); the height includes the class's share of the rows
    weight : (priors,)
    """

    axes: Array
    rates: Array
    height: Array
    power: Array
    weight: Array


class Way(IntEnum):
    """How a base is raised to its power."""

    PRODUCTS = auto()
    LOG = auto()
    LOG1P = auto()  # of the base less 1


class Bases:
    """The matrix products for priors that share their axes, in the order of their ways."""

    def __init__(self, students: Students, mean: Array, usual_power: float) -> None:
        axes, rates, height, power, weight = students
        ways = np.select(
            [(power == usual_power).all(axis=0), power.max(axis=0) <= MOST_PLAIN_POWER],
            [Way.PRODUCTS, Way.LOG],
            Way.LOG1P,
        )
        classes, columns = mean.shape
        # Rows have a 1 appended, which takes the mean off and is itself the last of the squares.
        self.projection = np.zeros((classes, columns + 1, columns + 1))
        self.projection[:, :-1] = np.concatenate([axes, -mean[:, None] @ axes], axis=1).mT
        self.projection[:, -1, -1] = 1
        shortfall = ((height.max(axis=0) - height) / power)[..., None]
        constant = np.where(ways[:, None] == Way.LOG1P, np.expm1(shortfall), np.exp(shortfall))
        order = np.argsort(ways, kind="stable")
        self.slopes = np.concatenate([rates * np.exp(shortfall), constant], axis=-1).take(order, 1)
        self.power, self.weight = power[:, order, None], weight[order, None]
        self.stretches = {
            way: slice(*np.searchsorted(ways[order], [way, way + 1])) for way in Way if way in ways
        }

    def of(self, rows: Array) -> Array:
        """For (columns + 1, rows): (classes, priors, rows)."""
        squares = (self.projection.reshape(-1, len(rows)) @ rows).reshape(-1, *rows.shape)
        squares *= squares
        return np.asarray(self.slopes @ squares)


class Average:
    """Class probabilities, averaged over priors.

    ``usual_power`` is that of most heavy twins, which is a multiple of a half.
    """

    def __init__(self, students: Sequence[Students], mean: Array, usual_power: float) -> None:
        self.parts = [Bases(each, mean, usual_power) for each in students]
        self.classes, self.columns = mean.shape
        self.usual_power = usual_power

    def __call__(self, standard: Array) -> Array:
        """For rows in standardised units: (classes, rows)."""
        width = self.classes * max(self.columns + 1, *(len(each.weight) for each in self.parts))
        block = min(max(FEWEST_ROWS * width, CACHED_VALUES), DRAWN_VALUES)
        averaged = np.zeros((self.classes, len(standard)))
        for chunk in chunks(len(standard), width, block):
            rows, total = np.ones((self.columns + 1, chunk.stop - chunk.start)), averaged[:, chunk]
            rows[:-1] = standard[chunk].T
            for part in self.parts:
                bases = part.of(rows)
                for way, priors in part.stretches.items():
                    if way == Way.PRODUCTS:
                        densities = _by_products(bases[:, priors], self.usual_power)
                    else:
                        logs = (np.log if way == Way.LOG else np.log1p)(bases[:, priors])
                        densities = _by_logarithms(logs, part.power[:, priors], total.min())
                    weights = part.weight[priors] / densities.sum(axis=0)
                    total += np.einsum("cpr,pr->cr", densities, weights)
        return averaged


def _by_products(bases: Array, power: float) -> Array:
    """``bases ** -power`` over the highest among the classes, by repeated squaring."""
    ratios = bases.min(axis=0) / bases
    result = np.sqrt(ratios) if power % 1 else np.ones_like(ratios)
    for place, digit in enumerate(reversed(f"{int(power):b}")):
        if place:
            ratios *= ratios
        if digit == "1":
            result *= ratios
    return result


def _by_logarithms(logs: Array, power: Array, least_total: float) -> Array:
    """The same, from the bases' logarithms, which it overwrites.

    ``exp`` is slow where it nearly underflows. So terms are raised to where they still add nothing
    to the ``least_total`` that any class has so far.
    """
    logs *= power
    np.subtract(logs.min(axis=0), logs, out=logs)
    floor = max(np.log(least_total) - UNSEEN, LOWEST_LOG) if least_total > 0 else LOWEST_LOG
    return np.exp(np.maximum(logs, floor, out=logs), out=logs)
