"""How the MLE, the MAP and the posterior mean behave as the sample grows."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd
from scipy import special

from bayesmodels.arrays import Array, Parameters, batch_size, divide, take
from bayesmodels.core.family import FisherInformation
from bayesmodels.core.observed import Data, Observed
from bayesmodels.core.options import Options, stream
from bayesmodels.core.problem import Problem
from bayesmodels.data.display import in_given_order, notebook_view
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.engine.methods import solve
from bayesmodels.engine.optima import maximum_likelihood
from bayesmodels.engine.solution import Solution, direct_mle
from bayesmodels.errors import (
    LimitError,
    OptionError,
    SamplingError,
    SamplingWarning,
    UndefinedError,
    check_whole,
    show,
    suggestion,
    warn,
)
from bayesmodels.models.base import Model
from bayesmodels.results import checks
from bayesmodels.results.derived.definitions import Scope
from bayesmodels.results.derived.quantity import Derived
from bayesmodels.results.quantities import Quantity, model_parameters
from bayesmodels.results.table import Interval, summarise
from bayesmodels.storage.atomic import PathLike
from bayesmodels.storage.saveable import Saveable
from bayesmodels.studies.design import Design, free_parameters
from bayesmodels.studies.own_design import FixedDesign, design_of
from bayesmodels.studies.simulation_figures import properties
from bayesmodels.studies.subject import FitLike
from bayesmodels.studies.workers import Workers
from bayesmodels.types import KnownNumbers, Method, ParameterValues, Seed

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.figure import Figure

ESTIMATORS = ("mle", "map", "mean")
FIELDS = (*ESTIMATORS, "mle_se", "lower", "upper", "unreliable")
BATCH_VALUES = 1_000_000
BATCH_REPEATS = 2_000
SIZES = (10, 30, 100, 300, 1000)
MAX_STORED = 20_000_000
INFORMATION_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Plan:
    """What every replicate of a simulation shares. ``truth`` has the parameters of each part."""

    design: Design
    truth: tuple[Parameters, ...]
    options: Options
    ci_prob: float

    @cached_property
    def estimated(self) -> list[tuple[int, str]]:
        """The part and key of each parameter that is compared with its truth."""
        return [(index, key) for index, key, _ in free_parameters(self.design.problems)]

    @cached_property
    def labels(self) -> list[str]:
        free = free_parameters(self.design.problems)
        return [*(label for *_, each in free for label in each.labels), *self.design.derived]

    @cached_property
    def true_values(self) -> Array:
        return self.values(self.truth)

    def values(self, parts: Sequence[Parameters]) -> Array:
        """At one point, in the order of ``labels``."""
        own = [self.design.names.value(each, parts) for each in self.design.derived.values()]
        return np.append(self.flat(parts), own)

    def flat(self, parts: Any) -> Array:
        """The parts' estimated parameters as one vector, with which ``labels`` begins."""
        return np.concatenate([np.ravel(parts[index][name]) for index, name in self.estimated])

    @cached_property
    def in_groups(self) -> bool:
        """Whether replicates can be the groups of one exact fit."""
        example, model = self.design.example, self.design.model
        if (
            len(example) != 1
            or self.design.derived
            or not example[0].family.groups.hidden
            or model.prior is None
            or self.options.method in ("quadrature", "pymc")
        ):
            return False
        problem = self.design.problems[0]
        try:
            return bool(problem.independent_cells) and problem.closed_form is not None
        except UndefinedError:  # the closed form showed the example's posterior to be improper
            return True

    def batch(self, size: int) -> int:
        """The number of replicates of ``size`` rows that are fitted at once."""
        if not self.in_groups:
            return 1
        width = len(self.design.example[0].family.columns)
        return int(np.clip(BATCH_VALUES // (size * width), 1, BATCH_REPEATS // width**2 + 1))


def _replicate(plan: Plan, item: tuple[int, int, int]) -> Array:
    """Some replicates' results, as (fields, replicates, elements)."""
    size, first, count = item
    rng = stream(plan.options.random_seed, "simulate", size, first)
    options = replace(plan.options, random_seed=rng)
    if plan.in_groups:
        ((family, rows),) = plan.design.blank(size)
        values = family.simulate(
            {k: np.repeat(v[None], count, 0) for k, v in plan.truth[0].items()}, rows, rng
        )
        known = None if rows.known is None else np.tile(rows.known, count)
        together = Rows(
            values.reshape(count * size, -1).astype(float),
            np.repeat(np.arange(count), size),
            None,
            known,
        )
        data: Data = (
            Observed.of(replace(family, groups=Axis("replicate", tuple(range(count)))), together),
        )
        problems = plan.design.model.problems(data)
    else:
        problems = plan.design.simulated(plan.truth, size, rng)
    solutions = [_solution(each, options) for each in problems]
    parts = [_estimates(*pair, plan.ci_prob) for pair in zip(problems, solutions, strict=True)]
    found = [parts[index][name].reshape(len(FIELDS), count, -1) for index, name in plan.estimated]
    if derived := _derived(plan, solutions):
        found.append(_fields(derived, plan.ci_prob)[:, None])
    elif plan.design.derived:
        found.append(np.full((len(FIELDS), 1, len(plan.design.derived)), np.nan))
    return np.concatenate(found, axis=-1)


def _solution(problem: Problem, options: Options) -> Solution | None:
    try:
        return solve(problem, options, False, warns=False)
    except (UndefinedError, SamplingError):
        return None


def _derived(plan: Plan, solutions: list[Solution | None]) -> list[Derived]:
    """None, unless every part has a posterior."""
    if not plan.design.derived or not all(solutions):
        return []
    scope = Scope([*filter(None, solutions)], ())
    return [scope.quantity(*pair) for pair in plan.design.derived.items()]


def _fields(quantities: Sequence[Quantity], ci_prob: float) -> Array:
    """``FIELDS``, by element."""
    interval, solutions = Interval(ci_prob), {s for each in quantities for s in each.solutions}
    columns = summarise(quantities, interval, check_exact=False)
    failed = any(check.is_problem for each in solutions for check in checks.sampling([each]))
    own = (columns[name] for name in (*FIELDS[:4], *interval.names))
    return np.array([*own, np.full(len(columns["mle"]), failed)])


def _estimates(problem: Problem, solution: Solution | None, ci_prob: float) -> Parameters:
    """Each parameter's ``FIELDS``. Without a posterior there may still be an MLE."""
    if solution:
        own = model_parameters([solution])
        ends = np.cumsum([each.parameter.size for each in own])[:-1]
        return dict(zip(problem.estimated, np.split(_fields(own, ci_prob), ends, 1), strict=True))
    estimated = problem.estimated.items()
    found = {name: np.full((len(FIELDS), each.size), np.nan) for name, each in estimated}
    if point := direct_mle(problem):
        for name, fields in found.items():
            fields[FIELDS.index("mle")] = point.values[name].ravel()
            fields[FIELDS.index("mle_se")] = np.ravel(point.errors.get(name, np.nan))
    return found


def _large_sample(plan: Plan) -> Sequence[Problem]:
    rng, priors = plan.options.rng("information"), [each.prior for each in plan.design.problems]
    return plan.design.simulated(plan.truth, INFORMATION_ROWS, rng, priors)


def _derived_errors(plan: Plan, sample: Callable[[], Sequence[Problem]]) -> Array:
    """The derived quantities' standard errors in one large sample."""
    errors, options = (
        np.full(len(plan.design.derived), np.nan),
        replace(plan.options, method="auto"),
    )
    if len(errors) and (derived := _derived(plan, [_solution(each, options) for each in sample()])):
        errors[:] = [each.standard_errors.values for each in derived]
    return errors


def _observed_errors(sample: Sequence[Problem]) -> list[Parameters]:
    return [maximum_likelihood(each, direct_mle(each)).errors for each in sample]


def _cramer_rao(plan: Plan, sizes: list[int]) -> Array:
    """The inverse Fisher information: in closed form, or else as observed in one large sample."""
    if isinstance(design := plan.design, FixedDesign):

        def read(batch: Parameters) -> Array:
            points = (take(batch, at) for at in range(batch_size(batch)))
            return np.array([plan.values([each]) for each in points])

        return design.cramer_rao(plan.truth[0], read, plan.options.rng("information"))[None]
    information: list[Parameters] = []
    sample = cache(partial(_large_sample, plan))
    bounds, derived = [], _derived_errors(plan, sample) ** 2 * INFORMATION_ROWS
    for size in sizes:
        parts = []
        for index, (family, rows) in enumerate(plan.design.blank(size)):
            truth = plan.truth[index]
            own = None
            if isinstance(family, FisherInformation):
                own = family.cramer_rao(truth, rows)
            if own is None:
                information = information or _observed_errors(sample())
                unknown = {name: value * np.nan for name, value in truth.items()}
                errors = unknown | information[index]
                own = {name: error**2 * INFORMATION_ROWS / size for name, error in errors.items()}
            parts.append(own)
        bounds.append(np.append(plan.flat(parts), derived / size))
    return np.array(bounds)


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Saveable):
    """The result of ``simulate``: each estimator's errors at each sample size."""

    plan: Plan
    sizes: tuple[int, ...]
    results: Array  # (sizes, fields, repeats, elements)
    bounds: Array  # Cramér-Rao's, as (sizes, elements)

    def table(self) -> pd.DataFrame:
        """Summarise how the MLE, the MAP and the posterior mean did.

        Returns
        -------
        DataFrame
            By ``n``, ``estimator`` and ``parameter``:

            - ``bias``, ``variance``, ``mse`` and ``coverage``, each with its Monte Carlo standard
              error, such as ``bias_se``. The coverage is the Wald interval's for the MLE, and the
              credible interval's otherwise; a replicate with no interval is a miss.
            - ``cramer_rao``: the inverse Fisher information.
            - ``undefined``: the replicates with no estimate, which the moments leave out.
            - ``unreliable``: the replicates whose sampling failed.
        """
        truth = self.plan.true_values
        tables = {}
        for size, results, bound in zip(self.sizes, self.results, self.bounds, strict=True):
            fields = dict(zip(FIELDS, results, strict=True))
            half = -special.ndtri((1 - self.plan.ci_prob) / 2) * np.nan_to_num(fields["mle_se"])
            credible = (fields["lower"] <= truth) & (truth <= fields["upper"])
            unreliable = (fields["unreliable"] > 0).sum(axis=0)
            for name in ESTIMATORS:
                errors = pd.DataFrame(
                    fields[name] - truth, columns=pd.Index(self.plan.labels, name="parameter")
                )
                covered = (abs(errors.to_numpy()) <= half if name == "mle" else credible).mean(
                    axis=0
                )
                centred = (errors - errors.mean()) ** 2
                tables[size, name] = pd.DataFrame(
                    {
                        "bias": errors.mean(),
                        "bias_se": errors.sem(),
                        "variance": errors.var(),
                        "variance_se": centred.sem(),
                        "mse": (errors**2).mean(),
                        "mse_se": (errors**2).sem(),
                        "cramer_rao": bound,
                        "coverage": covered,
                        "coverage_se": np.sqrt(covered * (1 - covered) / len(errors)),
                        "undefined": errors.isna().sum(),
                        "unreliable": 0 if name == "mle" else unreliable,
                    }
                )
        return in_given_order(pd.concat(tables, names=["n", "estimator"]))

    def plot(self, parameter: str | None = None) -> "Figure":
        """Draw one element's consistency, bias, efficiency, normality and coverage.

        Parameters
        ----------
        parameter : str, optional
            The element's label in the table. By default the first.

        Returns
        -------
        matplotlib.figure.Figure
            A panel for each of the five.
        """
        labels = self.plan.labels
        if parameter is not None and parameter not in labels:
            raise OptionError(
                f"There is no parameter {show(parameter)}. {suggestion(parameter, labels)}"
            )
        index = labels.index(parameter or labels[0])
        errors = self.results[:, 0, :, index] - self.plan.true_values[index]
        standard = dict(
            zip(self.sizes, divide(errors, np.sqrt(self.bounds[:, index, None])), strict=True)
        )
        return properties(
            self.table().xs(labels[index], level="parameter"),
            standard,
            labels[index],
            self.plan.ci_prob,
        )

    def __repr__(self) -> str:
        return (
            f"<Simulation of {self.plan.design.model!r}: {self.results.shape[2]:,} repeats at n = "
            f"{self.sizes}>"
        )

    def _repr_html_(self) -> str:
        return notebook_view(repr(self)[1:-1], self.table())


def simulate(
    model: Model | FitLike,
    truth: ParameterValues | None = None,
    sizes: int | Iterable[int] | None = None,
    repeats: int = 1000,
    random_seed: Seed | None = None,
    *,
    ci_prob: float = 0.95,
    method: Method = "auto",
    draws: int = 500,
    chains: int = 4,
    tune: int | None = None,
    target_accept: float | None = None,
    n_jobs: int | None = None,
    client: "Client | None" = None,
    checkpoint: PathLike | None = None,
    progressbar: bool | None = None,
    **named: Unpack[KnownNumbers],
) -> Simulation:
    """Draw data sets from known parameters and fit each, to see how the estimators behave.

    Parameters
    ----------
    model : model, Fit or fitted BayesClassifier
        What to simulate. A fit's groups and columns are repeated; a network needs a fit.
    truth : dict, optional
        ``{parameter: value}``. With a fit, its MLE stands in for any that are left out.
    sizes : int or list of int, optional
        The numbers of rows, or for a hierarchical model of groups. By default 10, 30, 100, 300 and
        1,000. A model from ``from_pymc`` or ``from_bambi`` keeps its own rows.
    repeats : int, default 1000
        The number of data sets of each size.
    random_seed : int, Generator or RandomState, optional
        One seed gives one table, for any number of workers.
    ci_prob : float, default 0.95
        The probability of the intervals whose coverage is measured.
    method : {"auto", "exact", "quadrature", "pymc"}, default "auto"
        How each data set is fitted, as in a model's ``fit``.
    draws : int, default 500
        The posterior draws in each chain, where a fit needs them.
    chains : int, default 4
        The number of chains.
    tune, target_accept : optional
        The settings of NUTS, as in a model's ``fit``.
    n_jobs, client, checkpoint, progressbar : optional
        As in ``sensitivity``.
    exposure, trials, se : float or array_like, optional
        The rows' known numbers, repeated to each size. ``Poisson`` may have an ``exposure``,
        ``HierarchicalCoin`` needs ``trials`` and ``HierarchicalGaussian`` needs ``se``. A fit
        brings its own.

    Returns
    -------
    Simulation
        The study, with its ``table`` and ``plot``.

    Examples
    --------
    >>> from bayesmodels import Coin
    >>> table = simulate(Coin(), {"theta": 0.5}, [100], repeats=500, random_seed=1).table()
    >>> float(table.loc[(100, "mle", "theta"), "cramer_rao"])
    0.0025
    """
    if not isinstance(truth, Mapping | None):
        raise OptionError(
            f"truth must map parameters to values, as in {{'theta': 0.3}}, not {show(truth)}."
        )
    options = Options(
        method, check_whole("draws", draws, 4), chains, random_seed, tune, target_accept
    )
    workers = Workers(n_jobs, client, checkpoint, progressbar)
    design = design_of(model, truth or {}, dict(named))
    sizes = design.sizes(sizes, SIZES)
    plan = Plan(
        design, tuple(design.read_truth(truth or {}, model)), options, Interval(ci_prob).probability
    )
    if check_whole("repeats", repeats, 2) * len(sizes) * len(plan.labels) > MAX_STORED:
        raise LimitError(
            f"sizes x repeats x parameters may be {MAX_STORED:,} at most. Use fewer repeats."
        )
    items = [
        (size, first, min(plan.batch(size), repeats - first))
        for size in sizes
        for first in range(0, repeats, plan.batch(size))
    ]
    results = np.concatenate(workers.map(_replicate, plan, items, "Replicates"), axis=1)
    results = results.reshape(len(FIELDS), len(sizes), repeats, -1).swapaxes(0, 1)
    if (unreliable := (results[:, -1] > 0).any(axis=-1)).mean() > 0.1:
        warn(
            f"Sampling was unreliable in {unreliable.sum():,} replicates. Use more draws.",
            SamplingWarning,
        )
    return Simulation(plan, tuple(sizes), results, _cramer_rao(plan, sizes))
