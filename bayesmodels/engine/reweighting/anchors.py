"""Anchors: posteriors that NUTS has sampled, whose draws may serve other priors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesmodels.arrays import Array, Parameters, take
from bayesmodels.core.estimates import Point
from bayesmodels.core.notes import Code
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.diagnostics.convergence import MIN_ESS
from bayesmodels.engine.curvature import curvature
from bayesmodels.engine.density import Density
from bayesmodels.engine.evidence import Evidence
from bayesmodels.engine.methods import chosen_method
from bayesmodels.engine.solution import Solution
from bayesmodels.errors import LimitError, UndefinedError
from bayesmodels.priors import Mixture, PerParameter, Prior

MAX_ELEMENTS, MAX_VALUES = 500, 2_000_000  # of one draw, and of one anchor's draws
FAR_OUT = np.array([3, 6, 12, 30, 1e2, 1e3, 1e5, 1e9])  # in standard deviations
LOG_SCALE_LIMIT = 30.0  # beyond this, a probability would round to 1
DIAGONALS = 16
MAP_AMONG_DRAWS = 3.0  # standard deviations from the mean


def can_be_reweighted(problem: Problem, options: Options) -> bool:
    """Whether NUTS would sample it, with draws that are neither too few nor too many to pool."""
    return (
        chosen_method(problem, options) == "pymc"
        and problem.size <= MAX_ELEMENTS
        and not _has_components(problem.prior)
        and options.size >= MIN_ESS
        and options.size * problem.size <= MAX_VALUES
    )


def _has_components(prior: Any) -> bool:
    """A mixture may give the posterior a mode of its own, too light for the weights to show."""
    if isinstance(prior, PerParameter):
        return any(map(_has_components, prior.values()))
    return isinstance(prior, Mixture)


class Anchor(NamedTuple):
    """What is kept of a solution.

    Attributes
    ----------
    evidence : NaN if there is none
    map_is_plain : the MAP exists, lies inside its range, and is among the draws
    """

    draws: Parameters
    r_hat: Parameters
    mle: Point
    evidence: Evidence
    map_is_plain: bool


def as_anchor(solution: Solution) -> Anchor | None:
    """None unless NUTS made the draws, and nothing casts doubt on them."""
    posterior, problem = solution.posterior, solution.problem
    if posterior.method != "pymc" or not can_be_reweighted(problem, solution.options):
        return None
    sample, marginals = posterior.require_sample(), posterior.marginals
    if (
        any(check.is_problem for check in sample.trajectory_checks)
        or any(sample.convergence[name].failed.any() for name in marginals)
        or any(note.holds and note.code == Code.SEVERAL_MODES for note in posterior.notes)
        # Where only the draws tell whether a mean exists, they cannot tell it for another prior.
        or (
            problem.existence().tail_order is None
            and any(np.isfinite(each.tail_order()).any() for each in marginals.values())
        )
    ):
        return None
    try:
        evidence = solution.evidence
    except (UndefinedError, LimitError):
        evidence = Evidence(np.nan, np.nan)
    mode = solution.point("map")
    is_plain = mode.is_regular and not any(
        np.any(abs(mode.values[name] - each.mean()) > MAP_AMONG_DRAWS * each.sd())
        for name, each in marginals.items()
    )
    r_hat = {name: sample.convergence[name].r_hat for name in marginals}
    return Anchor(sample.draws, r_hat, solution.point("mle"), evidence, is_plain)


def named_entries(problem: Problem) -> dict[str, Any]:
    """Its prior's entries by parameter, if it is written so."""
    return dict(problem.prior) if isinstance(problem.prior, PerParameter) else {}


@dataclass(frozen=True, eq=False)
class Space:
    """A problem's parameters and likelihood, seen from a point in the middle of its draws."""

    problem: Problem
    centre: Parameters

    @classmethod
    def around(cls, problem: Problem, draws: Parameters) -> "Space":
        values = np.hstack([each.reshape(len(each), -1) for each in draws.values()])
        gaps = abs(values - np.median(values, axis=0))
        distances = (gaps / np.maximum(gaps.mean(axis=0), np.finfo(float).tiny)).sum(axis=1)
        return cls(problem, take(draws, distances.argmin()))

    @cached_property
    def _scale(self) -> Array:
        density = Density(self.problem.target(self.centre), jacobian=True)
        with np.errstate(all="ignore"):
            return curvature(density, density.start, density.box, np.ones(len(density.start)))[1]

    @cached_property
    def far_points(self) -> Parameters:
        """A batch that leads far into the tails, along each coordinate and along diagonals."""
        density = Density(self.problem.target(self.centre))
        size, box = len(density.start), density.box
        diagonals = np.random.default_rng(0).choice([-1.0, 1], (DIAGONALS, size))
        directions = np.vstack([np.eye(size), np.ones(size), diagonals]) * self._scale
        steps = np.multiply.outer([*FAR_OUT, *-FAR_OUT], directions).reshape(-1, size)
        limit = np.where(np.isfinite(box.reach), LOG_SCALE_LIMIT, np.inf)
        points = np.clip(np.clip(density.start + steps, -limit, limit), *box.limits)
        return density.target.parameters(points)

    @cached_property
    def _own_marks(self) -> list[Array]:
        return self._marks(self.problem)

    @np.errstate(all="ignore")
    def _marks(self, problem: Problem) -> list[Array]:
        """Its bounds; and at a few points its parameters, its likelihood and its Jacobian."""
        target = problem.target(self.centre)
        plain, with_jacobian = Density(target), Density(target, jacobian=True)
        if plain.start.shape != self._scale.shape:
            return []
        steps = np.random.default_rng(0).uniform(-1, 1, (3, len(plain.start))) * self._scale
        points = np.clip(plain.start + steps, *plain.box.limits)
        batch = target.parameters(points)
        jacobian = with_jacobian.at_each(points) - plain.at_each(points)
        return [
            target.flat("lowest"),
            target.flat("highest"),
            *(batch[name] for name in sorted(batch)),
            np.exp(jacobian / len(plain.start)),
            problem.log_likelihood(batch),
        ]

    def is_shared_by(self, other: Problem) -> bool:
        """Whether a ratio of the two ``log_prior`` is that of the posteriors, up to a constant.

        That needs one support, the same fixed values, and priors that are written in the same
        parameters: a density of the variance and one of sigma differ by a Jacobian.
        """
        own = self.problem
        if (own.name, own.parameters) != (other.name, other.parameters):
            return False
        if not _equal(_fixed(own), _fixed(other)):
            return False
        marks = self._marks(other)
        return len(marks) == len(self._own_marks) and all(
            first.shape == second.shape
            and np.allclose(first, second, rtol=1e-8, atol=0, equal_nan=True)
            for first, second in zip(marks, self._own_marks, strict=True)
        )


def _fixed(problem: Problem) -> Parameters:
    entries = named_entries(problem).items()
    return {name: own for name, own in entries if not isinstance(own, Prior)} | problem.fixed


def _equal(first: Parameters, second: Parameters) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)
