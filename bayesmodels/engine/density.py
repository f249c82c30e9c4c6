"""A problem's working graph as a PyMC model, compiled once for each structure and shape."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.core.targets import MAX_FREE_PARAMETERS, SmoothDensity, Target, Tensors, Terms
from bayesmodels.engine.backend import CompiledLogDensity
from bayesmodels.engine.box import Box
from bayesmodels.errors import LimitError

FAR = 1e300  # stands for an infinite bound, which the graph could not subtract
MAX_DENSE = 300  # past this many coordinates, they are scaled but not decorrelated
VARIABLE = "free"

type Layout = tuple[tuple[str, tuple[int, ...]], ...]


def unpack(vector: Tensor, layout: Iterable[tuple[str, tuple[int, ...]]]) -> Tensors:
    """A vector's successive parts, under these names and in these shapes."""
    parts, start = {}, 0
    for name, shape in layout:
        size = int(np.prod(shape))
        if size == 1:  # as a scalar, which PyTensor fuses into a graph that compiles faster
            parts[name] = lazy.pt.shape_padleft(vector[start], len(shape))
        else:
            parts[name] = lazy.pt.specify_shape(vector[start : start + size].reshape(shape), shape)
        start += size
    return parts


@lru_cache(maxsize=64)
def _compile(
    build: Callable[..., Terms],
    structure: tuple[Hashable, ...],
    coordinates: Layout,
    data: Layout,
    check_bounds: bool,
) -> Any:
    """Every number enters through one ``pm.Data``, so new data and priors need no compiling."""
    pm, pt = lazy.pm, lazy.pt
    size, length = (sum(int(np.prod(shape)) for _, shape in each) for each in (coordinates, data))
    with lazy.graph_settings(mode="FAST_COMPILE"):
        with pm.Model(model=None, check_bounds=check_bounds) as model:
            numbers = unpack(pm.Data("numbers", np.ones(length)), data)
            free, scale = pm.Flat(VARIABLE, shape=size), numbers["scale"]
            below, above = pt.softplus(numbers["low"] - free), pt.softplus(free - numbers["high"])
            folded = free + below - above
            position = numbers["centre"] + (scale @ folded if scale.ndim == 2 else scale * folded)
            terms = build(unpack(position, coordinates), numbers, *structure)
            pm.Potential("likelihood", terms.log_likelihood)
            pm.Potential("prior", numbers["prior_on"] * terms.log_prior)
            jacobian = terms.log_jacobian - (below + above).sum()
            pm.Potential("jacobian", numbers["jacobian_on"] * jacobian)
        return lazy.nutpie.compile_pymc_model(model, jitter_rvs=set())


class Density:
    """A log density over a target's coordinates, and its gradient, up to a constant.

    Without ``prior`` it is the likelihood, which is the posterior under flat priors. With
    ``jacobian`` it is the density of the coordinates, which a sampler needs.
    """

    def __init__(self, target: Target, prior: bool = True, jacobian: bool = False) -> None:
        self.target, self.prior, self.jacobian = target, prior, jacobian
        self.start = target.flat("start")
        if len(self.start) > MAX_FREE_PARAMETERS:
            raise LimitError(
                f"The PyMC route takes {MAX_FREE_PARAMETERS:,} free parameters at most, and this "
                f"model has {len(self.start):,}. Use a conjugate prior, or fewer columns or groups."
            )

    @cached_property
    def box(self) -> Box:
        flat = self.target.flat
        box = Box.open(flat("reach"), self.target.is_integral)
        if not self.prior:
            return box
        corners = flat("corner"), flat("corner_width")
        return Box(flat("lower"), flat("upper"), box.reach, *corners, box.widest, box.step)

    @property
    def takes_matrix(self) -> bool:
        """Whether ``model`` takes a matrix as its ``scale``, to decorrelate the coordinates."""
        return not self.target.whitened and 1 < len(self.start) <= MAX_DENSE

    def model(self, centre: Any, scale: Array, low: Any = -FAR, high: Any = FAR) -> Any:
        """nutpie's model of ``(x - centre) / scale``, which is folded into ``low`` to ``high``."""
        target, frame = self.target, {"centre": centre, "low": low, "high": high}
        data = target.data | {"prior_on": self.prior, "jacobian_on": self.jacobian}
        data["scale"] = scale
        data |= {name: np.broadcast_to(value, self.start.shape) for name, value in frame.items()}
        compiled = _compile(
            target.build,
            target.structure,
            tuple((name, each.start.shape) for name, each in target.coordinates.items()),
            tuple((name, np.shape(value)) for name, value in data.items()),
            target.check_bounds,
        )
        return compiled.with_data(numbers=np.concatenate([np.ravel(v) for v in data.values()]))

    @cached_property
    def _compiled(self) -> CompiledLogDensity:
        ones = np.ones(len(self.start))
        return CompiledLogDensity(self.model(0.0, np.diag(ones) if self.takes_matrix else ones))

    @cached_property
    def _function(self) -> SmoothDensity:
        own = self.target.evaluator
        return own(self.prior, self.jacobian) if own else self._compiled

    def __call__(self, position: Array) -> tuple[float, Array]:
        """The log density and its gradient. It is minus infinity where either fails."""
        return self._function(position)

    def at_each(self, positions: Array) -> Array:
        """The log density at each row."""
        return self._function.at_each(positions)

    def with_gradients(self, positions: Array) -> tuple[Array, Array]:
        """The graph's log density and its gradient at each row."""
        return self._compiled.with_gradients(positions)


def fold(free: Array, low: Array, high: Array) -> Array:
    """The graph's map of the real line onto a range. Well inside it, it is the identity."""
    return free + np.logaddexp(0, low - free) - np.logaddexp(0, free - high)
