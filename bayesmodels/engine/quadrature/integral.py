"""The integral of one independent part: its evidence, and the marginals of its coordinates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from bayesmodels.arrays import Array, Parameters, log, take
from bayesmodels.core.integrands import Integrand
from bayesmodels.engine.quadrature.grid import Grid, normalised
from bayesmodels.engine.quadrature.layout import Survey, layouts, survey
from bayesmodels.engine.quadrature.moments import emphasis, existing_moments, moments
from bayesmodels.engine.quadrature.panels import UnresolvedError
from bayesmodels.engine.quadrature.tabulated import Tabulated


class Accuracy(NamedTuple):
    """What is asked in some number of dimensions.

    Attributes
    ----------
    promised : the error in any result, relative or in standard deviations
    tolerance : for the estimated error of a distribution function, which a quantile magnifies
    of_sums : for the same estimate where only whole integrals are taken, which are far more exact
    order : the nodes in each panel
    """

    promised: float
    tolerance: float
    of_sums: float
    order: int


ACCURACY = {
    1: Accuracy(1e-6, 1e-8, 1e-6, 24),
    2: Accuracy(1e-6, 5e-8, 1e-6, 20),
    3: Accuracy(1e-4, 2e-4, 5e-4, 12),
}
MOST_NODES, FEWEST_ALLOWED, MOST_TERMS = 1_500_000, 300_000, 2e8


@dataclass(frozen=True, eq=False)
class Integral:
    """``highest`` is each dimension's highest moment that exists: 0, 1 or 2."""

    integrand: Integrand
    survey: Survey
    grids: Sequence[Grid]
    highest: Sequence[int]

    @property
    def accuracy(self) -> Accuracy:
        return ACCURACY[len(self.integrand.dimensions)]

    @property
    def grid(self) -> Grid:
        """A copy of the first, which keeps what it computes to itself."""
        return replace(self.grids[0])

    @property
    def peaks(self) -> list[Parameters]:
        batch = self.integrand.parameters(np.array([each.point for each in self.survey.peaks]))
        return [take(batch, at) for at in range(len(self.survey.peaks))]

    def _unsheared(self, axis: int) -> Grid:
        return replace(next(each for each in self.grids if axis in each.unsheared))

    def with_every_peak(self, grid: Grid) -> Grid:
        """For an integral over a far tail, in which a peak of no mass may count."""
        if grid.shear is not None or len(self.survey.peaks) == len(self.survey.weighty):
            return grid
        points = np.array([each.point for each in self.survey.peaks]).T
        return grid.on(
            [a.with_edges(a.position(x)) for a, x in zip(grid.axes, points, strict=True)]
        )

    def marginal(self, axis: int) -> Tabulated:
        grid, scale = self._unsheared(axis), self.integrand.dimensions[axis].range
        masses, panels = grid.marginal(axis), grid.axes[axis]
        own = moments(scale.value(panels.nodes), masses, self.highest[axis])
        return replace(Tabulated.of_masses(scale, panels, masses), moments=own)

    @np.errstate(all="ignore")
    def tail(self, key: str, index: tuple[int, ...], value: float, lower: bool) -> float | None:
        """An element's mass below or above a value, to a relative accuracy; None if that fails."""
        elements = [(each.key, each.index) for each in self.integrand.dimensions]
        try:
            if (key, index) in elements:
                grid, logs = self._cut(elements.index((key, index)), value, lower)
            elif key in self.integrand.integrated:
                grid, logs = self._weighted(key, index, value, lower)
            else:
                return None
            fine = grid.refined(self.accuracy.tolerance, lambda own: normalised(logs(own))[0])
            return float(np.exp(normalised(logs(fine))[1] - self.grid.log_integral))
        except UnresolvedError:
            return None

    def _cut(self, axis: int, value: float, lower: bool) -> tuple[Grid, Callable[[Grid], Array]]:
        """A grid with an edge at the value, and the log masses on one side of that."""
        grid = self.with_every_peak(self._unsheared(axis))
        dimension = self.integrand.dimensions[axis]
        axes, marks = list(grid.axes), [*dimension.kinks, *dimension.landmarks]
        cut = float(axes[axis].position(dimension.range.coordinate(value)))
        beyond = cut - 0.1 if lower else cut + 0.1
        axes[axis] = axes[axis].with_edges([cut, beyond, *axes[axis].position(np.array(marks))])

        def logs(grid: Grid) -> Array:
            panels = grid.axes[axis]
            inside = panels.edges[1:] <= cut if lower else panels.edges[:-1] >= cut
            shape = [-1 if each == axis else 1 for each in range(len(axes))]
            return np.where(inside.repeat(panels.order).reshape(shape), grid.log_masses, -np.inf)

        return grid.on(axes), logs

    def _weighted(
        self, key: str, index: tuple[int, ...], value: float, lower: bool
    ) -> tuple[Grid, Callable[[Grid], Array]]:
        """A grid, and its log masses times an integrated element's conditional tail."""

        def logs(grid: Grid) -> Array:
            own = self.integrand.conditional(key, index, grid.points())
            tails = own.below(value) if lower else own.above(value)
            return grid.log_masses + log(np.nan_to_num(tails)).reshape(grid.logs.shape)

        return self.with_every_peak(self.grid).limited(30), logs


def integrate(integrand: Integrand, highest: Sequence[int] | None) -> Integral:
    """``highest`` is each dimension's highest moment that exists, or None if that is not known."""
    accuracy = ACCURACY[len(integrand.dimensions)]
    found = survey(integrand, depth=11 - np.log(accuracy.tolerance))
    most = int(np.clip(MOST_TERMS / max(integrand.cost, 1), FEWEST_ALLOWED, MOST_NODES))
    grids = [
        Grid.over(integrand.log_density, *layout, most)
        for layout in layouts(integrand, found, accuracy.order)
    ]
    if highest is None:
        highest = existing_moments(grids[0], partial(_values, integrand)).tolist()
    terms = partial(_with_moments, integrand, highest)
    grids = [each.refined(accuracy.tolerance, terms) for each in grids]
    if np.ptp([each.log_integral for each in grids]) > accuracy.promised:
        raise UnresolvedError("two grids give different integrals")
    for grid in grids:
        _check_beyond_limits(integrand, grid, terms(grid), accuracy.promised)
    return Integral(integrand, found, [replace(each) for each in grids], highest)


def _values(integrand: Integrand, points: Array) -> Array:
    pairs = zip(integrand.dimensions, points.T, strict=True)
    return np.column_stack([each.range.value(own) for each, own in pairs])


def _with_moments(integrand: Integrand, highest: Sequence[int], grid: Grid) -> Array:
    """The terms of an integral that is right only if the mass and each moment are."""
    factors = [np.zeros(length) for length in grid.logs.shape]
    for axis in grid.unsheared:
        values = integrand.dimensions[axis].range.value(grid.axes[axis].nodes)
        factors[axis] = emphasis(values, grid.marginal(axis), highest[axis])
    terms = grid.masses * (1 + reduce(np.add.outer, factors))
    return np.asarray(terms / terms.sum())


def _check_beyond_limits(integrand: Integrand, grid: Grid, terms: Array, allowed: float) -> None:
    """Where floats end, the density was continued as a power. It must be one."""
    low, high = integrand.limits[:, 1]
    corners = grid.sheared(np.array([each.nodes[[0, -1]] for each in grid.axes]).T)
    if grid.shear is None and np.all((corners > low) & (corners < high)):
        return
    points = grid.points()
    beyond = np.any((points < low) | (points > high), axis=1) & (terms.ravel() > 1e-20)
    if beyond.any():
        change = integrand.log_density(points[beyond], back=1) - grid.logs.ravel()[beyond]
        if not terms.ravel()[beyond] @ np.abs(np.expm1(np.minimum(change, 50))) <= allowed / 3:
            raise UnresolvedError("it has mass too near the edge of a range to compute with")
