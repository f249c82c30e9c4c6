"""What a door gives for prediction: an observed variable's graph at new rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from bayesmodels.arrays import Array, Tensor
from bayesmodels.data.labels import Label

type Shape = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class NewRows:
    """An observed ``variable`` for new rows, as a graph of the free ones.

    Attributes
    ----------
    shape : of its values. The graph may have more rows, after those that count
    free : by name, each with its shape. New groups make that longer than the fitted one
    in_new_group : for each row, whether it has a latent effect that no fitted row has
    by_row : the latent variables that have an effect for each row, and so are all new
    observed : its values, if they were asked for
    fitted_as, values_from : for a free variable, the name of the fitted one that has its shape, and
        that of the parameter that has its values, where those are not its own
    """

    name: str
    variable: Tensor
    shape: Shape
    free: dict[str, tuple[Tensor, Shape]]
    index: pd.Index
    in_new_group: Array
    observed: Array | None = None
    classes: tuple[Label, ...] | None = None
    by_row: tuple[str, ...] = ()
    fitted_as: dict[str, str] = field(default_factory=dict)
    values_from: dict[str, str] = field(default_factory=dict)


class NewData(ABC):
    @abstractmethod
    def rows(self, new: Any, name: str | None, is_observed: bool) -> NewRows:
        """``name`` chooses among several outcomes. If ``is_observed``, ``new`` has its values."""
