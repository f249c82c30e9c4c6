"""The fits that a report compares, and what it says of them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bayesmodels.console import progress
from bayesmodels.diagnostics.report import Diagnosis, Status
from bayesmodels.errors import LimitError, OptionError, SamplingError, UndefinedError, warn
from bayesmodels.priors import as_prior
from bayesmodels.reporting.sections import Section
from bayesmodels.results.fit import Fit
from bayesmodels.results.table import Interval
from bayesmodels.studies.grids import PriorGrid
from bayesmodels.studies.outcomes import FAILED, Plan, failure, outcome_of
from bayesmodels.studies.sensitivity import Sensitivity, named_priors

MAX_NAMED_PRIORS = 100  # each gets its own files
MAX_QUICK_REFITS = 2_000
ORIGINAL = "original"


@dataclass(frozen=True, eq=False)
class Source:
    """Where the data and the questions came from, if from files.

    Attributes
    ----------
    description : of the data
    facts : more that is needed to repeat the analysis, by title
    text : the config itself
    files : the inputs, which no result may overwrite
    rows : the label of each row that was fitted
    warnings : those that were given before the report began
    naming : for an argument's name, a context that names its place in an error
    """

    description: str = ""
    facts: Mapping[str, str] = field(default_factory=dict)
    text: str = ""
    files: Sequence[Path] = ()
    rows: pd.Index | None = None
    warnings: Sequence[str] = ()
    naming: Callable[[str], AbstractContextManager[Any]] = nullcontext


@dataclass(frozen=True)
class Verdict:
    """What one of the user's questions comes to under each prior.

    Attributes
    ----------
    subject : the question, as a column's header
    outcomes : by prior, a few words; the conclusion survives if all are the same
    sentence : the same in full; without one, the verdict counts but is not shown
    doubtful : the priors under which Monte Carlo error could change the outcome
    details : by prior, any number behind the outcome
    unsupported : it is a claim that holds under no prior
    is_of_rows : it sums up a decision on each row
    """

    subject: str
    outcomes: Mapping[str, str]
    sentence: str
    doubtful: Sequence[str] = ()
    details: Mapping[str, str] = field(default_factory=dict)
    unsupported: bool = False
    is_of_rows: bool = False

    @property
    def agrees(self) -> bool:
        return len(set(self.outcomes.values())) <= 1


@dataclass(eq=False)
class Inquiry:
    """``fits`` has the reference first; ``study`` has the priors that gave no fit too."""

    folder: Path
    source: Source
    fits: dict[str, Fit]
    study: Sensitivity
    grid: Sensitivity | None = None
    sections: list[Section] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)  # a question's own sentences on its method

    @property
    def name(self) -> str:
        return next(iter(self.fits))

    @property
    def fit(self) -> Fit:
        return self.fits[self.name]

    @property
    def plan(self) -> Plan:
        return self.study.plan

    @property
    def interval(self) -> Interval:
        return self.plan.interval

    @property
    def under(self) -> str:
        """The start of a sentence about the reference."""
        if self.name == ORIGINAL:
            return "Under the original prior"
        return f"Under the prior \u201c{self.name}\u201d"

    @property
    def grid_form(self) -> str:
        return (
            self.grid.priors.template
            if self.grid and isinstance(self.grid.priors, PriorGrid)
            else ""
        )

    @cached_property
    def named_rows(self) -> pd.DataFrame:
        return self.study.with_errors()

    @cached_property
    def rows(self) -> pd.DataFrame:
        """The tables of the named priors and of any grid, as one."""
        if self.grid is None:
            return self.named_rows
        more = self.grid.with_errors()[self.named_rows.columns]
        return pd.concat([self.named_rows, more])

    @cached_property
    def every_fit(self) -> Mapping[str, Fit]:
        """With the grid's, which are made again, unless that would take too long."""
        if self.grid is None:
            return self.fits
        is_quick = set(self.grid.verdicts) <= {"exact", "quadrature", FAILED}
        most = MAX_QUICK_REFITS if is_quick else MAX_NAMED_PRIORS
        return self.fits | (dict(self.grid.fits) if len(self.grid.fits) <= most else {})

    @cached_property
    def diagnoses(self) -> dict[str, Diagnosis]:
        return {name: fit.diagnose() for name, fit in self.fits.items()}

    def ask(
        self,
        question: str,
        answer: str,
        status: Status | None = None,
        small: pd.DataFrame | None = None,
    ) -> Section:
        self.sections.append(Section(self.folder, question, answer, status, small))
        return self.sections[-1]


def check_names(priors: Collection[Any]) -> None:
    if len(priors) > MAX_NAMED_PRIORS:
        raise LimitError(f"A report names {MAX_NAMED_PRIORS} priors at most. Use a grid for more.")
    if len({*map(str, priors)}) < len(priors):
        raise OptionError("Two priors have the same name as text. Rename one.")


def refit_all(
    plan: Plan, priors: Any, source: Source, is_classifier: bool
) -> tuple[dict[str, Fit], Sensitivity]:
    """The reference goes by the first name that has its prior, or else as "original".

    A prior that gives no posterior is left out of the fits with a warning.
    """
    fit, named = plan.reference, {} if priors is None else named_priors(priors)
    check_names(named)
    given, fits, outcomes = dict[str, Any](), dict[str, Fit](), {}
    with progress(None, "Fitting", len(named)) as update:
        for done, (name, prior) in enumerate(((str(k), v) for k, v in named.items()), 1):
            try:
                with source.naming(f"priors.{name}"):
                    given[name] = prior = None if prior is None else as_prior(prior)
                    is_own = fit.model.with_prior(prior).prior == fit.model.prior
                    fits[name] = fit if is_own else fit.refit(prior)
            except (UndefinedError, SamplingError) as error:
                warn(f"The prior {name} gave no fit. {error}")
                outcomes[name] = failure(plan, error)
            update(done)
    # A classifier's default does more than the same priors do when they are named.
    same = [
        k for k, e in fits.items() if e is fit or (not is_classifier and e.priors == fit.priors)
    ]
    first = same[0] if same else ORIGINAL if ORIGINAL not in given else f"{ORIGINAL} fit"
    fits = {first: fit} | fits | dict.fromkeys(same, fit)
    given = {first: fit.model.prior} | given
    outcomes |= {name: outcome_of(plan, each) for name, each in fits.items()}
    return fits, Sensitivity.of(plan, given, [outcomes[name] for name in given])
