"""A problem's working graph: standardised coordinates, and sufficient statistics as data."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from bayesmodels.arrays import Array, Parameters, Tensor

MAX_FREE_PARAMETERS = 3_000

type Tensors = dict[str, Tensor]


class SmoothDensity(Protocol):
    def __call__(self, position: Array) -> tuple[float, Array]:
        """Its value and its gradient."""

    def at_each(self, positions: Array) -> Array: ...


class Terms(NamedTuple):
    """The parts of a log density. Only the Jacobian must keep its constant.

    ``log_jacobian`` leads from the coordinates to the parameters that the prior is written in.
    ``parts`` holds intermediate results for a family that builds on this one.
    """

    log_likelihood: Tensor
    log_prior: Tensor
    log_jacobian: Tensor
    parts: Any = None


@dataclass(frozen=True, eq=False)
class Coordinate:
    """An array of real numbers that stands for one parameter. Fields broadcast to ``start``.

    Attributes
    ----------
    lower, upper : just inside the prior's support, where that is narrower than the parameter's
        range
    reach : finite for a coordinate like a log or a logit, whose infinities are the edges of a
        range. No search goes further than this
    lowest, highest : the parameter's own values at ``lower`` and ``upper``
    corner, corner_width : where the prior has a kink, and how near to it rounding can be trusted
    period : for an angle, the length of one turn
    """

    start: Array
    lower: Any = -np.inf
    upper: Any = np.inf
    reach: Any = np.inf
    lowest: Any = np.nan
    highest: Any = np.nan
    corner: Any = np.nan
    corner_width: Any = 0.0
    period: Any = np.inf


@dataclass(frozen=True, eq=False)
class Target:
    """A graph and the numbers to feed it. Targets that differ only in numbers compile once.

    Attributes
    ----------
    build : ``build(coordinates, data, *structure)`` gives the ``Terms``. ``data["prior_on"]`` is 0
        when the likelihood alone is wanted, and the prior must then stay finite everywhere
    constrain : turns a batch of coordinates into a batch of parameters
    check_bounds : keep PyMC's checks of each distribution's parameters. They are needless only
        where the coordinates cannot leave the support
    whitened : the coordinates are nearly uncorrelated, so the sampler need only scale them
    evaluator : given ``prior`` and ``jacobian``, a density in the graph's place, such as an
        integral over it. It is costly, and cannot be sampled
    """

    build: Callable[..., Terms]
    coordinates: dict[str, Coordinate]
    data: dict[str, Any]
    constrain: Callable[[Parameters], Parameters]
    structure: tuple[Hashable, ...] = field(default=())
    check_bounds: bool = False
    whitened: bool = True
    evaluator: Callable[[bool, bool], SmoothDensity] | None = None

    @property
    def is_integral(self) -> bool:
        return self.evaluator is not None

    def flat(self, attribute: str) -> Array:
        """One field of all the coordinates, as a vector."""
        return np.concatenate(
            [
                np.broadcast_to(getattr(each, attribute), each.start.shape).ravel()
                for each in self.coordinates.values()
            ]
        ).astype(float)

    def split(self, vectors: Array) -> Parameters:
        """Vectors along the last axis, as named coordinates."""
        parts, start = {}, 0
        for name, each in self.coordinates.items():
            part = vectors[..., start : start + each.start.size]
            parts[name] = part.reshape(vectors.shape[:-1] + each.start.shape)
            start += each.start.size
        return parts

    def parameters(self, vectors: Array) -> Parameters:
        """The parameters at a batch of vectors."""
        with np.errstate(all="ignore"):
            return self.constrain(self.split(vectors))


def padded_length(rows: int) -> int:
    """One of a few lengths, so that data of nearly the same size share a compilation."""
    steps = 1 if rows <= 256 else 3
    return max(32, int(np.ceil(2 ** (np.ceil(steps * np.log2(rows)) / steps))))
