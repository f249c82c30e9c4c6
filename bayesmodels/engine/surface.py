"""The likelihood or the posterior density around its peak, for the curvature and for profiles.

A small built-in model is differenced in NumPy, so that nothing need be compiled.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayesmodels.arrays import Array, Parameters, chunks, element_of
from bayesmodels.core.estimates import Point
from bayesmodels.core.notes import Code, noted
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import BlindStarts
from bayesmodels.engine.box import Box
from bayesmodels.engine.climbing import climb, rough_optimiser
from bayesmodels.engine.curvature import curvature, principal_curvatures
from bayesmodels.engine.density import Density
from bayesmodels.engine.edges import onto_edges
from bayesmodels.engine.typical_set import centres

MAX_DIFFERENCED = 40  # coordinates; for more, the compiled gradient is quicker
STEPS = 0.01 * 0.25 ** np.arange(20)  # among which each coordinate's is chosen
STENCIL, STENCIL_WEIGHTS = np.array([-2.0, -1, 1, 2]), np.array([1, -8, 8, -1]) / 12
SAME_POINT = 0.02  # standard deviations
NO_PEAK = (Code.UNBOUNDED, Code.NOT_FOUND, Code.NO_LIKELIHOOD)

type Cell = tuple[int, ...]  # a position along a problem's ``independent_cells``
type Reading = Callable[[Parameters], Array]  # some numbers from each draw of a batch


class Surface:
    """A log density over the working coordinates of one independent cell. The others stay put."""

    def __init__(self, problem: Problem, around: Parameters, cell: Cell, with_prior: bool) -> None:
        self.problem, self.with_prior = problem, with_prior
        self.target = target = problem.target(around)
        own = (_in_cell(each.start.shape, problem, cell) for each in target.coordinates.values())
        self._free, self._whole = np.concatenate([*own]), target.flat("start")
        self.start = self._whole[self._free]
        self.box = Box.open(target.flat("reach")[self._free], target.is_integral)

    def _embedded(self, positions: Array) -> Array:
        whole = np.tile(self._whole, (len(positions), 1))
        whole[:, self._free] = positions
        return whole

    def parameters(self, positions: Array) -> Parameters:
        return self.target.parameters(self._embedded(positions))

    @cached_property
    def _compiled(self) -> Density | None:
        is_compiled = isinstance(self.problem, BlindStarts) or len(self.start) > MAX_DIFFERENCED
        return Density(self.target, self.with_prior) if is_compiled else None

    @np.errstate(all="ignore")
    def at_each(self, positions: Array) -> Array:
        if self._compiled:
            return self._compiled.at_each(self._embedded(positions))
        parts = (positions[part] for part in chunks(len(positions), self.problem.size))
        heights = np.concatenate([self._heights(each) for each in parts])
        return np.where(np.isfinite(heights), heights, -np.inf)

    def _heights(self, positions: Array) -> Array:
        height = self.problem.log_joint if self.with_prior else self.problem.log_likelihood
        try:
            return height(self.parameters(positions))
        except np.linalg.LinAlgError:  # far out, some covariance matrix rounds to a singular one
            if len(positions) == 1:
                return np.full(1, -np.inf)
            return np.concatenate([self._heights(half) for half in np.array_split(positions, 2)])

    @cached_property
    def to_kinks(self) -> Array:
        """Each coordinate's distance from a kink of the prior."""
        corners = self.target.flat("corner")[self._free] if self.with_prior else np.nan
        return np.nan_to_num(abs(self.start - corners), nan=np.inf)

    @cached_property
    @np.errstate(all="ignore")
    def _steps(self) -> Array:
        """The longest over which the density hardly bends, unless its rounding needs more."""
        size, here = len(self.start), self.at_each(self.start[None])[0]
        offsets = np.multiply.outer([2, -2], STEPS[:, None, None] * np.eye(size))
        ends = self.at_each(self.start + offsets.reshape(-1, size)).reshape(2, len(STEPS), size)
        gentle = abs(ends.sum(axis=0) - 2 * here) <= max(0.01, 1e-6 * abs(here))
        gentle &= 4 * STEPS[:, None] < self.to_kinks
        return np.asarray(STEPS[np.where(gentle.any(axis=0), gentle.argmax(axis=0), -1)])

    @np.errstate(all="ignore")
    def __call__(self, position: Array) -> tuple[float, Array]:
        """The log density and its gradient."""
        if self._compiled:
            value, gradient = self._compiled(self._embedded(position[None])[0])
            return value, gradient[self._free]
        offsets = np.multiply.outer(STENCIL, np.diag(self._steps)).reshape(-1, len(position))
        heights = self.at_each(np.vstack([position, position + offsets]))
        gradient = STENCIL_WEIGHTS @ (heights[1:] - heights[0]).reshape(4, -1) / self._steps
        return float(heights[0]), np.where(np.isfinite(gradient), gradient, 0)


def _in_cell(shape: tuple[int, ...], problem: Problem, cell: Cell) -> Array:
    """Which of an array of coordinates belong to a cell; all, unless it is laid out by cell."""
    found = np.zeros(shape, bool)
    found[cell if shape[: len(cell)] == problem.independent_cells else ()] = True
    return found.ravel()


@dataclass(frozen=True, eq=False)
class Summit:
    """The top of a surface. It may lie at an edge, and then has no axis toward that.

    Attributes
    ----------
    axes : rows of one standard deviation each, whose outer products add up to the covariance
    """

    surface: Surface
    position: Array
    axes: Array

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, surface: Surface, position: Array, free: Array) -> "Summit":
        box = surface.box.pinned(~free, position)
        matrix, scale = curvature(surface, position, box, np.ones(len(position)))
        bends, vectors = principal_curvatures(surface, position, box, matrix, scale, free)
        axes = np.zeros((np.count_nonzero(bends > 0), len(position)))
        axes[:, free] = (vectors[:, bends > 0] * bends[bends > 0] ** -0.5).T * scale[free]
        return cls(surface, position, axes)

    @np.errstate(all="ignore")
    def loadings(self, read: Reading) -> Array:
        """How some numbers change along each axis, as (axes, numbers): the delta method."""
        on_log_scale = np.isfinite(self.surface.box.reach)
        lengths = 1e-3 / np.max(abs(self.axes), axis=1, where=on_log_scale, initial=1)[:, None]
        ahead, behind = (
            read(self.surface.parameters(self.position + sign * lengths * self.axes))
            for sign in (1, -1)
        )
        return np.asarray((ahead - behind) / (2 * lengths))


def has_note(problem: Problem, point: Point, cell: Cell, codes: Collection[Code]) -> bool:
    """Whether an estimate has a note with one of these codes, anywhere in a cell."""
    return any(
        noted(point.notes, codes, key, each.shape)[cell].any()
        for key, each in problem.estimated.items()
    )


def _is_inside(problem: Problem, point: Point) -> bool:
    """Whether every element exists, off the ends of its range, so that it can anchor a graph."""
    at_edge = (Code.MLE_ON_BOUNDARY, Code.MAP_ON_BOUNDARY)
    finite = all(np.isfinite(point.values[key]).all() for key in problem.parameters)
    return finite and not has_note(problem, point, (), at_edge)


def summit(problem: Problem, point: Point, cell: Cell, with_prior: bool) -> Summit | None:
    """At the MLE, or with the prior at the MAP. None if no search leads back to that point."""
    if has_note(problem, point, cell, NO_PEAK):
        return None
    is_blank = all(np.isnan(point.values[key][cell]).all() for key in problem.estimated)
    if is_blank and not np.isfinite(point.log_likelihood):
        return None
    if isinstance(problem, BlindStarts):  # an estimate does not keep the graph's own coordinates
        starts = [each.values for each in centres(problem)]
    elif _is_inside(problem, point):
        surface = Surface(problem, point.values, cell, with_prior)
        return Summit.of(surface, surface.start, np.ones(len(surface.start), bool))
    else:
        starts = problem.starts() if with_prior else problem.likelihood_starts()
    for start in starts:
        surface = Surface(problem, start, cell, with_prior)
        position = surface.start
        for decorrelate in (False, True):
            position = climb(surface, position, surface.box, rough_optimiser, decorrelate)
        position, edges = onto_edges(surface, position, surface.start, surface.box)
        found = Summit.of(surface, position, edges.side == 0)
        if _is_at(found, point, cell):
            return found
    return None


def _is_at(found: Summit, point: Point, cell: Cell) -> bool:
    """Whether the elements that the estimate has in a cell are those at the summit."""
    problem = found.surface.problem

    def read(batch: Parameters) -> Array:
        parts = (element_of(batch[key], cell) for key in problem.estimated)
        return np.hstack([each.reshape(len(each), each[:1].size) for each in parts])

    own = read(found.surface.parameters(np.array([found.position, found.surface.start])))
    wanted = read({key: point.values[key][None] for key in problem.estimated})[0]
    spread = np.hypot.reduce(found.loadings(read), axis=0) if len(found.axes) else 0
    allowed = SAME_POINT * spread + 1e-4 * abs(own[0] - own[1]) + 1e-12 * abs(wanted)
    return not np.any(abs(own[0] - wanted) > allowed)
