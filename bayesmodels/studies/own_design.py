"""Simulated data for a user's model, whose predictors and groups stay as they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmodels.arrays import Array, Parameters, as_batch
from bayesmodels.core.parameters import Parameter, Role
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import OwnDesign
from bayesmodels.engine.curvature import curvature
from bayesmodels.engine.surface import Reading, Summit, Surface
from bayesmodels.errors import OptionError, listing, show
from bayesmodels.models.base import Model
from bayesmodels.results.derived.definitions import without_records
from bayesmodels.studies.design import Design
from bayesmodels.studies.subject import as_fit

INFORMATION_SETS = 200  # simulated data sets, whose observed information is averaged


def design_of(subject: Any, truth: Mapping[str, Any], named: dict[str, Any]) -> Design:
    """That of a model or a fit, of any kind."""
    is_model = isinstance(subject, Model)
    model = subject if is_model else as_fit(subject).model
    if not model.holds_its_data:
        return Design.of(subject, truth, named)
    if named:
        raise OptionError(f"This model brings its own design, so it takes no {listing(named)}.")
    definitions = () if is_model else without_records(subject.definitions)
    return FixedDesign(model, (), definitions, model.problems(())[0])


def _own(problem: Problem) -> Any:
    assert isinstance(problem, OwnDesign)
    return problem


@dataclass(frozen=True, eq=False)
class FixedDesign(Design):
    """Each data set has new observed values, and new latent effects."""

    problem: Problem = None  # type: ignore[assignment]

    @property
    def problems(self) -> Sequence[Problem]:
        return [self.problem]

    def sizes(self, given: Any, default: Sequence[int]) -> list[int]:
        own = int(self.problem.n_observations)
        if given is not None and super().sizes(given, default) != [own]:
            raise OptionError(
                f"This model's design has {own:,} observations, so it cannot be simulated with "
                f"{show(given)}. Leave the size out, or build the model on another design."
            )
        return [own]

    def simulated(
        self,
        truth: Sequence[Parameters],
        size: int,
        rng: np.random.Generator,
        priors: Sequence[Any] | None = None,
    ) -> Sequence[Problem]:
        problem = _own(self.problem).simulated(truth[0], rng)
        return [problem if priors is None else problem.with_prior(priors[0])]

    def log_likelihood_at(self, problem: Problem, truth: Parameters) -> Array:
        return problem.log_likelihood(as_batch(_own(problem).at(truth)))

    def settable(self, problem: Problem) -> dict[str, Parameter]:
        return {key: problem.parameters[key] for key in _own(problem).settable}

    def read_truth(self, truth: Mapping[str, Any], subject: Any) -> list[Parameters]:
        """With all that follows from it, but for the latent effects."""
        (given,) = super().read_truth(truth, subject)
        whole = _own(self.problem).at(given) | given
        own = self.problem.parameters.items()
        return [{key: whole[key] for key, each in own if each.role != Role.LATENT}]

    @np.errstate(all="ignore")
    def cramer_rao(self, truth: Parameters, read: Reading, rng: np.random.Generator) -> Array:
        """The least variances of some numbers. They are NaN at a truth on the edge of its range."""
        unknown = np.nan * read(as_batch(truth))[0]
        if self.problem.no_mle():
            return unknown
        total, scale = np.zeros(()), np.ones(self.problem.marginal.dimension)
        for _ in range(INFORMATION_SETS):
            problem = _own(self.problem).simulated(truth, rng).marginal
            surface = Surface(problem, problem.at(truth), (), with_prior=False)
            if not np.isfinite(surface.start).all():
                return unknown
            matrix, scale = curvature(surface, surface.start, surface.box, scale)
            total = total + matrix / INFORMATION_SETS
        bends, vectors = np.linalg.eigh(total * scale * scale[:, None])
        if not bends.min() > 1e-9 * bends.max():
            return unknown
        summit = Summit(surface, surface.start, (vectors * bends**-0.5).T * scale)
        return np.asarray(np.sum(summit.loadings(read) ** 2, axis=0))
