"""The answers that open a report, in plain sentences."""

from collections.abc import Mapping

import pandas as pd

from bayesmodels.cli.config import Claim
from bayesmodels.cli.results import Results
from bayesmodels.data.display import number
from bayesmodels.diagnostics import summary
from bayesmodels.diagnostics.report import Diagnosis, Status, abbreviate_labels
from bayesmodels.plots.style import percent
from bayesmodels.results.selection import describe_claim
from bayesmodels.results.table import Interval

SURVIVES = "Does the conclusion survive the priors?"
MAX_STATED = 4
SMALL_DISTANCE, LARGE_DISTANCE = 0.1, 0.3


def span(row: pd.Series, ci_prob: float) -> str:
    """A row's interval in brackets, if it has one."""
    ends = [row.get(name) for name in Interval(ci_prob).names]
    return (
        ""
        if ends[0] is None
        else f" ({percent(ci_prob)} interval {number(ends[0])} to {number(ends[1])})"
    )


def estimates(results: Results, prior: str, table: pd.DataFrame, ci_prob: float) -> None:
    lower, upper = Interval(ci_prob).names
    sentences = [
        f"Under the prior \N{LEFT DOUBLE QUOTATION MARK}{prior}\N{RIGHT DOUBLE QUOTATION MARK}:"
    ]
    for label, row in table.head(MAX_STATED).iterrows():
        shown = {
            name: "none" if pd.isna(row[name]) else number(row[name], row["sd"])
            for name in ("mle", "map", "median", lower, upper)
        }
        posterior = (
            f" has the median {shown['median']} ({percent(ci_prob)} interval {shown[lower]} to "
            f"{shown[upper]})"
        )
        sentences.append(
            f"{label}{posterior * (shown['median'] != 'none')}; MLE {shown['mle']}, MAP "
            f"{shown['map']}."
        )
    more = f" The table has {len(table) - MAX_STATED:,} more." * (len(table) > MAX_STATED)
    results.find("What do the data say?", " ".join(sentences) + more)


def map_distance(results: Results, diagnoses: Mapping[str, Diagnosis]) -> None:
    order = [Status.OK, Status.UNKNOWN, Status.CAUTION, Status.PROBLEM]
    found = {
        name: check
        for name, each in diagnoses.items()
        for check in each.checks
        if check.name == summary.NAME
    }
    name = max(found, key=lambda each: (order.index(found[each].status), found[each].message))
    scope = "" if len(found) == 1 else f" That is the worst case, under the prior {name}."
    results.find(
        "How far is the MAP from the posterior?", found[name].message + scope, found[name].status
    )


def survival(
    results: Results,
    table: pd.DataFrame,
    claim: Claim | None,
    tipping: str,
    question: str = SURVIVES,
) -> None:
    """From the sensitivity table of the named priors and any grid."""
    failed = table.index[table["diagnostics"] == "failed"].unique("prior")
    lost = f" No answer came from {abbreviate_labels(failed)}; the table says why." * bool(
        len(failed)
    )
    table = table[table["diagnostics"] != "failed"]
    count = len(table.index.unique("prior"))
    if claim is not None and table["probability"].notna().any():
        chances = table["probability"].dropna().droplevel("parameter")
        count = len(chances)
        statement, short = (
            describe_claim(claim.parameter, claim.above, claim.below),
            chances.index[chances < claim.level],
        )
        spread = f"{chances.min():.4g}" + f" to {chances.max():.4g}" * (count > 1)
        errors = table["probability_se"].dropna().droplevel("parameter")
        if errors.max() > 0:
            spread += f" (Monte Carlo error {errors.max():.2g} at most)"
        close = chances.index[abs(chances - claim.level).to_numpy() < 2 * errors.to_numpy()]
        if len(close):
            spread += (
                f". Under {abbreviate_labels(close)} it is within two such errors of the level, so "
                "use more draws"
            )
        if short.empty:
            verdict = (
                f"Yes. The claim holds at the level {claim.level:g} under all {count:,} priors."
                if count > 1
                else "Only one prior was tried."
            )
        elif len(short) == count:
            verdict = f"Under no prior does the claim reach the level {claim.level:g}."
        else:
            verdict = (
                f"No. The claim falls below the level {claim.level:g} under "
                f"{abbreviate_labels(short)}."
            )
        status = (
            Status.PROBLEM
            if len(short)
            else Status.OK
            if count > 1 and not lost and close.empty
            else Status.UNKNOWN
        )
        results.find(
            question, f"{verdict} P({statement}) is {spread}. {tipping}{lost}".strip(), status
        )
    elif count < 2 or table["distance"].isna().all():
        results.find(
            question,
            f"There is no second posterior to compare with. Add priors under [priors].{lost}",
            Status.UNKNOWN,
        )
    else:
        (prior, label), distance = table["distance"].idxmax(), table["distance"].max()
        status = (
            Status.OK
            if distance < SMALL_DISTANCE
            else Status.CAUTION
            if distance < LARGE_DISTANCE
            else Status.PROBLEM
        )
        verdict = {
            Status.OK: "Yes.",
            Status.CAUTION: "The prior matters somewhat.",
            Status.PROBLEM: "The prior matters.",
        }[status]
        change = (
            f"a probability about one parameter changes by {distance:.2g} at most ({label}, under "
            f"{prior})"
        )
        results.find(question, f"{verdict} Across {count:,} priors, {change}.{lost}", status)


def diagnostics(results: Results, diagnoses: Mapping[str, Diagnosis]) -> None:
    pairs = [
        (name, check)
        for name, each in diagnoses.items()
        for check in each.checks
        if check.name != summary.NAME
    ]
    problems = [f"Under {name}: {check.message}" for name, check in pairs if check.is_problem]
    open_checks = dict.fromkeys(check.name for _, check in pairs if check.status == Status.UNKNOWN)
    unjudged = (
        f" These could not be judged under every prior: {abbreviate_labels(open_checks)}."
        * bool(open_checks)
    )
    more = f" The table has {len(problems) - 3} more." * (len(problems) > 3)
    answer = (
        f"No. {' '.join(problems[:3])}{more}"
        if problems
        else "Yes. No check of the sampling, the prior or the fit found a problem."
    )
    results.find(
        "Do the diagnostics pass?", answer + unjudged, Status.PROBLEM if problems else Status.OK
    )
