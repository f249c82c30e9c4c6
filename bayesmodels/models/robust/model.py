"""The robust Gaussian."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import measurements, numbers_of
from bayesmodels.errors import DataError, listing
from bayesmodels.models.base import Model, grouped_rows, new_table, table_of, takes_data
from bayesmodels.models.robust.family import StudentFamily
from bayesmodels.priors import PriorLike, as_prior
from bayesmodels.results.fit import Fit
from bayesmodels.types import ColumnLike, Method, Seed, TableLike

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True, init=False)
class RobustGaussian(Model):
    """Student's t with the location ``mu`` and the scale ``sigma``, which outliers cannot pull.

    Parameters
    ----------
    nu : float, Prior or str, default 4
        The degrees of freedom: a number, or a prior such as ``"Gamma(2, 0.1)"`` to learn them.
    prior : dict or str, optional
        Priors for any of ``mu``, ``sigma`` and ``nu``. What it leaves out is weak, in the data's
        units.

    Examples
    --------
    >>> model = RobustGaussian(nu="Gamma(2, 0.1)")
    >>> model.nu
    Gamma(2, 0.1)
    >>> model.fit([27, 28, 26, 29, 27, -44], draws=4000, random_seed=1).compare()  # doctest: +SKIP
    """

    nu: Any = 4.0

    @property
    def description(self) -> str:
        return "a Student t model"

    def __init__(self, nu: float | PriorLike = 4, prior: PriorLike | None = None) -> None:
        object.__setattr__(self, "nu", as_prior({"nu": nu}).parameters["nu"])
        super().__init__(prior)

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
        data : array_like of shape (rows,) or DataFrame
            One column of numbers, in which NaN is missing.
        groups : array_like of shape (rows,) or str, optional
            Each row's label. Each group gets its own parameters.
        weights : array_like of shape (rows,) or str, optional
            How many times each row counts: 2 is a repeated row, and 0 a deleted one.
        {fit_options}

        Returns
        -------
        Fit
            The estimates and the posterior; ``compare()`` is their table.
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
        if len(columns) > 1:
            raise DataError(
                f"RobustGaussian takes one column, not {listing(columns.labels)}. Fit each on "
                "its own."
            )
        rows, axis = grouped_rows(measurements(frame), groups, weights)
        return (Observed.of(StudentFamily(axis, columns, self.nu), rows),)

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        return self.read(np.arange(3.0), None, named)

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        return [Rows(numbers_of(new_table(values, like, named)))]
