"""The robust Gaussian."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmodels.core.observed import Data, Observed
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import measurements, numbers_of
from bayesmodels.errors import DataError, listing
from bayesmodels.models.base import Model, grouped_rows, new_table, table_of
from bayesmodels.models.robust.family import StudentFamily
from bayesmodels.priors import as_prior


@dataclass(frozen=True, init=False)
class RobustGaussian(Model):
    """Student's t with the location ``mu`` and the scale ``sigma``, which outliers cannot pull.

    ``nu`` is its degrees of freedom: a number, or a prior such as ``"Gamma(2, 0.1)"``. ``prior`` is
    a dict with any of ``mu``, ``sigma`` and ``nu``; what it leaves out is weak, in the data's
    units. ``fit`` takes a vector; also ``groups=`` and ``weights=``.
    """

    nu: Any = 4.0

    def __init__(self, nu: Any = 4, prior: Any = None) -> None:
        object.__setattr__(self, "nu", as_prior({"nu": nu}).parameters["nu"])
        super().__init__(prior)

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
