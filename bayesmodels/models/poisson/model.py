"""The Poisson model."""

from dataclasses import dataclass
from typing import Any

from bayesmodels.core.observed import Data, Observed
from bayesmodels.data import tables
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import vector
from bayesmodels.errors import DataError
from bayesmodels.models.base import Model, grouped_rows, new_table, table_of
from bayesmodels.models.poisson.family import PoissonFamily
from bayesmodels.priors import Jeffreys


@dataclass(frozen=True)
class Poisson(Model):
    """The ``rate`` of events for each unit of exposure.

    ``fit`` takes counts; also ``exposure=``, ``groups=`` and ``weights=``.

    Examples
    --------
    >>> round(Poisson("Gamma(3, 5)").fit([3], exposure=2).probability("rate", above=1), 4)
    0.3007
    """

    prior: Any = Jeffreys()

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
        counts = tables.counts(
            new_table(values, like, {k: v for k, v in named.items() if k != "exposure"})
        )
        return [
            Rows(
                counts,
                known=vector(named["exposure"], "exposure", len(counts), "positive")
                if "exposure" in named
                else None,
            )
        ]
