"""The Poisson model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options
from bayesmodels.data import tables
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import vector
from bayesmodels.errors import DataError
from bayesmodels.models.base import Model, grouped_rows, new_table, table_of, takes_data
from bayesmodels.models.poisson.family import PoissonFamily
from bayesmodels.priors import Jeffreys, PriorLike
from bayesmodels.results.fit import Fit
from bayesmodels.types import ColumnLike, Method, Seed, TableLike

if TYPE_CHECKING:
    import pymc as pm


@dataclass(frozen=True)
class Poisson(Model):
    """The ``rate`` of events for each unit of exposure, for one group or many.

    Parameters
    ----------
    prior : Prior, str or dict, default Jeffreys
        The prior of ``rate``. A Gamma, a mixture of Gammas, ``Flat`` and ``Jeffreys`` are exact.
        Any other distribution is truncated to positive values, and needs PyMC.

    Examples
    --------
    >>> round(Poisson("Gamma(3, 5)").fit([3], exposure=2).probability("rate", above=1), 4)
    0.3007
    """

    prior: PriorLike | None = Jeffreys()

    @property
    def description(self) -> str:
        return "a Poisson model"

    @takes_data
    def fit(
        self,
        data: TableLike | None = None,
        *,
        exposure: ColumnLike | None = None,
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
            Counts of events, in which NaN is missing. Each column gets its own ``rate``.
        exposure : float, array_like of shape (rows,) or str, optional
            Each row's time, area or the like, above 0. By default 1.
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
        >>> float(Poisson().fit([3, 5], exposure=[1, 3]).mle["rate"])
        2.0
        """
        named = {"exposure": exposure, "groups": groups, "weights": weights}
        options = Options(method, draws, chains, random_seed, tune, target_accept)
        return self._fit(data, named, options, progressbar)

    @takes_data
    def to_pymc(
        self,
        data: TableLike | None = None,
        *,
        exposure: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        weights: ColumnLike | None = None,
    ) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        data, exposure, groups, weights
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model in the data's units, with named dims.
        """
        named = {"exposure": exposure, "groups": groups, "weights": weights}
        return self.graph(self.read(data, None, named))

    def observe(
        self,
        data: Any,
        like: Data | None,
        *,
        exposure: Any = None,
        groups: Any = None,
        weights: Any = None,
    ) -> Data:
        frame, columns = table_of(data, like)
        if like and exposure is None and getattr(like[0].rows, "known", None) is not None:
            raise DataError("The earlier data had an exposure. Give exposure= here too.")
        known = None if exposure is None else vector(exposure, "exposure", len(frame), "positive")
        rows, axis = grouped_rows(tables.counts(frame), groups, weights, known)
        return (Observed.of(PoissonFamily(axis, columns), rows),)

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        if "exposure" not in named and getattr(like[0].rows, "known", None) is not None:
            raise DataError(
                "The fitted data had an exposure. Give the new rows' too, as exposure= or, on the "
                "command line, as --exposure COLUMN."
            )
        others = {key: value for key, value in named.items() if key != "exposure"}
        counts = tables.counts(new_table(values, like, others))
        if "exposure" not in named:
            return [Rows(counts)]
        return [Rows(counts, known=vector(named["exposure"], "exposure", len(counts), "positive"))]
