"""The kernel density estimate."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Observed
from bayesmodels.core.options import as_seed
from bayesmodels.data.containers import is_one_value
from bayesmodels.data.labels import Axis, label_index, plain
from bayesmodels.data.matching import with_companions
from bayesmodels.data.tables import measurements, numbers_of
from bayesmodels.errors import OptionError, check_whole, counted, show, suggestion, warn
from bayesmodels.models.base import grouped_rows, new_table, table_of
from bayesmodels.models.kernel.family import KernelFamily, Kernels, check_bandwidth
from bayesmodels.plots.densities import density
from bayesmodels.storage.saveable import Saveable
from bayesmodels.types import BandwidthRule, ColumnLike, Labels, Seed, TableLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class KernelFit(Saveable):
    """The result of ``KernelDensity.fit``. It has no parameters, so no MLE, MAP or posterior."""

    observed: Observed
    rule: Any

    @cached_property
    def _kernels(self) -> Kernels:
        return Kernels.of(self.observed.statistics, self.rule, self.observed.family.columns)

    @property
    def covariance(self) -> pd.DataFrame:
        """The kernel's covariance matrix, labelled by the data's columns."""
        labels = label_index(self.observed.family.columns.labels)
        return pd.DataFrame(self._kernels.covariance, labels, labels)

    @property
    def bandwidth(self) -> float | pd.Series:
        """The kernel's standard deviation in the data's units: a float, or a Series by column."""
        widths = pd.Series(
            np.sqrt(np.diagonal(self.covariance)), self.covariance.index, name="bandwidth"
        )
        return float(widths.iloc[0]) if len(widths) == 1 else widths

    def log_predictive(self, x: TableLike) -> float | Array:
        """Compute the log density of new rows.

        Parameters
        ----------
        x : float, array_like of shape (rows,) or (rows, columns), or DataFrame
            New values like the fitted data. Missing cells are marginalised.

        Returns
        -------
        float or ndarray of shape (rows,)
            A float for one value, and otherwise an array.
        """
        logs = self._kernels.log_density(numbers_of(new_table(x, (self.observed,), {})))
        return float(logs[0]) if is_one_value(x) else logs

    def sample(self, size: int, random_seed: Seed | None = None) -> pd.DataFrame:
        """Draw new rows from the density.

        Parameters
        ----------
        size : int
            The number of rows.
        random_seed : int, Generator or RandomState, optional
            By default, each call gives other rows.

        Returns
        -------
        DataFrame of shape (size, columns)
            Under the data's column names.
        """
        kernels = self._kernels
        rng = np.random.default_rng(as_seed(random_seed))
        values = kernels.estimate.resample(check_whole("size", size, 1, 100_000_000), rng).T
        return pd.DataFrame(kernels.centre + kernels.unit * values, columns=self.covariance.columns)

    def plot(self, columns: Labels | None = None) -> "Figure":
        """Draw the density over the data.

        Parameters
        ----------
        columns : label or list of labels, optional
            One or two columns to show, by default the first two. The others are marginalised.

        Returns
        -------
        matplotlib.figure.Figure
            A curve for one column, and contours for two.
        """
        rows = self.observed.statistics
        axis = self.observed.family.columns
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
    """A Gaussian kernel density estimate.

    The kernel's covariance is ``factor**2`` times the data's (divisor n - 1).

    Parameters
    ----------
    bandwidth : {"scott", "silverman", "loo"} or float, default "scott"
        For n rows in d columns, the factor is ``n ** (-1 / (d + 4))`` under ``"scott"``,
        ``(n * (d + 2) / 4) ** (-1 / (d + 4))`` under ``"silverman"``, and that of the highest
        leave-one-out likelihood under ``"loo"``. A number, for one column, is the kernel's standard
        deviation.

    Examples
    --------
    >>> round(KernelDensity().fit([0, 1, 2, 10, 11, 12]).bandwidth, 6)
    3.878333
    """

    bandwidth: BandwidthRule | float = "scott"

    def __post_init__(self) -> None:
        check_bandwidth(self.bandwidth)

    def fit(self, data: TableLike, *, weights: ColumnLike | None = None) -> KernelFit:
        """Estimate the density.

        Parameters
        ----------
        data : array_like of shape (rows,) or (rows, columns), or DataFrame
            The numbers. A row with a missing cell is left out, with a warning.
        weights : array_like of shape (rows,) or str, optional
            How many times each row counts, or the name of the column that says so.

        Returns
        -------
        KernelFit
            The density, with its ``bandwidth``.
        """
        data, named = with_companions(data, {"weights": weights})
        frame, columns = table_of(data, None)
        rows, groups = grouped_rows(measurements(frame), None, named["weights"])
        fit = KernelFit(Observed.of(KernelFamily(groups, columns), rows), self.bandwidth)
        _ = fit.covariance  # refuses, here and not later, data that have no density
        if incomplete := np.isnan(rows.values).any(axis=1).sum():
            warn(f"The kernel density left out {counted(incomplete, 'row')} with a missing cell.")
        return fit


def shown_columns(axis: Axis, columns: Any) -> list[int]:
    """The positions of the one or two columns that a figure shows; by default the first two."""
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
