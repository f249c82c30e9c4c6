"""A family's working graph as a PyMC model, compiled once for each structure and shape."""

import ctypes
from collections.abc import Callable, Hashable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.core.targets import MAX_FREE_PARAMETERS, Target, Tensors, Terms
from bayesmodels.engine.newton import Box
from bayesmodels.errors import LimitError

FAR = 1e300  # stands for an infinite bound, which the graph could not subtract
# Of nutpie's log density: the size, then the position, gradient, value and data by address
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)

type Layout = tuple[tuple[str, tuple[int, ...]], ...]


def _unpack(vector: Tensor, layout: Layout) -> Tensors:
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
            numbers = _unpack(pm.Data("numbers", np.ones(length)), data)
            free = pm.Flat("free", shape=size)
            below, above = pt.softplus(numbers["low"] - free), pt.softplus(free - numbers["high"])
            position = numbers["centre"] + numbers["scale"] * (free + below - above)
            terms = build(_unpack(position, coordinates), numbers, *structure)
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
        flat, reach = self.target.flat, self.target.flat("reach")
        if not self.prior:
            return Box.open(reach)
        return Box(flat("lower"), flat("upper"), reach, flat("corner"), flat("corner_width"))

    def model(self, centre: Any = 0.0, scale: Any = 1.0, low: Any = -FAR, high: Any = FAR) -> Any:
        """nutpie's model of ``(x - centre) / scale``, which is folded into ``low`` to ``high``."""
        target = self.target
        frame = {"centre": centre, "scale": scale, "low": low, "high": high}
        data = target.data | {"prior_on": self.prior, "jacobian_on": self.jacobian}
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
    def _compiled(self) -> tuple[Any, Callable[[int, int, int], int]]:
        """nutpie's model, and its function of the addresses of a position, gradient and value."""
        model = self.model()
        call = SIGNATURE(model.compiled_logp_func.address)
        size, data = model.n_dim, model.user_data.ctypes.data
        return model, lambda position, gradient, value: call(size, position, gradient, value, data)

    def __call__(self, position: Array) -> tuple[float, Array]:
        """Minus infinity where the density or its gradient fails."""
        size = len(self.start)
        memory = np.zeros(2 * size + 1)
        memory[:size], address = position, memory.ctypes.data
        if self._compiled[1](address, address + 8 * size, address + 16 * size):
            return -np.inf, np.zeros(size)
        return float(memory[-1]), memory[size:-1]

    def at_each(self, positions: Array) -> Array:
        """The log density at each row."""
        size, call = len(self.start), self._compiled[1]
        memory, gradient = np.zeros((len(positions), size + 1)), np.zeros(size)
        memory[:, :size], first, scratch = positions, memory.ctypes.data, gradient.ctypes.data
        rows = range(first, first + memory.nbytes, 8 * (size + 1))
        return np.where(
            [call(row, scratch, row + 8 * size) for row in rows], -np.inf, memory[:, -1]
        )


def fold(free: Array, low: Array, high: Array) -> Array:
    """The graph's map of the real line onto a range. Well inside it, it is the identity."""
    return free + np.logaddexp(0, low - free) - np.logaddexp(0, free - high)
