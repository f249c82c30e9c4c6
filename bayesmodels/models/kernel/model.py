"""The kernel density estimate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Observed
from bayesmodels.core.options import as_seed
from bayesmodels.data.containers import is_one_value
from bayesmodels.data.labels import Axis, label_index, plain
from bayesmodels.data.matching import with_companions
from bayesmodels.data.tables import measurements, numbers_of
from bayesmodels.errors import OptionError, check_whole, show, suggestion, warn
from bayesmodels.models.base import grouped_rows, new_table, table_of
from bayesmodels.models.kernel.family import KernelFamily, Kernels, check_bandwidth
from bayesmodels.plots.densities import density
from bayesmodels.storage.saveable import Saveable


@dataclass(frozen=True, eq=False, repr=False)
class KernelFit(Saveable):
    """A kernel density. Having no parameters, it has no MLE, MAP or posterior."""

    observed: Observed
    rule: Any

    @cached_property
    def _kernels(self) -> Kernels:
        return Kernels.of(self.observed.statistics, self.rule, self.observed.family.columns)

    @property
    def covariance(self) -> pd.DataFrame:
        """The kernel's."""
        labels = label_index(self.observed.family.columns.labels)
        return pd.DataFrame(self._kernels.covariance, labels, labels)

    @property
    def bandwidth(self) -> Any:
        """The kernel's standard deviation in the data's units: a float, or a Series by column."""
        widths = pd.Series(
            np.sqrt(np.diagonal(self.covariance)), self.covariance.index, name="bandwidth"
        )
        return float(widths.iloc[0]) if len(widths) == 1 else widths

    def log_predictive(self, x: Any) -> Any:
        """The log density of each new row, or of one value. Missing cells are marginalised."""
        logs = self._kernels.log_density(numbers_of(new_table(x, (self.observed,), {})))
        return float(logs[0]) if is_one_value(x) else logs

    def sample(self, size: int, random_seed: Any = None) -> pd.DataFrame:
        kernels, rng = self._kernels, np.random.default_rng(as_seed(random_seed))
        values = kernels.estimate.resample(check_whole("size", size, 1, 100_000_000), rng).T
        return pd.DataFrame(kernels.centre + kernels.unit * values, columns=self.covariance.columns)

    def plot(self, columns: Any = None) -> Any:
        """The data under the density, in one or two columns with the others marginalised."""
        rows, axis = self.observed.statistics, self.observed.family.columns
        positions = shown_columns(axis, columns)

        def curves(points: Array) -> dict[str, Array]:
            return {
                "kernel density": np.exp(
                    self._kernels.log_density(widen(points, positions, len(axis)))
                )
            }

        labels = ["value" if axis.labels == (0,) else axis.labels[each] for each in positions]
        return density(rows.values[:, positions], rows.weights, labels, curves)

    def __repr__(self) -> str:
        widths = ", ".join(f"{each:.6g}" for each in np.ravel(self.bandwidth))
        return f"<Kernel density of {self.observed.size:,.10g} observations; bandwidth {widths}>"


@dataclass(frozen=True)
class KernelDensity:
    """A Gaussian kernel density, with covariance ``factor ** 2`` times the data's (divisor n - 1).

    ``bandwidth`` is ``"scott"``, with the factor ``n ** (-1 / (d + 4))``; ``"silverman"``, with
    ``(n * (d + 2) / 4) ** (-1 / (d + 4))``; ``"loo"``, with the factor of the highest
    leave-one-out likelihood; or, for one column, the kernel's standard deviation.

    Examples
    --------
    >>> round(KernelDensity().fit([0, 1, 2, 10, 11, 12]).bandwidth, 6)
    3.878333
    """

    bandwidth: Any = "scott"

    def __post_init__(self) -> None:
        check_bandwidth(self.bandwidth)

    def fit(self, data: Any, *, weights: Any = None) -> KernelFit:
        """From a vector or a table. A row with a missing cell is left out, with a warning."""
        data, named = with_companions(data, {"weights": weights})
        frame, columns = table_of(data, None)
        rows, groups = grouped_rows(measurements(frame), None, named["weights"])
        fit = KernelFit(Observed.of(KernelFamily(groups, columns), rows), self.bandwidth)
        _ = fit.covariance
        if incomplete := np.isnan(rows.values).any(axis=1).sum():
            warn(f"{incomplete:,} row(s) with a missing cell were left out of the kernel density.")
        return fit


def shown_columns(axis: Axis, columns: Any) -> list[int]:
    """The positions of the one or two columns that a figure shows; by default the first."""
    if columns is None:
        return list(range(min(len(axis), 2)))
    labels = [
        plain(each) for each in (columns if pd.api.types.is_list_like(columns) else [columns])
    ]
    for label in labels:
        if not axis.has(label):
            raise OptionError(f"There is no column {show(label)}. {suggestion(label, axis.labels)}")
    if len(labels) not in (1, 2) or len(set(labels)) < len(labels):
        raise OptionError(f"A figure shows one or two different columns, not {show(labels)}.")
    return list(axis.positions(labels))


def widen(points: Array, positions: list[int], size: int) -> Array:
    """Rows with these columns filled, and the others missing."""
    values = np.full((len(points), size), np.nan)
    values[:, positions] = points
    return values
