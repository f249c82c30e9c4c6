"""The coin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Data, Observed
from bayesmodels.data.labels import Axis, listed_groups
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import outcomes, vector
from bayesmodels.errors import DataError, show
from bayesmodels.models.base import Model, grouped_rows, new_table, table_of
from bayesmodels.models.coin.family import BernoulliFamily
from bayesmodels.priors import Beta


@dataclass(frozen=True)
class Coin(Model):
    """The probability ``theta`` of a binary outcome, for one group or many.

    ``fit`` takes outcomes of 0 and 1, or ``heads=`` and ``trials=``; also ``groups=`` and
    ``weights=``. Lists of counts give one group each.

    Examples
    --------
    >>> fit = Coin(prior="Beta(2, 2)").fit(heads=6, trials=10)
    >>> fit.compare().loc["theta", ["mle", "map", "mean"]].astype(float).round(3).tolist()
    [0.6, 0.583, 0.571]
    """

    prior: Any = Beta(1, 1)

    def observe(
        self,
        data: Any,
        like: Data | None,
        *,
        heads: Any = None,
        trials: Any = None,
        groups: Any = None,
        weights: Any = None,
    ) -> Data:
        if heads is None and trials is None and data is not None:
            frame, columns = table_of(data, like)
            rows, axis = grouped_rows(outcomes(frame), groups, weights)
            return (Observed.of(BernoulliFamily(axis, columns), rows),)
        given_outcomes = data is not None and not isinstance(data, pd.DataFrame)
        if given_outcomes or heads is None or trials is None or weights is not None:
            raise DataError(
                "Give either outcomes, as in fit([1, 0, 1]), or both counts, as in "
                "fit(heads=2, trials=3). Counts take no weights."
            )
        rows, axis = counted_flips(heads, trials, groups, like)
        return (Observed.of(BernoulliFamily(axis), rows),)

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        return [Rows(outcomes(new_table(values, like, named)))]


def heads_and_trials(heads: Any, trials: Any) -> tuple[Array, Array]:
    whole = "whole and at least 0"
    up = vector(heads, "heads", rule=whole)
    total = vector(trials, "trials", len(up), whole)
    if not len(up):
        raise DataError("heads is empty. Give at least one count.")
    for index in np.flatnonzero(up > total)[:1]:
        raise DataError(
            f"heads cannot exceed trials, but there are {show(up[index])} heads in "
            f"{show(total[index])} trials. Check that they are not swapped."
        )
    return up, total


def counted_flips(heads: Any, trials: Any, groups: Any, like: Data | None) -> tuple[Rows, Axis]:
    """Counts as weighted rows: one of heads and one of tails for each count."""
    up, total = heads_and_trials(heads, trials)
    codes, axis = listed_groups(heads, groups, len(up), like[0].family.groups if like else None)
    group: Array | None = None if codes is None else np.repeat(codes, 2)
    weight = np.column_stack([up, total - up]).ravel()
    return Rows(np.tile([[1.0], [0.0]], (len(up), 1)), group, weight), axis
