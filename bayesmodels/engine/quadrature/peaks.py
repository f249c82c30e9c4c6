"""The peaks of a log density in a few dimensions, from its values alone and all starts at once."""

import itertools
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.core.integrands import LogDensity
from bayesmodels.engine.box import rounding

STEP = 0.03  # of the differences, in standard deviations
OFFSETS = 8.0 ** np.arange(-17, 7)  # among which a start's first scale is sought
LENGTHS = np.append(0, 2.0 ** np.array([-14, -10, -7, -5, -3, -2, -1, 0, 0.5, 1, 2, 3, 4, 6]))
LONGEST = 4.0  # of a step along a log or a logit, which may level off
MAX_STEPS = 80
SCAN = np.sinh(np.concatenate([np.arange(0.25, 6, 0.25), np.arange(6, 14), np.arange(14, 44, 4)]))
SCAN = 2.5 * np.concatenate([-SCAN[::-1], [0], SCAN])  # in standard deviations


@dataclass(frozen=True, eq=False)
class Peak:
    """Where a climb ended.

    Attributes
    ----------
    axes : rows of one standard deviation each, whose outer products add up to the covariance
    is_regular : the density falls in every direction, as the axes say
    distance : to the maximum, in standard deviations, by the gradient and the curvature
    """

    point: Array
    height: float
    axes: Array
    is_regular: bool
    distance: float

    @cached_property
    def sds(self) -> Array:
        return np.asarray(np.hypot.reduce(self.axes, axis=0, initial=0))

    @cached_property
    def log_mass(self) -> float:
        """By Laplace's approximation, up to a constant."""
        return float(self.height + np.linalg.slogdet(self.axes)[1])

    def is_at(self, other: "Peak", within: float = 0.5) -> bool:
        """Whether the two are one. A spike on the other's flank is not."""
        gap, own, theirs = np.abs(self.point - other.point), self.sds, other.sds
        alike = (gap <= within * np.minimum(own, theirs)) & (own > theirs / 4) & (own < 4 * theirs)
        return bool(alike.all())


@cache
def _stencil(size: int) -> tuple[Array, Array, Array]:
    """Offsets, and the weights on their values that give the gradient and the Hessian.

    They are central differences of the fourth order, along each axis and each diagonal.
    """
    eye, pairs = np.eye(size), list(itertools.combinations(range(size), 2))
    lines = [*eye, *(eye[a] + sign * eye[b] for a, b in pairs for sign in (1, -1))]
    offsets = np.vstack([np.zeros(size), *(np.outer([-2, -1, 1, 2], each) for each in lines)])
    first, second = np.zeros((2, len(offsets), len(lines)))
    for line in range(len(lines)):
        first[1 + 4 * line : 5 + 4 * line, line] = np.array([1, -8, 8, -1]) / 12
        second[1 + 4 * line : 5 + 4 * line, line] = np.array([-1, 16, 16, -1]) / 12
    hessian = second[:, :size, None] * eye
    for at, (a, b) in enumerate(pairs):
        mixed = (second[:, size + 2 * at] - second[:, size + 2 * at + 1]) / 4
        hessian[:, a, b] = hessian[:, b, a] = mixed
    return STEP * offsets, first[:, :size] / STEP, hessian.reshape(len(offsets), -1) / STEP**2


def _at(function: LogDensity, points: Array) -> Array:
    return function(points.reshape(-1, points.shape[-1])).reshape(points.shape[:-1])


def _first_axes(function: LogDensity, starts: Array, bounded: Array) -> Array:
    """For each start, the finest scale along each coordinate on which the density bends."""
    eye = np.eye(starts.shape[1])
    steps = np.concatenate([[0], OFFSETS, -OFFSETS])[:, None, None] * eye
    heights = _at(function, starts[:, None, None] + steps)
    centre, (ahead, behind) = heights[:, :1], np.split(heights[:, 1:], 2, axis=1)
    bend = np.abs(2 * centre - ahead - behind)
    bends = bend > np.maximum(1e-3, 1e3 * rounding(centre))
    first = np.where(bends.any(axis=1), bends.argmax(axis=1), len(OFFSETS) - 1)
    there = np.take_along_axis(bend, first[:, None], axis=1)[:, 0]
    scales = OFFSETS[first] / np.sqrt(np.fmin(np.fmax(there, 1e-3), 4))
    return np.where(bounded, np.minimum(scales, 1), scales)[:, None] * eye


@np.errstate(all="ignore")
def climb(function: LogDensity, starts: Array, bounded: Array, tolerance: float) -> list[Peak]:
    """Newton's method to within ``tolerance`` standard deviations. Climbs that meet become one.

    The peaks come back highest first.
    """
    axes = _first_axes(function, starts, bounded)
    (offsets, gradient, hessian), size = _stencil(starts.shape[1]), starts.shape[1]
    points, stalled, peaks = starts, np.zeros(len(starts), bool), list[Peak]()
    for step in range(MAX_STEPS):
        values = _at(function, points[:, None] + offsets @ axes)
        heights, changes = values[:, 0], values - values[:, :1]
        usable = np.isfinite(changes).all(axis=1)
        changes[~usable] = 0
        curvatures, vectors = np.linalg.eigh(-(changes @ hessian).reshape(-1, size, size))
        slopes = np.vecmat(changes @ gradient, vectors)
        directions = vectors.mT @ axes
        floor = np.maximum(rounding(heights) / STEP**2 / 10, 1e-12)[:, None]
        bends = np.maximum(np.abs(curvatures), floor)
        distances = np.sqrt((slopes**2 / bends).sum(axis=1))
        moves = np.vecmat(slopes / bends, directions)
        true_axes = directions / np.sqrt(bends)[..., None]
        reach = np.max(np.abs(directions), axis=2, where=bounded, initial=0)
        growth = np.minimum(np.clip(bends**-0.5, 1 / 30, 30), 1 / reach)
        suited = usable & np.all((growth > 1 / 3) & (growth < 3), axis=1)
        concave = np.all(curvatures > floor, axis=1)
        done = (suited & concave & (distances < tolerance)) | (stalled & suited)
        done |= step == MAX_STEPS - 1
        axes = directions * np.where(usable[:, None], growth, 1 / 10)[..., None]
        regular = suited & concave
        done |= ~np.isfinite(heights)
        running = list[Peak]()
        for at in np.argsort(-heights)[: np.isfinite(heights).sum()]:
            own = true_axes[at] if regular[at] else axes[at]
            peak = Peak(points[at], heights[at], own, regular[at], distances[at])
            if any(each.height >= peak.height and peak.is_at(each) for each in peaks + running):
                done[at] = True
            elif done[at]:
                last_move = moves[at] if regular[at] and distances[at] < tolerance else 0
                peaks = [each for each in peaks if not peak.is_at(each)]
                peaks.append(replace(peak, point=peak.point + last_move))
            else:
                running.append(peak)
        if done.all():
            break
        points, axes, moves = points[~done], axes[~done], moves[~done]
        near = np.all((suited & concave & (distances < 0.3) & (growth * reach < 1).all(1))[~done])
        if near and step < MAX_STEPS // 4:
            points, stalled = points + moves, np.zeros(len(points), bool)
        else:
            points, stalled = _line_search(function, points, moves, bounded)
    return sorted(peaks, key=lambda each: -each.height)


def _line_search(
    function: LogDensity, points: Array, moves: Array, bounded: Array
) -> tuple[Array, Array]:
    """To the first maximum along each move; and whether that gained nothing."""
    longest = LONGEST / np.max(np.abs(moves), axis=1, where=bounded, initial=1e-300)[:, None]
    lengths = np.minimum(LENGTHS * np.minimum(longest, 1), longest)
    tried = points[:, None] + lengths[..., None] * moves[:, None]
    heights = _at(function, tried)
    noise = rounding(heights[:, :1])
    rising = np.logical_and.accumulate(np.diff(heights, prepend=-np.inf) >= -noise, axis=1)
    rows, best = np.arange(len(points)), np.where(rising, heights, -np.inf).argmax(axis=1)
    return tried[rows, best], heights[rows, best] <= heights[:, 0] + noise[:, 0] / 10


@np.errstate(all="ignore")
def scan(function: LogDensity, centres: Array, directions: Array) -> tuple[Array, Array]:
    """Lines through points, from near to very far: their points, and the density at them.

    ``directions`` has rows for each centre. The heights are of shape (centres, rows, steps).
    """
    points = centres[:, None, None] + SCAN[:, None] * directions[:, :, None]
    return points, _at(function, points)
