"""Groups that learn from each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options
from bayesmodels.data import tables
from bayesmodels.data.containers import has_row_numbers, row_index
from bayesmodels.data.display import in_given_order
from bayesmodels.data.labels import Axis, label_index, listed_groups
from bayesmodels.data.rows import Rows
from bayesmodels.errors import DataError, OptionError, listing, show
from bayesmodels.models.base import Model, new_table, table_of, takes_data
from bayesmodels.models.coin.model import heads_and_trials
from bayesmodels.models.hierarchical.beta_binomial import BetaBinomialFamily
from bayesmodels.models.hierarchical.family import HierarchicalFamily
from bayesmodels.models.hierarchical.figures import shrinkage
from bayesmodels.models.hierarchical.normal_means import NormalMeansFamily
from bayesmodels.priors import PriorLike, SizePower
from bayesmodels.results.fit import Fit
from bayesmodels.results.quantities import Element
from bayesmodels.results.table import Interval, quick_table
from bayesmodels.types import ColumnLike, Method, Seed, TableLike

if TYPE_CHECKING:
    import pymc as pm
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalFit(Fit):
    """A hierarchical model's ``Fit``, which also compares partial pooling with the two extremes."""

    def pooling(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Compare each group's estimate under no, complete and partial pooling.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the equal-tailed credible intervals.

        Returns
        -------
        DataFrame
            By ``pooling`` and ``group``, the ``estimate`` and its interval. No pooling and complete
            pooling give the MLE, with the interval under Jeffreys' prior. Partial pooling gives the
            posterior mean.
        """
        (observed,) = self.data
        interval = Interval(ci_prob)
        posterior = self.solutions[0].posterior
        posterior.require_draws()
        partial = posterior.marginals["theta"]
        parts = self._family.pooling_extremes(observed.statistics)
        parts["partial"] = partial.mean(), partial
        groups = label_index(observed.family.groups.labels, "group")
        by_pooling = {}
        for name, (estimate, marginal) in parts.items():
            bounds = [
                np.where(np.isnan(estimate), np.nan, bound) for bound in interval.of(marginal)
            ]
            columns = zip(("estimate", *interval.names), (estimate, *bounds), strict=True)
            by_pooling[name] = pd.DataFrame(
                {key: np.broadcast_to(each, len(groups)) for key, each in columns}, groups
            )
        return in_given_order(pd.concat(by_pooling, names=["pooling"]))

    @property
    def main_elements(self) -> dict[str, Element[Any]]:
        """The pooled mean, and how far the groups differ."""
        own, family = super().main_elements, self._family
        texts = {"the pooled mean": family.pooled_mean, **{name: name for name in family.spreads}}
        found = {}
        for title, text in texts.items():
            if text in own:
                found[title if title == text else f"{title} {text}"] = own.pop(text)
            elif (quantity := self.scope.quantity(title, self.scope.read(text))).terms:
                found[title] = Element(quantity, (), title)
        return found | {k: e for k, e in own.items() if e.quantity in self.derived} or own

    def _table(self, texts: Mapping[str, str], ci_prob: float) -> pd.DataFrame:
        found = [self.scope.quantity(name, self.scope.read(text)) for name, text in texts.items()]
        return quick_table(found, Interval(ci_prob))

    @property
    def _family(self) -> HierarchicalFamily:
        family = self.data[0].family
        assert isinstance(family, HierarchicalFamily)
        return family

    def heterogeneity(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Estimate the mean of all groups, and how far they differ.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the equal-tailed credible intervals.

        Returns
        -------
        DataFrame
            The columns of ``compare``. Its rows are ``pooled``, the mean; and for a meta-analysis
            ``tau`` and ``I2``, the share of a typical estimate's variance that lies between the
            studies; or for coins ``icc``, the correlation of two outcomes in one group.
        """
        spreads = {name: name for name in self._family.spreads}
        return self._table({"pooled": self._family.pooled_mean, **spreads}, ci_prob)

    def plot_shrinkage(self, ci_prob: float = 0.95) -> "Figure":
        """Draw how far each group's own estimate is pulled toward the pooled one.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability of the equal-tailed credible intervals.

        Returns
        -------
        matplotlib.figure.Figure
            The numbers of ``pooling``, and beside them the pooled mean's median and interval.
        """
        table = self.pooling(ci_prob).set_axis(["estimate", "lower", "upper"], axis=1)
        pooled = self._table({"pooled": self._family.pooled_mean}, ci_prob).iloc[0]
        return shrinkage(table, pooled[["median", *Interval(ci_prob).names]].tolist(), ci_prob)


def _grouped(
    values: Array, known: Array, given: Any, groups: Any, like: Data | None
) -> tuple[Rows, Axis]:
    """Rows with their groups, whose labels come from ``groups`` or the index of ``given``."""
    index = row_index(given)
    if like and groups is None and (index is None or has_row_numbers(index)):
        raise DataError(
            f"The new values may be new groups, or add to {listing(like[0].family.groups.labels)}. "
            "Say which with groups=."
        )
    codes, axis = listed_groups(given, groups, len(values), like[0].family.groups if like else None)
    if like is None and len(axis) < 2:
        raise DataError(
            "A hierarchical model needs two groups or more. Give a list with a value for each."
        )
    return Rows(values.reshape(-1, 1), codes, None, known), axis


def _required_keyword(named: dict[str, Any], name: str) -> Any:
    if named.get(name) is None:
        raise OptionError(f"This model needs {name}=, with one value for each row or one for all.")
    return named[name]


@dataclass(frozen=True)
class HierarchicalCoin(Model):
    """Coins that learn from each other: each group's ``theta`` is from one Beta(alpha, beta).

    The MLE and the MAP of ``alpha`` and ``beta`` are found with ``theta`` integrated out.

    Parameters
    ----------
    prior : Prior, str or dict, default SizePower(-2.5)
        The default is ``alpha + beta`` to the power -5/2. A dict gives ``alpha`` and ``beta`` their
        own priors.

    Examples
    --------
    >>> model = HierarchicalCoin({"alpha": "Exponential(0.1)", "beta": "Exponential(0.1)"})
    >>> model.prior
    {'alpha': Exponential(0.1), 'beta': Exponential(0.1)}
    >>> fit = model.fit(heads=[2, 5, 9], trials=[10, 12, 14])  # doctest: +SKIP
    >>> fit.pooling()  # doctest: +SKIP
    """

    prior: PriorLike | None = SizePower(-2.5)

    fit_type = HierarchicalFit
    observation = "group"

    @property
    def description(self) -> str:
        return "a hierarchical beta-binomial model"

    @takes_data
    def fit(
        self,
        data: TableLike | None = None,
        *,
        heads: ColumnLike | None = None,
        trials: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        method: Method = "auto",
        draws: int = 1000,
        chains: int = 4,
        tune: int | None = None,
        target_accept: float | None = None,
        random_seed: Seed | None = None,
        progressbar: bool | None = None,
    ) -> HierarchicalFit:
        """Find the MLE, the MAP and the posterior.

        Beside a table, each data keyword may be the name of one of its columns.

        Parameters
        ----------
        data : DataFrame, optional
            A table whose columns the keywords name.
        heads, trials : array_like of shape (rows,) or str
            The counts of ones and of all outcomes, for two groups or more. One number of ``trials``
            serves all.
        groups : array_like of shape (rows,) or str, optional
            Each row's label. By default, the index of ``heads`` or its positions.
        {fit_options}

        Returns
        -------
        HierarchicalFit
            A ``Fit`` that also has ``pooling``, ``heterogeneity`` and ``plot_shrinkage``.
        """
        named = {"heads": heads, "trials": trials, "groups": groups}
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
    ) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        data, heads, trials, groups
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model in the data's units, with named dims.
        """
        named = {"heads": heads, "trials": trials, "groups": groups}
        return self.graph(self.read(data, None, named))

    def observe(
        self,
        data: Any,
        like: Data | None,
        *,
        heads: Any = None,
        trials: Any = None,
        groups: Any = None,
    ) -> Data:
        if heads is None or trials is None or not isinstance(data, pd.DataFrame | None):
            raise DataError("Give the counts by name, as in fit(heads=[2, 5], trials=[10, 12]).")
        up, total = heads_and_trials(heads, trials)
        if like is None and not total.any():
            raise DataError("There are no trials. Give at least one.")
        rows, axis = _grouped(up, total, heads, groups, like)
        return (Observed.of(BetaBinomialFamily(axis), rows),)

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        trials = np.tile(_required_keyword(named, "trials"), 2)
        return self.read(None, None, named | {"heads": trials * 0, "trials": trials})

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        frame = new_table(
            values, like, {key: value for key, value in named.items() if key != "trials"}
        )
        heads, trials = heads_and_trials(frame, _required_keyword(named, "trials"))
        return [Rows(heads[:, None], known=trials)]


@dataclass(frozen=True)
class HierarchicalGaussian(Model):
    """A meta-analysis: each group's true ``theta`` is from one Normal(mu, tau).

    The MLE and the MAP of ``mu`` and ``tau`` are found with ``theta`` integrated out.

    Parameters
    ----------
    prior : dict or str, optional
        Priors for ``mu``, ``tau`` or both. What it leaves out is weak, in the data's units.

    Examples
    --------
    >>> model = HierarchicalGaussian({"mu": "Normal(0, 5)", "tau": "HalfCauchy(5)"})
    >>> model.prior
    {'mu': Normal(0, 5), 'tau': HalfCauchy(5)}
    >>> fit = model.fit([28, 8, -3, 7], se=[15, 10, 16, 11])  # doctest: +SKIP
    >>> fit.pooling()  # doctest: +SKIP
    """

    prior: PriorLike | None = None

    fit_type = HierarchicalFit
    observation = "group"

    @property
    def description(self) -> str:
        return "a normal random-effects model with known standard errors"

    @takes_data
    def fit(
        self,
        data: TableLike | None = None,
        *,
        se: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        method: Method = "auto",
        draws: int = 1000,
        chains: int = 4,
        tune: int | None = None,
        target_accept: float | None = None,
        random_seed: Seed | None = None,
        progressbar: bool | None = None,
    ) -> HierarchicalFit:
        """Find the MLE, the MAP and the posterior.

        Beside a table, each data keyword may be the name of one of its columns.

        Parameters
        ----------
        data : array_like of shape (rows,) or DataFrame
            One column of estimates, for two groups or more.
        se : float, array_like of shape (rows,) or str
            The estimates' standard errors, above 0, which are taken as known.
        groups : array_like of shape (rows,) or str, optional
            Each row's label. By default, the index of ``data`` or its positions.
        {fit_options}

        Returns
        -------
        HierarchicalFit
            A ``Fit`` that also has ``pooling``, ``heterogeneity`` and ``plot_shrinkage``.
        """
        named = {"se": se, "groups": groups}
        options = Options(method, draws, chains, random_seed, tune, target_accept)
        return self._fit(data, named, options, progressbar)

    @takes_data
    def to_pymc(
        self,
        data: TableLike | None = None,
        *,
        se: ColumnLike | None = None,
        groups: ColumnLike | None = None,
    ) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        data, se, groups
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model in the data's units, with named dims.
        """
        named = {"se": se, "groups": groups}
        return self.graph(self.read(data, None, named))

    def observe(self, data: Any, like: Data | None, *, se: Any = None, groups: Any = None) -> Data:
        frame, columns = table_of(data, like)
        if len(columns) > 1:
            raise DataError(f"The estimates must be one column, not {show(list(columns.labels))}.")
        errors = tables.vector(_required_keyword({"se": se}, "se"), "se", len(frame), "positive")
        rows, axis = _grouped(tables.measurements(frame), errors, frame.iloc[:, 0], groups, like)
        return (Observed.of(NormalMeansFamily(axis, columns), rows),)

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        errors = np.tile(_required_keyword(named, "se"), 2)
        return self.read(np.zeros(len(errors)), None, named | {"se": errors})

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        frame = new_table(values, like, {key: value for key, value in named.items() if key != "se"})
        return [
            Rows(
                tables.numbers_of(frame),
                known=tables.vector(_required_keyword(named, "se"), "se", len(frame), "positive"),
            )
        ]
