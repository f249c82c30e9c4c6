"""The Gaussian."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.core.observed import Data, Observed
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import measurements, numbers_of
from bayesmodels.errors import check_choice
from bayesmodels.models.base import Model, grouped_rows, new_table, table_of
from bayesmodels.models.gaussian.covariance import STRUCTURES, structure
from bayesmodels.models.gaussian.family import GaussianFamily
from bayesmodels.priors import Jeffreys


@dataclass(frozen=True)
class Gaussian(Model):
    """``mu`` and ``sigma`` of a vector; ``mu`` and ``cov`` of a table with several columns.

    ``fit`` also takes ``groups=`` and ``weights=``. ``covariance`` is ``"full"``, ``"shared"``
    between the groups, ``"diagonal"`` or ``"spherical"``.

    Examples
    --------
    >>> fit = Gaussian().fit([1.0, 2.0, 3.0, 4.0, 5.0])
    >>> float(fit.mle["mu"]), round(float(fit.mle["sigma"]), 6)
    (3.0, 1.414214)
    """

    prior: Any = Jeffreys()
    covariance: str = "full"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("covariance", self.covariance, STRUCTURES)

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
