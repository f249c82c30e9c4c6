"""A model's single observations, for ArviZ's groups and the checks that need them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from bayesmodels.arrays import Array, Parameters
from bayesmodels.data.labels import Axis

OBSERVATION = "observation"

type Streams = Callable[[str], np.random.Generator]  # a generator for each part, by its name


class Variable(NamedTuple):
    """An array whose axes are any draws, then the ``numbered`` dims, then ``axes``."""

    values: Array
    axes: tuple[Axis, ...] = ()
    numbered: tuple[str, ...] = ()


type Variables = dict[str, Variable]


class Series(NamedTuple):
    """Observed values that belong together, and their replicates as (draws, values)."""

    name: str
    observed: Array
    replicated: Array
    discrete: bool
    is_selected: bool = False  # which values are missing depends on other columns


class Observations(ABC):
    """``draws`` has a batch for each part of the model. What cannot be computed is left out.

    Attributes
    ----------
    count : the number of observations
    n_values : the number of observed values, as an observation may be a row of several
    lack : why there are no observations to work with, if so
    """

    count: float
    n_values: float
    lack: str | None = None

    @abstractmethod
    def observed(self) -> Variables: ...

    def constants(self) -> Variables:
        """What else is known of each observation, such as its group."""
        return {}

    @abstractmethod
    def log_likelihood(self, draws: Sequence[Parameters]) -> Variables:
        """Of each observation at each draw."""

    @abstractmethod
    def replicate(self, draws: Sequence[Parameters], streams: Streams) -> Variables:
        """Simulated data in the place of the observed, at each draw."""

    def replicate_at(self, point: Parameters, count: int, streams: Streams) -> Variables:
        """Simulated data, ``count`` times at one point."""
        return self.replicate(
            [{k: np.repeat(v[None], count, 0) for k, v in point.items()}], streams
        )

    def subsample(self, most: int, rng: np.random.Generator) -> Self:
        """A random ``most`` of the observations, if they can be taken apart."""
        return self

    def population(self, draws: Sequence[Parameters], rng: np.random.Generator) -> list[Parameters]:
        """For a predictive check: with any effect that an observation has to itself drawn anew."""
        return list(draws)

    def series(self, replicates: Variables) -> Iterator[Series]:
        """What a predictive check compares: by default, each variable as a whole."""
        observed = self.observed()
        for name, (copies, _, _) in replicates.items():
            seen, copies = observed[name].values.ravel(), copies.reshape(len(copies), -1)
            yield Series(name, seen.astype(float), copies, copies.dtype.kind != "f")
