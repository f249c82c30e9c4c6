"""The base of hierarchical families, which have one row and one latent ``theta`` for each group.

Their likelihood is the marginal one, with ``theta`` integrated out. So the hyperparameters' modes
are not degenerate, NUTS meets no funnel, and leave-one-out leaves out a whole group.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayesmodels.arrays import Array, Parameters
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.models.shared.scalars import ScalarFamily


@dataclass(frozen=True)
class HierarchicalFamily(ScalarFamily):
    def axes(self) -> dict[str, tuple[Axis, ...]]:
        return {"theta": (self.groups,), **dict.fromkeys(self.ranges, (self.groups.pooled(),))}

    def latent(self) -> set[str]:
        return {"theta"}

    @abstractmethod
    def sample_theta(
        self, parameters: Parameters, rows: Rows | None, rng: np.random.Generator
    ) -> Array:
        """Given the hyperparameters and the rows, or no rows."""

    def with_latent(
        self, draws: Parameters, statistics: Rows, rng: np.random.Generator
    ) -> Parameters:
        return draws | {"theta": self.sample_theta(draws, statistics, rng)}

    def with_new_latent(self, parameters: Parameters, rng: np.random.Generator) -> Parameters:
        return parameters | {"theta": self.sample_theta(parameters, None, rng)}

    def repeated(self, rows: Rows, size: int) -> tuple[Self, Rows]:
        """A simulated sample has ``size`` groups."""
        _, rows = super().repeated(rows, size)
        return replace(self, groups=Axis("group", tuple(range(size)))), replace(
            rows, group=np.arange(size)
        )

    def by_group(self, rows: Rows, values: Array) -> Array:
        """Each group's sum of some numbers of the rows, without the rows that are missing."""
        return np.bincount(
            rows.groups,
            np.where(np.isnan(rows.values[:, 0]), 0, values * rows.weights),
            len(self.groups),
        )
