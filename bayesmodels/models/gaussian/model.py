"""The Gaussian."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import measurements, numbers_of
from bayesmodels.errors import check_choice
from bayesmodels.models.base import Model, grouped_rows, new_table, table_of, takes_data
from bayesmodels.models.gaussian.covariance import STRUCTURES, structure
from bayesmodels.models.gaussian.family import GaussianFamily
from bayesmodels.priors import Jeffreys, PriorLike
from bayesmodels.results.fit import Fit
from bayesmodels.types import ColumnLike, CovarianceName, Method, Seed, TableLike

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Gaussian(Model):
    """A normal distribution: ``mu`` and ``sigma`` of a vector, or ``mu`` and ``cov`` of a table.

    Parameters
    ----------
    prior : Prior, str or dict, default Jeffreys
        ``NormalInverseGamma``, ``NormalInverseWishart``, ``Flat`` and ``Jeffreys`` are exact. A
        dict gives each parameter its own prior, or a number that fixes it, as in
        ``{"mu": "Normal(0, 1)", "sigma": 15}``; what it leaves out gets its part of Jeffreys'
        prior.
    covariance : {"full", "shared", "diagonal", "spherical"}, default "full"
        A matrix for each group, one matrix for all, a variance for each group and column, or one
        variance for each group. The last two have ``sigma`` in the place of ``cov``.

    Examples
    --------
    >>> fit = Gaussian().fit([1.0, 2.0, 3.0, 4.0, 5.0])
    >>> float(fit.mle["mu"]), round(float(fit.mle["sigma"]), 6)
    (3.0, 1.414214)
    """

    prior: PriorLike | None = Jeffreys()
    covariance: CovarianceName = "full"

    @property
    def description(self) -> str:
        return "a Gaussian model" + (
            "" if self.covariance == "full" else f" with a {self.covariance} covariance"
        )

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("covariance", self.covariance, STRUCTURES)

    @takes_data
    def fit(
        self,
        data: TableLike | None = None,
        *,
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

        Beside a table, each data keyword may be the name of one of its columns.

        Parameters
        ----------
        data : array_like of shape (rows,) or (rows, columns), or DataFrame
            The numbers. NaN marks a missing cell, and the row's other cells still count. A Dask
            DataFrame is summed up partition by partition.
        groups : array_like of shape (rows,) or str, optional
            Each row's label. Each group gets its own parameters.
        weights : array_like of shape (rows,) or str, optional
            How many times each row counts: 2 is a repeated row, and 0 a deleted one.
        {fit_options}

        Returns
        -------
        Fit
            The estimates and the posterior; ``compare()`` is their table.

        Examples
        --------
        >>> table = {"mass": [1, 2, 3, 7, 8, 9], "site": list("aaabbb")}
        >>> Gaussian(covariance="shared").fit(table, groups="site").mle["mu"].values.tolist()
        [2.0, 8.0]
        """
        named = {"groups": groups, "weights": weights}
        options = Options(method, draws, chains, random_seed, tune, target_accept)
        return self._fit(data, named, options, progressbar)

    @takes_data
    def to_pymc(
        self,
        data: TableLike | None = None,
        *,
        groups: ColumnLike | None = None,
        weights: ColumnLike | None = None,
    ) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        data, groups, weights
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model in the data's units, with named dims.
        """
        named = {"groups": groups, "weights": weights}
        return self.graph(self.read(data, None, named))

    def observe(
        self, data: Any, like: Data | None, *, groups: Any = None, weights: Any = None
    ) -> Data:
        frame, columns = table_of(data, like)
        spread = structure(self.covariance, len(columns))
        rows, axis = grouped_rows(measurements(frame), groups, weights)
        return (Observed.of(GaussianFamily(axis, columns, spread), rows),)

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        means = truth.get("mu", getattr(self.prior, "mu", 0))
        columns = list(means.keys()) if hasattr(means, "keys") else range(np.size(means))
        return self.read(pd.DataFrame(0.0, [0], columns), None, named)

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        return [Rows(numbers_of(new_table(values, like, named)))]
