"""Groups that learn from each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Data, Observed
from bayesmodels.data import tables
from bayesmodels.data.containers import is_numbering, row_index
from bayesmodels.data.display import in_given_order
from bayesmodels.data.labels import Axis, label_index, listed_groups
from bayesmodels.data.rows import Rows
from bayesmodels.errors import DataError, OptionError, listing, show
from bayesmodels.models.base import Model, new_table, table_of
from bayesmodels.models.coin.model import heads_and_trials
from bayesmodels.models.hierarchical.beta_binomial import BetaBinomialFamily
from bayesmodels.models.hierarchical.family import HierarchicalFamily
from bayesmodels.models.hierarchical.figures import shrinkage
from bayesmodels.models.hierarchical.normal_means import NormalMeansFamily
from bayesmodels.priors import SizePower
from bayesmodels.results.fit import Fit
from bayesmodels.results.table import Interval


@dataclass(frozen=True, eq=False, repr=False)
class HierarchicalFit(Fit):
    """A ``Fit`` that compares partial pooling with the two extremes."""

    def pooling(self, ci_prob: float = 0.95) -> pd.DataFrame:
        """Each group's ``estimate`` and interval under no, complete and partial pooling.

        The first two give the MLE, with the interval under Jeffreys' prior. The third gives the
        posterior mean.
        """
        (observed,), interval, posterior = self.data, Interval(ci_prob), self.solutions[0].posterior
        posterior.require_draws()
        partial = posterior.marginals["theta"]
        assert isinstance(observed.family, HierarchicalFamily)
        parts = observed.family.pooling_extremes(observed.statistics)
        parts["partial"] = partial.mean(), partial
        groups = label_index(observed.family.groups.labels, "group")
        tables_ = {}
        for name, (estimate, marginal) in parts.items():
            bounds = [
                np.where(np.isnan(estimate), np.nan, bound) for bound in interval.of(marginal)
            ]
            columns = zip(("estimate", *interval.names), (estimate, *bounds), strict=True)
            tables_[name] = pd.DataFrame(
                {key: np.broadcast_to(each, len(groups)) for key, each in columns}, groups
            )
        return in_given_order(pd.concat(tables_, names=["pooling"]))

    def plot_shrinkage(self, ci_prob: float = 0.95) -> Any:
        """How far each group's own estimate is pulled toward the pooled one."""
        return shrinkage(
            self.pooling(ci_prob).set_axis(["estimate", "lower", "upper"], axis=1), ci_prob
        )


def _grouped(
    values: Array, known: Array, given: Any, groups: Any, like: Data | None
) -> tuple[Rows, Axis]:
    index = row_index(given)
    if like and groups is None and (index is None or is_numbering(index)):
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


def _needed(named: dict[str, Any], name: str) -> Any:
    if named.get(name) is None:
        raise OptionError(f"This model needs {name}=, with one value for each row or one for all.")
    return named[name]


@dataclass(frozen=True)
class HierarchicalCoin(Model):
    """Each group's ``theta`` comes from one Beta(``alpha``, ``beta``).

    ``fit`` takes lists ``heads=`` and ``trials=``, and ``groups=``. The default prior is
    (alpha + beta) to the power -5/2; a dict gives ``alpha`` and ``beta`` their own.
    """

    prior: Any = SizePower(-2.5)

    fit_type = HierarchicalFit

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
        trials = np.tile(_needed(named, "trials"), 2)
        return self.read(None, None, named | {"heads": trials * 0, "trials": trials})

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        frame = new_table(
            values, like, {key: value for key, value in named.items() if key != "trials"}
        )
        heads, trials = heads_and_trials(frame, _needed(named, "trials"))
        return [Rows(heads[:, None], known=trials)]


@dataclass(frozen=True)
class HierarchicalGaussian(Model):
    """Each group's true ``theta`` comes from one Normal(``mu``, ``tau``), as in a meta-analysis.

    ``fit`` takes the groups' estimates, their standard errors ``se=``, and ``groups=``. ``prior``
    is a dict with ``mu``, ``tau`` or both; what it leaves out is weak, in the data's units.
    """

    fit_type = HierarchicalFit

    def observe(self, data: Any, like: Data | None, *, se: Any = None, groups: Any = None) -> Data:
        frame, columns = table_of(data, like)
        if len(columns) > 1:
            raise DataError(f"The estimates must be one column, not {show(list(columns.labels))}.")
        errors = tables.vector(_needed({"se": se}, "se"), "se", len(frame), "positive")
        rows, axis = _grouped(tables.measurements(frame), errors, frame.iloc[:, 0], groups, like)
        return (Observed.of(NormalMeansFamily(axis, columns), rows),)

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        errors = np.tile(_needed(named, "se"), 2)
        return self.read(np.zeros(len(errors)), None, named | {"se": errors})

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        frame = new_table(values, like, {key: value for key, value in named.items() if key != "se"})
        return [
            Rows(
                tables.numbers_of(frame),
                known=tables.vector(_needed(named, "se"), "se", len(frame), "positive"),
            )
        ]
