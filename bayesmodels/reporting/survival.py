"""Whether the answers to the user's questions survive the priors; with none, how far they move."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bayesmodels.data.digits import spread_of, to_digits
from bayesmodels.data.paper_table import PaperTable
from bayesmodels.diagnostics.report import Status, abbreviate_labels
from bayesmodels.errors import counted
from bayesmodels.reporting import estimates
from bayesmodels.reporting.inquiry import Inquiry
from bayesmodels.results.table import QUANTILE_ERRORS
from bayesmodels.studies.outcomes import FAILED
from bayesmodels.studies.paper import first_rows

SURVIVES = "Does the conclusion survive the priors?"
MOVES = "How far do the estimates move with the prior?"
NOTABLE_DISTANCE = 0.1


def _listed(priors: Sequence[str]) -> str:
    """A point of a grid may have commas in its name."""
    return abbreviate_labels(
        (f"({each})" if re.match(r"\w+=.*, ", each) else each for each in priors), 3
    )


def by_outcome(outcomes: Mapping[str, str]) -> str:
    """As in "holds under flat, and fails under sceptic"."""
    groups: dict[str, list[str]] = {}
    for prior, outcome in outcomes.items():
        groups.setdefault(outcome, []).append(prior)
    if len(groups) == 1:
        scope = "both priors" if len(outcomes) == 2 else f"all {len(outcomes):,} priors"
        return next(iter(groups)) + (f" under {scope}" if len(outcomes) > 1 else "")
    return ", but ".join(f"{own} under {_listed(priors)}" for own, priors in groups.items())


def report(inquiry: Inquiry, most_rows: int) -> None:
    whole = first_rows(inquiry.rows)["diagnostics"]
    failed, count = whole.index[whole == FAILED], int((whole != FAILED).sum())
    status: Status | None
    if inquiry.verdicts:
        question, (sentences, status) = SURVIVES, _conclusion(inquiry, whole)
    else:
        question, (sentences, status) = MOVES, _movement(inquiry, count)
    if len(failed):
        sentences.append(f"No answer came from {abbreviate_labels(failed)}; the table says why.")
    section = inquiry.ask(question, " ".join(sentences), status, _small(inquiry))
    if inquiry.grid is not None:
        inquiry.grid.save(inquiry.folder / "grid.nc")
        section.figure("grid", f"Over the priors {inquiry.grid_form}", inquiry.grid.plot())
        section.table("grid", "The grid of priors", inquiry.grid.table(), most=10)
    if len(inquiry.study.priors) > 1:
        hidden = ["mle", "mle_se", "map_gap", "ess_bulk", "r_hat"]
        caption = (
            "distance is the most by which a probability about the parameter differs from that "
            f"under {inquiry.name}."
        )
        table = inquiry.study.table().drop(columns=hidden)
        section.table("sensitivity", "Sensitivity to the prior", table, caption, most_rows)
        figure = inquiry.study.plot(estimates.headline_labels(inquiry, inquiry.fit))
        section.figure("sensitivity", "The estimates under each prior", figure)


def _conclusion(inquiry: Inquiry, diagnostics: pd.Series) -> tuple[list[str], Status]:
    verdicts = inquiry.verdicts
    sentences = [each.sentence for each in verdicts if each.sentence]
    doubtful = dict.fromkeys(prior for each in verdicts for prior in each.doubtful)
    if doubtful:
        sentences.append(
            f"Under {abbreviate_labels(doubtful)}, Monte Carlo error could change an answer, so "
            "use more draws."
        )
    if len(unreliable := diagnostics.index[diagnostics.str.startswith("unreliable")]):
        sentences.append(f"The draws under {abbreviate_labels(unreliable)} are unreliable.")
    unsure = {*doubtful, *unreliable}
    differing = [
        each
        for each in verdicts
        if len({own for prior, own in each.outcomes.items() if prior not in unsure}) > 1
    ]
    fitted = diagnostics.index[diagnostics != FAILED]
    silent = [prior for prior in fitted if any(prior not in each.outcomes for each in verdicts)]
    if silent:
        sentences.append(
            f"Some question has no answer under {_listed(silent)}, as where a prior is improper "
            "or fixes the parameter, or a grid is too large to refit."
        )
    is_alone = inquiry.grid is None and len(fitted) == len(diagnostics)
    if differing and all(each.is_of_rows for each in differing):
        return ["Not for every row.", *sentences], Status.CAUTION
    if differing:
        return ["No.", *sentences], Status.PROBLEM
    if is_alone and all(each is inquiry.fit for each in inquiry.fits.values()):
        return ["Only one prior was tried.", *sentences], Status.UNKNOWN
    if unsure or silent or (diagnostics == FAILED).any():
        return ["That cannot be said.", *sentences], Status.UNKNOWN
    if any(each.unsupported for each in verdicts):
        return ["The priors agree that the claim falls short.", *sentences], Status.CAUTION
    return ["Yes.", *sentences], Status.OK


def _movement(inquiry: Inquiry, count: int) -> tuple[list[str], Status | None]:
    distances = inquiry.rows["distance"].dropna()
    if count < 2 or distances.empty:
        remedy = "Add priors." if count < 2 else "Fit with draws."
        return [f"There is no second posterior to compare with. {remedy}"], Status.UNKNOWN
    title, elements = next(iter(estimates.stated(inquiry).items()))
    label, rows = elements[inquiry.name].label, inquiry.rows
    if label in inquiry.plan.labels:
        numbers = rows.xs(label, level="parameter").dropna(subset="median")
    else:
        numbers = estimates.under_each(inquiry, elements)
    spread = spread_of(*numbers.iloc[0][["median", *inquiry.interval.names]])
    low, high = (
        to_digits(row["median"], spread, row[QUANTILE_ERRORS[0]])
        for row in (numbers.iloc[at] for at in numbers["median"].to_numpy().argsort()[[0, -1]])
    )
    (prior, moved), largest = distances.idxmax(), _distance(inquiry, distances.max())
    moves = f"stays at {low}" if low == high else f"runs from {low} to {high}"
    sentences = [
        f"Across {counted(len(numbers), 'prior')}, the median of {title} {moves}.",
        f"A probability about any one quantity changes by {largest} at most "
        f"({moved}, under {prior}).",
    ]
    by_prior = rows.loc[rows["diagnostics"] != FAILED, "distance"].unstack("prior")
    if len(left_out := by_prior.index[by_prior.isna().any(axis=1)]):
        sentences.append(
            f"That leaves out {abbreviate_labels(left_out)}, where a prior fixes it or it has no "
            "posterior."
        )
    is_notable = distances.max() >= NOTABLE_DISTANCE or len(left_out)
    return sentences, Status.CAUTION if is_notable else None


def _distance(inquiry: Inquiry, distance: float) -> str:
    """Rounded up. Between two sets of draws it is a few hundredths even under one prior."""
    decimals = 2 if inquiry.rows["diagnostics"].isin(["exact", "quadrature", FAILED]).all() else 1
    return f"{math.ceil(distance * 10**decimals) / 10**decimals:.{decimals}f}"


def _small(inquiry: Inquiry) -> Any:
    priors = pd.Index(inquiry.study.priors, name="Prior")
    if inquiry.verdicts:
        columns = {
            each.subject: [
                f"{each.details.get(k, '')}: {each.outcomes[k]}".removeprefix(": ")
                if k in each.outcomes
                else "no answer"
                for k in priors
            ]
            for each in inquiry.verdicts
            if each.sentence
        }
        return PaperTable(columns, priors) if columns else None
    distances = inquiry.named_rows["distance"].dropna()
    if len(priors) < 2 or distances.empty:
        return None
    largest = distances.groupby("prior", sort=False).idxmax().drop(inquiry.name, errors="ignore")
    columns = {
        "Moves most": [label for _, label in largest],
        "Largest change in a probability": [_distance(inquiry, distances[at]) for at in largest],
    }
    return PaperTable(columns, largest.index.rename("Prior"))
