"""The result of fitting a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol, Self, Unpack, overload

import numpy as np
import pandas as pd
import xarray as xr

from bayesmodels.arrays import Array, Estimate
from bayesmodels.console import printable
from bayesmodels.core.family import ALL_GROUPS, Groups
from bayesmodels.core.observed import Data, merge
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import Predictors
from bayesmodels.data.containers import is_one_value, result_index
from bayesmodels.data.display import notebook_view
from bayesmodels.data.labels import NO_GROUPS, label_index
from bayesmodels.data.matching import column_names, with_companions
from bayesmodels.data.paper_table import PaperTable
from bayesmodels.data.rows import Rows
from bayesmodels.diagnostics.convergence import warn_of_failures
from bayesmodels.diagnostics.report import Check, Diagnosis
from bayesmodels.engine.methods import solve
from bayesmodels.engine.posteriors import Predictive
from bayesmodels.engine.solution import ESTIMATES, Solution
from bayesmodels.errors import OptionError, SamplingWarning, check_choice, counted, listing, warn
from bayesmodels.priors import Prior, PriorLike, as_prior
from bayesmodels.results import (
    actions,
    checks,
    contrasts,
    datatree,
    figures,
    leave_one_out,
    nulls,
    outcomes,
    prediction,
    selection,
    summary,
)
from bayesmodels.results.approximations import Approximations, approximations
from bayesmodels.results.derived.definitions import (
    Definition,
    Scope,
    new_definitions,
    without_records,
)
from bayesmodels.results.derived.quantity import Derived
from bayesmodels.results.quantities import Element, Quantity, model_parameters
from bayesmodels.results.table import Interval, as_table, summarise
from bayesmodels.storage.saveable import Saveable
from bayesmodels.types import (
    ColumnLike,
    DataKeywords,
    EstimateName,
    IntervalKind,
    KnownNumbers,
    LabelLike,
    LossExpressions,
    NumbersLike,
    ParameterValues,
    TableLike,
)

if TYPE_CHECKING:
    from arviz import ELPDData
    from matplotlib.figure import Figure

MAX_DISPLAYED_ELEMENTS = 5_000
GROUPS_AT_ONCE = 16
ROUTES = ("exact", "quadrature", "gibbs", "pymc")


class Specification(Protocol):
    """What a fit needs of its model. The model's parts are independent given the data."""

    @property
    def prior(self) -> Any: ...

    @property
    def holds_its_data(self) -> bool: ...

    @property
    def observation(self) -> str: ...

    @property
    def description(self) -> str:
        """In words, to follow "We fitted"."""

    def with_prior(self, prior: PriorLike | None) -> Self: ...

    def amended(self, changes: Prior, problems: Sequence[Problem]) -> Prior:
        """``changes`` as a whole prior, given the parts of a fit."""

    def problems(self, data: Data) -> Sequence[Problem]:
        """Each part, with its data and its prior."""

    def named_priors(self, problems: Sequence[Problem]) -> Mapping[str, Prior | str]: ...

    def adapt_to_prior(self, data: Data) -> Data:
        """Data that were read under another prior, as this one would have read them."""

    def read(self, data: Any, like: Data | None, named: dict[str, Any]) -> Data:
        """A user's data in parts, with the columns of ``like`` if that is given."""

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        """Rows to predict, for each part."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Saveable):
    """A model's MLE, MAP and posterior, given some data.

    A model's ``fit`` makes it, and it never changes: ``update`` and ``refit`` return new ones.

    Attributes
    ----------
    model : model
        The model that was fitted, with its prior.

    Examples
    --------
    >>> from bayesmodels import Coin
    >>> fit = Coin("Beta(2, 2)").fit(heads=6, trials=10)
    >>> fit
    <Fit of Coin(prior=Beta(2, 2)) on 10 observations; method exact>
    >>> float(fit.mle["theta"]), round(float(fit.map["theta"]), 3)
    (0.6, 0.583)
    """

    model: Specification
    data: Data
    solutions: tuple[Solution, ...]
    definitions: tuple[Definition, ...] = ()

    @classmethod
    def solve(
        cls,
        model: Specification,
        data: Data,
        options: Options,
        progressbar: bool | None = None,
        warns: bool = True,
        definitions: Sequence[Definition] = (),
    ) -> Self:
        """Fit data that are already read. With ``warns``, failed sampling gives a warning."""
        data = model.adapt_to_prior(data)
        solutions = (solve(each, options, progressbar, warns) for each in model.problems(data))
        fit = cls(model, data, tuple(solutions), without_records(definitions))
        if warns:
            fit.warn_of_failed_sampling()
        return fit

    def sampling_problems(self) -> list[Check]:
        """The failed checks of R-hat, ESS, divergences, BFMI and tree depth."""
        return [check for check in checks.sampling(self.solutions) if check.is_problem]

    def warn_of_failed_sampling(self) -> None:
        """Of the draws that have been made. This makes none."""
        sampled = [each for each in self.solutions if each.posterior.is_sampled]
        warn_of_failures(checks.sampling(sampled))

    @property
    def problems(self) -> list[Problem]:
        return [each.problem for each in self.solutions]

    @property
    def parametric(self) -> list[Solution]:
        """The parts that have parameters, as a kernel density has not."""
        return [each for each in self.solutions if each.problem.parameters]

    @cached_property
    def scope(self) -> Scope:
        """What reads an expression in this fit's parameters and derived quantities."""
        return Scope(self.solutions, self.definitions)

    @property
    def derived(self) -> list[Derived]:
        """The model's own effects, and then the user's."""
        has_any = self.definitions or any(each.definitions for each in self.problems)
        return self.scope.derived if has_any else []

    @property
    def quantities(self) -> list[Quantity]:
        """All that the table has rows for."""
        return [*model_parameters(self.solutions), *self.derived]

    @property
    def main_elements(self) -> dict[str, Element[Any]]:
        """What the model is about, most important first, by the title that a report gives it."""
        found = figures.main_elements(self.quantities)
        return {e.label: e for e in sorted(found, key=lambda e: e.label.startswith("Intercept"))}

    def __getstate__(self) -> dict[str, Any]:
        """Without the scope, which may hold compiled code and is made again on first use."""
        return {name: value for name, value in vars(self).items() if name != "scope"}

    @property
    def options(self) -> Options:
        return self.solutions[0].options

    @property
    def method(self) -> str:
        """How the posterior was found: ``"exact"``, ``"quadrature"``, ``"gibbs"`` or ``"pymc"``.

        Where a classifier's parts differ, it is the last of these that any part has.
        """
        return max((each.posterior.method for each in self.solutions), key=ROUTES.index)

    @property
    def is_exact(self) -> bool:
        """Whether the posterior is in closed form or by quadrature, and not sampled."""
        return all(each.posterior.is_exact for each in self.solutions)

    @property
    def random_seed(self) -> int:
        """The seed that repeats this fit, even if none was given."""
        return int(self.options.random_seed)

    @property
    def priors(self) -> dict[str, Prior | str]:
        """The priors in full, defaults written out, by the parameters that they describe.

        One in a user's model that is no plain distribution is text, such as ``"Normal(0, tau)"``.
        """
        return dict(self.model.named_priors(self.problems))

    @property
    def n_observations(self) -> float:
        """The number of observations, in which a row counts as its weight.

        A hierarchical model's observations are its groups.
        """
        return max(each.n_observations for each in self.problems)

    @property
    def n_missing(self) -> int:
        """The number of missing cells."""
        return int(sum(each.missing.sum() for each in self.data))

    def compare(self, ci_prob: float = 0.95, ci_kind: IntervalKind = "eti") -> pd.DataFrame:
        """Put the MLE, the MAP and the posterior side by side.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The credible interval's probability.
        ci_kind : {"eti", "hdi"}, default "eti"
            The interval with equal tails, or the shortest one.

        Returns
        -------
        DataFrame
            A row for each element of each parameter, never rounded. The columns are ``mle`` and its
            standard error ``mle_se``; ``map``; the posterior's ``mean``, ``sd``, ``median`` and
            interval, such as ``eti95_lb`` and ``eti95_ub``; ``map_gap``, the MAP less the mean in
            posterior sds; ``mcse_mean``, the mean's Monte Carlo standard error, which is 0 unless
            it is sampled; ``ess_bulk`` and ``r_hat``; and ``note``. What does not exist is NaN, and
            ``note`` says why.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> table = Coin("Beta(2, 2)").fit(heads=6, trials=10).compare()
        >>> table[["mle", "map", "mean", "eti95_lb", "eti95_ub"]].round(3)
                   mle    map   mean  eti95_lb  eti95_ub
        parameter
        theta      0.6  0.583  0.571     0.316     0.808
        """
        return as_table(summarise(self.quantities, Interval(ci_prob, ci_kind)), "parameter")

    def summary(
        self,
        ci_prob: float = 0.95,
        ci_kind: IntervalKind = "eti",
        *,
        var_names: str | Sequence[str] | None = None,
        above: Mapping[str, float] | None = None,
        below: Mapping[str, float] | None = None,
        null: ParameterValues | None = None,
    ) -> PaperTable:
        """Write the table for a paper, with a row for each parameter.

        The digits follow the posterior's spread, and stop above the Monte Carlo error.

        Parameters
        ----------
        ci_prob, ci_kind : optional
            As in ``compare``.
        var_names : str or list of str, optional
            The parameters or single elements to show. By default all.
        above, below : dict, optional
            ``{element: value}``. They add the probability that the element lies above the one
            value and below the other.
        null : dict, optional
            As in ``bayes_factor``. It adds the Bayes factor against that null.

        Returns
        -------
        PaperTable
            A DataFrame of text, whose ``to_latex`` and ``to_markdown`` are ready to paste.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> Coin("Beta(2, 2)").fit(heads=6, trials=10).summary()
        Parameter    Median [95% interval]    MLE (standard error)    MAP
        -----------  -----------------------  ----------------------  -----
        theta        0.57 [0.32, 0.81]        0.60 (0.15)             0.58
        """
        claims = selection.read_claims(self.quantities, above, below)
        tested = None if null is None else nulls.read_null(self.solutions, self.derived, null)
        return summary.of_fit(
            self.solutions, self.quantities, var_names, Interval(ci_prob, ci_kind), claims, tested
        )

    def derive(self, /, **expressions: str) -> Self:
        """Add quantities that are functions of the parameters. Nothing is fitted again.

        Each goes wherever a parameter does: into ``compare``, ``probability``, ``plot``, ``idata``,
        later expressions, and the studies. Its MLE has the delta method's standard error, and its
        MAP is its value at the parameters' MAP.

        Parameters
        ----------
        **expressions : str
            By name, text that holds elements under their labels in ``compare``, numbers,
            ``+ - * / **``, comparisons (as 0 or 1), and ``exp``, ``log``, ``sqrt``, ``abs``,
            ``logit``, ``invlogit``, ``min`` and ``max``. It is parsed, never evaluated.

        Returns
        -------
        Fit
            A new fit of the same class.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> fit = Coin().fit(heads=[120, 141, 133], trials=1000, groups=["A", "B", "C"])
        >>> fit = fit.derive(best="theta[B] > max(theta[A], theta[C])")
        >>> round(float(fit.compare().loc["best", "mean"]), 2)
        0.67
        """
        added = new_definitions(expressions, self.quantities, self.problems)
        fit = replace(self, definitions=(*self.definitions, *added))
        _ = fit.derived  # a mistake in an expression is an error now, not at first use
        return fit

    def _estimate(self, estimate: str) -> xr.Dataset:
        arrays: dict[str, xr.DataArray] = {}
        for solution in self.solutions:
            values = solution.point(estimate).values
            arrays |= datatree.parameter_arrays(solution.problem.estimated, values)
        arrays |= {each.key: xr.DataArray(each.point(estimate).values) for each in self.derived}
        return xr.Dataset(arrays).copy(deep=True)

    @property
    def mle(self) -> xr.Dataset:
        """The maximum likelihood estimate."""
        return self._estimate("mle")

    @property
    def map(self) -> xr.Dataset:
        """The joint mode, taken in the parameters that the prior is written in."""
        return self._estimate("map")

    @cached_property
    def idata(self) -> xr.DataTree:
        """ArviZ's DataTree, built on first use."""
        return self.to_idata()

    def to_idata(self, max_values: float = datatree.MAX_ROW_VALUES) -> xr.DataTree:
        """Build a new DataTree for ArviZ.

        Parameters
        ----------
        max_values : float, default 50_000_000
            The limit on observed values times draws. Past it, the groups that have an entry for
            each of those are left out, with a warning.

        Returns
        -------
        xarray.DataTree
            The groups ``posterior``, ``sample_stats``, ``observed_data``, ``log_prior``,
            ``log_likelihood`` and ``posterior_predictive``; under a proper prior, also ``prior``
            and ``prior_predictive``.
        """
        tree, lack = self.arviz_groups(max_values)
        if lack:
            warn(f"idata has no log_likelihood and no predictive groups: {lack}.")
        return tree.copy(deep=True) if tree.nbytes < 1e8 else tree

    def arviz_groups(self, max_values: float) -> tuple[xr.DataTree, str | None]:
        """The DataTree, and why it lacks the groups with an entry for each row, if it does."""
        tree, lack = datatree.build(self.parametric, self.derived, max_values)
        if len(self.parametric) < len(self.solutions):  # it would cover only some of the columns
            tree = tree.drop_nodes("log_likelihood", errors="ignore")
        return tree, lack

    def diagnose(self) -> Diagnosis:
        """Check the draws, the prior against the data, the MAP, and the model's predictions.

        Returns
        -------
        Diagnosis
            It prints as advice under three questions, which ``answers`` holds. Its ``ok`` says that
            the numbers can be trusted and the model fits, as far as any check can tell.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> Coin("Beta(2, 2)").fit(heads=58, trials=100, random_seed=1).diagnose().ok
        True
        >>> Coin("Beta(2, 200)").fit(heads=58, trials=100, random_seed=1).diagnose().ok
        False
        """
        return checks.diagnose(self.parametric)

    def loo(self) -> "ELPDData":
        """Estimate how well each observation is predicted from the others.

        This is ``az.loo``. But where Pareto k is high, a built-in model that needs no sampler is
        refitted without that observation, whose k is then 0. Any k that stays high gives a warning.

        Returns
        -------
        arviz.ELPDData
            With pointwise values, as ``az.compare`` takes it.
        """
        return leave_one_out.loo(self.parametric, self.idata)

    def plot(self, var_names: str | Sequence[str] | None = None, ci_prob: float = 0.95) -> "Figure":
        """Draw the prior, the likelihood and the posterior, with the estimates marked.

        Parameters
        ----------
        var_names : str or list of str, optional
            The parameters or single elements to show, such as ``"mu"`` or ``"mu[mass]"``.
        ci_prob : float, default 0.95
            The credible interval's probability.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each element; more than twelve make a forest plot.
        """
        return figures.plot(self.quantities, var_names, Interval(ci_prob))

    def probability(
        self, parameter: str, *, above: float | None = None, below: float | None = None
    ) -> Estimate | pd.Series:
        """Compute the posterior probability that a parameter lies in a range.

        Parameters
        ----------
        parameter : str
            A parameter or one element, such as ``"theta"`` or ``"mu[mass]"``.
        above, below : float, optional
            The range's lower and upper end. Give one or both.

        Returns
        -------
        float or Series
            A float for one element, and a Series by element for several. Either has the attribute
            ``standard_error``, of the same kind: the Monte Carlo error, which is 0 unless the
            probability comes from draws. If no draw lies in the range, or none outside it, the
            probability is put half a draw from 0 or 1.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> round(Coin().fit(heads=6, trials=10).probability("theta", above=0.5), 4)
        0.7256
        """
        return selection.probability(self.quantities, parameter, above, below)

    def contrast(
        self,
        parameter: str,
        first: LabelLike | None = None,
        second: LabelLike | None = None,
        *,
        kind: Literal["difference", "ratio", "odds_ratio"] = "difference",
        rope: tuple[float, float] | None = None,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """Compare a parameter between groups.

        Each row is a derived quantity, as in ``derive``. It is exact for independent groups whose
        posteriors are. Where it comes from draws, its note says so.

        Parameters
        ----------
        parameter : str
            A parameter with several elements, such as ``"theta"``.
        first, second : label, optional
            The two groups. With ``first`` alone, it is set against every other; with neither,
            every pair is compared.
        kind : {"difference", "ratio", "odds_ratio"}, default "difference"
            How ``first`` is set against ``second``.
        rope : (float, float), optional
            A region of practical equivalence, on the contrast's own scale.
        ci_prob : float, default 0.95
            The probability of the equal-tailed credible interval.

        Returns
        -------
        DataFrame
            A row for each contrast: that of the ``mle`` and of the ``map``; the posterior's
            ``median`` and interval, and for a difference its ``mean`` and ``sd``; ``p_greater``,
            the probability that the first is larger; with a ``rope``, its probability ``p_rope``;
            their Monte Carlo standard errors ``p_greater_se`` and ``p_rope_se``; and ``note``.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> trial = Coin().fit(heads=[28, 17], trials=[50, 48], groups=["treated", "control"])
        >>> trial.contrast("theta", "treated", "control")["p_greater"].round(3).to_dict()
        {'theta[treated] - theta[control]': 0.979}
        """
        found = selection.elements(self.quantities, [parameter])
        return contrasts.contrast(self.scope, found, first, second, kind, rope, Interval(ci_prob))

    def approximations(
        self, ci_prob: float = 0.95, var_names: str | Sequence[str] | None = None
    ) -> Approximations:
        """Judge the intervals that a point estimate gives, by the posterior mass that they hold.

        Parameters
        ----------
        ci_prob : float, default 0.95
            The probability that each interval claims.
        var_names : str or list of str, optional
            The parameters or single elements to judge, 500 elements at most. By default all.

        Returns
        -------
        Approximations
            A DataFrame by ``parameter`` and by ``interval``: ``"wald"``, from the MLE and its
            standard error; ``"profile"``, from the likelihood ratio; ``"laplace"``, from the MAP
            and the curvature there; and ``"posterior"``, with equal tails. It has ``lb``, ``ub``,
            ``posterior_mass`` with its Monte Carlo error ``posterior_mass_se``, and ``note``. Its
            ``verdict`` is one sentence, and its ``plot()`` a figure.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> table = Coin().fit(heads=1, trials=10).approximations()
        >>> table.loc["theta", "posterior_mass"].round(3).to_dict()
        {'wald': 0.867, 'profile': 0.953, 'laplace': 0.867, 'posterior': 0.95}
        """
        found = selection.elements(self.quantities, var_names)
        return approximations(self.scope, found, Interval(ci_prob))

    def predict(
        self,
        new: TableLike | None = None,
        estimate: EstimateName = "posterior",
        *,
        outcome: str | None = None,
        ci_prob: float = 0.95,
        groups: ColumnLike | LabelLike | None = None,
        exposure: NumbersLike | None = None,
        trials: NumbersLike | None = None,
        se: NumbersLike | None = None,
    ) -> pd.DataFrame:
        """Summarise the distribution of new observations.

        Parameters
        ----------
        new : dict or DataFrame, optional
            For ``from_pymc``, ``{name of a pm.Data: values}``; for ``from_bambi``, a table of the
            predictors. A group that the fit has not seen gets an effect from the population.
        estimate : {"posterior", "map", "mle"}, default "posterior"
            The posterior predictive, or the distribution at a point estimate.
        outcome : str, optional
            With ``new``, the observed variable to predict, if the model has several.
        ci_prob : float, default 0.95
            The probability of the equal-tailed prediction interval. For counts it is at least that.
        groups : label or list of labels, optional
            By default each group, or for a hierarchical model a new one. A list pairs up with a
            list of known numbers.
        exposure : float or list, optional
            For ``Poisson``, the new counts' exposure. It is needed if the fitted data had one.
        trials : int or list, optional
            For outcomes and labels, the trials in which they are counted. By default 1, but
            ``HierarchicalCoin`` needs it.
        se : float or list, optional
            For ``HierarchicalGaussian``, which needs it: a new estimate's standard error. With 0,
            the prediction is of the true effect.

        Returns
        -------
        DataFrame
            A row for each group and each column or category; for a user's model, for each new row
            or else each observed value. It has ``mean``, ``sd``, ``median``, the interval,
            ``mcse_mean`` and ``note``. But at ``new`` rows, a Bernoulli, categorical or ordinal
            outcome has a column of probabilities for each class, as ``bayesmodels.decide`` takes.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> fit = Coin().fit(heads=6, trials=10)
        >>> fit.predict(trials=100)[["eti95_lb", "eti95_ub"]].to_numpy().tolist()
        [[29.0, 85.0]]
        >>> fit.predict(trials=100, estimate="mle")[["eti95_lb", "eti95_ub"]].to_numpy().tolist()
        [[50.0, 69.0]]
        """
        known = {"exposure": exposure, "trials": trials, "se": se}
        if new is not None or outcome is not None:
            _refuse_beside_new_rows(known | {"groups": groups})
            found = outcomes.outcome_of(self.solutions[0], {} if new is None else new, outcome)
            return outcomes.predict(self.solutions[0], found, estimate, Interval(ci_prob))
        return prediction.predict(self.parametric, estimate, Interval(ci_prob), groups, known)

    def decide(self, losses: LossExpressions) -> pd.DataFrame:
        """Choose the action of least expected loss, as the MLE, the MAP and the posterior see it.

        Parameters
        ----------
        losses : dict
            ``{action: loss}``. A loss is a number, or an expression as in ``derive``.

        Returns
        -------
        DataFrame
            By ``"mle"``, ``"map"`` and ``"posterior"``: the ``action``; ``risk[<action>]``, each
            action's loss as that estimate sees it; and ``regret``, the posterior expected loss
            that following it adds. ``value_of_information``, the same in each row, is what knowing
            the parameters exactly would save. ``mcse`` is the row's largest Monte Carlo error.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> table = Coin().fit(heads=0, trials=10).decide({"ship": "1000 * theta", "retest": "50"})
        >>> table[["action", "regret", "value_of_information"]].round(3)
                   action  regret  value_of_information
        estimate
        mle          ship  33.333                11.697
        map          ship  33.333                11.697
        posterior  retest   0.000                11.697
        """
        return actions.decide(self.scope, losses)

    def predictive(
        self, rows: list[Rows], estimate: str, groups: Groups = ALL_GROUPS
    ) -> Predictive:
        """The parts' log densities added up, for rows that are already validated."""
        check_choice("estimate", estimate, ESTIMATES)
        total = np.zeros((1, 1))
        low_ess = np.zeros((1, 1), bool)
        for solution, own in zip(self.solutions, rows, strict=False):
            part = solution.log_predictive(own, estimate, groups)
            total = total + part.values + solution.family.row_constant(own)[:, None]
            low_ess = low_ess | part.low_ess
        return Predictive(total, low_ess)

    @overload
    def log_predictive(
        self,
        x: float | str,
        estimate: EstimateName = ...,
        *,
        groups: ColumnLike | LabelLike | None = ...,
        outcome: str | None = ...,
        **named: Unpack[KnownNumbers],
    ) -> float | pd.DataFrame: ...

    @overload
    def log_predictive(
        self,
        x: TableLike,
        estimate: EstimateName = ...,
        *,
        groups: ColumnLike | LabelLike | None = ...,
        outcome: str | None = ...,
        **named: Unpack[KnownNumbers],
    ) -> Array | pd.DataFrame: ...

    def log_predictive(
        self,
        x: TableLike | str,
        estimate: EstimateName = "posterior",
        *,
        groups: ColumnLike | LabelLike | None = None,
        outcome: str | None = None,
        **named: Unpack[KnownNumbers],
    ) -> float | Array | pd.DataFrame:
        """Compute the log density of new rows, each on its own.

        Parameters
        ----------
        x : scalar, array_like of shape (rows,) or (rows, columns), or DataFrame
            New values like the fitted data. Missing cells are marginalised. For a fit of several
            columns, a Series or a flat list is one row. For a user's model, it is as ``new`` in
            ``predict``, with the outcome's values too.
        estimate : {"posterior", "map", "mle"}, default "posterior"
            The posterior predictive, or the density at a point estimate.
        groups : label, array_like of shape (rows,) or str, optional
            One group for all rows, each row's group, or the name of a column of ``x``.
        outcome : str, optional
            For a user's model that observes several variables, the one to score.
        exposure : float, array_like of shape (rows,) or str, optional
            For ``Poisson``, the new rows' exposure. It is needed if the fitted data had one.
        trials : int, array_like of shape (rows,) or str, optional
            For ``HierarchicalCoin``, which needs it: the trials in which ``x`` counts the heads.
        se : float, array_like of shape (rows,) or str, optional
            For ``HierarchicalGaussian``, which needs it: the standard errors of ``x``.

        Returns
        -------
        float, ndarray of shape (rows,) or DataFrame of shape (rows, groups)
            A float for one value, and otherwise an array. If the fit has groups and none is given,
            a DataFrame with a column for each group.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> fit = Coin().fit(heads=6, trials=10)
        >>> np.exp(fit.log_predictive([1, 0])).round(3).tolist()
        [0.583, 0.417]
        """
        if isinstance((first := self.solutions[0]).problem, Predictors) or outcome is not None:
            _refuse_beside_new_rows({**named, "groups": groups})
            found = outcomes.outcome_of(first, x, outcome, is_observed=True)
            values, low_ess = outcomes.log_predictive(first, found, estimate)
            warn_of_few_draws(low_ess)
            return values
        axis = self.data[0].family.groups if self.data else NO_GROUPS
        one_label = (isinstance(groups, str | tuple) and axis.has(groups)) or (
            isinstance(groups, str) and groups not in column_names(x)
        )
        x, by_row = with_companions(x, {**named, "groups": [groups] if one_label else groups})
        groups = by_row.pop("groups")
        rows = self.model.new_rows(x, self.data, by_row)
        if groups is None and not axis.hidden:
            values, low_ess = self.predictive(rows, estimate)
            warn_of_few_draws(low_ess)
            return pd.DataFrame(
                values, result_index(x, len(values)), label_index(axis.labels, axis.name)
            )
        positions = selection.group_positions(axis, groups, len(rows[0]))
        values, low_ess = self._predictive_in_own_group(rows, positions, estimate)
        warn_of_few_draws(low_ess)
        return float(values[0]) if is_one_value(x) else values

    def _predictive_in_own_group(
        self, rows: list[Rows], positions: Array, estimate: str
    ) -> Predictive:
        """Each row's log density in the group at its entry of ``positions``.

        It takes a few groups at a time, so that the cost is not that of every row in every group.
        """
        if self.data[0].family.groups.hidden:
            values, low_ess = self.predictive(rows, estimate)
            return Predictive(values[:, 0], np.broadcast_to(low_ess, values.shape)[:, 0])
        values = np.empty(len(positions))
        low_ess = np.zeros(len(positions), bool)
        for _, members in Rows(positions, positions // GROUPS_AT_ONCE).by_group():
            groups, column = np.unique(positions[members], return_inverse=True)
            part = self.predictive([each[members] for each in rows], estimate, groups)
            own = np.arange(len(column)), column
            values[members] = part.values[own]
            low_ess[members] = np.broadcast_to(part.low_ess, part.values.shape)[own]
        return Predictive(values, low_ess)

    @property
    def log_evidence(self) -> float:
        """The log marginal likelihood of the observations in their order.

        Unless ``is_exact``, it is a Monte Carlo estimate, with the error ``log_evidence_se``.
        Under an improper prior there is none, and asking is an error.
        """
        return sum(solution.evidence.log_value for solution in self.solutions)

    @property
    def log_evidence_se(self) -> float:
        """The Monte Carlo standard error of ``log_evidence``, which is 0 if that is exact."""
        return float(np.linalg.norm([solution.evidence.error for solution in self.solutions]))

    @property
    def max_log_likelihood(self) -> float:
        """The log likelihood at the MLE; infinite if it is unbounded."""
        return sum(solution.point("mle").log_likelihood for solution in self.solutions)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters, which latent effects are not."""
        return sum(each.marginal.dimension for each in self.problems)

    @property
    def bic(self) -> float:
        """-2 max log likelihood + parameters x log(observations), or NaN. Lower is better."""
        best = self.max_log_likelihood
        return (
            -2 * best + self.n_parameters * float(np.log(self.n_observations))
            if np.isfinite(best)
            else np.nan
        )

    def update(
        self,
        data: TableLike | None = None,
        *,
        progressbar: bool | None = None,
        **named: Unpack[DataKeywords],
    ) -> Self:
        """Fit the old and the new data together, with the same prior, options and seed.

        Parameters
        ----------
        data : array_like or DataFrame, optional
            The new data, as the model's ``fit`` takes them. Columns are matched by name.
        progressbar : bool, optional
            By default, shown for long work in a terminal or notebook.
        heads, trials, counts, exposure, se, second, paired, groups, reference, weights : optional
            Those that the model's ``fit`` takes, for the new rows. A column that held the weights
            still does, and a hierarchical model needs the groups' labels.

        Returns
        -------
        Fit
            A new fit of the same class.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> fit = Coin().fit(heads=6, trials=10).update(heads=9, trials=10)
        >>> float(fit.mle["theta"])
        0.75
        """
        column = self.options.weights_column
        if column and column in column_names(data):
            named.setdefault("weights", column)
        merged = merge(self.data, self.model.read(data, self.data, dict(named)))
        return self.solve(self.model, merged, self.options, progressbar, True, self.definitions)

    def refit(self, prior: PriorLike | None, *, progressbar: bool | None = None) -> Self:
        """Fit the same data under another prior, with the same options and seed.

        Parameters
        ----------
        prior : Prior, str, dict or None
            The new prior. What it leaves out keeps this fit's, and None restores the model's
            default.
        progressbar : bool, optional
            By default, shown for long work in a terminal or notebook.

        Returns
        -------
        Fit
            A new fit of the same class.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> Coin().fit(heads=6, trials=10).refit("Beta(50, 50)").priors
        {'theta': Beta(50, 50)}
        """
        model = self.model.with_prior(self.amended_prior(prior))
        return self.solve(model, self.data, self.options, progressbar, True, self.definitions)

    def amended_prior(self, changes: PriorLike | None) -> Prior | None:
        """The prior that ``refit`` would use. None stands for the model's default."""
        if changes is None:
            return None
        return self.model.amended(as_prior(changes), self.problems)

    def _headline(self) -> str:
        missing = f", {self.n_missing:,} missing" if self.n_missing else ""
        size = counted(self.n_observations, self.model.observation) + missing
        return printable(f"{self.model!r:.200} on {size}; method {self.method}")

    def __repr__(self) -> str:
        return f"<Fit of {self._headline()}>"

    def _repr_html_(self) -> str:
        small = sum(each.size for each in self.problems) <= MAX_DISPLAYED_ELEMENTS
        return notebook_view(self._headline(), self.compare() if small else None)


def _refuse_beside_new_rows(named: Mapping[str, Any]) -> None:
    if given := [name for name, value in named.items() if value is not None]:
        raise OptionError(f"New rows of predictors take no {listing(given)}. Put all in the rows.")


def warn_of_few_draws(low_ess: Any) -> None:
    """Warn of the rows whose predictive density rests on few effective draws."""
    if np.any(low_ess):
        rows = np.unique(np.nonzero(low_ess)[0])
        warn(
            f"The predictive density of {counted(len(rows), 'row')}, the first at position "
            f"{rows[0]}, rests "
            "on few effective draws and is probably too low. Use more draws, or a conjugate prior.",
            SamplingWarning,
        )
