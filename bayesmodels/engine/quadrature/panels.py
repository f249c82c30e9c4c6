"""One axis of a grid: panels of Chebyshev nodes, on a scale that is linear near its centre only."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.polynomial import chebyshev

from bayesmodels.arrays import Array

FARTHEST = 300.0  # on the sinh scale; the square of its value is still a float
UNIT_IN_SDS = 3.0
STEPS = np.array([0.8, 2.25, 3.5, 5, 7, 10, 14, 20, 28, 40])  # the first edges, on the sinh scale


class UnresolvedError(ArithmeticError):
    """Quadrature cannot vouch for its result. The message is a clause that says why."""


class Rule(NamedTuple):
    """The Clenshaw-Curtis rule on -1 to 1. Each matrix multiplies values from the right.

    Attributes
    ----------
    series : gives the Chebyshev coefficients of the polynomial through the values
    integral : gives those of its integral from -1
    cumulative : gives that integral at the nodes
    roughness : gives the last coefficients of ``integral``, which measure its error
    """

    nodes: Array
    weights: Array
    series: Array
    integral: Array
    cumulative: Array
    roughness: Array


@cache
def rule(order: int) -> Rule:
    """Its nodes include both ends, so that nothing at a panel's edge goes unseen."""
    nodes = chebyshev.chebpts2(order)
    series = np.linalg.inv(chebyshev.chebvander(nodes, order - 1)).T
    integral = chebyshev.chebint(series, lbnd=-1, axis=1)
    cumulative = integral @ chebyshev.chebvander(nodes, order).T
    return Rule(nodes, cumulative[:, -1], series, integral, cumulative, series[:, -3:] / order)


@dataclass(frozen=True, eq=False)
class Panels:
    """The coordinate is ``centre + unit * sinh(t)``, and ``edges`` divide t into panels.

    That scale reaches heavy tails in few steps. Each panel has ``order`` nodes of its own.
    """

    centre: float
    unit: float
    edges: Array
    order: int

    @classmethod
    def spanning(cls, centre: float, sd: float, ends: Any, order: int) -> Self:
        """Panels that widen away from the centre, out to the coordinates ``ends``."""
        blank = cls(centre, UNIT_IN_SDS * sd, STEPS, order)
        low, high = np.maximum(blank.position(np.asarray(ends)) * [-1, 1], STEPS[0])
        inner = np.concatenate([-STEPS[1.2 * STEPS < low], STEPS[1.2 * STEPS < high]])
        return replace(blank, edges=np.sort(np.append(inner, [-low, 0, high])))

    def __len__(self) -> int:
        return len(self.edges) - 1

    @property
    def rule(self) -> Rule:
        return rule(self.order)

    def coordinate(self, position: Any) -> Array:
        return np.asarray(self.centre + self.unit * np.sinh(position))

    def position(self, coordinate: Any) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray(np.arcsinh((coordinate - self.centre) / self.unit))

    @cached_property
    def half_widths(self) -> Array:
        return (self.edges[1:] - self.edges[:-1]) / 2

    @cached_property
    def positions(self) -> Array:
        """Of the nodes, panel after panel."""
        offsets = self.half_widths[:, None] * (1 + self.rule.nodes)
        return (self.edges[:-1, None] + offsets).ravel()

    @cached_property
    def nodes(self) -> Array:
        return self.coordinate(self.positions)

    @cached_property
    def weights(self) -> Array:
        """For an integral over t."""
        return (self.half_widths[:, None] * self.rule.weights).ravel()

    @cached_property
    def log_weights(self) -> Array:
        """For an integral over the coordinate."""
        return np.asarray(np.log(self.weights * np.cosh(self.positions)) + np.log(self.unit))

    def with_edges(self, positions: Any) -> Self:
        if np.any(np.abs(positions) > FARTHEST):
            raise UnresolvedError("its tails fall too slowly")
        return replace(self, edges=np.unique(np.append(self.edges, positions)))

    def split(self, pieces: Array) -> Self:
        """With each panel cut into a number of equal pieces."""
        cuts = [
            self.edges[at] + 2 * self.half_widths[at] * np.arange(1, pieces[at]) / pieces[at]
            for at in np.flatnonzero(pieces > 1)
        ]
        return self.with_edges(np.concatenate(cuts)) if cuts else self

    def extended(self, sides: Array) -> Self:
        """With one more panel below, above, or both."""
        if not sides.any():
            return self
        ends = self.edges[[0, -1]]
        return self.with_edges((ends + [-1, 1] * np.maximum(0.75, 0.4 * abs(ends)))[sides])

    def nodes_in(self, other: Self) -> Array:
        """For each node, its index among another axis's; negative if that lacks its panel."""
        panel = np.minimum(np.searchsorted(other.edges, self.edges[:-1]), len(other) - 1)
        same = (other.edges[panel] == self.edges[:-1]) & (other.edges[panel + 1] == self.edges[1:])
        return (np.where(same, panel, -1)[:, None] * self.order + np.arange(self.order)).ravel()


def polynomials(places: Array, coefficients: Array) -> Array:
    """At each place in -1 to 1, the Chebyshev series whose coefficients are that row."""
    if len(places) > 500:
        return np.asarray(chebyshev.chebval(places, coefficients.T, tensor=False))
    angles = np.arccos(places)[:, None] * np.arange(coefficients.shape[1])
    return np.asarray(np.vecdot(np.cos(angles), coefficients))


@np.errstate(all="ignore")
def crossing(coefficients: Array, level: Array, places: Array, values: Array, steps: int) -> Array:
    """Where each row's series meets its ``level``, between two ``places`` with these ``values``.

    It is the secant method, kept within the bracket.
    """
    (low, high), (before, now) = places, values - level
    earlier, place = low, high
    for step in range(steps + 1):
        move = now * (place - earlier) / (now - before)
        earlier, before = place, now
        place = np.minimum(np.maximum(np.where(np.isfinite(move), place - move, place), low), high)
        if step == steps or np.abs(place - earlier).max(initial=0) < 1e-10:
            break
        now = polynomials(place, coefficients) - level
    return np.asarray(place)
