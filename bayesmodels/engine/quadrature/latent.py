"""The marginal of a latent element: the mixture, over a grid, of its conditional posteriors.

Where a conditional is narrow beside the step from one node to the next, as when the groups' spread
is near 0, the mixture over the nodes is a comb. On such lines of the grid the order of integration
is reversed: the conditional's Gauss-Hermite points are smooth functions along the line.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from bayesmodels.arrays import CACHED_VALUES, Array, chunks, log
from bayesmodels.core.integrands import Range
from bayesmodels.core.marginals import Marginal
from bayesmodels.core.stretched import stretched
from bayesmodels.engine.quadrature.grid import Grid
from bayesmodels.engine.quadrature.integral import Accuracy
from bayesmodels.engine.quadrature.level_sets import Lines, error_across_lines, panels_over
from bayesmodels.engine.quadrature.moments import moments
from bayesmodels.engine.quadrature.panels import Panels, UnresolvedError
from bayesmodels.engine.quadrature.tabulated import Tabulated

NEGLIGIBLE = 1e-13  # the mass of a node that the mixture leaves out
SCORES = 2, 4, 7, 11, 15  # numbers of Gauss-Hermite points, each checked by the next
ORDER, FEW_NODES, MOST_NODES, MAX_HALVINGS = 20, 700, 10_000, 5
PROBES = np.linspace(-1, 1, 7)  # positions at which the sums are checked


class LatentMarginals:
    """Those of one parameter's elements. A finer grid that one needs is kept for the others."""

    def __init__(self, grid: Grid, scale: Range, accuracy: Accuracy) -> None:
        """``scale``'s coordinate is the element itself, or its logit."""
        self.scale, self.accuracy = scale, accuracy
        self.grids: dict[tuple[int, ...], Grid] = {(): grid}  # by the axes that were halved

    def of(self, conditional: Callable[[Array], Marginal], highest: int) -> Tabulated:
        """From the element's posterior given some points, and its highest moment that exists."""
        halvings: tuple[int, ...] = ()
        while len(halvings) <= MAX_HALVINGS:
            grid = self.grids[halvings]
            mixture = Mixture(grid, conditional(grid.points()), self.scale, self.accuracy)
            if (axis := mixture.coarse_axis()) is None:
                return replace(mixture.tabulated(), moments=mixture.moments(highest))
            if (halvings := (*halvings, axis)) not in self.grids:
                self.grids[halvings] = grid.halved([axis])
        raise UnresolvedError("a latent parameter's distribution is not smooth")


@dataclass(frozen=True, eq=False)
class Mixture:
    """``conditional`` has an element for each node of the grid, in C order."""

    grid: Grid
    conditional: Marginal
    scale: Range
    accuracy: Accuracy

    @cached_property
    def _masses(self) -> Array:
        return self.grid.masses.ravel()

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return self.conditional.mean(), self.conditional.sd()

    def moments(self, highest: int) -> tuple[float, float]:
        """Two values, an sd to either side of each conditional mean, have the same two moments."""
        mean, sd = self._moments
        return moments(np.append(mean - sd, mean + sd), np.tile(self._masses / 2, 2), highest)

    @cached_property
    def _normals(self) -> tuple[Array, Array]:
        """Roughly, each conditional's location and width on the coordinate."""
        (mean, sd), scale = self._moments, self.scale
        mean = np.clip(mean, *scale.value(scale.limits(2.0**-50)[:, 0]))
        return scale.coordinate(mean), np.fmin(sd * np.exp(-scale.log_slope(mean)), 1e150)

    @cached_property
    def _panels(self) -> Panels:
        heavy = self._masses > NEGLIGIBLE
        centres, widths = (each[heavy] for each in self._normals)
        values = centres + np.multiply.outer([-6, -1.2, 0, 1.2, 6], widths)
        shares = np.multiply.outer([1e-6, 1, 1, 1, 1e-6], self._masses[heavy])
        return panels_over(values, shares, ORDER)

    def _components(self, nodes: Array) -> Any:
        """The conditionals at some nodes, on the coordinate."""
        own = self.conditional.at((nodes,), self._masses.shape)  # type: ignore[arg-type]
        return stretched(own, (self.scale.lower, self.scale.upper)) or own

    # The lines

    def _nodes_by_line(self, axis: int) -> Array:
        nodes = np.arange(self.grid.logs.size).reshape(self.grid.logs.shape)
        return np.moveaxis(nodes, axis, -1).reshape(-1, nodes.shape[axis])

    @cached_property
    @np.errstate(all="ignore")
    def _combs(self) -> list[Array]:
        """For each axis, the error of the sum over each line's nodes, by Poisson's formula."""
        found = []
        for nodes in map(self._nodes_by_line, range(len(self.grid.axes))):
            centres, widths = (each[nodes] for each in self._normals)
            ratios = np.minimum(widths[:, 1:], widths[:, :-1]) / np.abs(np.diff(centres))
            errors = self._masses[nodes[:, 1:]] * np.exp(-2 * (np.pi * ratios) ** 2)
            found.append(np.nansum(errors, axis=1))
        return found

    @cached_property
    def _axis(self) -> int:
        return int(np.argmax([each.sum() for each in self._combs]))

    @cached_property
    def _is_narrow(self) -> Array:
        """The lines without which the others' errors add up to less than the tolerance."""
        errors = self._combs[self._axis]
        order, found = np.argsort(errors), np.zeros(len(errors), bool)
        found[order] = np.cumsum(errors[order]) > self.accuracy.tolerance / 20
        return found

    @np.errstate(all="ignore")
    def _reversed(self, nodes: Array, count: int) -> Lines:
        """Some lines, each once for each of ``count`` points of its conditionals."""
        scores, weights = (each[:, None, None] for each in special.roots_hermitenorm(count))
        centres, widths = (each[nodes] for each in self._normals)
        coordinates = centres + scores * widths
        excess = self._components(nodes).log_density(coordinates) + scores**2 / 2
        excess = np.where(widths > 1e-4 * np.abs(centres), excess - excess.max(axis=0), 0)
        shares = weights * np.exp(np.nan_to_num(excess))
        shares *= self._masses[nodes] / shares.sum(axis=0)
        both = (shares, self._panels.position(coordinates))
        return Lines(self.grid.axes[self._axis], *(a.reshape(-1, nodes.shape[1]) for a in both))

    @cached_property
    def _narrow_lines(self) -> list[Lines] | None:
        """Each with as few points as give the same result as more. None if that takes too many."""
        nodes, found = self._nodes_by_line(self._axis)[self._is_narrow], []
        allowed, earlier = self.accuracy.tolerance / max(len(nodes), 1), None
        for count, fewer in zip(SCORES, (0, *SCORES), strict=False):
            if not len(nodes):
                break
            below = self._reversed(nodes, count).below(PROBES)
            below = below.reshape(len(PROBES), count, -1).sum(axis=1)
            if earlier is not None:
                same = np.abs(below - earlier).max(axis=0) <= allowed
                found += [self._reversed(nodes[same], fewer)] if same.any() else []
                nodes, below = nodes[~same], below[:, ~same]
            earlier = below
        return None if len(nodes) else found

    def coarse_axis(self) -> int | None:
        """One whose nodes are too far apart for this mixture, if any."""
        is_cheap = len(self.grid.axes) == 1 and self.grid.logs.size < FEW_NODES
        if (is_cheap and self._is_narrow.any()) or self._narrow_lines is None:
            return self._axis
        others = [axis for axis in range(len(self.grid.axes)) if axis != self._axis]
        if all(self._combs[axis].sum() < self.accuracy.tolerance for axis in others):
            return None
        # Each line's own mixture stands as a normal, to see whether it is smooth across the lines.
        nodes = self._nodes_by_line(self._axis)
        (centres, widths), totals = (a[nodes] for a in self._normals), self._masses[nodes].sum(1)
        shares = self._masses[nodes] / np.maximum(totals, 1e-300)[:, None]
        means = np.vecdot(shares, centres)
        sds = np.sqrt(np.vecdot(shares, widths**2 + (centres - means[:, None]) ** 2)) + 1e-300
        with np.errstate(over="ignore"):
            below = special.ndtr((self._panels.coordinate(PROBES)[:, None] - means) / sds)
        error = error_across_lines([self.grid.axes[axis] for axis in others], totals * below)
        return None if error <= self.accuracy.of_sums else others[0]

    # The result

    @cached_property
    def _tolerance(self) -> float:
        """Far from zero, no more can be asked than the digits that the values themselves have."""
        rounding = 3 * np.spacing(abs(self._panels.centre)) / self._panels.unit
        return float(np.clip(rounding, self.accuracy.tolerance, 1e-4))

    def tabulated(self) -> Tabulated:
        lines = self._nodes_by_line(self._axis)
        # A comb of no mass to speak of is left out, as a density with teeth is slow to integrate.
        is_smooth = self._combs[self._axis] <= 0.2 * self._masses[lines].sum(axis=1)
        wide = lines[is_smooth & ~self._is_narrow].ravel()
        wide = wide[self._masses[wide] > NEGLIGIBLE]
        share, panels, tolerance = self._masses[wide].sum(), self._panels, self._tolerance
        if len(self.grid.axes) == 1 and not self._narrow_lines:
            own, masses = self._components(wide), self._masses[wide]
            return Tabulated.of_function(
                self.scale,
                panels,
                lambda positions: own.below(panels.coordinate(positions)[:, None]) @ masses,
                4 * tolerance,
                may_jump=True,
            )
        direct = self._direct(wide) if share > tolerance else None
        if direct and not self._narrow_lines:
            return direct

        def below(positions: Array) -> Array:
            rest = direct.below_coordinate(panels.coordinate(positions)) if direct else 0
            parts = (each.total_below(positions) for each in self._narrow_lines or ())
            return np.asarray(sum(parts) + share * rest)

        return Tabulated.of_function(
            self.scale, direct.panels if direct else panels, below, 4 * tolerance
        )

    def _direct(self, nodes: Array) -> Tabulated:
        """The mixture over many nodes, by its cheaper density, which must give all the mass."""
        components, share = self._components(nodes), self._masses[nodes].sum()
        weights = self._masses[nodes] / share

        def log_density(points: Array) -> Array:
            parts = (points[part] for part in chunks(len(points), len(nodes), CACHED_VALUES))
            densities = (np.exp(components.log_density(each)) @ weights for each in parts)
            return log(np.concatenate(list(densities)))

        allowed = min(self._tolerance / share, 1e-3)
        grid = Grid.over(log_density, [self._panels], None, MOST_NODES)
        while abs((grid := grid.refined(allowed)).log_integral) > allowed:
            grid = grid.halved([0])
        return Tabulated.of_masses(self.scale, grid.axes[0], grid.masses)
