"""The coin."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options
from bayesmodels.data.containers import row_index
from bayesmodels.data.labels import Axis, listed_groups
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import outcomes, refuse_margins, vector
from bayesmodels.errors import DataError, show
from bayesmodels.models.base import Model, grouped_rows, new_table, table_of, takes_data
from bayesmodels.models.coin.family import BernoulliFamily
from bayesmodels.priors import Beta, PriorLike
from bayesmodels.results.fit import Fit
from bayesmodels.types import ColumnLike, Method, Seed, TableLike

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Coin(Model):
    """The probability ``theta`` of a binary outcome, for one group or many.

    Parameters
    ----------
    prior : Prior, str or dict, default Beta(1, 1)
        The prior of ``theta``. A Beta, a mixture of Betas, ``Flat`` and ``Jeffreys`` are exact. Any
        other distribution is truncated to 0 to 1, and needs PyMC.

    Examples
    --------
    >>> fit = Coin(prior="Beta(2, 2)").fit(heads=6, trials=10)
    >>> fit.compare().loc["theta", ["mle", "map", "mean"]].astype(float).round(3).tolist()
    [0.6, 0.583, 0.571]
    """

    prior: PriorLike | None = Beta(1, 1)

    @property
    def description(self) -> str:
        return "a binomial model"

    @takes_data
    def fit(
        self,
        data: TableLike | None = None,
        *,
        heads: ColumnLike | None = None,
        trials: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        weights: ColumnLike | None = None,
        method: Method = "auto",
        draws: int = 1000,
        chains: int = 4,
        tune: int | None = None,
        target_accept: float | None = None,
        random_seed: Seed | None = None,
        progressbar: bool | None = None,
    ) -> Fit:
        """Find the MLE, the MAP and the posterior.

        Give either outcomes, or ``heads`` and ``trials``. Beside a table, each data keyword may be
        the name of one of its columns.

        Parameters
        ----------
        data : array_like of shape (rows,) or (rows, columns), or DataFrame, optional
            Outcomes of 0 and 1, in which NaN is missing. Each column gets its own ``theta``. Beside
            counts, it is the DataFrame whose columns they name.
        heads, trials : int, array_like of shape (rows,) or str, optional
            The counts of ones and of all outcomes. Lists give one group each, unless ``groups``
            says otherwise. One number of ``trials`` serves all.
        groups : array_like of shape (rows,) or str, optional
            Each row's label. Each group gets its own parameters.
        weights : array_like of shape (rows,) or str, optional
            How many times each row counts: 2 is a repeated row, and 0 a deleted one. Counts take
            none.
        {fit_options}

        Returns
        -------
        Fit
            The estimates and the posterior; ``compare()`` is their table.

        Examples
        --------
        >>> Coin().fit([1, 0, 1, 1]).compare()["mle"].to_dict()
        {'theta': 0.75}
        >>> Coin().fit(heads=[3, 6], trials=10, groups=["a", "b"]).compare()["mle"].to_dict()
        {'theta[a]': 0.3, 'theta[b]': 0.6}
        """
        named = {"heads": heads, "trials": trials, "groups": groups, "weights": weights}
        options = Options(method, draws, chains, random_seed, tune, target_accept)
        return self._fit(data, named, options, progressbar)

    @takes_data
    def to_pymc(
        self,
        data: TableLike | None = None,
        *,
        heads: ColumnLike | None = None,
        trials: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        weights: ColumnLike | None = None,
    ) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        data, heads, trials, groups, weights
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model in the data's units, with named dims.
        """
        named = {"heads": heads, "trials": trials, "groups": groups, "weights": weights}
        return self.graph(self.read(data, None, named))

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
        if not is_counted(data, heads, trials, weights):
            frame, columns = table_of(data, like)
            rows, axis = grouped_rows(outcomes(frame), groups, weights)
            return (Observed.of(BernoulliFamily(axis, columns), rows),)
        rows, axis = counted_flips(heads, trials, groups, like)
        return (Observed.of(BernoulliFamily(axis), rows),)

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        return [Rows(outcomes(new_table(values, like, named)))]


def is_counted(data: Any, heads: Any, trials: Any, weights: Any) -> bool:
    """Whether the user gave counts, and not outcomes. A mix of the two is refused."""
    if heads is None and trials is None and data is not None:
        return False
    given_outcomes = data is not None and not isinstance(data, pd.DataFrame)
    if given_outcomes or heads is None or trials is None or weights is not None:
        raise DataError(
            "Give either outcomes, as in fit([1, 0, 1]), or both counts, as in "
            "fit(heads=2, trials=3). Counts take no weights."
        )
    return True


def heads_and_trials(heads: Any, trials: Any) -> tuple[Array, Array]:
    """The user's counts as two validated vectors of one length."""
    whole = "whole and at least 0"
    up = vector(heads, "heads", rule=whole)
    total = vector(trials, "trials", len(up), whole)
    if not len(up):
        raise DataError("heads is empty. Give at least one count.")
    refuse_margins(row_index(heads), up)
    for index in np.flatnonzero(up > total)[:1]:
        raise DataError(
            f"heads cannot exceed trials, but there are {show(up[index])} heads in "
            f"{show(total[index])} trials. Check that they are not swapped."
        )
    return up, total


def labelled_counts(heads: Any, trials: Any, like: Data | None) -> Any:
    """Those whose index names the groups. An update must heed either's."""
    return trials if like and row_index(heads) is None else heads


def counted_flips(heads: Any, trials: Any, groups: Any, like: Data | None) -> tuple[Rows, Axis]:
    """Counts as weighted rows: one of heads and one of tails for each count."""
    up, total = heads_and_trials(heads, trials)
    earlier = like[0].family.groups if like else None
    codes, axis = listed_groups(labelled_counts(heads, trials, like), groups, len(up), earlier)
    group: Array | None = None if codes is None else np.repeat(codes, 2)
    weight = np.column_stack([up, total - up]).ravel()
    return Rows(np.tile([[1.0], [0.0]], (len(up), 1)), group, weight), axis
