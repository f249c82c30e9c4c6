"""What the pool asks of each of its models."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from bayesmodels.arrays import Array


class Member(ABC):
    """``values`` has the columns of all the blocks side by side, with labels as their codes.

    Attributes
    ----------
    name : as users see it
    shares_columns : it models columns that another member models too, so their errors are alike
    is_correction : it is no model but corrects one, and its weight may have either sign
    """

    name: ClassVar[str]
    shares_columns: ClassVar[bool] = False
    is_correction: ClassVar[bool] = False

    @abstractmethod
    def scores(self, values: Any) -> Array:
        """Log class likelihoods up to a term for each row, gaps marginalised: (rows, classes)."""

    @abstractmethod
    def drawn_scores(self, values: Any, size: int, rng: np.random.Generator) -> Array:
        """The same under draws of the parameters: (draws, rows, classes)."""

    def votes(self) -> dict[int, float]:
        """By position, the weight of each column in a complete row, if the columns have any."""
        return {}

    def column_odds(self, values: Any, pair: Array) -> Array | None:
        """Each column's term in the log odds of each row's ``pair`` of classes: (rows, columns).

        None if the log odds are no sum over the columns.
        """
        return None


def pair_odds(scores: Array, pair: Array) -> Array:
    """The score of each row's first class less that of its second. All rows may share theirs."""
    scores = np.broadcast_to(scores, (len(pair), scores.shape[-1]))
    with np.errstate(invalid="ignore"):
        return np.asarray(np.subtract(*np.take_along_axis(scores, pair, axis=1).T))
