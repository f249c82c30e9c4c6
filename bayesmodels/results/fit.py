"""The result of fitting a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayesmodels.arrays import Array
from bayesmodels.console import printable
from bayesmodels.core.family import ALL_GROUPS, Groups
from bayesmodels.core.observed import Data, merge
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.data.containers import is_one_value, result_index
from bayesmodels.data.display import notebook_view
from bayesmodels.data.labels import NO_GROUPS, label_index
from bayesmodels.data.matching import column_names, with_companions
from bayesmodels.data.rows import Rows
from bayesmodels.diagnostics.convergence import warn_of_failures
from bayesmodels.diagnostics.report import Check, Diagnosis
from bayesmodels.engine.methods import solve
from bayesmodels.engine.posteriors import Predictive
from bayesmodels.engine.solution import ESTIMATES, Solution
from bayesmodels.errors import SamplingWarning, check_choice, warn
from bayesmodels.priors import Prior, PriorLike, as_prior
from bayesmodels.results import checks, contrasts, datatree, figures, selection
from bayesmodels.results.table import Interval, as_table, summarise
from bayesmodels.storage.saveable import Saveable

MAX_DISPLAYED_ELEMENTS = 5_000
GROUPS_AT_ONCE = 16


class Specification(Protocol):
    """What a fit needs of its model. The model's parts are independent given the data."""

    @property
    def prior(self) -> Any: ...

    def with_prior(self, prior: PriorLike) -> Self: ...

    def amended(self, changes: Prior, problems: Sequence[Problem]) -> Prior:
        """``changes`` as a whole prior, given the parts of a fit."""

    def problems(self, data: Data) -> Sequence[Problem]:
        """Each part, with its data and its prior."""

    def named_priors(self, problems: Sequence[Problem]) -> dict[str, Prior]: ...

    def adapt_to_prior(self, data: Data) -> Data:
        """Data that were read under another prior, as this one would have read them."""

    def read(self, data: Any, like: Data | None, named: dict[str, Any]) -> Data:
        """A user's data in parts, with the columns of ``like`` if that is given."""

    def new_rows(self, values: Any, like: Data, named: dict[str, Any]) -> list[Rows]:
        """Rows to predict, for each part."""


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Saveable):
    """A model's MLE, MAP and posterior, given some data. Made by a model's ``fit``."""

    model: Specification
    data: Data
    solutions: tuple[Solution, ...]

    @classmethod
    def solve(
        cls,
        model: Specification,
        data: Data,
        options: Options,
        progressbar: bool | None = None,
        warns: bool = True,
    ) -> Self:
        data = model.adapt_to_prior(data)
        solutions = (solve(each, options, progressbar, warns) for each in model.problems(data))
        fit = cls(model, data, tuple(solutions))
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

    @property
    def options(self) -> Options:
        return self.solutions[0].options

    @property
    def method(self) -> str:
        """``"exact"``, ``"gibbs"`` or ``"pymc"``."""
        sampled = (each.posterior.method for each in self.solutions if not each.posterior.is_exact)
        return max(sampled, default="exact")

    @property
    def random_seed(self) -> int:
        """The seed that repeats this fit, even if none was given."""
        return int(self.options.random_seed)

    @property
    def priors(self) -> dict[str, Prior]:
        """The priors in full, defaults written out, by the parameters that they describe."""
        return self.model.named_priors(self.problems)

    @property
    def n_observations(self) -> float:
        return max(each.n_observations for each in self.problems)

    @property
    def n_missing(self) -> int:
        """The number of missing cells."""
        return int(sum(each.missing.sum() for each in self.data))

    def compare(self, ci_prob: float = 0.95, ci_kind: str = "eti") -> pd.DataFrame:
        """The MLE, the MAP and the posterior side by side, one row for each element.

        Parameters
        ----------
        ci_prob : the credible interval's probability
        ci_kind : ``"eti"`` for equal tails, or ``"hdi"`` for the shortest interval

        Returns
        -------
        DataFrame, never rounded. ``map_gap`` is the MAP less the mean, in posterior sds. What does
        not exist is NaN, and ``note`` says why.
        """
        return as_table(summarise(self.solutions, Interval(ci_prob, ci_kind)), "parameter")

    def _estimate(self, estimate: str) -> xr.Dataset:
        arrays: dict[str, xr.DataArray] = {}
        for solution in self.solutions:
            values = solution.point(estimate).values
            arrays |= datatree.parameter_arrays(solution.problem.estimated, values)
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
        """A new DataTree, whose groups with an entry for each row may hold ``max_values`` each."""
        tree, lack = self.arviz_groups(max_values)
        if lack:
            warn(f"idata has no log_likelihood and no predictive groups: {lack}.")
        return tree.copy(deep=True) if tree.nbytes < 1e8 else tree

    def arviz_groups(self, max_values: float) -> tuple[xr.DataTree, str | None]:
        """The DataTree, and why it lacks the groups with an entry for each row, if it does."""
        tree, lack = datatree.build(self.parametric, max_values)
        if len(self.parametric) < len(self.solutions):  # it would cover only some of the columns
            tree = tree.drop_nodes("log_likelihood", errors="ignore")
        return tree, lack

    def diagnose(self) -> Diagnosis:
        """ArviZ's checks and ours. It prints as advice, and ``.ok`` says whether all passed."""
        return checks.diagnose(self.parametric)

    def plot(self, var_names: str | list[str] | None = None, ci_prob: float = 0.95) -> Any:
        """Prior, likelihood and posterior with the estimates marked, as a matplotlib ``Figure``.

        ``var_names`` takes parameters or single elements. More than twelve make a forest plot.
        """
        return figures.plot(self.solutions, var_names, Interval(ci_prob))

    def probability(
        self, parameter: str, *, above: float | None = None, below: float | None = None
    ) -> Any:
        """The posterior probability that a parameter lies above a value, below one, or between.

        A float for one element, such as ``"theta"`` or ``"mu[mass]"``; a Series for several.
        """
        return selection.probability(self.solutions, parameter, above, below)

    def contrast(
        self,
        parameter: str,
        first: Any = None,
        second: Any = None,
        *,
        kind: str = "difference",
        rope: tuple[float, float] | None = None,
        ci_prob: float = 0.95,
    ) -> pd.DataFrame:
        """A parameter in the group ``first`` against the group ``second``; by default every pair.

        Parameters
        ----------
        kind : ``"difference"``, ``"ratio"`` or ``"odds_ratio"``
        rope : a region of practical equivalence, on the contrast's own scale

        Returns
        -------
        DataFrame with the contrast of the MLEs and of the MAPs, its posterior, ``p_greater`` (that
        the first is larger) and ``p_rope``. It is exact for independent groups with conjugate
        priors.
        """
        return contrasts.contrast(
            self.solutions, parameter, first, second, kind, rope, Interval(ci_prob)
        )

    def predictive(
        self, rows: list[Rows], estimate: str, groups: Groups = ALL_GROUPS
    ) -> Predictive:
        """The parts' log densities added up, for rows that are already validated."""
        check_choice("estimate", estimate, ESTIMATES)
        total, low_ess = np.zeros((1, 1)), np.zeros((1, 1), bool)
        for solution, own in zip(self.solutions, rows, strict=False):
            part = solution.log_predictive(own, estimate, groups)
            total = total + part.values + solution.family.row_constant(own)[:, None]
            low_ess = low_ess | part.low_ess
        return Predictive(total, low_ess)

    def log_predictive(
        self, x: Any, estimate: str = "posterior", *, groups: Any = None, **named: Any
    ) -> Any:
        """The log density of new rows, each on its own. Missing cells are marginalised.

        Parameters
        ----------
        x : one value, a vector or a table, like the data
        estimate : ``"posterior"`` for the posterior predictive, or the plug-in ``"map"`` or
            ``"mle"``
        groups : each row's group, one for all, or the name of a column

        Returns
        -------
        An array with one value a row, or a float for one value. If the fit has groups and none
        is given, a DataFrame with a column for each group.
        """
        axis = self.data[0].family.groups if self.data else NO_GROUPS
        one_label = (isinstance(groups, str | tuple) and axis.has(groups)) or (
            isinstance(groups, str) and groups not in column_names(x)
        )
        x, named = with_companions(x, named | {"groups": [groups] if one_label else groups})
        groups = named.pop("groups")
        rows = self.model.new_rows(x, self.data, named)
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
        """A few groups at a time, so that the cost is not that of every row in every group."""
        if self.data[0].family.groups.hidden:
            values, low_ess = self.predictive(rows, estimate)
            return Predictive(values[:, 0], np.broadcast_to(low_ess, values.shape)[:, 0])
        values, low_ess = np.empty(len(positions)), np.zeros(len(positions), bool)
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

        Without a closed form it is a Monte Carlo estimate, with the error ``log_evidence_se``.
        Under an improper prior there is none, and asking is an error.
        """
        return sum(solution.evidence.log_value for solution in self.solutions)

    @property
    def log_evidence_se(self) -> float:
        return float(np.linalg.norm([solution.evidence.error for solution in self.solutions]))

    @property
    def max_log_likelihood(self) -> float:
        """The log likelihood at the MLE; infinite if it is unbounded."""
        return sum(solution.point("mle").log_likelihood for solution in self.solutions)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return sum(each.dimension for each in self.problems)

    @property
    def bic(self) -> float:
        """-2 max log likelihood + parameters x log(observations). Lower is better."""
        best = self.max_log_likelihood
        return (
            -2 * best + self.n_parameters * float(np.log(self.n_observations))
            if np.isfinite(best)
            else np.nan
        )

    def update(self, data: Any = None, *, progressbar: bool | None = None, **named: Any) -> Self:
        """The fit to the old and the new data together.

        It takes data as the model's ``fit`` does. A column that held the weights still does.
        """
        column = self.options.weights_column
        if column and column in column_names(data):
            named = {"weights": column} | named
        merged = merge(self.data, self.model.read(data, self.data, named))
        return self.solve(self.model, merged, self.options, progressbar)

    def refit(self, prior: PriorLike, *, progressbar: bool | None = None) -> Self:
        """The fit to the same data under another prior. What it leaves out keeps this fit's."""
        model = self.model.with_prior(self.amended_prior(prior))
        return self.solve(model, self.data, self.options, progressbar)

    def amended_prior(self, changes: PriorLike) -> Prior | None:
        """The prior that ``refit`` would use. None stands for the model's default."""
        if changes is None:
            return None
        return self.model.amended(as_prior(changes), self.problems)

    def _headline(self) -> str:
        missing = f", {self.n_missing:,} missing" if self.n_missing else ""
        size = f"{self.n_observations:,.10g} observations{missing}"
        return printable(f"{self.model!r:.200} on {size}; method {self.method}")

    def __repr__(self) -> str:
        return f"<Fit of {self._headline()}>"

    def _repr_html_(self) -> str:
        small = sum(each.size for each in self.problems) <= MAX_DISPLAYED_ELEMENTS
        return notebook_view(self._headline(), self.compare() if small else None)


def warn_of_few_draws(low_ess: Any) -> None:
    if np.any(low_ess):
        rows = np.unique(np.nonzero(low_ess)[0])
        warn(
            f"The predictive density of {len(rows)} row(s), the first at position {rows[0]}, rests "
            "on few effective draws and is probably too low. Use more draws, or a conjugate prior.",
            SamplingWarning,
        )
