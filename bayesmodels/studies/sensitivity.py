"""The same data under many priors."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.console import progress
from bayesmodels.data.display import in_given_order, notebook_view
from bayesmodels.data.paper_table import PaperTable
from bayesmodels.diagnostics.report import abbreviate_labels
from bayesmodels.errors import (
    BayesModelsError,
    LimitError,
    OptionError,
    SamplingWarning,
    UndefinedError,
    counted,
    show,
    suggestion,
    warn,
)
from bayesmodels.plots.forest import MAX_ROWS, forest
from bayesmodels.priors import Prior, as_prior
from bayesmodels.results import checks, selection
from bayesmodels.results.figures import main_elements
from bayesmodels.results.fit import Fit
from bayesmodels.results.selection import describe_claim
from bayesmodels.results.summary import numbers_of
from bayesmodels.results.table import QUANTILE_ERRORS, Interval
from bayesmodels.storage.atomic import PathLike
from bayesmodels.storage.saveable import Saveable
from bayesmodels.studies import figures as plots
from bayesmodels.studies.grids import PriorGrid, check_count
from bayesmodels.studies.outcomes import FAILED, MAX_KEPT_FITS, Job, Outcome, Plan, measure
from bayesmodels.studies.paper import by_prior, rows_of
from bayesmodels.studies.subject import FitLike, as_fit
from bayesmodels.studies.sweep import sweep
from bayesmodels.studies.workers import Workers
from bayesmodels.types import ByLabel, IntervalKind, ParameterValues

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.figure import Figure

MAX_TABLE_ROWS = 20_000_000
MAX_PANELS = 6

type Priors = ByLabel[object] | Sequence[object]  # each is a PriorLike, or None for the default


class Refits(Mapping[str, Fit]):
    """Each prior's fit, by name.

    A fit is made again on demand, from the same seed, so that none need be stored.
    """

    def __init__(self, study: "Sensitivity") -> None:
        self.study = study
        self.kept: dict[str, Fit] = {}

    def __getitem__(self, name: str) -> Fit:
        prior = self.study.priors[name]
        if str(prior) not in self.kept:
            if len(self.kept) >= MAX_KEPT_FITS:
                del self.kept[next(iter(self.kept))]
            self.kept[str(prior)] = self.study.plan.refit(prior)
        return self.kept[str(prior)]

    @cached_property
    def _names(self) -> dict[str, None]:
        verdicts = zip(self.study.priors, self.study.verdicts, strict=True)
        return dict.fromkeys(name for name, verdict in verdicts if verdict != FAILED)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Saveable):
    """The result of ``sensitivity``: the estimates under each prior."""

    plan: Plan
    priors: Mapping[str, Any]
    numbers: Array
    labels: tuple[str, ...]
    notes: tuple[str, ...]
    verdicts: tuple[str, ...]
    lengths: Array  # the number of each prior's rows

    @cached_property
    def fits(self) -> Refits:
        """The fit under each prior that did not fail, by name. It is refitted on demand.

        Each is a real fit, so it differs from a reweighted row by their Monte Carlo errors.
        """
        return Refits(self)

    def table(self) -> pd.DataFrame:
        """List the estimates under each prior.

        Returns
        -------
        DataFrame
            By ``prior`` and ``parameter``, the columns of ``Fit.compare`` and these:

            - ``distance``: the most by which any P(parameter < x) differs from the original fit's.
            - ``log_evidence``, ``log_evidence_se``: NaN where there is no evidence.
            - ``probability``, ``probability_se``: of the claim in ``above`` and ``below``, if there
              is one, and its Monte Carlo standard error.
            - ``bayes_factor``, ``bayes_factor_se``, ``log_bayes_factor``: against any ``null``.
            - ``diagnostics``: "exact" or "quadrature"; "ok" for draws that passed their checks;
              "reweighted" from other priors' draws; "unreliable: ...", "not sampled" or
              "failed".
            - For a grid, the value of each of its names.
        """
        return self.with_errors().drop(columns=list(QUANTILE_ERRORS))

    def summary(self, var_names: str | Sequence[str] | None = None) -> PaperTable:
        """Write the table for a paper, with a row for each prior.

        Parameters
        ----------
        var_names : str or list of str, optional
            The parameters or single elements to show. By default those in a claim, or else the
            model's first four that are not latent.

        Returns
        -------
        PaperTable
            A DataFrame of text: each element's "median [lower, upper]", each claim's probability
            and any Bayes factor. Its ``to_latex`` and ``to_markdown`` are ready to paste.

        Examples
        --------
        >>> from bayesmodels import Coin
        >>> fit = Coin().fit(heads=437, trials=980)
        >>> sensitivity(fit, ["Flat", "Beta(97, 103)"], below={"theta": 0.485}).summary()
        Prior          theta: median [95% interval]    Probability that theta < 0.485
        -------------  ------------------------------  --------------------------------
        Flat           0.446 [0.415, 0.477]            0.993
        Beta(97, 103)  0.453 [0.424, 0.481]            0.987
        """
        return by_prior(self.plan, self.with_errors(), var_names)

    def with_errors(self) -> pd.DataFrame:
        """``table``, with the Monte Carlo errors of the median and of the interval's ends."""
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
        """Measure ArviZ's local sensitivity under each prior.

        Parameters
        ----------
        progressbar : bool, optional
            By default, shown for long work in a terminal or notebook.

        Returns
        -------
        DataFrame
            For each prior and element, the sensitivity to the prior and to the likelihood, with
            Pareto k. It says where it cannot judge, as under a flat prior.
        """
        tables = {}
        with progress(progressbar, "Power-scaling", len(self.fits)) as update:
            for done, (name, fit) in enumerate(self.fits.items(), 1):
                tables[name] = checks.scale_powers(fit.parametric).table()
                update(done)
        if not tables:
            raise UndefinedError("Every prior failed. See the table's notes.")
        return pd.concat(tables, names=["prior"])

    def plot(
        self, var_names: str | Sequence[str] | None = None, column: str | None = None
    ) -> "Figure":
        """Draw the estimates under each prior.

        Parameters
        ----------
        var_names : str or list of str, optional
            The parameters or single elements to show, 24 elements at most. By default six: any in a
            claim, and then those that the priors move most, latent effects apart.
        column : str, optional
            For a grid, the table's column to show, such as ``"distance"`` or ``"log_evidence"``.

        Returns
        -------
        matplotlib.figure.Figure
            A forest plot of named priors, over the original fit and any threshold;
            for a grid, curves or a heat map.
        """
        found = selection.elements(self.plan.reference.quantities, var_names)
        shown = [each.label for each in found]
        table = self.table()
        if var_names is None:
            shown = list(
                dict.fromkeys(
                    [
                        *(e.label for e in main_elements(self.plan.reference.quantities)),
                        *self.plan.claims,
                    ]
                )
            )
            moved = table["distance"].groupby("parameter").max().reindex(shown).fillna(0)
            chosen = set((moved + moved.index.isin(self.plan.claims)).nlargest(MAX_PANELS).index)
            shown = [label for label in shown if label in chosen]
        elif len(shown) > 4 * MAX_PANELS:
            raise LimitError(
                f"A study's figure holds {4 * MAX_PANELS} elements at most, and var_names names "
                f"{len(shown):,}. Name fewer, as in var_names=[{shown[0]!r}]."
            )
        if column is not None and (column not in self.plan.columns or column in QUANTILE_ERRORS):
            raise OptionError(
                f"There is no column {show(column)}. {suggestion(column, self.plan.columns)}"
            )
        ends = dict(zip(self.plan.interval.names, ("lower", "upper"), strict=True))
        table = table.rename(columns=ends)
        if column in ends:
            column = ends[column]
        parts = {label: rows_of(table, label) for label in shown}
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
        facets = np.repeat(shown, len(self.priors)).tolist()
        own = selection.elements(self.plan.reference.quantities, shown)
        original = numbers_of(own, self.plan.interval).rename(columns=ends)
        return forest(rows, facets, self.plan.ci_prob, original, self.plan.thresholds)

    def __repr__(self) -> str:
        return f"<Sensitivity to {counted(len(self.priors), 'prior')} of {self.plan.reference!r}>"

    def _repr_html_(self) -> str:
        return notebook_view(repr(self)[1:-1], self.table())

    @classmethod
    def of(cls, plan: Plan, priors: Mapping[str, Any], outcomes: list[Outcome]) -> Self:
        labels = tuple(label for each in outcomes for label in each.labels or plan.labels)
        notes = tuple(note for each in outcomes for note in each.notes)
        numbers = np.vstack([each.numbers for each in outcomes])
        verdicts = tuple(each.diagnostics for each in outcomes)
        lengths = np.array([len(each.notes) for each in outcomes])
        return cls(plan, priors, numbers, labels, notes, verdicts, lengths)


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
    return {name: _prior_or_text(prior) for name, prior in named}


def _prior_or_text(prior: Any) -> Any:
    try:
        return None if prior is None else as_prior(prior)
    except BayesModelsError:
        return str(prior)


def sensitivity(
    fit: FitLike,
    priors: Priors,
    *,
    above: Mapping[str, float] | None = None,
    below: Mapping[str, float] | None = None,
    null: ParameterValues | None = None,
    ci_prob: float = 0.95,
    ci_kind: IntervalKind = "eti",
    reweight: bool = True,
    n_jobs: int | None = None,
    client: "Client | None" = None,
    checkpoint: PathLike | None = None,
    progressbar: bool | None = None,
) -> Sensitivity:
    """Fit the same data under each of several priors, with the fit's own seed.

    Parameters
    ----------
    fit : Fit or fitted BayesClassifier
        The original fit, from which ``distance`` is measured.
    priors : dict, list or PriorGrid
        ``{name: prior}``, priors that are named by their text, or a ``prior_grid``. What a prior
        leaves out keeps the fit's. One that fails gives a warning and rows of NaN.
    above, below : dict, optional
        ``{element: value}``. They add each prior's ``probability`` that the element lies above the
        one value and below the other.
    null : dict, optional
        As in ``bayes_factor``. It adds each prior's ``bayes_factor`` against that null.
    ci_prob : float, default 0.95
        The credible intervals' probability.
    ci_kind : {"eti", "hdi"}, default "eti"
        Intervals with equal tails, or the shortest ones.
    reweight : bool, default True
        Where NUTS would sample, refit only a few priors, and reach the others by importance
        sampling from their pooled draws, if its checks pass. Adding a prior may then move other
        rows within their Monte Carlo error. False refits every prior.
    n_jobs : int, optional
        The number of worker processes, or -1 for all cores. By default, all cores join once the
        work proves long. The results do not depend on it.
    client : dask.distributed.Client, optional
        A cluster to run on instead.
    checkpoint : str or os.PathLike, optional
        A file that keeps each result as it finishes, so that a killed run resumes.
    progressbar : bool, optional
        By default, shown for long work in a terminal or notebook.

    Returns
    -------
    Sensitivity
        The study, with its ``table``, ``summary``, ``plot`` and ``fits``.

    Examples
    --------
    >>> from bayesmodels import Coin
    >>> fit = Coin().fit(heads=6, trials=10)
    >>> study = sensitivity(fit, {"flat": "Flat", "sceptic": "Beta(50, 50)"})
    >>> study.table()["map"].round(3).tolist()
    [0.6, 0.509]
    """
    fit = as_fit(fit)
    named = named_priors(priors)
    workers = Workers(n_jobs, client, checkpoint, progressbar)
    if not isinstance(reweight, bool | np.bool_):
        raise OptionError(f"reweight must be True or False, not {show(reweight)}.")
    job = Job(Plan.of(fit, Interval(ci_prob, ci_kind), above, below).testing(null))
    if len(named) * sum(each.size for each in fit.problems) > MAX_TABLE_ROWS:
        raise LimitError(
            f"The table would have more than {MAX_TABLE_ROWS:,} rows. Use fewer priors."
        )
    if reweight:
        outcomes = sweep(job, list(named.values()), workers)
    else:
        outcomes = workers.map(measure, job, list(named.values()), "Refits", job.plan, Outcome)
    study = Sensitivity.of(job.plan, named, outcomes)
    study.fits.kept.update(job.kept)
    by_name = dict(zip(named, outcomes, strict=True))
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
