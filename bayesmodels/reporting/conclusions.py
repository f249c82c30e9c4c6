"""The questions that have a conclusion: a claim, a contrast, a null and a decision."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.data.digits import chance_text, to_digits
from bayesmodels.data.paper_table import PaperTable
from bayesmodels.diagnostics.report import abbreviate_labels
from bayesmodels.errors import PriorError, UndefinedError, counted
from bayesmodels.plots.style import percent
from bayesmodels.reporting import figures
from bayesmodels.reporting.estimates import MAX_STATED, under_each
from bayesmodels.reporting.inquiry import Inquiry, Verdict
from bayesmodels.reporting.survival import by_outcome
from bayesmodels.results import contrasts, selection, summary
from bayesmodels.results.nulls import describe_null
from bayesmodels.results.quantities import Element
from bayesmodels.results.table import QUANTILE_ERRORS
from bayesmodels.studies.bayes_factors import factor_of
from bayesmodels.studies.outcomes import FACTOR_COLUMNS
from bayesmodels.studies.paper import first_rows, rows_of
from bayesmodels.studies.tipping import tipping_point

EVIDENT = 3.0  # a Bayes factor between this and its inverse is inconclusive (Jeffreys 1961)
ERRORS = 2  # a number within so many Monte Carlo errors of a limit could be on either side


def _range(values: pd.Series, texts: Mapping[str, str]) -> str:
    low, high = texts[values.idxmin()], texts[values.idxmax()]
    return low if low == high else f"{low} to {high}"


def claims(inquiry: Inquiry, level: float, sceptic: Mapping[str, Any]) -> None:
    for label, (above, below) in inquiry.plan.claims.items():
        statement = selection.describe_claim(label, above, below)
        rows = rows_of(inquiry.rows, label).dropna(subset="probability")
        if inquiry.name not in rows.index:
            raise UndefinedError(f"The claim {statement} needs the posterior. Fit with draws.")
        chances, texts = (
            rows["probability"],
            dict(zip(rows.index, summary.chances(rows, level), strict=True)),
        )
        holds = chances >= level
        outcomes = holds.map({True: "holds", False: "falls short"}).to_dict()
        sentence = (
            f"At the level {level:g}, the claim {by_outcome(outcomes)}: P({statement}) is "
            f"{_range(chances, texts)}"
        )
        if (error := rows["probability_se"].max()) > 0:
            sentence += f" (Monte Carlo error {error:.1g} at most)"
        with inquiry.source.naming("claim"):
            tipping = _tipping(inquiry, label, level, sceptic, holds)
        doubtful = rows.index[abs(chances - level) < ERRORS * rows["probability_se"]]
        subject, sentence = f"Claim that {statement}", f"{sentence}. {tipping}".strip()
        inquiry.verdicts.append(
            Verdict(subject, outcomes, sentence, [*doubtful], texts, not holds.any())
        )


def _tipping(
    inquiry: Inquiry, label: str, level: float, sceptic: Mapping[str, Any], holds: pd.Series
) -> str:
    """The standard sceptic's priors have another form than those tried, and may disagree.

    So it speaks only of a claim that holds, and calls none safe that a tried prior overturns.
    """
    above, below = inquiry.plan.claims[label]
    claim: dict[str, Any] = {"above": above, "below": below, "level": level, **sceptic}
    if (own := sceptic.get("prior")) is not None:
        pairs = own.items() if isinstance(own, Mapping) else [(None, own)]
        family = ", ".join(f"{name} ~ {each}" if name else str(each) for name, each in pairs)
        return (
            f"Among the other priors {family}: {tipping_point(inquiry.fit, label, **claim).message}"
        )
    if not holds[inquiry.name] or (
        None not in (above, below) and sceptic.get("prior_mean") is None
    ):
        return ""
    lowest, highest = selection.one_element(inquiry.fit.quantities, label).bounds
    if not sceptic and not any(lowest < end < highest for end in inquiry.plan.thresholds[label]):
        return ""
    with suppress(UndefinedError):  # not every model has a standard sceptic
        point = tipping_point(inquiry.fit, label, **claim)
        if point == 0:
            return f"It rests on the prior: {point.message}"
        if np.isfinite(point) or holds.all():
            return f"Against a sceptic: {point.message}"
    return ""


def null(inquiry: Inquiry) -> None:
    assert inquiry.plan.null is not None
    stated, whole = (
        describe_null(inquiry.fit.quantities, inquiry.plan.null),
        first_rows(inquiry.rows),
    )
    rows = whole.dropna(subset="log_bayes_factor")
    names = [name for name in inquiry.fits if name in rows.index] or [inquiry.name]
    with inquiry.source.naming("null"):  # if no prior has a factor, this says why
        factor = factor_of(inquiry.fits[names[0]], inquiry.plan.null)
    logs, texts = (
        rows["log_bayes_factor"],
        dict(zip(rows.index, summary.factors(rows), strict=True)),
    )
    sides = [logs >= np.log(EVIDENT), logs <= -np.log(EVIDENT)]
    words = np.select(sides, ["is against the null", "is for the null"], "is inconclusive")
    outcomes = dict(zip(rows.index, words.tolist(), strict=True))
    near = (
        abs(abs(logs) - np.log(EVIDENT)) < ERRORS * rows["bayes_factor_se"] / rows["bayes_factor"]
    )
    sentence = f"The evidence on {stated} {by_outcome(outcomes)}."
    short = {name: words.removeprefix("is ") for name, words in outcomes.items()}
    inquiry.verdicts.append(
        Verdict(f"Evidence on {stated}", short, sentence, [*rows.index[near]], texts)
    )
    scope = f" across {counted(len(rows), 'prior')}" if len(rows) > 1 else ""
    answer = (
        f"The Bayes factor is {_range(logs, texts)}{scope}. Above {EVIDENT:g} is evidence against "
        f"the null, and below 1/{EVIDENT:g} evidence for it."
    )
    named = whole.loc[list(inquiry.study.priors)]
    small = PaperTable(
        {summary.factor_header(stated): summary.factors(named)}, named.index.rename("Prior")
    )
    section = inquiry.ask(f"What is the evidence against {stated}?", answer, small=small)
    notes = named["note"].where(named["log_bayes_factor"].isna(), "")
    section.table("bayes_factor", "Bayes factors", named[list(FACTOR_COLUMNS)].assign(note=notes))
    with suppress(PriorError):  # not every prior has a width
        title = f"The Bayes factor as the prior {names[0]} widens"
        section.figure("bayes_factor", title, factor.plot())


def contrast(inquiry: Inquiry, settings: Mapping[str, Any]) -> PaperTable:
    """Returns the first contrast's columns for the paper's table."""
    interval, kind, rope = (
        inquiry.interval,
        settings.get("kind", "difference"),
        settings.get("rope"),
    )
    fits = {  # another prior may fix the parameter
        name: fit
        for name, fit in inquiry.every_fit.items()
        if fit is inquiry.fit
        or any(settings["parameter"] == each.parameter.name for each in fit.quantities)
    }
    arguments = {**settings, "ci_prob": interval.probability}
    tables = {name: fit.contrast(**arguments) for name, fit in fits.items()}
    table, neutral = pd.concat(tables, names=["prior"]), 0 if kind == "difference" else 1
    labels = tables[inquiry.name].index
    named = [name for name in inquiry.fits if name in fits]
    found = selection.elements(inquiry.fit.quantities, [settings["parameter"]])
    pairs = contrasts.pairs_of(found, settings.get("first"), settings.get("second"), kind)

    def element(label: str, prior: str) -> Element[Any]:
        return Element(contrasts.between(fits[prior].scope, label, pairs[label], kind), (), label)

    verdicts = [
        _of_pair(inquiry, label, table.xs(label, level=1), neutral, rope, partial(element, label))
        for label in labels
    ]
    verdicts.sort(key=lambda each: (each.agrees, not each.doubtful))
    if hidden := verdicts[MAX_STATED:]:
        last, changing = verdicts[MAX_STATED - 1], sum(not each.agrees for each in hidden)
        more = f"Of {counted(len(hidden), 'more contrast')}, {changing or 'none'} would change."
        verdicts[MAX_STATED - 1] = replace(last, sentence=f"{last.sentence} {more}")
    inquiry.verdicts += [*verdicts[:MAX_STATED], *(replace(each, sentence="") for each in hidden)]
    elements = {own: {name: element(own, name) for name in named} for own in labels[:MAX_STATED]}
    numbers = {label: under_each(inquiry, own) for label, own in elements.items()}
    label, rows = labels[0], table.xs(labels[0], level=1).loc[named]
    columns = {
        summary.estimate_header(label, interval): summary.estimates(numbers[label], interval),
        "Probability that the first is larger": [
            *map(chance_text, rows["p_greater"], rows["p_greater_se"])
        ],
    }
    estimate, larger = (own[0] for own in columns.values())
    answer = (
        f"{inquiry.under}, {label} is {estimate}. The first is larger with probability {larger}"
    )
    if rope is not None:
        columns["Probability of practical equivalence"] = alike = [
            *map(chance_text, rows["p_rope"], rows["p_rope_se"])
        ]
        answer += f", and they are practically equivalent with probability {alike[0]}"
    answer += f". The full table has {len(labels):,} contrasts." if len(labels) > 1 else "."
    small = PaperTable(columns, rows.index.rename("Prior"))
    section = inquiry.ask("Do the groups differ?", answer, small=small)
    thresholds = dict.fromkeys(elements, rope or [neutral])
    figure = figures.overlay(elements, numbers, interval, thresholds)
    section.figure("contrasts", "The contrast under each prior", figure)
    section.table("contrasts", "Contrasts", table.loc[named])
    return small


def _of_pair(
    inquiry: Inquiry,
    label: str,
    rows: pd.DataFrame,
    neutral: int,
    rope: Any,
    element: Callable[[str], Element[Any]],
) -> Verdict:
    """An interval with equal tails leaves out the neutral value just when a tail does."""
    rows, (_, tail, _) = rows.dropna(subset="p_greater"), inquiry.interval.levels
    larger, (lower, upper) = rows["p_greater"], (rows[end] for end in inquiry.interval.names)
    sides = [larger > 1 - tail, larger < tail]
    words = np.select(
        sides, [f"lies above {neutral}", f"lies below {neutral}"], f"includes {neutral}"
    )
    if rope is not None:
        inside, outside = (
            (lower >= rope[0]) & (upper <= rope[1]),
            (lower > rope[1]) | (upper < rope[0]),
        )
        more = np.select(
            [inside, outside],
            [" and lies within the rope", " and lies beyond the rope"],
            " and crosses an end of the rope",
        )
        words = np.char.add(words, more)
    outcomes = dict(zip(rows.index, words.tolist(), strict=True))
    near = abs(np.minimum(larger, 1 - larger) - tail) < ERRORS * rows["p_greater_se"]
    for prior in rows.index[rows["p_rope_se"] > 0] if rope is not None else ():
        own = summary.numbers_of([element(prior)], inquiry.interval).iloc[0]
        ends, errors = (
            own[list(names)].to_numpy(float)
            for names in (inquiry.interval.names, QUANTILE_ERRORS[1:])
        )
        near[prior] |= bool(np.any(abs(np.subtract.outer(rope, ends)) < ERRORS * errors))
    subject = f"{percent(inquiry.interval.probability)} interval of {label}"
    sentence = f"The {subject} {by_outcome(outcomes)}."
    return Verdict(subject, outcomes, sentence, [*rows.index[near]])


def decision(inquiry: Inquiry, losses: Any) -> None:
    tables = {name: fit.decide(losses) for name, fit in inquiry.every_fit.items()}
    best = pd.DataFrame({name: each.loc["posterior"] for name, each in tables.items()}).T
    mle, own = tables[inquiry.name].loc["mle"], best.loc[inquiry.name]
    sentences = [f"{inquiry.under}, the best action is {own['action']}."]
    if mle["action"] not in (None, own["action"]):
        regret = to_digits(mle["regret"], np.nan, mle["mcse"])
        sentences.append(f"The MLE says {mle['action']}, which adds {regret} to the expected loss.")
    worth = to_digits(own["value_of_information"], np.nan, own["mcse"])
    sentences.append(f"Perfect information is worth {worth}.")
    if len(close := best.index[best["note"] != ""]):
        sentences.append(f"But under {abbreviate_labels(close[:1])}: {best['note'][close[0]]}.")
    outcomes = best["action"].map(str).to_dict()
    doubtful = close[best.loc[close, "mcse"] > 0]
    sentence = f"The best action is {by_outcome(outcomes)}."
    inquiry.verdicts.append(Verdict("Best action", outcomes, sentence, [*doubtful]))
    named = best.loc[list(inquiry.fits)]
    risks = named.filter(regex=r"^risk\[").astype(float).rename(columns=lambda name: name[5:-1])
    columns = {
        f"Expected loss of {action}": [*map(to_digits, each, [np.nan] * len(each), named["mcse"])]
        for action, each in risks.iloc[:, :MAX_STATED].items()
    }
    small = PaperTable({"Best action": [*named["action"]], **columns}, named.index.rename("Prior"))
    section = inquiry.ask("What should be done?", " ".join(sentences), small=small)
    section.figure("actions", "Each action's expected loss", figures.risks(risks))
    table = pd.concat({name: tables[name] for name in inquiry.fits}, names=["prior"])
    section.table("actions", "Actions and their expected losses", table)
