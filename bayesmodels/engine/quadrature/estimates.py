"""The MLE and the MAP of each cell, from the values of its density alone.

They are verified by the gradient and the curvature, as those of ``pm.find_MAP`` are. A density that
is flat or unbounded, where theory has not said so, is left to that route.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesmodels.arrays import Array, Parameters, cell_index
from bayesmodels.core.estimates import Point
from bayesmodels.core.integrands import Integrand
from bayesmodels.core.notes import ABSENT, Code, Note, noted
from bayesmodels.core.problem import Problem
from bayesmodels.engine.box import rounding
from bayesmodels.engine.newton import VERIFIED
from bayesmodels.engine.points import KEEPS_RISING
from bayesmodels.engine.quadrature.integral import Integral
from bayesmodels.engine.quadrature.peaks import Peak, climb

MAX_RESTARTS = 5
LINE = np.concatenate([[-np.inf], np.arange(-32, 32.1, 0.5), [np.inf]])  # along a log or a logit
FAR_BELOW = 500.0  # a rise this much lower is not worth a climb
RISING = 1e-6  # a gain in the last step before a limit, which shows the density to be unbounded


class Optimum(NamedTuple):
    """A peak of a function. Its point is infinite, and its sd 0, along a coordinate at an edge."""

    function: Integrand
    peak: Peak

    @property
    def is_verified(self) -> bool:
        return bool(self.peak.is_regular and self.peak.distance < VERIFIED)


@np.errstate(all="ignore")
def estimate(
    problem: Problem, integrals: Sequence[Integral], name: str, known: Sequence[Note]
) -> Point | None:
    """The "MLE" or the "MAP". ``known`` has what theory says does not exist."""
    known = [each for each in known if each.code in ABSENT]
    values, errors, total = _blank(problem, np.nan), _blank(problem, np.nan), 0.0
    absent = {key: noted(known, ABSENT, key, own.shape) for key, own in values.items()}
    at_edge = _blank(problem, False)
    for integral in integrals:
        cell = integral.integrand
        if not (functions := cell.objectives(name.lower())):
            return None
        lacking = [absent[d.key][cell.position(d.index)] for d in cell.dimensions if d.key]
        if lacking and all(lacking):
            continue
        best = None if any(lacking) else _highest(functions, integral, name == "MAP")
        if best is None or (np.isinf(best.peak.point).any() and _has_others(problem, cell)):
            return None
        _fill(best, values, errors, at_edge, cell if name == "MAP" else best.function)
        total += best.peak.height

    notes = list(known)
    boundary = Code.MLE_ON_BOUNDARY if name == "MLE" else Code.MAP_ON_BOUNDARY
    for key, own in values.items():
        endless = np.isinf(own)
        notes.append(Note(key, endless, Code.AT_INFINITY, KEEPS_RISING, name))
        notes.append(Note(key, at_edge[key] & ~endless, boundary))
        own[endless] = np.nan
    point = Point(values | problem.fixed, tuple(each for each in notes if each.holds))
    if name == "MAP":
        return point
    is_unbounded = any(each.code == Code.UNBOUNDED for each in point.notes)
    return replace(point, errors=errors, log_likelihood=np.inf if is_unbounded else float(total))


def _blank(problem: Problem, value: float) -> Parameters:
    return {key: np.full(each.shape, value) for key, each in problem.parameters.items()}


def _has_others(problem: Problem, cell: Integrand) -> bool:
    """Whether any parameter is no coordinate, so that its limit at an edge is not known."""
    known = {*(each.key for each in cell.dimensions), *cell.integrated}
    return None in known or not problem.unknowns.keys() <= known


def _fill(
    best: Optimum, values: Parameters, errors: Parameters, at_edge: Parameters, whole: Integrand
) -> None:
    """Enter one cell's optimum. An edge of its piece is a boundary if it is one of ``whole``."""
    function, peak = best
    inside = np.clip(peak.point, *function.limits[:, 0])[None]
    for key, own in function.parameters(inside).items():
        if key in values:
            values[key][cell_index(values[key].shape, function.place)] = own[0]
    for key, shape in function.integrated.items():
        for index in np.ndindex(shape):
            mean = function.conditional(key, index, inside).mean()
            values[key][function.position(index)] = mean[0]
    for axis, each in enumerate(function.dimensions):
        if each.key is None:
            continue
        index, ends = function.position(each.index), whole.dimensions[axis].range
        values[each.key][index] = value = each.range.value(peak.point[axis])
        if np.isfinite(peak.point[axis]):
            errors[each.key][index] = peak.sds[axis] * np.exp(each.range.log_slope(value))
        else:
            at_edge[each.key][index] = value in (ends.lower, ends.upper)


def _highest(functions: list[Integrand], integral: Integral, with_prior: bool) -> Optimum | None:
    """Over the smooth pieces. The posterior's own peaks are among the starts for the MAP."""
    found = []
    for function in functions:
        starts = function.starts
        if with_prior:
            peaks = np.array([each.point for each in integral.survey.peaks])
            pairs = zip(integral.integrand.dimensions, function.dimensions, peaks.T, strict=True)
            moved = np.array([new.range.coordinate(old.range.value(x)) for old, new, x in pairs]).T
            starts = np.vstack([np.where(np.isfinite(moved), moved, 0), starts])
        if (own := _maximum(function, np.clip(starts, *function.limits[:, 0]))) is None:
            return None
        found.append(own)
    best = max(found, key=lambda each: each.peak.height)
    return best if best.is_verified else None


def _maximum(function: Integrand, starts: Array) -> Optimum | None:
    """Climb, and again from any other rise on the lines from the top toward each edge."""
    density, bounded, best = function.log_density, function.is_bounded, None
    for _ in range(MAX_RESTARTS):
        peaks = climb(density, starts, bounded, VERIFIED)
        if not peaks or (best and peaks[0].height <= best.height + _noise(best)):
            break
        best, top = peaks[0], np.clip(peaks[0].point, *function.limits[:, 0])
        lines, heights = _toward_edges(function, top)
        starts = _other_rises(lines[:, 2:], heights[:, 2:], top, best)
        if not len(starts):
            break
    else:
        return None
    if best is None:
        return None
    inner, edge = heights[:, :2], heights[:, [2, -1]]
    level = edge >= density(top[None])[0] - _noise(best)
    if level.all(axis=1).any() or np.any((edge - inner > RISING) & np.isfinite(inner)):
        return None
    if not level.any():
        return Optimum(function, best)
    return _on_edges(function, top, level[:, 1].astype(int) - level[:, 0])


def _other_rises(lines: Array, heights: Array, top: Array, peak: Peak) -> Array:
    """The points at which a rise along a line ends, but for the peak's own; and any higher one."""
    noise, around = _noise(peak), np.pad(heights, ((0, 0), (1, 1)), constant_values=-np.inf)
    ends = (heights > around[:, :-2] + noise) & (heights + noise >= around[:, 2:])
    ends &= (heights > peak.height - FAR_BELOW) & (abs(heights - peak.height) > noise)
    ends &= np.abs(lines - top).max(axis=-1) > 0.5
    ends.flat[heights.argmax()] |= heights.max() > peak.height + noise
    return np.asarray(lines[ends])


def _noise(peak: Peak) -> float:
    return float(10 * rounding(peak.height))


def _toward_edges(function: Integrand, top: Array) -> tuple[Array, Array]:
    """For each coordinate, points and their heights: a step inside each limit, then ``LINE``."""
    limits, bounded = function.limits, function.is_bounded
    lines = np.tile(top, (len(top), len(LINE) + 2, 1))
    heights = np.full(lines.shape[:2], -np.inf)
    for axis in np.flatnonzero(bounded):
        lines[axis, :, axis] = np.append(limits[:, 1, axis], np.clip(LINE, *limits[:, 0, axis]))
    if bounded.any():
        found = function.log_density(lines[bounded].reshape(-1, len(top)))
        heights[bounded] = found.reshape(-1, len(LINE) + 2)
    return lines, heights


def _on_edges(function: Integrand, top: Array, sides: Array) -> Optimum:
    """The maximum over the other coordinates, with some held at their lower (-1) or upper edge."""
    free, (lower, upper) = sides == 0, function.limits[:, 0]
    held = np.select([sides < 0, sides > 0], [lower, upper], top)

    def density(points: Array) -> Array:
        whole = np.tile(held, (len(points), 1))
        whole[:, free] = points
        return function.log_density(whole)

    start, bounded = top[None, free], function.is_bounded[free]
    peak = Peak(start[0], density(start)[0], np.zeros((0, 0)), True, 0.0)
    if free.any():
        peak = climb(density, start, bounded, VERIFIED)[0]
    point, axes = np.where(sides < 0, -np.inf, np.inf), np.zeros((free.sum(), len(top)))
    point[free], axes[:, free] = peak.point, peak.axes
    return Optimum(function, replace(peak, point=point, axes=axes))
