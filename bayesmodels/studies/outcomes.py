"""One prior's rows in the table of a sensitivity study."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.errors import (
    BayesModelsError,
    LimitError,
    UndefinedError,
)
from bayesmodels.results.fit import Fit
from bayesmodels.results.nulls import read_null
from bayesmodels.results.selection import Claims, read_claims
from bayesmodels.results.table import QUANTILE_ERRORS, Interval, summarise
from bayesmodels.studies.bayes_factors import factor_of
from bayesmodels.studies.distance import Distribution, distance, marginal_of
from bayesmodels.studies.subject import refit

MAX_KEPT_FITS = 16
FAILED = "failed"  # the verdict on a prior that gave no fit
FAILURES = (BayesModelsError, ArithmeticError, np.linalg.LinAlgError)

FACTOR_COLUMNS = ("bayes_factor", "bayes_factor_se", "log_bayes_factor")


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
    null: dict[str, Array] | None = None  # by parameter, NaN where an element stays free

    @classmethod
    def of(cls, fit: Fit, interval: Interval, above: Any, below: Any) -> "Plan":
        """From a user's arguments."""
        claims = read_claims(fit.quantities, above, below)
        return cls(fit, interval.probability, interval.kind, claims, True)

    def testing(self, null: Any) -> "Plan":
        """With a user's null, if there is one."""
        if null is None:
            return self
        return replace(self, null=read_null(self.reference.solutions, self.reference.derived, null))

    @property
    def thresholds(self) -> dict[str, list[float]]:
        """The finite ends of each claim."""
        return {
            label: [end for end in ends if end is not None and np.isfinite(end)]
            for label, ends in self.claims.items()
        }

    @property
    def interval(self) -> Interval:
        return Interval(self.ci_prob, self.ci_kind)

    @cached_property
    def labels(self) -> list[str]:
        """The label of every element, even one that the reference fixes."""
        parameters = (each for part in self.reference.problems for each in part.shown.values())
        own = [label for each in parameters for label in each.labels]
        return own + [each.key for each in self.reference.derived]

    @cached_property
    def marginals(self) -> dict[str, Distribution | None]:
        return {each.parameter.name: marginal_of(each) for each in self.reference.quantities}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "marginals"}

    def whole(self, prior: Any) -> Any:
        return self.reference.amended_prior(prior) if self.amends else prior

    def refit(self, prior: Any) -> Fit:
        return refit(self.reference, self.whole(prior))

    @cached_property
    def columns(self) -> list[str]:
        """The table's columns that hold numbers."""
        estimates = ["mle", "mle_se", "map", "mean", "sd", "median", *self.interval.names]
        diagnostics = ["map_gap", "mcse_mean", "ess_bulk", "r_hat"]
        columns = [*estimates, *diagnostics, "distance", "log_evidence", "log_evidence_se"]
        columns += ["probability", "probability_se"] if self.claims else []
        return [*columns, *(FACTOR_COLUMNS if self.null else ()), *QUANTILE_ERRORS]


@dataclass(frozen=True, eq=False)
class Outcome:
    """One prior's rows of the table.

    Attributes
    ----------
    diagnostics : the table's verdict
    labels : None where they are all the plan's
    failure : why there is no fit, if there is none
    unreliable : a check of the draws failed
    shortfall : there are no rows yet, as reweighting fell short by so much
    anchors : for each part of a refit, what other priors may be reweighted from
    """

    numbers: Array
    notes: tuple[str, ...]
    diagnostics: str
    labels: tuple[str, ...] | None = None
    failure: str = ""
    unreliable: bool = False
    shortfall: float | None = None
    anchors: tuple[Any, ...] = ()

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

    def keep(self, prior: Any, fit: Fit) -> None:
        if len(self.kept) < MAX_KEPT_FITS and fit.method != "exact":
            self.kept[str(prior)] = fit


def failure(plan: Plan, error: Exception) -> Outcome:
    """Rows of NaN, with the reason in their notes."""
    numbers = np.full((len(plan.labels), len(plan.columns)), np.nan)
    notes = (f"failed: {error}",) * len(plan.labels)
    return Outcome(numbers, notes, FAILED, failure=str(error) or repr(error))


def _with_note(notes: Iterable[str], note: str) -> list[str]:
    return [f"{old}; {note}" if old else note for old in notes]


def outcome_of(plan: Plan, fit: Fit) -> Outcome:
    columns: dict[str, Any] = summarise(fit.quantities, plan.interval, False, with_errors=True)
    labels = columns["parameter"].tolist()
    distances = []
    for quantity in fit.quantities:
        reference, own = plan.marginals.get(quantity.parameter.name), marginal_of(quantity)
        unknown = np.full(quantity.parameter.shape, np.nan)
        distances.append((distance(reference, own) if reference and own else unknown).ravel())
    columns["distance"] = np.concatenate(distances).round(12)  # a prior is at 0 from itself
    try:
        columns["log_evidence"], columns["log_evidence_se"] = fit.log_evidence, fit.log_evidence_se
    except (UndefinedError, LimitError) as error:
        columns["log_evidence"] = columns["log_evidence_se"] = np.nan
        columns["note"] = _with_note(
            columns["note"], str(error).partition(". ")[0].removesuffix(".")
        )
    columns["probability"], columns["probability_se"] = np.full((2, len(labels)), np.nan)
    for label, (above, below) in plan.claims.items():
        if label in labels:
            with suppress(UndefinedError):  # it needs draws, and there are none
                chance, row = fit.probability(label, above=above, below=below), labels.index(label)
                columns["probability"][row] = chance
                columns["probability_se"][row] = chance.standard_error
    if plan.null:
        try:
            factor = factor_of(fit, plan.null)
            found = float(factor), factor.standard_error, factor.log
        except FAILURES as error:
            found, note = (np.nan, np.nan, np.nan), str(error)
            note = note if "Bayes factor" in note else f"no Bayes factor: {note}"
            columns["note"] = _with_note(columns["note"], note)
        columns |= zip(FACTOR_COLUMNS, found, strict=True)
    numbers = np.empty((len(labels), len(plan.columns)))
    for position, name in enumerate(plan.columns):
        numbers[:, position] = columns[name]
    problems = [check.name for check in fit.sampling_problems()]
    if problems:
        verdict = f"unreliable: {', '.join(problems)}"
    elif fit.is_exact:
        verdict = fit.method
    else:
        verdict = "ok" if fit.options.draws else "not sampled"
    own_labels = None if labels == plan.labels else tuple(labels)
    return Outcome(numbers, tuple(columns["note"]), verdict, own_labels, unreliable=bool(problems))


def measure(job: Job, prior: Any, read: Callable[[Plan, Fit], Outcome] = outcome_of) -> Outcome:
    """Refit under one prior, and read the outcome from the fit."""
    try:
        fit = job.plan.refit(prior)
        outcome = read(job.plan, fit)
    except FAILURES as error:
        return failure(job.plan, error)
    job.keep(prior, fit)
    return outcome
