"""A user's small model as an integrand, on its compiled density."""

from copy import copy
from dataclasses import replace

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, element_of
from bayesmodels.core.integrands import Dimension, Integrand, Range
from bayesmodels.core.parameters import REAL
from bayesmodels.engine.density import Density
from bayesmodels.models.pymc_model.graph import Graph
from bayesmodels.models.pymc_model.template import POSITION

RESOLUTION = 1e-9  # PyMC's transforms round near a bound, where their Jacobians do not
PROBES = np.array([-1e4, 1e4, 0, -2.5, -0.7, 1.3, 3.1])  # steps that tell a coordinate's transform
SCAN = np.linspace(-15, 15, 3001)  # along a log or a logit, for narrow peaks of the prior
MAX_CONSTANTS, MAX_LANDMARKS = 20, 8  # the elements of a constant that may be a location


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
        kink = self._points(self.graph.kinks)[axis]
        dimension = Dimension(key, index, scale, limits, () if np.isnan(kink) else (kink,))
        return replace(dimension, landmarks=self._landmarks(axis, home, dimension, drawn))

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
        inputs = lazy.pytensor.graph.traversal.graph_inputs(self.graph.template.prior_variables)
        constants = (np.ravel(getattr(each, "data", ())) for each in inputs)
        small = (each for each in constants if len(each) <= MAX_CONSTANTS)
        found = [each.astype(float) for each in small if each.dtype.kind in "iuf"]
        return np.concatenate([[0], self.graph.numbers, *found])
