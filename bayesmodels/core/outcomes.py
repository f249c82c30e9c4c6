"""A model's outcome at new values of its predictors."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, Parameters
from bayesmodels.data.labels import Label


class Outcome(ABC):
    """Its methods take a batch that ``with_new_groups`` gave, and answer for each draw of it.

    Attributes
    ----------
    shape : of its values, with the rows first
    index : a label for each row
    classes : the values of a categorical outcome, and else None
    in_new_group : for each row, whether the fit has no effect for its group
    has_new_groups : whether any effects must be drawn
    size : the number of values that one draw takes, with all that leads to them
    """

    name: str
    shape: tuple[int, ...]
    index: pd.Index
    classes: tuple[Label, ...] | None
    in_new_group: Array
    has_new_groups: bool
    size: int

    @abstractmethod
    def with_new_groups(self, batch: Parameters, rng: np.random.Generator) -> Parameters:
        """The parameters, with the effects of any new groups drawn given them."""

    @abstractmethod
    def distribution(self, batch: Parameters) -> Any:
        """One of SciPy's, frozen, with the shape (draws, ...); None if it has no such family."""

    @abstractmethod
    def simulate(self, batch: Parameters, rng: np.random.Generator) -> Array:
        """(draws, ...)"""

    @abstractmethod
    def probabilities(self, batch: Parameters) -> Array:
        """Of a categorical outcome: (draws, ..., classes)."""

    @abstractmethod
    def log_density(self, batch: Parameters) -> Array:
        """Of each row's observed value: (draws, rows)."""
