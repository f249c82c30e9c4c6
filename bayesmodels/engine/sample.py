"""Posterior draws, and what their convergence checks found."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayesmodels.arrays import Array, Parameters
from bayesmodels.core.problem import Problem
from bayesmodels.diagnostics.convergence import Convergence, check_trajectories, convergence
from bayesmodels.diagnostics.report import Check
from bayesmodels.errors import LimitError

MAX_DRAWN_VALUES = 100_000_000


@dataclass(frozen=True, eq=False)
class Sample:
    """A batch of draws, chain after chain, and the sampler's statistics as (chains, draws)."""

    draws: Parameters
    chains: int
    stats: dict[str, Array] = field(default_factory=dict)

    def by_chain(self, values: Array) -> Array:
        return values.reshape(self.chains, -1, *values.shape[1:])

    @property
    def divergences(self) -> int:
        return int(np.sum(self.stats.get("diverging", 0)))

    @cached_property
    def trajectory_checks(self) -> list[Check]:
        return check_trajectories([self.stats])

    @cached_property
    def convergence(self) -> dict[str, Convergence]:
        return {
            name: convergence(self.by_chain(values), tails=bool(self.stats))
            for name, values in self.draws.items()
        }


def check_size(draws: int, problem: Problem) -> None:
    """Refuse a number of draws that would be too many to hold."""
    if draws * problem.size > MAX_DRAWN_VALUES:
        raise LimitError(
            f"{draws:,} draws of {problem.size:,} parameters are past the limit of "
            f"{MAX_DRAWN_VALUES:,} values. {problem.advice_on_size()}"
        )
