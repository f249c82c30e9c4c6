"""The two-arm trial and the t test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options
from bayesmodels.data.containers import as_frame, is_numbering, row_index
from bayesmodels.data.labels import NO_GROUPS, ONE_COLUMN
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import measurements, numbers_of, outcomes
from bayesmodels.errors import DataError, OptionError, listing, show
from bayesmodels.models.base import Model, grouped_rows, new_table, takes_data
from bayesmodels.models.coin.model import counted_flips, is_counted, labelled_counts
from bayesmodels.models.effects.arms import UNNAMED, in_two_arms
from bayesmodels.models.effects.differences import DifferenceFamily
from bayesmodels.models.effects.proportions import ProportionsFamily
from bayesmodels.priors import PriorLike
from bayesmodels.results.fit import Fit
from bayesmodels.types import ColumnLike, LabelLike, Method, Seed, TableLike

if TYPE_CHECKING:
    import pymc as pm


def _one_column(data: Any, what: str) -> pd.DataFrame:
    frame = as_frame(data, what)
    if frame.shape[1] > 1:
        raise DataError(f"{what} must be one column, not {listing(frame.columns)}. Select one.")
    if frame.empty:
        raise DataError(f"{what} is empty. Give at least one value.")
    return frame


@dataclass(frozen=True)
class TwoProportions(Model):
    """A two-arm trial with a binary outcome: the first arm against the second.

    Its parameters are ``log_odds_ratio`` and ``baseline``, the second arm's probability. The table
    also has ``risk_difference`` and ``risk_ratio``.

    Parameters
    ----------
    prior : dict, Prior or str, optional
        Priors for ``log_odds_ratio``, by default ``Normal(0, 2.5)``, and for ``baseline``, by
        default ``Beta(1, 1)``. A distribution that reaches beyond 0 to 1 is the effect's.

    Examples
    --------
    >>> model = TwoProportions({"log_odds_ratio": "Normal(0, 0.35)"})
    >>> fit = model.fit(heads=[27, 52], trials=[295, 307])
    >>> round(fit.probability("log_odds_ratio", below=0), 4)
    0.9919
    """

    prior: PriorLike | None = None

    settings = ("reference",)

    @property
    def description(self) -> str:
        return "a model of two binomial arms, in their log odds ratio and the baseline risk,"

    @takes_data
    def fit(
        self,
        data: TableLike | None = None,
        *,
        heads: ColumnLike | None = None,
        trials: ColumnLike | None = None,
        groups: ColumnLike | None = None,
        reference: LabelLike | None = None,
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

        Give either ``heads`` and ``trials``, or outcomes with their ``groups``. Beside a table,
        each of those and ``weights`` may be the name of one of its columns.

        Parameters
        ----------
        data : array_like of shape (rows,) or DataFrame, optional
            Outcomes of 0 and 1, in which NaN is missing. Beside counts, it is the DataFrame whose
            columns they name.
        heads, trials : array_like of shape (2,) or str, optional
            Each arm's count of ones and of all outcomes. One number of ``trials`` serves both.
        groups : array_like of shape (rows,) or str, optional
            Each row's arm.
        reference : label, optional
            The second arm, such as ``"placebo"``. It is needed wherever the arms are named,
            but for plain lists with one count for each.
        weights : array_like of shape (rows,) or str, optional
            How many times each row counts: 2 is a repeated row, and 0 a deleted one. Counts take
            none.
        {fit_options}

        Returns
        -------
        Fit
            The estimates and the posterior; ``compare()`` is their table.
        """
        named = {"heads": heads, "trials": trials, "groups": groups}
        named |= {"reference": reference, "weights": weights}  # type: ignore[dict-item]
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
        reference: LabelLike | None = None,
        weights: ColumnLike | None = None,
    ) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        data, heads, trials, groups, reference, weights
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model, with the risk difference and ratio as deterministics.
        """
        named = {"heads": heads, "trials": trials, "groups": groups, "weights": weights}
        return self.graph(self.read(data, None, {**named, "reference": reference}))

    def observe(
        self,
        data: Any,
        like: Data | None,
        *,
        heads: Any = None,
        trials: Any = None,
        groups: Any = None,
        reference: Any = None,
        weights: Any = None,
    ) -> Data:
        if not is_counted(data, heads, trials, weights):
            rows, axis = grouped_rows(outcomes(_one_column(data, "The data")), groups, weights)
            rows, axis = in_two_arms(rows, axis, reference, like, False)
            return (Observed.of(ProportionsFamily(axis), rows),)
        index = row_index(labelled_counts(heads, trials, like))
        is_unnamed = groups is None and (index is None or is_numbering(index))
        rows, axis = counted_flips(heads, trials, groups, None if is_unnamed else like)
        if is_unnamed and len(axis) == 2:
            axis = UNNAMED
        is_listed = is_unnamed or (index is None and row_index(groups) is None and len(rows) == 4)
        rows, axis = in_two_arms(rows, axis, reference, like, is_listed)
        if like is None and not np.all(rows.sizes(2) > 0):
            raise DataError("An arm has no trials. Give each at least one.")
        return (Observed.of(ProportionsFamily(axis), rows),)

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        return self.read([0, 0], None, {"groups": UNNAMED.labels, "reference": "second"})

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        return [Rows(outcomes(new_table(values, like, named)))]


@dataclass(frozen=True)
class MeanDifference(Model):
    """The Bayesian t test, for one sample against 0, for pairs, or for two groups of one spread.

    Its parameters are the standardised effect ``delta``, ``sigma``, and for two groups ``mu``,
    midway between their means. The table also has the raw ``difference``, first less second.

    Parameters
    ----------
    prior : Prior, str or dict, optional
        The prior of ``delta``, by default ``Cauchy(0, 0.7071)``. A half prior, such as
        ``"HalfCauchy(0.7071)"``, makes the test one-sided. A dict may also give ``mu`` and
        ``sigma`` other priors than Jeffreys'.

    Examples
    --------
    >>> from bayesmodels import bayes_factor
    >>> fit = MeanDifference().fit([1.2, 2.4, 1.3, 1.3, 0, 1, 1.8, 0.8, 4.6, 1.4])
    >>> round(bayes_factor(fit, {"delta": 0}), 3)
    17.259
    """

    prior: PriorLike | None = None

    settings = ("paired", "reference")

    @property
    def description(self) -> str:
        return "a normal model, in the standardised mean difference delta,"

    @takes_data
    def fit(
        self,
        first: TableLike | None = None,
        second: ColumnLike | None = None,
        paired: bool = False,
        *,
        groups: ColumnLike | None = None,
        reference: LabelLike | None = None,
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

        Beside a table, ``second``, ``groups`` and ``weights`` may be names of its columns.

        Parameters
        ----------
        first : array_like of shape (rows,) or DataFrame
            One column of numbers, in which NaN is missing. Alone, its mean is tested against 0.
        second : array_like or str, optional
            The values that ``first`` is set against.
        paired : bool, default False
            Whether the two are pairs, row by row. A pair that lacks a value is missing.
        groups : array_like of shape (rows,) or str, optional
            In the place of ``second``: each row's label, of two.
        reference : label, optional
            With ``groups``, which needs it: the group that the other is set against.
        weights : array_like of shape (rows,) or str, optional
            How many times each row or pair counts. Two separate samples take none.
        {fit_options}

        Returns
        -------
        Fit
            The estimates and the posterior; ``compare()`` is their table.
        """
        named = {"second": second, "paired": paired, "groups": groups, "weights": weights}
        options = Options(method, draws, chains, random_seed, tune, target_accept)
        return self._fit(first, {**named, "reference": reference}, options, progressbar)

    @takes_data
    def to_pymc(
        self,
        first: TableLike | None = None,
        second: ColumnLike | None = None,
        paired: bool = False,
        *,
        groups: ColumnLike | None = None,
        reference: LabelLike | None = None,
        weights: ColumnLike | None = None,
    ) -> "pm.Model":
        """Build an ordinary PyMC model, to draw, sample or extend.

        Parameters
        ----------
        first, second, paired, groups, reference, weights
            As in ``fit``.

        Returns
        -------
        pymc.Model
            A new model in the data's units, with the raw difference as a deterministic.
        """
        named = {"second": second, "paired": paired, "groups": groups, "weights": weights}
        return self.graph(self.read(first, None, {**named, "reference": reference}))

    def apart_from_rows(self, like: Data | None, named: Mapping[str, Any]) -> tuple[str, ...]:
        """A second sample has rows of its own, unless it is paired or a column of the table."""
        is_row_by_row = _is_paired(like, named.get("paired")) or isinstance(
            named.get("second"), str
        )
        return self.settings if is_row_by_row else (*self.settings, "second")

    def observe(
        self,
        data: Any,
        like: Data | None,
        second: Any = None,
        paired: Any = False,
        *,
        groups: Any = None,
        reference: Any = None,
        weights: Any = None,
    ) -> Data:
        if not isinstance(paired, bool | np.bool_):
            raise OptionError(f"paired must be True or False, not {show(paired)}.")
        paired, values = _is_paired(like, paired), measurements(_one_column(data, "first"))
        if groups is not None and (second is not None or paired):
            raise DataError("Give second= or groups=, not both. Pairs need second=.")
        if groups is None and reference is not None:
            raise DataError("reference= names one of the groups=. Give those too, or leave it out.")
        if paired:
            rows, axis = grouped_rows(_differences(values, second), None, weights)
        elif second is not None:
            if weights is not None:
                raise DataError("Two separate samples take no weights. Give them by groups=.")
            other = measurements(_one_column(second, "second"))
            rows = Rows(np.vstack([values, other]), np.repeat([0, 1], [len(values), len(other)]))
            axis = UNNAMED
            if like and not like[0].family.groups.hidden:
                rows, axis = in_two_arms(rows, axis, None, like, True)
        else:
            rows, axis = grouped_rows(values, groups, weights)
            if groups is not None and not (like and like[0].family.groups.hidden):
                rows, axis = in_two_arms(rows, axis, reference, like, False)
        family = DifferenceFamily(NO_GROUPS if axis.hidden else axis, ONE_COLUMN, paired)
        if like and replace(family, groups=like[0].family.groups) != like[0].family:
            raise DataError("The fit is not of pairs. Leave out paired=.")
        return (Observed.of(family, rows),)

    def example(self, truth: Mapping[str, Any], named: dict[str, Any]) -> Data:
        """Of two groups if the truth has ``mu``, and otherwise of one sample."""
        if "mu" not in truth:
            return self.read([0.0, 1.0], None, named)
        return self.read(
            [0.0, 0, 1, 1], None, {"groups": UNNAMED.labels * 2, "reference": "second"}
        )

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        return [Rows(numbers_of(new_table(values, like, named)))]


def _is_paired(like: Data | None, paired: Any) -> bool:
    """New data for a fit of pairs are pairs too."""
    family = like[0].family if like else None
    return bool(np.any(paired)) or (isinstance(family, DifferenceFamily) and family.paired)


def _differences(first: Array, second: Any) -> Array:
    if second is None:
        raise DataError("Pairs need second=. For their differences alone, leave out paired=.")
    other = measurements(_one_column(second, "second"))
    if len(other) != len(first):
        raise DataError(
            f"Pairs need equal lengths, but first has {len(first):,} values and second "
            f"{len(other):,}. Put NaN where one is missing."
        )
    gaps = first - other
    # Equal differences, as 1.3 - 1.2 and 2.3 - 2.2 are, must not pass for a tiny spread.
    rounding = 4 * np.spacing(np.nanmax(np.abs([first, other]), initial=0))
    seen = gaps[~np.isnan(gaps)]
    if len(seen) and np.ptp(seen) <= rounding:
        return np.where(np.isnan(gaps), np.nan, seen[0])
    return np.asarray(gaps)
