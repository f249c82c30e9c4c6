"""Finishing and verifying an optimum by its gradient and curvature, never by a success flag."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize

from bayesmodels.arrays import Array

type Function = Callable[[Array], tuple[float, Array]]  # a log density and its gradient

VERIFIED = 2e-6  # the distance to the optimum that is accepted, in standard deviations
SETTLED = 1e-9  # the distance at which Newton's method stops
FLAT = 1e-9  # a curvature this small, beside those along the axes, leaves a direction undetermined
MAX_STEPS = 100


@dataclass(frozen=True, eq=False)
class Box:
    """Bounds and kinks of the coordinates, as ``families.targets.Coordinate`` describes them."""

    lower: Array
    upper: Array
    reach: Array
    corner: Array
    corner_width: Array

    @classmethod
    def open(cls, reach: Array) -> Self:
        endless = np.full(len(reach), np.inf)
        return cls(-endless, endless, reach, endless * np.nan, np.zeros(len(reach)))

    @property
    def limits(self) -> tuple[Array, Array]:
        return np.maximum(self.lower, -self.reach), np.minimum(self.upper, self.reach)

    def smooth_piece(self, position: Array) -> tuple[Array, Array]:
        """The limits, cut off at any kink."""
        lower, upper = self.limits
        return (
            np.where(position > self.corner, self.corner + self.corner_width, lower),
            np.where(position <= self.corner, self.corner - self.corner_width, upper),
        )

    def pinned(self, where: Array, position: Array) -> "Box":
        """The box with some coordinates held where they are."""
        lower, upper = (np.where(where, position, edge) for edge in (self.lower, self.upper))
        corner = np.where(where, np.nan, self.corner)
        return Box(lower, upper, self.reach, corner, self.corner_width)


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a search ended.

    Attributes
    ----------
    scale : each coordinate's standard deviation given the others
    free : the coordinates that no bound or kink holds
    curvatures, directions : the eigen-decomposition of the free ones' negated Hessian, in
        ``scale``s
    """

    position: Array
    value: float
    verified: bool
    scale: Array
    free: Array
    curvatures: Array
    directions: Array

    def _spread(self, kept: Array, lengths: Array | float) -> Array:
        steps = np.zeros((kept.sum(), len(self.position)))
        steps[:, self.free] = (self.directions[:, kept] * lengths).T * self.scale[self.free]
        return steps

    def axes(self) -> Array:
        """Rows of one standard deviation each, whose outer products add up to the covariance."""
        curved = self.curvatures > FLAT
        return self._spread(curved, self.curvatures[curved] ** -0.5)

    def ridges(self) -> Array:
        """Rows along which the density does not change."""
        return self._spread(self.curvatures <= FLAT, 1.0)

    def log_volume(self) -> float:
        curvatures = np.maximum(self.curvatures, FLAT)
        return float(np.log(self.scale).sum() - np.log(curvatures).sum() / 2)


def hessian(function: Function, position: Array, scale: Array, lower: Array, upper: Array) -> Array:
    """By differences of the gradient, which stay between the bounds."""
    step = np.maximum(1e-4 * scale, 16 * np.spacing(abs(position)))
    ahead, behind = np.minimum(position + step, upper), np.maximum(position - step, lower)
    rows, moved = np.zeros((len(position),) * 2), position.copy()
    for index in np.flatnonzero(ahead > behind):
        moved[index] = ahead[index]
        rows[index] = function(moved)[1]
        moved[index] = behind[index]
        rows[index] = (rows[index] - function(moved)[1]) / (ahead[index] - behind[index])
        moved[index] = position[index]
    return rows


def curvature(function: Function, position: Array, box: Box, scale: Array) -> tuple[Array, Array]:
    """The negated Hessian and the scales that it implies, with steps that suit those scales."""
    for _ in range(5):
        matrix = np.nan_to_num(
            -hessian(function, position, scale, *box.smooth_piece(position)),
            posinf=1e300,
            neginf=-1e300,
        )
        diagonal, previous = np.diagonal(matrix), scale
        scale = np.where(diagonal > 0, np.maximum(diagonal, 1e-300) ** -0.5, scale)
        scale = np.where(np.isfinite(box.reach), np.minimum(scale, 1), scale)
        if np.all((scale > previous / 100) & (scale < previous * 1e4)):
            break
    return (matrix + matrix.T) / 2, scale


def rescaled(function: Function, centre: Array, scale: Array) -> Function:
    """The function of ``(x - centre) / scale``, less its value at the centre, and always finite."""
    base = function(centre)[0]

    def evaluate(free: Array) -> tuple[float, Array]:
        value, gradient = function(centre + scale * free)
        return max(value - base, -1e100) if np.isfinite(value) else -1e100, gradient * scale

    return evaluate


def minimise(function: Function, bounds: optimize.Bounds) -> Array:
    """A rough search from zero, to scout for modes."""

    def loss(free: Array) -> tuple[float, Array]:
        value, gradient = function(free)
        return -value, -gradient

    options = {"maxiter": 1000, "ftol": 1e-13, "gtol": 1e-7}
    start = np.zeros(len(bounds.lb))
    return optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x


@np.errstate(all="ignore")
def climb(
    function: Function,
    start: Array,
    box: Box,
    search: Callable[[Function, optimize.Bounds], Array] = minimise,
) -> Array:
    """Run a search in coordinates scaled by the curvature at the start."""
    lower, upper = box.limits
    start = np.clip(start, lower, upper)
    if not np.isfinite(function(start)[0]):
        return start
    _, scale = curvature(function, start, box, np.ones(len(start)))
    bounds = optimize.Bounds((lower - start) / scale, (upper - start) / scale)
    found = np.clip(start + scale * search(rescaled(function, start, scale), bounds), lower, upper)
    return _snap(function, found if function(found)[0] >= function(start)[0] else start, box)


def _snap(function: Function, position: Array, box: Box) -> Array:
    """Move coordinates that are drifting toward the edge of their range onto it."""
    lower, upper = box.limits
    value, gradient = function(position)
    drifting = np.isfinite(box.reach) & (abs(gradient) < 1e-3) & (abs(position) > 3)
    for index in np.flatnonzero(drifting):
        moved = position.copy()
        moved[index] = upper[index] if position[index] > 0 else lower[index]
        if function(moved)[0] >= value - _rounding(value):
            position = moved
    return position


def _rounding(value: float) -> float:
    return 1e-14 * (100 + abs(value))


@np.errstate(all="ignore")
def polish(function: Function, position: Array, box: Box) -> Optimum:
    """Newton's method within bounds and kinks, until the distance left is negligible."""
    scale, last = np.ones(len(position)), np.inf
    for _ in range(MAX_STEPS):
        lower, upper = box.smooth_piece(position)
        position = np.clip(position, lower, upper)
        value, gradient = function(position)
        held = ((position <= lower) & (gradient <= 0)) | ((position >= upper) & (gradient >= 0))
        held |= abs(position) >= box.reach
        if (across := _across_kinks(function, position, gradient, held, box)) is not None:
            position = across
            continue
        matrix, scale = curvature(function, position, box, scale)
        free = ~held
        standard = (matrix * scale * scale[:, None])[np.ix_(free, free)]
        curvatures, directions = np.linalg.eigh(np.nan_to_num(standard))
        slope = directions.T @ (gradient * scale)[free]
        usable = np.where(abs(curvatures) > FLAT, abs(curvatures), 1)
        distance = float(np.sqrt(np.sum(slope**2 / usable)))
        step = np.zeros(len(position))
        step[free] = directions @ (slope / usable) * scale[free]
        is_maximum = bool(np.isfinite(value) and np.all(curvatures > -1e-6))
        # A small distance along a long step is a slope that flattens out, not a maximum.
        at_rest = np.all(abs(step[np.isfinite(box.reach)]) < 1e-2)
        verified = bool(is_maximum and at_rest and distance < VERIFIED)
        optimum = Optimum(position, value, verified, scale, free, curvatures, directions)
        if not np.isfinite(value) or (verified and (distance < SETTLED or distance > last / 2)):
            break
        if not is_maximum and distance < 1e-3:  # leave a saddle along its rising direction
            step[free] += directions[:, 0] * scale[free]
        for length in 0.5 ** np.arange(50):
            moved = np.clip(position + length * step, lower, upper)
            if function(moved)[0] >= value - _rounding(value):
                break
        position, last = _snap(function, moved, box), distance
        if np.array_equal(position, optimum.position):
            break
    return optimum


def _across_kinks(
    function: Function, position: Array, gradient: Array, held: Array, box: Box
) -> Array | None:
    """The position beyond any kink at which the density goes on rising."""
    at_kink = held & (abs(position - box.corner) <= 2 * box.corner_width)
    if not at_kink.any():
        return None
    across = np.where(at_kink, 2 * box.corner - position, position)
    rising = at_kink & (function(across)[1] * gradient > 0)
    return np.where(rising, across, position) if rising.any() else None
