"""A product of panels, refined until its own estimate of its error is small enough."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple, Self

import numpy as np

from bayesmodels.arrays import Array, chunks
from bayesmodels.core.integrands import LogDensity
from bayesmodels.engine.quadrature.panels import Panels, UnresolvedError

MAX_ROUNDS = 60
POINTS_AT_ONCE = 50_000
NOISE_ALLOWED = 5  # times the tolerance, for an error from rounding, which averages out
FACE_SHARE = 0.01  # of the tolerance, for the density at an end; slow tails hold much more
UNDERFLOW = 1e-250
ENVELOPE = 1.25  # a resolved density exceeds a cell's corners by less than this factor


class Errors(NamedTuple):
    """Relative to the integral, with a leading axis if several integrals are judged at once.

    Attributes
    ----------
    panels : for each axis, the error within each panel of the integral up to any point
    faces : for each axis, the marginal density at its two ends; but 1 where it is not yet falling
    """

    panels: list[Array]
    faces: list[Array]

    def within(self, tolerance: float) -> Array:
        inner = sum(each.sum(axis=-1) for each in self.panels)
        outer = np.concatenate(self.faces, axis=-1).max(axis=-1)
        return np.asarray((inner <= tolerance) & (outer <= FACE_SHARE * tolerance))


def errors(axes: Sequence[Panels], masses: Array) -> Errors:
    """From the masses at the nodes, by how fast each line's Chebyshev coefficients fall."""
    found, leading = Errors([], []), masses.shape[: masses.ndim - len(axes)]
    for axis, panels in enumerate(axes, len(leading)):
        lines = masses.swapaxes(axis, -1).reshape(*leading, -1, len(panels), panels.order)
        roughness = panels.rule.roughness / panels.rule.weights[:, None]
        last = (lines.reshape(-1, panels.order) @ roughness).reshape(*lines.shape[:-1], -1)
        found.panels.append(np.abs(last).sum(axis=-3).sum(axis=-1))
        ends = lines[..., [0, -1, 0, -1], [0, -1, 1, -2]].sum(axis=-2)
        ends /= panels.weights[[0, -1, 1, -2]]
        outer, inner = ends[..., :2], ends[..., 2:]
        found.faces.append(np.where((outer >= inner) & (outer > UNDERFLOW), 1, outer))
    return found


@dataclass(frozen=True, eq=False)
class Grid:
    """A log density at every combination of the axes' nodes.

    Attributes
    ----------
    shear : if any, a point is its nodes plus their distances from the centres times this matrix,
        which is strictly triangular in some order. That lays the grid along a ridge
    most_nodes : past this many, it gives up
    """

    function: LogDensity
    axes: tuple[Panels, ...]
    shear: Array | None
    most_nodes: int
    logs: Array

    @classmethod
    def over(
        cls, function: LogDensity, axes: Sequence[Panels], shear: Array | None, most_nodes: int
    ) -> Self:
        return cls(function, (), shear, most_nodes, np.empty(0)).on(axes)

    def on(self, axes: Sequence[Panels]) -> Self:
        """The grid of other axes. It evaluates only the nodes that are new."""
        shape = [len(each) * each.order for each in axes]
        if np.prod(shape) > self.most_nodes:
            raise UnresolvedError(f"it needs more than {self.most_nodes:,} points")
        grid = replace(self, axes=tuple(axes), logs=np.full(shape, np.nan))
        if self.axes:
            old = [new.nodes_in(own) for new, own in zip(axes, self.axes, strict=True)]
            kept = np.ix_(*(each >= 0 for each in old))
            grid.logs[kept] = self.logs[np.ix_(*(each[each >= 0] for each in old))]
        flat = grid.logs.reshape(-1)
        new = np.flatnonzero(np.isnan(flat))
        for part in chunks(len(new), 1, POINTS_AT_ONCE):
            flat[new[part]] = self.function(grid.points(new[part]))
        return grid

    @property
    def unsheared(self) -> list[int]:
        """The axes whose nodes are the coordinates themselves."""
        axes = range(len(self.axes))
        return [axis for axis in axes if self.shear is None or not self.shear[:, axis].any()]

    def sheared(self, nodes: Array) -> Array:
        if self.shear is None:
            return nodes
        return np.asarray(nodes + (nodes - [each.centre for each in self.axes]) @ self.shear)

    def points(self, which: Array | None = None) -> Array:
        """In C order: all of them, or those with these flat indices."""
        which = np.arange(self.logs.size) if which is None else which
        pairs = zip(self.axes, np.unravel_index(which, self.logs.shape), strict=True)
        return self.sheared(np.array([panels.nodes[index] for panels, index in pairs]).T)

    @cached_property
    def log_masses(self) -> Array:
        """Each node's term in the integral."""
        return np.asarray(self.logs + reduce(np.add.outer, [a.log_weights for a in self.axes]))

    @cached_property
    def _normalised(self) -> tuple[Array, float]:
        return normalised(self.log_masses)

    @property
    def masses(self) -> Array:
        """Each node's share of the integral."""
        return self._normalised[0]

    @property
    def log_integral(self) -> float:
        return self._normalised[1]

    def marginal(self, axis: int) -> Array:
        """The masses at one axis's nodes."""
        others = tuple(each for each in range(len(self.axes)) if each != axis)
        return np.asarray(self.masses.sum(axis=others))

    def refined(self, tolerance: float, masses: "Callable[[Self], Array] | None" = None) -> Self:
        """Split and add panels until the integral is right to ``tolerance``.

        ``masses`` gives the terms of the integral that matters, if that is not the density's own.
        """
        grid, history = self, list[tuple[int, float]]()
        for _ in range(MAX_ROUNDS):
            terms = grid.masses if masses is None else masses(grid)
            found = errors(grid.axes, terms)
            if found.within(tolerance):
                return grid
            total = sum(each.sum() for each in found.panels)
            if not np.isfinite(total):
                raise UnresolvedError("its density is not finite")
            if _is_rounding(history := [*history, (terms.size, total)]) and total > tolerance:
                if total > NOISE_ALLOWED * tolerance:
                    raise UnresolvedError("its density has too few digits")
                return grid.refined(NOISE_ALLOWED * tolerance, masses)
            largest = max(each.max() for each in found.panels)
            # The worst panels come first, as they may spoil the judgement of the others.
            least = max(tolerance / sum(map(len, grid.axes)), largest / 1e3)
            least = least if total > tolerance else np.inf
            axes = [
                panels.split(1 + (own > least) + 2 * (own > max(least, 3e-3))).extended(
                    faces > FACE_SHARE * tolerance
                )
                for panels, own, faces in zip(grid.axes, *found, strict=True)
            ]
            grid = grid.on(axes)
        raise UnresolvedError("its error does not fall as the grid is refined")

    def limited(self, growth: int) -> Self:
        """The same grid, which gives up once it has grown by a factor."""
        return replace(self, most_nodes=min(self.most_nodes, growth * self.logs.size))

    def halved(self, which: Container[int]) -> Self:
        """With each panel of some axes cut in two."""
        axes = enumerate(self.axes)
        return self.on([own.split(np.full(len(own), 1 + (axis in which))) for axis, own in axes])

    def sample(self, size: int, rng: np.random.Generator) -> Array:
        """Independent points, by rejection from a step function that lies above the density."""
        slopes = [each.log_weights - np.log(each.weights) for each in self.axes]
        heights = np.exp(self.logs + reduce(np.add.outer, slopes) - self.log_integral)
        for axis in range(heights.ndim):
            lines = heights.swapaxes(0, axis)
            heights = np.maximum(lines[:-1], lines[1:]).swapaxes(0, axis)
        widths = [np.maximum(np.diff(each.positions), 0) for each in self.axes]
        volumes = np.cumsum(heights * reduce(np.multiply.outer, widths))
        found: list[Array] = []
        while (wanted := size - sum(map(len, found))) > 0:
            count = min(int(1.05 * wanted * ENVELOPE * volumes[-1]) + 20, POINTS_AT_ONCE)
            cells = np.searchsorted(volumes, np.sort(rng.random(count)) * volumes[-1], "right")
            log_bound = np.log(ENVELOPE * heights.ravel()[cells]) + self.log_integral
            nodes, indices = [], np.unravel_index(cells, heights.shape)
            for panels, width, index in zip(self.axes, widths, indices, strict=True):
                positions = panels.positions[index] + width[index] * rng.random(count)
                log_bound -= np.log(np.cosh(positions)) + np.log(panels.unit)
                nodes.append(panels.coordinate(positions))
            points = self.sheared(np.array(nodes).T)
            accepted = self.function(points) - log_bound > -rng.standard_exponential(count)
            found.append(points[rng.permutation(np.flatnonzero(accepted))])
        return np.concatenate(found)[:size]


def _is_rounding(history: list[tuple[int, float]]) -> bool:
    """From the nodes and the error in each round: whether a small error has stopped falling."""
    nodes, error = history[-1]
    earlier = [before for fewer, before in history if 4 * fewer <= nodes]
    return bool(earlier) and 0.7 * earlier[-1] < error < min(1.5 * earlier[-1], 1e-4)


def normalised(logs: Array) -> tuple[Array, float]:
    """Terms in proportion to the exponentials, which add up to 1; and the log of their sum."""
    if not np.isfinite(highest := logs.max()):
        raise UnresolvedError("its density is zero wherever it was evaluated")
    terms = np.exp(logs - highest)
    return terms / (total := terms.sum()), float(highest + np.log(total))
