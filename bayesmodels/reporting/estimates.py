"""The main quantities under each prior, and whether a point estimate may stand for them."""

from typing import Any

import pandas as pd

from bayesmodels.data.digits import ABSENT
from bayesmodels.data.paper_table import PaperTable
from bayesmodels.diagnostics.report import Question, Status
from bayesmodels.errors import counted
from bayesmodels.plots.style import percent
from bayesmodels.reporting import figures
from bayesmodels.reporting.inquiry import Inquiry
from bayesmodels.results import selection, summary
from bayesmodels.results.fit import Fit
from bayesmodels.results.quantities import Element
from bayesmodels.studies.paper import question_columns

MAX_STATED = 4


def headline(inquiry: Inquiry, fit: Fit) -> dict[str, Element[Any]]:
    """By title, the elements in a claim and then the model's main ones. A prior may fix some."""
    claimed = (
        each for each in selection.elements(fit.quantities) if each.label in inquiry.plan.claims
    )
    main = fit.main_elements
    titles = {each.label: title for title, each in main.items()}
    return {titles.get(each.label, each.label): each for each in claimed} | main


def headline_labels(inquiry: Inquiry, fit: Fit) -> list[str] | None:
    """The first few that are rows of the fit's table, as a figure's ``var_names``."""
    labels = (each.label for each in headline(inquiry, fit).values())
    return [each for each in labels if each in inquiry.plan.labels][:MAX_STATED] or None


def stated(inquiry: Inquiry) -> dict[str, dict[str, Element[Any]]]:
    """The reference's first few headline elements, each under every prior that leaves it free."""
    by_prior = {name: headline(inquiry, fit) for name, fit in inquiry.fits.items()}
    return {
        title: {name: own[title] for name, own in by_prior.items() if title in own}
        for title in list(by_prior[inquiry.name])[:MAX_STATED]
    }


def under_each(inquiry: Inquiry, elements: dict[str, Element[Any]]) -> pd.DataFrame:
    """One element's numbers, with a row for each prior that has it."""
    rows = [summary.numbers_of([each], inquiry.interval) for each in elements.values()]
    return pd.concat(rows).set_axis(pd.Index(elements, name="prior"))


def report(inquiry: Inquiry, level: float, most_rows: int) -> PaperTable:
    """Returns the table for the paper."""
    interval, plan, elements = inquiry.interval, inquiry.plan, stated(inquiry)
    numbers = {title: under_each(inquiry, own) for title, own in elements.items()}
    priors = pd.Index(inquiry.study.priors, name="Prior")
    texts = {k: summary.estimates(own.reindex(priors), interval) for k, own in numbers.items()}
    parts = [f"{title} is {own[0]}" for title, own in texts.items() if own[0] != ABSENT]
    answer = (
        f"{inquiry.under}, {'; '.join(parts)}. Each is a posterior median with its "
        f"{percent(interval.probability)} interval."
        if parts
        else "The posterior was not sampled, so there are only the MLE and the MAP."
    )
    if (others := len(selection.elements(inquiry.fit.quantities))) > len(texts):
        answer += f" The full table has {counted(others, 'quantity', 'quantities')}."
    asked = question_columns(plan, inquiry.named_rows, level)
    shown_texts = list(texts.items())[: 2 if asked else 3]  # what fits across a page
    paper = PaperTable(
        {summary.estimate_header(k, interval): own for k, own in shown_texts} | asked, priors
    )
    if not parts:
        modes = {k: side_by_side(inquiry, fit, MAX_STATED) for k, fit in inquiry.fits.items()}
        paper = PaperTable(pd.concat(modes, names=["Prior"]).iloc[:, 1:])
    section = inquiry.ask("What do the data say?", answer, small=paper)
    if parts:
        thresholds = {
            k: plan.thresholds.get(own[inquiry.name].label, []) for k, own in elements.items()
        }
        title = "The posterior under each prior" if len(inquiry.fits) > 1 else "The posterior"
        section.figure(
            "posteriors", title, figures.overlay(elements, numbers, interval, thresholds)
        )
    tables = {name: fit.compare(interval.probability) for name, fit in inquiry.fits.items()}
    shown = tables[inquiry.name].columns
    failed = {k: inquiry.named_rows.loc[k, shown] for k in priors if k not in tables}
    table = pd.concat({name: (tables | failed)[name] for name in priors}, names=["prior"])
    caption = (
        "map_gap is the MAP less the mean, in posterior sds. mcse_mean is the mean's Monte Carlo "
        "error."
    )
    section.table("compare", "MLE, MAP and posterior", table, caption, most_rows)
    return paper


def side_by_side(inquiry: Inquiry, fit: Fit, most: int) -> PaperTable:
    """The posterior, the MLE and the MAP of a fit's headline elements."""
    found = dict(list(headline(inquiry, fit).items())[:most])
    table = summary.numbers_of([*found.values()], inquiry.interval).set_axis(list(found))
    return summary.by_parameter(table, inquiry.interval, {})


def point_estimate(inquiry: Inquiry, stems: dict[str, str], approximations: Any) -> None:
    """``approximations`` is False, True, or the names of the parameters to judge the MLE of."""
    checks = {
        name: check
        for name, diagnosis in inquiry.diagnoses.items()
        for check in diagnosis.checks
        if check.question == Question.POINT
    }
    gaps = inquiry.named_rows["map_gap"].abs().groupby("prior").max().fillna(0)
    worst = max(checks, key=lambda name: (checks[name].says_no, gaps[name]))
    check, table = checks[worst], None
    poor = ["the MAP"] if check.says_no else []
    sentences = [check.message]
    if len(checks) > 1 and check.status != Status.UNKNOWN:
        sentences.append(
            f"That is {'' if check.says_no else 'the worst case, '}under the prior {worst}."
        )
    if approximations:
        with inquiry.source.naming("approximations"):
            names = None if approximations is True else approximations
            table = inquiry.fit.approximations(inquiry.interval.probability, names)
        poor += [] if table.will_do is not False else ["the MLE"]
        sentences.append(table.verdict)
    if len(poor) == 2 or (poor and table is None):
        lead, status = "No.", Status.CAUTION
    elif poor:
        lead, status = f"Not {poor[0]}.", Status.CAUTION
    elif check.status == Status.UNKNOWN:
        lead, status = "That cannot be judged.", Status.UNKNOWN
    else:
        lead, status = "Yes, as a summary of the centre.", Status.OK
    small = side_by_side(inquiry, inquiry.fits[worst], MAX_STATED)
    section = inquiry.ask(Question.POINT, " ".join([lead, *sentences]), status, small)
    if table is not None:
        title, caption = "Intervals from a point estimate", f"{inquiry.under}."
        section.table("approximations", title, pd.DataFrame(table), caption)
        section.figure("approximations", f"{title}, under the prior {inquiry.name}", table.plot())
    drawn = {k: fit for k, fit in inquiry.fits.items() if fit.options.draws or fit.is_exact}
    if worst in drawn and len(selection.elements(drawn[worst].quantities)) > MAX_STATED:
        figure = drawn[worst].plot(
            headline_labels(inquiry, drawn[worst]), inquiry.interval.probability
        )
        section.figure("estimates", f"The main quantities under the prior {worst}", figure)
    for name, fit in sorted(drawn.items(), key=lambda each: each[0] != worst):
        figure = fit.plot(ci_prob=inquiry.interval.probability)
        section.figure(stems[name], f"The parameters under the prior {name}", figure)
