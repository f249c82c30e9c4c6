"""Latent effects integrated out of a log density by Laplace's method.

All comes from the compiled gradient, by differences, so nothing more is compiled. Those are exact
where the density is quadratic in the effects, and so is the integral.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.engine.bordered import Factor, Pattern
from bayesmodels.engine.box import rounding
from bayesmodels.engine.density import Density

MAX_ROUNDS, MAX_STEPS = 60, 8  # Hessians, and Newton steps with each
SETTLED, NEARLY_SETTLED = 1e-9, 1e-6  # distances to the mode, in standard deviations
DAMPINGS = 10.0 ** np.arange(-2, 5)


class Stencil(NamedTuple):
    """Steps in standard deviations, and the weights that give a first and a second derivative.

    The second lacks its middle term, which cancels wherever it is used.
    """

    steps: Array
    first: Array
    second: Array


LONG = Stencil(np.array([-1.0, 1]), np.array([-0.5, 0.5]), np.array([1.0, 1]))
SHORT = Stencil(
    0.01 * np.array([-2, -1, 1, 2]),
    np.array([1, -8, 8, -1]) / (12 * 0.01),
    np.array([-1, 16, 16, -1]) / (12 * 0.01**2),
)


@dataclass(frozen=True, eq=False)
class Structure:
    """Which coordinates are ``latent``, and how they enter a density."""

    latent: Array
    pattern: Pattern
    is_quadratic: bool

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, joint: Density, latent: Array, points: Array) -> Self:
        """As a small step in each effect shows it, from some points where nothing is special."""
        places, rng = np.flatnonzero(latent), np.random.default_rng(0)
        linked, is_quadratic = np.eye(len(places), dtype=bool), True
        for point in points:
            slope, step = joint(point)[1], latent * rng.uniform(-1, 1, len(point))
            moved = point.copy()
            for row, place in enumerate(places):
                moved[place] += 0.01
                linked[row] |= (joint(moved)[1] != slope)[places]
                moved[place] = point[place]
            for length in (1, 30, 1000):
                heights, slopes = joint.with_gradients(point + np.outer([length, -length], step))
                bend, size = slopes.sum(axis=0) - 2 * slope, abs(slopes).sum(axis=0)
                is_straight = np.all(abs(bend[latent]) <= 1e-6 * size[latent].max())
                is_quadratic &= bool(np.isfinite(heights).all() and is_straight)
        return cls(latent, Pattern.of(linked), is_quadratic)


class Conditional(NamedTuple):
    """The effects at their mode, given the other coordinates.

    ``factor`` is of their negated Hessian, in units of ``scale``. ``spread`` has each one's
    standard deviation given the rest.
    """

    position: Array
    value: float
    gradient: Array
    scale: Array
    factor: Factor
    spread: Array

    @property
    def log_integral(self) -> float:
        volume = np.log(np.sqrt(2 * np.pi) * self.scale).sum() - self.factor.log_determinant / 2
        return self.value + float(volume)


class Laplace:
    """The log of the integral over the effects, as a function of the other coordinates.

    It is minus infinity where the effects have no regular mode. Each search for that starts from
    the last one's end or from ``home``, whichever is higher.
    """

    def __init__(self, joint: Density, structure: Structure, home: Array) -> None:
        self.joint, self.structure, self.latent = joint, structure, structure.latent
        self._stencil = LONG if structure.is_quadratic else SHORT
        self._starts = [(home[self.latent], np.ones(structure.pattern.size))] * 2
        self._is_fresh = True

    def __call__(self, position: Array) -> tuple[float, Array]:
        """The value and the gradient."""
        mode = self.conditional(position)
        if mode is None or not np.isfinite(gradient := self._gradient(mode)).all():
            return -np.inf, np.zeros(len(position))
        return mode.log_integral, gradient

    def at_each(self, positions: Array) -> Array:
        modes = map(self.conditional, positions)
        return np.array([-np.inf if each is None else each.log_integral for each in modes])

    @np.errstate(all="ignore")
    def conditional(self, others: Array) -> Conditional | None:
        points = np.empty((2, len(self.latent)))
        points[:, ~self.latent], points[:, self.latent] = others, [own for own, _ in self._starts]
        values, gradients = self.joint.with_gradients(points)
        if not np.isfinite(values[best := values.argmax()]):
            return None
        mode = self._climb(points[best], values[best], gradients[best], self._starts[best][1])
        if mode is not None:
            found = mode.position[self.latent], mode.scale
            self._starts = [found, found if self._is_fresh else self._starts[1]]
            self._is_fresh = False
        return mode

    def _climb(
        self, here: Array, value: float, gradient: Array, scale: Array
    ) -> Conditional | None:
        pattern, last = self.structure.pattern, np.inf
        for _ in range(MAX_ROUNDS):
            changes = self._differences(here, pattern.probes * scale, self._stencil.first)
            if not np.isfinite(changes).all():
                scale = scale / 100
                continue
            matrix = pattern.matrix(-changes[:, self.latent] * scale)
            bends = np.clip(abs(matrix.diagonal), 1e-8, None)
            better = scale / np.sqrt(bends)
            if bends.min() < 0.01 or (bends.max() > 4 and not self.structure.is_quadratic):
                scale = better
                continue
            regular = matrix.factor()
            if not (factor := regular or next(filter(None, map(matrix.factor, DAMPINGS)), None)):
                return None
            here, value, gradient, moved, left = self._steps(here, value, gradient, scale, factor)
            if self.structure.is_quadratic:  # a steep slope only costs the differences digits
                is_settled = moved < 100 * np.sqrt(pattern.size) and left < NEARLY_SETTLED
            else:
                is_settled = moved < SETTLED or last / 2 < moved < NEARLY_SETTLED
            if regular and is_settled:
                return Conditional(here, value, gradient, scale, factor, better)
            if left >= moved and last <= moved:  # no step leads uphill
                return None
            scale, last = better, moved
        return None

    def _steps(
        self, here: Array, value: float, gradient: Array, scale: Array, factor: Factor
    ) -> tuple[Array, float, Array, float, float]:
        """Newton's with one Hessian, while they serve. With the distances before and after."""
        distances, step = list[float](), np.zeros(len(here))
        for _ in range(MAX_STEPS):
            slope = gradient[self.latent] * scale
            direction = factor.solve(slope)
            distances.append(float(np.sqrt(abs(slope @ direction))))
            if distances[-1] < 1e-12 or (len(distances) > 1 and distances[-1] > distances[-2] / 4):
                break
            step[self.latent] = direction * scale
            for length in 0.25 ** np.arange(1 if distances[-1] < NEARLY_SETTLED else 20):
                height, rest = self.joint(here + length * step)
                is_hidden = distances[-1] < 1e-3 and np.isfinite(height)  # a gain, by rounding
                if height >= value - rounding(value) or is_hidden:
                    here, value, gradient = here + length * step, height, rest
                    break
        return here, value, gradient, distances[0], distances[-1]

    def _differences(self, position: Array, directions: Array, weights: Array) -> Array:
        """A derivative of the whole gradient along each direction in the effects; else NaN."""
        steps = self._stencil.steps
        points = np.tile(position, (len(steps), len(directions), 1))
        points[..., self.latent] += np.multiply.outer(steps, directions)
        values, gradients = self.joint.with_gradients(points.reshape(-1, len(position)))
        gradients[np.isinf(values)] = np.nan
        return (weights @ gradients.reshape(len(steps), -1)).reshape(len(directions), -1)

    @np.errstate(all="ignore")
    def _gradient(self, mode: Conditional) -> Array:
        """The log determinant moves with the others directly, and through the effects' mode.

        Its derivative is a trace, and so a few third derivatives of the density, however many the
        other coordinates are (Kristensen et al. 2016).
        """
        probes, weights = self.structure.pattern.probes, mode.factor.trace_weights()
        sizes = abs(weights).max(axis=1, keepdims=True)
        pairs = np.vstack([probes + weights / sizes, probes - weights / sizes]) / 2 * mode.scale
        bends = self._differences(mode.position, pairs, self._stencil.second)
        change = sizes[:, 0] @ (bends[: len(probes)] - bends[len(probes) :])
        if not self.structure.is_quadratic:
            shift = mode.factor.solve(change[self.latent] * mode.scale)
            if size := abs(shift).max():
                direction = shift[None] / size * mode.scale
                change += size * self._differences(mode.position, direction, self._stencil.first)[0]
        return np.asarray((mode.gradient + change / 2)[~self.latent])

    @np.errstate(all="ignore")
    def is_verified(self, others: Array) -> bool:
        """Whether the Hessian that the structure gives is the density's, in some direction.

        It is not at a kink, nor where effects are linked that were not at the points first tried.
        """
        if (mode := self.conditional(others)) is None:
            return False
        direction = np.random.default_rng(0).uniform(-1, 1, len(mode.scale))
        step = np.zeros(len(self.latent))
        step[self.latent] = 1e-3 * direction * mode.scale
        behind, ahead = self.joint.with_gradients(mode.position + np.outer([-1, 1], step))[1]
        found = mode.factor.solve((behind - ahead)[self.latent] * mode.scale / 2e-3)
        return bool(np.abs(found - direction).max() < 1e-3)
