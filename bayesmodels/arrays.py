"""Array types and the few numerical helpers that every layer shares."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Tensor = Any  # a PyTensor variable
type Parameters = dict[str, Array]

WORKING_VALUES = 500_000
DRAWN_VALUES = 2_000_000  # of posterior draws that need not all be held at once
CACHED_VALUES = 100_000  # blocks of this size stay in the processor's cache


def chunks(length: int, width: int = 1, values: int = WORKING_VALUES) -> Iterator[slice]:
    """Slices over ``length`` items of ``width`` numbers each, about ``values`` numbers a slice."""
    step = max(1, values // max(1, width))
    for start in range(0, length, step):
        yield slice(start, min(start + step, length))


def divide(top: Any, bottom: Any, otherwise: float = np.nan) -> Array:
    """``top / bottom`` where ``bottom`` is positive, and ``otherwise`` elsewhere."""
    result = np.full(np.broadcast(top, bottom).shape, otherwise, float)
    return np.divide(np.asarray(top), bottom := np.asarray(bottom), out=result, where=bottom > 0)


def log(values: Any) -> Array:
    """The logarithm, with log(0) = -inf taken for granted."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def sum_of_squares(values: Array) -> float:
    """One quick pass that shows whether a large array needs a closer look: NaN if any cell is."""
    flat = values.ravel("K")
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.einsum("i,i", flat, flat, dtype=float))  # BLAS would wake its threads


def has_missing(values: Any) -> bool:
    return isinstance(values, np.ndarray) and bool(np.isnan(sum_of_squares(values)))


def sum_trailing(values: Array, keep: int = 1) -> Array:
    """Sum over all but the first ``keep`` axes."""
    return values.sum(axis=tuple(range(keep, values.ndim)))


def as_batch(parameters: Parameters) -> Parameters:
    """One point as a batch of one draw."""
    return {name: value[None] for name, value in parameters.items()}


def take(parameters: Parameters, index: Any) -> Parameters:
    """Some draws of a batch."""
    return {name: value[index] for name, value in parameters.items()}


def element_of(batch: Any, index: tuple[int, ...]) -> Array:
    """One element of every draw."""
    return np.asarray(batch[:, *index])


def cell_index(shape: tuple[int, ...], place: Sequence[int | None]) -> tuple[slice, ...]:
    """A position along each leading axis, which keeps the length 1; or None for all of it.

    Every position shares an axis of length 1.
    """
    pairs = zip(place, shape, strict=False)
    return tuple(slice(None) if at is None or n == 1 else slice(at, at + 1) for at, n in pairs)


def cell_of(values: Array, place: Sequence[int | None]) -> Array:
    return values[cell_index(values.shape, place)]


def batch_size(parameters: Parameters) -> int:
    return len(next(iter(parameters.values())))


class Estimate(float):
    """A number with its Monte Carlo ``standard_error``, which is 0 if it is exact."""

    standard_error: float

    def __new__(cls, value: float, standard_error: float = 0.0) -> "Estimate":
        estimate = super().__new__(cls, value)
        estimate.standard_error = float(standard_error)
        return estimate


def bisect(increasing: Callable[[Array], Array], level: Any, brackets: Sequence[Any]) -> Array:
    """Where a function reaches a level, between the least and greatest of some brackets.

    The halving is done on the floats' ordinal numbers, so 64 steps give every digit at any scale.
    """

    def ordinal(values: Array) -> Array:  # its own inverse
        return np.where(values < 0, np.iinfo(np.int64).min - values, values)

    ends = np.array(np.broadcast_arrays(*brackets), dtype=float)
    low, high = (ordinal(np.asarray(each).view(np.int64)) for each in (ends.min(0), ends.max(0)))
    for _ in range(64):
        middle = low // 2 + high // 2 + (low & high & 1)
        if np.all(middle == low):
            break
        short = increasing(ordinal(middle).view(float)) < level
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return ordinal(high).view(float)


def agree(first: Array, second: Array, tolerance: float) -> bool:
    """Whether they differ by at most ``tolerance`` times the second's largest finite value."""
    largest = abs(second[np.isfinite(second)].astype(float)).max(initial=0)
    return bool(np.allclose(first, second, rtol=0, atol=tolerance * largest, equal_nan=True))
