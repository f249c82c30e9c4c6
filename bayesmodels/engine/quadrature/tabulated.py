"""Marginals that are kept as a piecewise polynomial for the distribution function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from bayesmodels.arrays import Array, log
from bayesmodels.core.integrands import Range
from bayesmodels.core.marginals import Marginal
from bayesmodels.core.parameters import POSITIVE, UNIT
from bayesmodels.engine.quadrature.panels import (
    Panels,
    UnresolvedError,
    crossing,
    polynomials,
    rule,
)

MAX_PANELS, MAX_ROUNDS, NARROWEST = 300, 36, 1e-9
SMALL = 0.01  # a tail below this is integrated on its own, so that it has all its digits
ZOOMS, ZOOM_POINTS = 7, 33

type Tail = Callable[[float, bool], float | None]  # the mass below or above a value


@dataclass(frozen=True, eq=False)
class Tabulated(Marginal):
    """One element's marginal.

    Attributes
    ----------
    range, panels : lead from a value to its coordinate, and on to its place within a panel
    series : for each panel, the Chebyshev coefficients of the distribution function
    moments : the mean and the sd, each NaN if it does not exist
    tail : integrates one tail anew, if that can be done
    """

    range: Range
    panels: Panels
    series: Array
    moments: tuple[float, float] = (np.nan, np.nan)
    tail: Tail | None = field(default=None, repr=False)

    @classmethod
    def of_masses(cls, scale: Range, panels: Panels, masses: Array) -> Self:
        """From each node's share of the integral."""
        series = masses.reshape(len(panels), -1) / panels.rule.weights @ panels.rule.integral
        series[1:, 0] += np.cumsum(series.sum(axis=1))[:-1]
        return cls(scale, panels, series)

    @classmethod
    def of_function(
        cls,
        scale: Range,
        panels: Panels,
        below: Callable[[Array], Array],
        tolerance: float,
        may_jump: bool = False,
    ) -> Self:
        """From the distribution function at increasing positions, on enough panels.

        With ``may_jump``, a step or a pole is confined to a panel of no width to speak of.
        """
        values = below(panels.positions)
        for _ in range(MAX_ROUNDS):
            series = values.reshape(len(panels), -1) @ panels.rule.series
            rough = ~(np.abs(series[:, -3:]).sum(axis=1) <= tolerance)
            if may_jump:
                rough &= panels.half_widths > NARROWEST
            if not rough.any():
                return cls(scale, panels, series)
            old, panels = panels, panels.split(1 + rough)
            if len(panels) > MAX_PANELS:
                break
            known = panels.nodes_in(old)
            values = values[np.maximum(known, 0)]
            values[known < 0] = below(panels.positions[known < 0])
        raise UnresolvedError("a distribution function is not smooth")

    def mean(self) -> Array:
        return np.asarray(self.moments[0])

    def sd(self) -> Array:
        return np.asarray(self.moments[1])

    def tail_order(self) -> float:
        """Only as far as the mean and the sd tell."""
        return [np.inf, 2.0, 1.0][int(np.isnan(self.moments).sum())]

    def on_link_scale(self, bounds: tuple[float, float]) -> Marginal | None:
        if bounds not in (UNIT, POSITIVE) or bounds != (self.range.lower, self.range.upper):
            return None
        anchor = self.range.anchor
        origin = special.logit(anchor) if bounds == UNIT else np.log(anchor)
        panels = replace(self.panels, centre=self.panels.centre + origin)
        return Tabulated(Range(), panels, self.series)

    def _on_panels(self, series: Array, positions: Array) -> Array:
        edges, flat = self.panels.edges, np.ravel(positions)
        panel = np.searchsorted(edges[1:-1], flat)
        places = (flat - edges[panel]) / self.panels.half_widths[panel] - 1
        values = polynomials(np.minimum(np.maximum(places, -1), 1), series[panel])
        return values.reshape(np.shape(positions))

    def below_coordinate(self, coordinate: Array) -> Array:
        positions, edges = self.panels.position(coordinate), self.panels.edges
        inside = np.minimum(np.maximum(self._on_panels(self.series, positions), 0), 1)
        return np.where(positions <= edges[0], 0, np.where(positions >= edges[-1], 1, inside))

    def _mass(self, value: Any, lower: bool) -> Array:
        coordinate = self.range.coordinate(np.asarray(value, float))
        below = self.below_coordinate(coordinate)
        mass = below if lower else 1 - below
        if self.tail and not mass.ndim and np.isfinite(coordinate) and mass < SMALL:
            own = self.tail(float(value), lower)
            return mass if own is None else np.asarray(own)
        return mass

    def below(self, value: Any) -> Array:
        return self._mass(value, True)

    def above(self, value: Any) -> Array:
        return self._mass(value, False)

    @cached_property
    def _at_nodes(self) -> Array:
        return np.asarray(self.series @ _basis(self.panels.order, self.series.shape[1]))

    def quantile(self, probability: Any) -> Array:
        levels, panels, table = np.ravel(probability), self.panels, self._at_nodes
        ends = np.maximum.accumulate(table[:, 1:].ravel())
        step = np.minimum(np.searchsorted(ends, levels), len(ends) - 1)
        panel, node = np.divmod(step, panels.order - 1)
        nodes = np.array([node, node + 1])
        places = crossing(
            self.series[panel], levels, panels.rule.nodes[nodes], table[panel, nodes], 8
        )
        positions = panels.edges[panel] + panels.half_widths[panel] * (places + 1)
        values = self.range.value(panels.coordinate(positions))
        values = np.where(levels <= 0, self.range.lower, values)
        return np.where(levels >= 1, self.range.upper, values).reshape(np.shape(probability))

    @np.errstate(all="ignore")
    def log_density(self, value: Any) -> Array:
        panels, positions = self.panels, self.panels.position(self.range.coordinate(value))
        slopes = chebyshev.chebder(self.series, axis=1) / panels.half_widths[:, None]
        density = np.maximum(self._on_panels(slopes, positions), 0) / np.cosh(positions)
        inside = (positions > panels.edges[0]) & (positions < panels.edges[-1])
        return np.where(inside, log(density / panels.unit) - self.range.log_slope(value), -np.inf)

    def highest_density(self, probability: float) -> tuple[Array, Array]:
        """The shortest interval, on ever finer grids of the mass to its left."""
        low, high = 0.0, 1 - probability
        for _ in range(ZOOMS):
            left = np.linspace(low, high, ZOOM_POINTS)
            ends = self.quantile(np.array([left, 1 - (1 - probability - left)]))
            best = int(np.argmin(ends[1] - ends[0]))
            low, high = left[max(best - 1, 0)], left[min(best + 1, ZOOM_POINTS - 1)]
        return ends[0, best], ends[1, best]


@cache
def _basis(order: int, terms: int) -> Array:
    return chebyshev.chebvander(rule(order).nodes, terms - 1).T


@dataclass(frozen=True, eq=False)
class Elementwise(Marginal):
    """A parameter's marginals, one for each element in C order."""

    shape: tuple[int, ...]
    elements: Sequence[Tabulated]

    def at(self, index: tuple[int, ...], shape: tuple[int, ...]) -> Marginal:
        return self.elements[int(np.ravel_multi_index(index, shape))]

    def on_link_scale(self, bounds: tuple[float, float]) -> Marginal | None:
        found: list[Any] = [each.on_link_scale(bounds) for each in self.elements]
        return Elementwise(self.shape, found) if all(found) else None

    def _gathered(self, values: Sequence[Any]) -> Array:
        stacked = np.moveaxis(np.array(values, float), 0, -1)
        return stacked.reshape(stacked.shape[:-1] + self.shape)

    def _each(self, method: str, argument: Any) -> Array:
        """The argument's last axes broadcast against the parameter's."""
        whole = np.broadcast_to(argument, np.broadcast_shapes(np.shape(argument), self.shape))
        pairs = zip(self.elements, np.ndindex(self.shape), strict=True)
        return self._gathered([getattr(own, method)(whole[..., *at]) for own, at in pairs])

    def mean(self) -> Array:
        return self._gathered([each.mean() for each in self.elements])

    def sd(self) -> Array:
        return self._gathered([each.sd() for each in self.elements])

    def tail_order(self) -> Array:
        return self._gathered([each.tail_order() for each in self.elements])

    def quantile(self, probability: Any) -> Array:
        return self._each("quantile", probability)

    def below(self, value: Any) -> Array:
        return self._each("below", value)

    def above(self, value: Any) -> Array:
        return self._each("above", value)

    def log_density(self, value: Any) -> Array:
        return self._each("log_density", value)

    def highest_density(self, probability: float) -> tuple[Array, Array]:
        lower, upper = self._gathered([each.highest_density(probability) for each in self.elements])
        return lower, upper
