"""The MLE and the MAP of a built-in model's cells, from values of its density in NumPy.

They are verified by the gradient and the curvature, as those of ``pm.find_MAP`` are. A density that
is flat or unbounded, where theory has not said so, is left to that route.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.core.estimates import Point
from bayesmodels.core.integrands import Integrand
from bayesmodels.core.notes import ABSENT, Code, Note, noted
from bayesmodels.core.problem import Problem
from bayesmodels.engine.newton import VERIFIED
from bayesmodels.engine.points import nowhere
from bayesmodels.engine.quadrature.integral import Integral
from bayesmodels.engine.quadrature.peaks import Peak, climb, first_axes, rounding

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
    point, total = nowhere(problem, ()), 0.0
    values = {key: np.array(each) for key, each in point.values.items()}
    errors = {key: np.array(each) for key, each in point.errors.items()}
    absent = {
        key: noted(known, ABSENT, key, each.shape) for key, each in problem.parameters.items()
    }
    at_edge = {key: np.zeros_like(each) for key, each in absent.items()}
    for integral in integrals:
        cell = integral.integrand
        if not (functions := cell.objectives(name.lower())):
            return None
        places = [(each.key or "", cell.position(each.index)) for each in cell.dimensions]
        if all(lacking := [absent[key][index] for key, index in places]):
            continue
        best = None if any(lacking) else _highest(functions, integral, name == "MAP")
        if best is None:
            return None
        (function, peak), total = best, total + best.peak.height
        for axis, (key, index) in enumerate(places):
            scale = function.dimensions[axis].range
            values[key][index] = value = scale.value(peak.point[axis])
            if np.isfinite(peak.point[axis]):
                errors[key][index] = peak.sds[axis] * np.exp(scale.log_slope(value))
            else:  # the edge of a piece may be a kink, inside the prior's range
                whole = cell.dimensions[axis].range
                at_edge[key][index] = name == "MLE" or value in (whole.lower, whole.upper)
        inside = np.clip(peak.point, *function.limits[:, 0])[None]
        for key, shape in cell.integrated.items():
            for index in np.ndindex(shape):
                mean = function.conditional(key, index, inside).mean()
                values[key][cell.position(index)] = mean[0]

    notes = list(known)
    boundary = Code.MLE_ON_BOUNDARY if name == "MLE" else Code.MAP_ON_BOUNDARY
    for key, own in values.items():
        endless = np.isinf(own)
        notes.append(
            Note(key, endless, Code.AT_INFINITY, "the density keeps rising as it grows", name)
        )
        notes.append(Note(key, at_edge[key] & ~endless, boundary))
        own[endless] = np.nan
    point = Point(values, tuple(each for each in notes if each.holds))
    if name == "MAP":
        return point
    if any(each.code == Code.UNBOUNDED for each in point.notes):
        total = np.inf
    return replace(point, errors=errors, log_likelihood=float(total))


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
        peaks = climb(density, starts, first_axes(density, starts, bounded), bounded, VERIFIED)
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
    if not level.any():
        return Optimum(function, best)
    if level.all(axis=1).any() or np.any(edge[level] - inner[level] > RISING):
        return None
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
        peak = climb(density, start, first_axes(density, start, bounded), bounded, VERIFIED)[0]
    point, axes = np.where(sides < 0, -np.inf, np.inf), np.zeros((free.sum(), len(top)))
    point[free], axes[:, free] = peak.point, peak.axes
    return Optimum(function, replace(peak, point=point, axes=axes))
