"""A user's model as a saved file has it: without the graph, and known only at its own draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from bayesmodels.arrays import Array, Parameters, take
from bayesmodels.core.estimates import Existence
from bayesmodels.core.observations import Observations, Streams, Variables
from bayesmodels.core.parameters import Parameter
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import Predictors
from bayesmodels.errors import UndefinedError

DRAW = "number of the draw"  # the key under which a recorded batch says which draws it holds


def needs_the_model(*arguments: Any, **named: Any) -> NoReturn:
    raise UndefinedError(
        "This needs the PyMC model, which a saved file does not hold. Give it too, as in "
        "bayesmodels.load(path, model=model)."
    )


@dataclass(frozen=True, eq=False)
class RecordedObservations(Observations):
    """Each group has its draws along the first axis, and is empty if it was not kept."""

    count: float
    values: Variables
    pointwise: Variables
    posterior_predictive: Variables
    prior_predictive: Variables
    lack: str | None = None

    @property
    def n_values(self) -> float:  # type: ignore[override]
        return sum(each.values.size for each in self.values.values())

    def observed(self) -> Variables:
        return self.values

    def log_likelihood(self, draws: Sequence[Parameters]) -> Variables:
        return _at(self.pointwise, _numbers(draws[0]))

    def replicate(self, draws: Sequence[Parameters], streams: Streams) -> Variables:
        if DRAW not in draws[0]:
            return self.prior_predictive
        return _at(self.posterior_predictive, _numbers(draws[0]))

    replicate_at = needs_the_model


def _numbers(batch: Parameters) -> Array:
    """They are kept as floats, as everything in a batch is."""
    return batch[DRAW].astype(np.intp)


def _at(variables: Variables, draws: Array) -> Variables:
    return {name: each._replace(values=each.values[draws]) for name, each in variables.items()}


@dataclass(eq=False)
class RecordedProblem(Problem, Predictors):
    """Its posterior draws must carry their numbers under ``DRAW``.

    Attributes
    ----------
    n_free : its ``dimension``
    log_likelihoods, log_priors : at each posterior draw; NaN while a Potential was undeclared
    """

    prior: Any
    parameters: dict[str, Parameter]
    n_free: int
    log_likelihoods: Array
    log_priors: Parameters
    prior_draws: Parameters
    recorded: RecordedObservations
    latent_terms: tuple[str, ...] = ()

    name = "y"

    def __post_init__(self) -> None:
        self.n_observations = self.recorded.count

    @property
    def dimension(self) -> int:
        return self.n_free

    @property
    def effects(self) -> tuple[str, ...]:
        return self.latent_terms

    def log_likelihood(self, batch: Parameters) -> Array:
        return self.log_likelihoods[_numbers(batch)]

    def log_prior(self, batch: Parameters) -> Parameters:
        return take(self.log_priors, _numbers(batch))

    def sample_prior(self, size: int, rng: np.random.Generator) -> Parameters:
        return self.prior_draws

    def existence(self) -> Existence:
        return Existence(tail_order=None)

    @classmethod
    def observations(cls, parts: Sequence[Self]) -> Observations:
        return parts[0].recorded

    require_normalised = require_testable = widened = needs_the_model
    with_prior = amended = under_null = starts = target = outcome = needs_the_model
