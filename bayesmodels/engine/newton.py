"""Finishing and verifying an optimum by its gradient and curvature, never by a success flag."""

from dataclasses import dataclass

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.engine.box import Box, Function, rounding
from bayesmodels.engine.curvature import FLAT, curvature, principal_curvatures

VERIFIED = 2e-6  # the distance to the optimum that is accepted, in standard deviations
SETTLED = 1e-9  # the distance at which Newton's method stops
NOISE = 1e-5  # the most that a log density may seem to fall in a last step
MAX_STEPS = 100
PROBE = 0.1  # standard deviations at which the density must fall as its curvature says


@dataclass(frozen=True, eq=False)
class Optimum:
    """Where a search ended.

    Attributes
    ----------
    verified : the gradient and the curvature put a maximum within ``VERIFIED`` of it
    scale : each coordinate's standard deviation given the others
    free : the coordinates that no bound or kink holds
    axes : rows of one standard deviation each, whose outer products add up to the covariance
    ridges : rows along which the density does not fall
    """

    position: Array
    value: float
    verified: bool
    scale: Array
    free: Array
    axes: Array
    ridges: Array

    @property
    def is_regular(self) -> bool:
        return self.verified and not len(self.ridges)

    def log_volume(self) -> float:
        """Half the log determinant of the covariance. A held coordinate counts by its scale."""
        standard = np.vstack([self.axes, self.ridges * FLAT**-0.5]) / self.scale
        return float(np.log(self.scale).sum() + np.log(np.linalg.norm(standard, axis=1)).sum())


@np.errstate(all="ignore")
def polish(function: Function, position: Array, box: Box, farthest: float = np.inf) -> Optimum:
    """Newton's method within bounds and kinks, until the distance left is negligible.

    It gives up, unverified, if the maximum is over ``farthest`` standard deviations away.
    """
    scale, last = np.ones(len(position)), np.inf
    for _ in range(MAX_STEPS):
        across = box.across_kinks(function, position)
        position = position if across is None else across
        lower, upper = box.smooth_piece(position)
        here = position = np.clip(position, lower, upper)
        value, gradient = function(here)
        held = ((here <= lower) & (gradient <= 0)) | ((here >= upper) & (gradient >= 0))
        free = ~held & (abs(here) < box.reach)
        matrix, scale = curvature(function, here, box, scale)
        curvatures, vectors = principal_curvatures(function, here, box, matrix, scale, free)
        directions = np.zeros((len(curvatures), len(here)))
        directions[:, free] = vectors.T * scale[free]
        slope, usable = directions @ gradient, np.where(curvatures == 0, 1, abs(curvatures))
        distance, step = float(np.sqrt(np.sum(slope**2 / usable))), slope / usable @ directions
        is_maximum = bool(np.isfinite(value) and np.all(curvatures >= 0))
        verified = is_maximum and distance < VERIFIED
        if not np.isfinite(value) or not distance <= farthest:
            break
        if verified and (distance < SETTLED or distance > last / 2):
            break
        if not is_maximum and distance < 1e-3:  # leave a saddle along its rising direction
            step += directions[curvatures.argmin()]
        for length in 0.5 ** np.arange(50):
            position = np.clip(here + length * step, lower, upper)
            height, rest = function(position)
            if height >= value - rounding(value):
                break
            # So near, a density that loses digits may hide the gain, which its gradient shows.
            nearer = np.sum((directions @ rest) ** 2 / usable) < distance**2 / 4
            if is_maximum and distance < 1e-3 and nearer and height >= value - NOISE:
                break
        if np.array_equal(position, here):
            break
        last = distance
    if verified:  # a curvature that is wrong along one coordinate would spoil every axis
        diagonal = np.diagonal(matrix)
        alone = np.flatnonzero(free & (diagonal * scale**2 > 1e-3))
        steps = np.eye(len(here))[alone] * diagonal[alone, None] ** -0.5
        verified = all(_falls(function, here, value, step, lower, upper) for step in steps)
    axes, sound = directions * usable[:, None] ** -0.5, curvatures > 0
    for index in np.flatnonzero(sound & verified):
        sound[index] = _falls(function, here, value, axes[index], lower, upper)
    return Optimum(here, value, verified, scale, free, axes[sound], directions[~sound])


def _falls(
    function: Function, position: Array, top: float, axis: Array, lower: Array, upper: Array
) -> bool:
    """Whether the density falls on both sides as from a peak, however skewed.

    A slope that levels off does not fall on one side, and a bent ridge falls too fast on both.
    """
    falls, length, probes = [], PROBE, position + np.outer([1, -1], PROBE * axis)
    if np.any((probes < lower) | (probes > upper), axis=1).all():
        length = min(PROBE, 0.3 / np.abs(axis).max())  # a spread wider than a log scale's reach
    for point in (position + length * axis, position - length * axis):
        inside = np.all((point >= lower) & (point <= upper))
        falls.append((top - function(point)[0]) / (length**2 / 2) if inside else 1.0)
    return bool(1e-3 < min(falls) < 3 or rounding(top) > length**2 / 20)
