"""A problem's working graph as a log density, compiled once for each structure and shape."""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.core.targets import MAX_FREE_PARAMETERS, SmoothDensity, Target, Tensors, Terms
from bayesmodels.engine.backend import CompiledLogDensity, compile_log_density
from bayesmodels.engine.box import Box
from bayesmodels.errors import LimitError

FAR = 1e300  # stands for an infinite bound, which the graph could not subtract
MAX_DENSE = 300  # past this many coordinates, they are scaled but not decorrelated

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
    """Every number enters through one vector, so new data and priors need no compiling."""
    pt = lazy.pt
    size, length = (sum(int(np.prod(shape)) for _, shape in each) for each in (coordinates, data))
    with lazy.graph_settings(mode="FAST_COMPILE"):
        free, packed = pt.vector("free", shape=(size,)), pt.vector("numbers", shape=(length,))
        numbers = unpack(packed, data)
        below, above = pt.softplus(numbers["low"] - free), pt.softplus(free - numbers["high"])
        folded, scale = free + below - above, numbers["scale"]
        position = numbers["centre"] + (scale @ folded if scale.ndim == 2 else scale * folded)
        with lazy.pm.Model(model=None, check_bounds=check_bounds):
            terms = build(unpack(position, coordinates), numbers, *structure)
            parts = (
                terms.log_likelihood,
                numbers["prior_on"] * terms.log_prior,
                numbers["jacobian_on"] * (terms.log_jacobian - (below + above).sum()),
            )
            rewrites = ["canonicalize", "stabilize"]  # so that the gradient is stable too
            rewrites += [] if check_bounds else ["local_remove_check_parameter"]
            total = lazy.pytensor.graph.rewrite_graph(sum(map(pt.sum, parts)), include=rewrites)
            return compile_log_density(total, free, packed)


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
        """Whether ``in_frame`` takes a matrix as its ``scale``, to decorrelate the coordinates."""
        return not self.target.whitened and 1 < len(self.start) <= MAX_DENSE

    def in_frame(
        self, centre: Any, scale: Array, low: Any = -FAR, high: Any = FAR
    ) -> CompiledLogDensity:
        """The density of ``(x - centre) / scale``, which is folded into ``low`` to ``high``."""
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
        numbers = np.concatenate([np.ravel(each) for each in data.values()])
        return CompiledLogDensity(compiled, len(self.start), numbers)

    @cached_property
    def _compiled(self) -> CompiledLogDensity:
        ones = np.ones(len(self.start))
        return self.in_frame(0.0, np.diag(ones) if self.takes_matrix else ones)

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
