"""All that touches a private name of nutpie or PyMC. A contract test covers each function."""

import ctypes
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor

# What nutpie calls. Its log density takes the size, then the position, gradient, value and data.
LOG_DENSITY = "int64(uint64, CPointer(f8), CPointer(f8), CPointer(f8), CPointer(f8))"
EXPAND = "int64(uint64, uint64, CPointer(f8), CPointer(f8), voidptr)"
SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
VARIABLE = "free"
UNUSED_FIELDS = ("dims", "_coords", "logp_func", "expand_func", "shared_data", "shared_var_keys")
TIMED_ROWS, MOST_THREADS = 16, 4
SLOW_ROW, THREAD_WORK = 15e-6, 4e-3  # seconds for a row and a thread, below which one is best
STATISTICS = {  # nutpie's names, and PyMC's
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}


def present_values(outputs: Sequence[Tensor]) -> dict[Tensor, Tensor]:
    """For each shared variable that the graphs read, a constant. Random generators are left out."""
    shared, generator = lazy.pytensor.compile.SharedVariable, lazy.pt.random.type.RandomType
    return {
        each: each.type.make_constant(each.get_value())
        for each in lazy.pytensor.graph.traversal.graph_inputs(outputs)
        if isinstance(each, shared) and not isinstance(each.type, generator)
    }


def compile_log_density(log_density: Tensor, position: Tensor, numbers: Tensor) -> Any:
    """A graph of two vectors, and its gradient by the first, as the C function that nutpie calls.

    ``nutpie.compile_pymc_model`` does this for any model. Its wrappers for any number of variables
    and data take longer to compile than most of our graphs do, and cannot be cached.
    """
    carray, (length,) = lazy.numba.carray, numbers.type.shape
    outputs = log_density, lazy.pt.grad(log_density, position)
    fixed = present_values(outputs)  # a logp of the user's own may bring some in
    graph = lazy.pm.compile([position, numbers], outputs, mode="NUMBA", givens=fixed).vm.jit_fn

    def native(size: int, at: Any, gradient: Any, value: Any, data: Any) -> int:
        """Positive where it fails, which nutpie takes for a divergence."""
        try:
            height, slope = graph(carray(at, size), carray(data, length))
        except Exception:
            return 1
        value[0] = height[()]
        for index in range(size):
            gradient[index] = slope[index]
            if not np.isfinite(slope[index]):
                return 1
        return 0 if np.isfinite(value[0]) else 1

    return lazy.numba.cfunc(LOG_DENSITY)(native)


class CompiledLogDensity:
    """A compiled log density of ``size`` coordinates, with its ``numbers``.

    It is minus infinity where the density or its gradient is not finite.
    """

    def __init__(self, code: Any, size: int, numbers: Array) -> None:
        self.code, self.size, self.numbers = code, size, np.array(numbers, float)
        self._function, self._data = SIGNATURE(code.address), self.numbers.ctypes.data

    def __call__(self, position: Array) -> tuple[float, Array]:
        """The value and the gradient."""
        size, memory = self.size, np.zeros(2 * self.size + 1)
        memory[:size], start = position, memory.ctypes.data
        if self._function(size, start, start + 8 * size, start + 16 * size, self._data):
            return -np.inf, np.zeros(size)
        return float(memory[-1]), memory[size:-1]

    def at_each(self, positions: Array) -> Array:
        """The value at each row."""
        size = self.size
        memory = np.zeros((len(positions), size + 1))
        memory[:, :size], first = positions, memory.ctypes.data
        rows = range(first, first + memory.nbytes, 8 * (size + 1))
        began = time.perf_counter()
        failed = self._failures(rows[:TIMED_ROWS])
        each_row, rows = (time.perf_counter() - began) / TIMED_ROWS, rows[TIMED_ROWS:]
        threads = min(os.cpu_count() or 1, MOST_THREADS, int(each_row * len(rows) / THREAD_WORK))
        if each_row < SLOW_ROW or threads < 2:
            failed += self._failures(rows)
        else:  # the compiled function runs without Python's lock, as it does under nutpie
            length = -(-len(rows) // threads)
            parts = [rows[start : start + length] for start in range(0, len(rows), length)]
            with ThreadPoolExecutor(threads) as pool:
                failed += [each for part in pool.map(self._failures, parts) for each in part]
        return np.where(failed, -np.inf, memory[:, -1])

    def with_gradients(self, positions: Array) -> tuple[Array, Array]:
        """The value and the gradient at each row."""
        size = self.size
        memory = np.zeros((len(positions), 2 * size + 1))
        memory[:, :size], first = positions, memory.ctypes.data
        for index, row in enumerate(range(first, first + memory.nbytes, 8 * (2 * size + 1))):
            if self._function(size, row, row + 8 * size, row + 16 * size, self._data):
                memory[index, size:-1], memory[index, -1] = 0, -np.inf
        return memory[:, -1], memory[:, size:-1]

    def _failures(self, rows: range) -> list[int]:
        """Put the value after the position at each address; not 0 where that fails."""
        size, gradient = self.size, np.zeros(self.size)
        scratch = gradient.ctypes.data
        return [self._function(size, row, scratch, row + 8 * size, self._data) for row in rows]


class Trace(NamedTuple):
    """Draws as (draws, size), chain after chain; and the statistics as (chains, draws)."""

    draws: Array
    stats: dict[str, Array]


@cache
def _unexpanded() -> Any:
    """What nutpie calls to turn a position into a draw. Ours are the same."""

    def native(size: int, _: int, at: Any, draw: Any, __: Any) -> int:
        for index in range(size):
            draw[index] = at[index]
        return 0

    return lazy.numba.cfunc(EXPAND)(native)


def run_nuts(
    density: CompiledLogDensity, start: Callable[[np.random.Generator], Array], **settings: Any
) -> Trace:
    """``nutpie.sample``, with each chain from its ``start``.

    The raw trace is read, since making a DataTree would take as long as the sampling.
    """
    size = density.size
    model = lazy.nutpie.compile_pymc.CompiledPyMCModel(
        compiled_logp_func=density.code,
        compiled_expand_func=_unexpanded(),
        user_data=density.numbers,
        initial_point_func=lambda seed: start(np.random.default_rng(seed)),
        _n_dim=size,
        n_expanded=size,
        shape_info=([VARIABLE], [slice(size)], [(size,)]),
        _shapes={VARIABLE: (size,)},
        **dict.fromkeys(UNUSED_FIELDS),
    )
    trace = lazy.nutpie.sample(model, return_raw_trace=True, progress_bar=False, **settings)
    (draws, records), tune = trace.get_arrow_trace(), settings["tune"]
    if sum(each.num_rows for each in records) < settings["chains"] * (tune + settings["draws"]):
        raise KeyboardInterrupt  # nutpie catches Ctrl-C, and returns what it has
    stats = {
        ours: np.array([each.column(name).to_numpy()[tune:] for each in records])
        for name, ours in STATISTICS.items()
    }
    chains = [lazy.pyarrow.array(each.column(VARIABLE))[tune:].flatten() for each in draws]
    values = np.concatenate([each.to_numpy() for each in chains])
    return Trace(values.reshape(-1, size), stats)


def default_transform(variable: Any) -> Any:
    """The transform that PyMC gives a distribution by default, which keeps to its support."""
    return lazy.pm.distributions.transforms._default_transform(variable.owner.op, variable)


def has_own_logp(operation: Any) -> bool:
    """Whether a distribution's density was written by hand, and not derived by PyMC."""
    return type(operation) in lazy.pm.logprob.abstract._logprob.registry


def without_initial_values(model: Any) -> Any:
    """A shallow copy of a model without its ``initval``s, with which PyMC refuses to copy it."""
    bare, given = object.__new__(type(model)), model.rvs_to_initial_values
    bare.__dict__.update(model.__dict__, rvs_to_initial_values=dict.fromkeys(given))
    return bare
