"""The same data under many priors."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.console import progress
from bayesmodels.data.display import in_given_order, notebook_view
from bayesmodels.diagnostics.report import abbreviate_labels
from bayesmodels.errors import (
    BayesModelsError,
    LimitError,
    OptionError,
    SamplingWarning,
    UndefinedError,
    show,
    suggestion,
    warn,
)
from bayesmodels.plots.forest import MAX_ROWS, forest
from bayesmodels.priors import Prior, as_prior
from bayesmodels.results import checks, selection
from bayesmodels.results.fit import Fit
from bayesmodels.results.table import Interval, summarise
from bayesmodels.storage.atomic import PathLike
from bayesmodels.storage.saveable import Saveable
from bayesmodels.studies import figures as plots
from bayesmodels.studies.distance import Distribution, distance, marginal_of
from bayesmodels.studies.grids import PriorGrid, check_count
from bayesmodels.studies.subject import as_fit, refit
from bayesmodels.studies.workers import Workers

MAX_TABLE_ROWS = 20_000_000
MAX_KEPT_FITS, MAX_PANELS = 16, 6
FAILED = "failed"  # the verdict on a prior that gave no fit

type Claims = dict[str, tuple[float | None, float | None]]


@dataclass(frozen=True, eq=False)
class Plan:
    """What every prior is measured against.

    With ``amends``, what a prior leaves out keeps the reference's. A study saved without it gave
    those parameters their defaults, and its ``fits`` must still match its table.
    """

    reference: Fit
    ci_prob: float
    ci_kind: str
    claims: Claims
    amends: bool = False

    @property
    def interval(self) -> Interval:
        return Interval(self.ci_prob, self.ci_kind)

    @cached_property
    def labels(self) -> list[str]:
        """Of every element, even one that the reference fixes."""
        parameters = (each for part in self.reference.problems for each in part.parameters.values())
        return [label for each in parameters for label in each.labels]

    @cached_property
    def marginals(self) -> dict[tuple[int, str], Distribution | None]:
        return {
            (index, name): marginal_of(solution, name)
            for index, solution in enumerate(self.reference.solutions)
            for name in solution.problem.estimated
        }

    def refit(self, prior: Any) -> Fit:
        return refit(self.reference, self.reference.amended_prior(prior) if self.amends else prior)

    @cached_property
    def columns(self) -> list[str]:
        own = [
            "mle",
            "mle_se",
            "map",
            "mean",
            "sd",
            "median",
            *self.interval.names,
            "map_gap",
            "ess_bulk",
            "r_hat",
        ]
        return [
            *own,
            "distance",
            "log_evidence",
            "log_evidence_se",
            *["probability"] * bool(self.claims),
        ]


@dataclass(frozen=True, eq=False)
class Outcome:
    """One prior's rows of the table.

    Attributes
    ----------
    diagnostics : the table's verdict
    labels : None where they are all the plan's
    failure : why there is no fit, if there is none
    unreliable : a check of the draws failed
    """

    numbers: Array
    notes: tuple[str, ...]
    diagnostics: str
    labels: tuple[str, ...] | None = None
    failure: str = ""
    unreliable: bool = False

    @property
    def failed(self) -> bool:
        return bool(self.failure)


@dataclass(frozen=True, eq=False)
class Job:
    """The plan, and a place for the first fits made in this process, which saves refitting them."""

    plan: Plan
    kept: dict[str, Fit] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return Job, (self.plan,)


def _measure(job: Job, prior: Any) -> Outcome:
    plan = job.plan
    try:
        fit = plan.refit(prior)
        outcome = _outcome(plan, fit)
    except (BayesModelsError, ArithmeticError, np.linalg.LinAlgError) as error:
        numbers = np.full((len(plan.labels), len(plan.columns)), np.nan)
        return Outcome(
            numbers,
            (f"failed: {error}",) * len(plan.labels),
            FAILED,
            None,
            str(error) or repr(error),
        )
    if len(job.kept) < MAX_KEPT_FITS and fit.method != "exact":
        job.kept[str(prior)] = fit
    return outcome


def _outcome(plan: Plan, fit: Fit) -> Outcome:
    columns: dict[str, Any] = summarise(fit.solutions, plan.interval, check_exact=False)
    labels, distances = columns["parameter"].tolist(), []
    for index, solution in enumerate(fit.solutions):
        for name, parameter in solution.problem.estimated.items():
            reference, own = plan.marginals.get((index, name)), marginal_of(solution, name)
            unknown = np.full(parameter.shape, np.nan)
            distances.append((distance(reference, own) if reference and own else unknown).ravel())
    columns["distance"] = np.concatenate(distances).round(12)  # a prior is at 0 from itself
    try:
        columns["log_evidence"], columns["log_evidence_se"] = fit.log_evidence, fit.log_evidence_se
    except (UndefinedError, LimitError):
        columns["log_evidence"] = columns["log_evidence_se"] = np.nan
    columns["probability"] = np.full(len(labels), np.nan)
    for label, (above, below) in plan.claims.items():
        if label in labels and (fit.method == "exact" or fit.options.draws):
            columns["probability"][labels.index(label)] = fit.probability(
                label, above=above, below=below
            )
    numbers = np.empty((len(labels), len(plan.columns)))
    for position, name in enumerate(plan.columns):
        numbers[:, position] = columns[name]
    problems = [check.name for check in fit.sampling_problems()]
    if problems:
        verdict = f"unreliable: {', '.join(problems)}"
    elif fit.method == "exact":
        verdict = "exact"
    else:
        verdict = "ok" if fit.options.draws else "not sampled"
    own_labels = None if labels == plan.labels else tuple(labels)
    return Outcome(numbers, tuple(columns["note"]), verdict, own_labels, unreliable=bool(problems))


class Refits(Mapping[str, Fit]):
    """Each prior's fit.

    It is made again on demand, from the same seed, so that none need be stored.
    """

    def __init__(self, study: "Sensitivity") -> None:
        self.study, self.kept = study, dict[str, Fit]()

    def __getitem__(self, name: str) -> Fit:
        prior = self.study.priors[name]
        if str(prior) not in self.kept:
            if len(self.kept) >= MAX_KEPT_FITS:
                del self.kept[next(iter(self.kept))]
            self.kept[str(prior)] = self.study.plan.refit(prior)
        return self.kept[str(prior)]

    @cached_property
    def _names(self) -> dict[str, None]:
        return dict.fromkeys(
            n for n, v in zip(self.study.priors, self.study.verdicts, strict=True) if v != FAILED
        )

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Saveable):
    """The result of ``sensitivity``. ``lengths`` counts each prior's rows."""

    plan: Plan
    priors: Mapping[str, Any]
    numbers: Array
    labels: tuple[str, ...]
    notes: tuple[str, ...]
    verdicts: tuple[str, ...]
    lengths: Array

    @cached_property
    def fits(self) -> Refits:
        """The fit under each prior that did not fail."""
        return Refits(self)

    def table(self) -> pd.DataFrame:
        """The columns of ``compare`` by prior and parameter, and more.

        ``distance`` is the most by which any probability of the form P(parameter < x) differs from
        the original fit's. ``diagnostics`` is "exact", "ok", "unreliable: ..." or "failed".
        """
        names = np.repeat(np.fromiter(self.priors, object), self.lengths)
        index = pd.MultiIndex.from_arrays([names, self.labels], names=["prior", "parameter"])
        table = in_given_order(pd.DataFrame(self.numbers, index, self.plan.columns, copy=True))
        table.insert(self.plan.columns.index("distance"), "note", self.notes)
        table["diagnostics"] = np.repeat(self.verdicts, self.lengths)
        if isinstance(self.priors, PriorGrid):
            points = np.repeat(list(self.priors.points.values()), self.lengths, axis=0)
            for name, values in zip(self.priors.axes, points.T, strict=True):
                table[f"{name}_value" if name in table else name] = values
        return table

    def power_scaling(self, progressbar: bool | None = None) -> pd.DataFrame:
        """ArviZ's local sensitivity under each prior, its Pareto k, and when it cannot judge."""
        tables = {}
        with progress(progressbar, "Power-scaling", len(self.fits)) as update:
            for done, (name, fit) in enumerate(self.fits.items(), 1):
                tables[name] = checks.scale_powers(fit.parametric).table()
                update(done)
        if not tables:
            raise UndefinedError("Every prior failed. See the table's notes.")
        return pd.concat(tables, names=["prior"])

    def plot(self, var_names: Any = None, column: str | None = None) -> Any:
        """A forest plot of named priors; curves or a heat map for a grid.

        ``column`` chooses what a grid shows, such as ``"distance"`` or ``"log_evidence"``. By
        default the six elements that the priors move most are shown, and any in a claim first.
        """
        found = selection.elements(self.plan.reference.solutions, var_names)
        shown, table = [each.label for each in found], self.table()
        if var_names is None:
            moved = table["distance"].groupby("parameter").max().reindex(shown).fillna(0)
            chosen = set((moved + moved.index.isin(self.plan.claims)).nlargest(MAX_PANELS).index)
            shown = [label for label in shown if label in chosen]
        elif len(shown) > 4 * MAX_PANELS:
            raise LimitError(
                f"A study's figure holds {4 * MAX_PANELS} elements at most, and var_names names "
                f"{len(shown):,}. Name fewer, as in var_names=[{shown[0]!r}]."
            )
        if column is not None and column not in self.plan.columns:
            raise OptionError(
                f"There is no column {show(column)}. {suggestion(column, self.plan.columns)}"
            )
        table = table.rename(
            columns=dict(zip(self.plan.interval.names, ("lower", "upper"), strict=True))
        )
        column = dict(zip(self.plan.interval.names, ("lower", "upper"), strict=True)).get(
            column or "", column
        )
        parts = {
            label: table.xs(label, level="parameter").reindex(list(self.priors)) for label in shown
        }
        if isinstance(self.priors, PriorGrid):
            claims = {
                label: describe_claim(label, *claim) for label, claim in self.plan.claims.items()
            }
            return plots.over_grid(parts, self.priors.axes, column, claims, self.plan.ci_prob)
        if len(self.priors) > MAX_ROWS:
            raise LimitError(
                f"A forest plot holds {MAX_ROWS} priors at most. Use prior_grid for curves."
            )
        rows = pd.concat(parts.values())
        rows.index = [
            f"{name} (failed)" if v == FAILED else name for name, v in rows["diagnostics"].items()
        ]
        return forest(rows, np.repeat(shown, len(self.priors)).tolist(), self.plan.ci_prob)

    def __repr__(self) -> str:
        return f"<Sensitivity to {len(self.priors):,} priors of {self.plan.reference!r}>"

    def _repr_html_(self) -> str:
        return notebook_view(repr(self)[1:-1], self.table())

    @classmethod
    def of(cls, plan: Plan, priors: Mapping[str, Any], outcomes: list[Outcome]) -> Self:
        labels = tuple(label for each in outcomes for label in each.labels or plan.labels)
        notes = tuple(note for each in outcomes for note in each.notes)
        numbers, verdicts = (
            np.vstack([each.numbers for each in outcomes]),
            tuple(e.diagnostics for e in outcomes),
        )
        return cls(
            plan,
            priors,
            numbers,
            labels,
            notes,
            verdicts,
            np.array([len(e.notes) for e in outcomes]),
        )


def describe_claim(label: str, above: float | None, below: float | None) -> str:
    if above is None or below is None:
        return f"{label} < {below:.10g}" if above is None else f"{label} > {above:.10g}"
    return f"{above:.10g} < {label} < {below:.10g}"


def named_priors(priors: Any) -> Mapping[str, Any]:
    """Priors by name, each a value or else the text that could not be read."""
    if isinstance(priors, Prior | str) or not hasattr(priors, "__len__") or not len(priors):
        raise OptionError(
            f"priors must map names to priors, as in {{'flat': 'Flat'}}, not {show(priors)}."
        )
    check_count(len(priors))
    if isinstance(priors, PriorGrid):
        return priors
    named = (
        priors.items() if isinstance(priors, Mapping) else ((str(each), each) for each in priors)
    )
    return {name: _readable(prior) for name, prior in named}


def _readable(prior: Any) -> Any:
    try:
        return None if prior is None else as_prior(prior)
    except BayesModelsError:
        return str(prior)


def sensitivity(
    fit: Any,
    priors: Any,
    *,
    above: Mapping[str, float] | None = None,
    below: Mapping[str, float] | None = None,
    ci_prob: float = 0.95,
    ci_kind: str = "eti",
    n_jobs: int | None = None,
    client: Any = None,
    checkpoint: PathLike | None = None,
    progressbar: bool | None = None,
) -> Sensitivity:
    """Refit the same data under each prior, with the fit's own seed.

    Parameters
    ----------
    fit : a ``Fit`` or a fitted classifier; it is the reference for ``distance``
    priors : ``{name: prior}``, a list, or a ``prior_grid``. What a prior leaves out keeps the
        fit's. One that fails is recorded in its rows
    above, below : ``{parameter: value}``; adds each prior's ``probability`` of that claim
    n_jobs : worker processes, -1 for all cores. By default all, once the work proves long
    client : a ``dask.distributed.Client`` to run on instead
    checkpoint : a file that keeps each finished prior, so that a killed run resumes

    Examples
    --------
    >>> from bayesmodels import Coin
    >>> fit = Coin().fit(heads=6, trials=10)
    >>> study = sensitivity(fit, {"flat": "Flat", "sceptic": "Beta(50, 50)"})
    >>> study.table()["map"].round(3).tolist()
    [0.6, 0.509]
    """
    fit, named, workers = (
        as_fit(fit),
        named_priors(priors),
        Workers(n_jobs, client, checkpoint, progressbar),
    )
    if not all(isinstance(each, Mapping | None) for each in (above, below)):
        raise OptionError("above and below map a parameter to a value, as in below={'theta': 0.5}.")
    claims = {
        name: ((above or {}).get(name), (below or {}).get(name))
        for name in {**(above or {}), **(below or {})}
    }
    for name, claim in claims.items():
        selection.check_claim(*claim)
        selection.one_element(fit.solutions, name)
    job = Job(Plan(fit, ci_prob, Interval(ci_prob, ci_kind).kind, claims, amends=True))
    if len(named) * sum(each.size for each in fit.problems) > MAX_TABLE_ROWS:
        raise LimitError(
            f"The table would have more than {MAX_TABLE_ROWS:,} rows. Use fewer priors."
        )
    outcomes = workers.map(_measure, job, list(named.values()), "Priors", job.plan)
    study, by_name = (
        Sensitivity.of(job.plan, named, outcomes),
        dict(zip(named, outcomes, strict=True)),
    )
    study.fits.kept.update(job.kept)
    if failed := [name for name, each in by_name.items() if each.failed]:
        reason = by_name[failed[0]].failure
        warn(f"The prior {abbreviate_labels(failed)} failed, and its rows are NaN. {reason}")
    if unreliable := [name for name, each in by_name.items() if each.unreliable]:
        warn(
            f"The draws under {abbreviate_labels(unreliable)} are unreliable. See the table's "
            "diagnostics.",
            SamplingWarning,
        )
    return study
