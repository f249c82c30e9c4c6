"""A user's small model as an integrand, on its compiled density."""

import itertools
from copy import copy
from dataclasses import replace

import numpy as np
from scipy import stats

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor, element_of
from bayesmodels.core.integrands import BACK_STEPS, REACH, Dimension, Integrand, Range
from bayesmodels.core.parameters import REAL
from bayesmodels.engine.density import Density
from bayesmodels.models.pymc_model.graph import Graph
from bayesmodels.models.pymc_model.template import POSITION

RESOLUTION = 1e-9  # PyMC's transforms round near a bound, where their Jacobians do not
PROBES = np.array([-1e4, 1e4, 0, -2.5, -0.7, 1.3, 3.1])  # steps that tell a coordinate's transform
SCAN = np.linspace(-15, 15, 3001)  # along a log or a logit, for narrow peaks of the prior
MAX_CONSTANTS, MAX_LANDMARKS = 20, 8  # the elements of a constant that may be a location
MOST_SCREENED, SCREENED_TERMS, SCREENED_STARTS = 20_000, 1e7, 8
MAX_COLUMNS, MAX_ROWS = 6, 200  # of the data, whose values are tried as parameters


class GraphIntegrand(Integrand):
    """A point is the model's unconstrained values, less ``origin``, in ``unit``s.

    ``starts`` are rough unconstrained values, the likeliest first, and ``drawn`` the prior's draws.
    """

    place = ()

    def __init__(self, graph: Graph, starts: Array, drawn: Array, cost: float) -> None:
        self.graph, self.cost, edged = graph, cost, graph.template.edged
        self.density = Density(graph.target(np.zeros(len(edged))), jacobian=True)
        best = starts[self.density.at_each(starts).argmax()]
        spread = np.median(abs(drawn - best), axis=0) if len(drawn) else 0
        self.origin = np.where(edged, best, 0)
        self.unit = np.where(edged | ~np.greater(spread, 0), 1, spread)
        self.starts, home = self._points(starts), self._points(best)
        self.dimensions = tuple(
            self._dimension(axis, home, self._points(drawn)[:, axis]) for axis in range(len(edged))
        )
        count = int(np.clip(SCREENED_TERMS / max(cost, 1), 500, MOST_SCREENED))
        for points in (self._at_the_data(home, count), _between(self._points(drawn), count)):
            if len(points):
                best_ones = points[np.argsort(-self.log_density(points))[:SCREENED_STARTS]]
                self.starts = np.vstack([self.starts, best_ones])

    def _points(self, vectors: Array) -> Array:
        return np.asarray((vectors - self.origin) / self.unit)

    def parameters(self, points: Array) -> Parameters:
        with np.errstate(all="ignore"):
            return self.graph.batch(self.origin + self.unit * points)

    def evaluate(self, points: Array) -> Array:
        return self.density.at_each(self.origin + self.unit * points) + np.log(self.unit).sum()

    def objectives(self, estimate: str) -> list[Integrand]:
        """For the MAP alone. The MLE's errors and notes need the graph's gradient."""
        if estimate != "map":
            return []
        own = copy(self)
        own.density = Density(self.density.target)
        return [own]

    def _dimension(self, axis: int, home: Array, drawn: Array) -> Dimension:
        key, index, scale = self._element(axis, home)
        is_edged = self.graph.template.edged[axis]
        limits = (scale if key or not is_edged else Range(0, 1, 0.5)).limits(RESOLUTION)
        limits = self._before_noise(axis, home, limits) if is_edged else limits
        kink = self._points(self.graph.kinks)[axis]
        dimension = Dimension(key, index, scale, limits, () if np.isnan(kink) else (kink,))
        return replace(dimension, landmarks=self._landmarks(axis, home, dimension, drawn))

    def _before_noise(self, axis: int, home: Array, limits: Array) -> Array:
        """The limits, drawn in to where the density turns to noise along a log or a logit.

        Far out, a difference of log-gamma functions loses its digits, as in the beta-binomial.
        """
        steps = np.arange(8.0, REACH) + 0.123
        points = np.tile(home, (2, len(steps), 5, 1))
        points[..., axis] = np.multiply.outer([-1, 1], steps)[..., None] + 1e-6 * np.arange(5)
        heights = self.evaluate(points.reshape(-1, len(home))).reshape(2, -1, 5)
        with np.errstate(invalid="ignore"):
            noisy = abs(np.diff(heights, 4))[..., 0] > 1e-6 + 1e-12 * abs(heights[..., 0])
        limits = limits.copy()
        for side, sign in enumerate((-1, 1)):
            if noisy[side].any() and (last := steps[noisy[side].argmax()]) < abs(limits[side, 0]):
                limits[side] = sign * (last - BACK_STEPS)
        return limits

    def _element(self, axis: int, home: Array) -> tuple[str | None, tuple[int, ...], Range]:
        """The element that is a plain function of one coordinate alone, if there is one."""
        points = home + np.random.default_rng(0).uniform(-1, 1, (len(PROBES), len(home)))
        points[:, axis] = PROBES
        batch = self.parameters(points)
        for key in self.graph.template.free_names:
            for index in np.ndindex(batch[key].shape[1:]):
                values = element_of(batch[key], index)
                lower, upper = values[:2] if self.graph.template.edged[axis] else REAL
                scale = Range(float(lower), float(upper), float(values[2]), float(self.unit[axis]))
                if not scale.lower < scale.anchor < scale.upper:
                    continue
                steps = scale.coordinate(values[2:]) - PROBES[2:]
                if np.all(abs(steps) < 1e-7):
                    return key, index, scale
        return None, (), Range()

    def _landmarks(
        self, axis: int, home: Array, dimension: Dimension, drawn: Array
    ) -> tuple[float, ...]:
        """The prior's peaks along a coordinate, among its draws and the numbers in its graph."""
        numbers = self._numbers()
        direct = (numbers - self.origin[axis]) / self.unit[axis]
        mapped = dimension.range.coordinate(numbers) if dimension.key else direct
        tried = np.unique(np.concatenate([drawn, direct, mapped, SCAN]))
        tried = tried[(tried > dimension.limits[0, 0]) & (tried < dimension.limits[1, 0])]
        points = np.tile(home, (len(tried), 1))
        points[:, axis] = tried
        with np.errstate(all="ignore"):
            parts = self.graph.log_priors({POSITION: self.origin + self.unit * points})
            heights = np.nan_to_num(sum(parts.values()), nan=-np.inf, neginf=-np.inf)
            gains = np.diff(heights)
        peaks = 1 + np.flatnonzero((gains[:-1] > 1e-9) & (gains[1:] <= 0))
        return tuple(tried[peaks[np.argsort(-heights[peaks])][:MAX_LANDMARKS]])

    def _numbers(self) -> Array:
        """Those that the prior is written with."""
        constants = _constants(self.graph.template.prior_variables)
        small = (each.ravel() for each in constants if each.size <= MAX_CONSTANTS)
        return np.concatenate([[0], self.graph.numbers, *small])

    def _at_the_data(self, home: Array, most: int) -> Array:
        """Points with some parameters set to a row's values, where a likelihood may have a peak.

        Away from the data, that of a mixture with an outlier component is flat.
        """
        template = self.graph.template
        variables = [*template.likelihood_variables, *template.model.potentials]
        arrays = [*self.graph.observed.values(), *_constants(variables)]
        tables = (np.reshape(each, (len(each), -1)) for each in map(np.atleast_1d, arrays))
        columns = [own for each in tables if len(each) > 1 for own in each.T][:MAX_COLUMNS]
        count = int(np.clip(most // (len(columns) + 1) ** len(home), 5, MAX_ROWS))
        columns = [own[np.linspace(0, len(own) - 1, count).astype(int)] for own in columns]
        choices = [
            [np.full(count, at), *(each.range.coordinate(own) for own in columns if each.key)]
            for at, each in zip(home, self.dimensions, strict=True)
        ]
        points = np.vstack([np.column_stack(each) for each in itertools.product(*choices)])
        return np.unique(points[np.isfinite(points).all(axis=1)], axis=0)


def _constants(variables: list[Tensor]) -> list[Array]:
    inputs = lazy.pytensor.graph.traversal.graph_inputs(variables)
    arrays = (np.asarray(getattr(each, "data", ())) for each in inputs)
    return [each.astype(float) for each in arrays if each.size and each.dtype.kind in "iuf"]


def _between(drawn: Array, count: int) -> Array:
    """Many more points, spread evenly over each coordinate's quantiles."""
    if not len(drawn):
        return drawn
    places = stats.qmc.Halton(drawn.shape[1], scramble=False).random(count)
    ordered = (np.unique(each) for each in drawn.T)
    pairs = zip(places.T, ordered, strict=True)
    return np.column_stack([np.interp(at, np.linspace(0, 1, len(own)), own) for at, own in pairs])
