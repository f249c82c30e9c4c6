"""The base of hierarchical families, which have one row and one latent ``theta`` for each group.

Their likelihood is the marginal one, with ``theta`` integrated out. So the hyperparameters' modes
are not degenerate, NUTS meets no funnel, and leave-one-out leaves out a whole group.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayesmodels.arrays import Array, Parameters
from bayesmodels.core.family import Family, LatentGroups
from bayesmodels.core.marginals import Marginal
from bayesmodels.core.parameters import Parameter, Role, Support
from bayesmodels.core.protocols import LatentParameters
from bayesmodels.data.rows import Rows
from bayesmodels.models.shared.scalars import ScalarProblem


@dataclass(frozen=True)
class HierarchicalFamily(Family, LatentGroups):
    """Each group has its own ``theta``, and all share the hyperparameters."""

    theta_support: ClassVar[Support]
    hyperparameters: ClassVar[dict[str, Support]]

    def declare_parameters(self) -> dict[str, Parameter]:
        theta = Parameter("theta", (self.groups,), self.theta_support, Role.LATENT)
        return {"theta": theta} | {
            name: Parameter(name, (self.groups.pooled(),), support)
            for name, support in self.hyperparameters.items()
        }

    @abstractmethod
    def pooling_extremes(self, rows: Rows) -> dict[str, tuple[Array, Marginal]]:
        """The MLE and the posterior under Jeffreys' prior, by "none" and "complete" pooling."""

    def by_group(self, rows: Rows, values: Array) -> Array:
        """Each group's sum of some numbers of the rows, without the rows that are missing."""
        return np.bincount(
            rows.groups,
            np.where(np.isnan(rows.values[:, 0]), 0, values * rows.weights),
            len(self.groups),
        )


class HierarchicalProblem[F: HierarchicalFamily](ScalarProblem[F], LatentParameters):
    """The priors are on the hyperparameters."""

    def with_latent(self, draws: Parameters, rng: np.random.Generator) -> Parameters:
        return self.family.with_latent(draws, self.statistics, rng)

    def sample_prior(self, size: int, rng: np.random.Generator) -> Parameters:
        draws = super().sample_prior(size, rng)
        if draws.keys() != self.ranges.keys():
            return draws
        return self.family.with_latent(draws, None, rng)
