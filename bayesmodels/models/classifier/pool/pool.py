"""log p(class | x) is the log class prior plus a weighted sum of the members' log likelihoods."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, chunks
from bayesmodels.data.rows import Rows
from bayesmodels.models.classifier.pool.member import Member

NUMERIC = "numeric columns"
SCORED_VALUES = 200_000  # cells at a time; their codes are several times as many


@dataclass(frozen=True, eq=False)
class Pool:
    """The weights need not sum to 1.

    Attributes
    ----------
    weights : of the members; and before them, if it ``has_numeric`` columns, of their own stack
    covariance : of the weights
    """

    members: tuple[Member, ...]
    weights: Array
    covariance: Array

    @property
    def has_numeric(self) -> bool:
        return len(self.weights) > len(self.members)

    @property
    def numeric_weight(self) -> float:
        return float(self.weights[0]) if self.has_numeric else 0.0

    @property
    def weighted_members(self) -> list[tuple[Member, float]]:
        """Those whose weight is not 0."""
        pairs = zip(self.members, self.weights[-len(self.members) :], strict=True)
        return [(member, float(weight)) for member, weight in pairs if weight]

    def drawn_weights(self, size: int, rng: np.random.Generator) -> Array:
        """From their normal approximation, folded at 0: (draws, weights)."""
        drawn = rng.multivariate_normal(self.weights, self.covariance, size)
        return np.where(signed_weights(self.members, len(self.weights)), drawn, abs(drawn))

    def table(self) -> pd.DataFrame:
        names = [*([NUMERIC] if self.has_numeric else []), *(each.name for each in self.members)]
        columns = {"weight": self.weights, "sd": np.sqrt(np.diagonal(self.covariance))}
        return pd.DataFrame(columns, pd.Index(names, name="member"))

    def scores(self, rows: Sequence[Rows], classes: int) -> Array:
        """The members' weighted sum, without the numeric columns' own stack: (rows, classes)."""
        total = np.zeros((len(rows[0]), classes))
        width = sum(each.values.size for each in rows) // len(total) + classes
        for part in chunks(len(total), width, SCORED_VALUES):
            values = side_by_side([each[part] for each in rows])
            for member, weight in self.weighted_members:
                total[part] += weight * member.scores(values)
        return total


def signed_weights(members: Sequence[Member], count: int) -> list[bool]:
    """Which of a pool's ``count`` weights may be below 0. That of the numeric columns may not."""
    return [False] * (count - len(members)) + [each.is_correction for each in members]


def side_by_side(blocks: Sequence[Rows]) -> Any:
    """The values of all the blocks. Only a block that is alone may be sparse."""
    return blocks[0].values if len(blocks) == 1 else np.hstack([each.values for each in blocks])
