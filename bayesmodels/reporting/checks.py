"""Whether the model fits, and whether the numbers can be trusted."""

import pandas as pd

from bayesmodels.diagnostics.predictive import REPRODUCED
from bayesmodels.diagnostics.report import ANSWERS, Check, Question, Status, abbreviate_labels
from bayesmodels.reporting import estimates, figures
from bayesmodels.reporting.inquiry import Inquiry
from bayesmodels.reporting.sections import Section

SEVERITY = [Status.OK, Status.UNKNOWN, Status.CAUTION, Status.PROBLEM]
STATUS = {True: Status.OK, False: Status.PROBLEM, None: Status.UNKNOWN}


def _ask(inquiry: Inquiry, question: Question, passed: str) -> Section:
    answers = [each.answers[question] for each in inquiry.diagnoses.values()]
    answer = False if False in answers else None if None in answers else True
    checks: list[tuple[str, Check]] = [
        (name, check)
        for name, each in inquiry.diagnoses.items()
        for check in each.checks
        if check.question == question
    ]
    if answer:
        sentences = [passed]
    else:
        priors_by_message: dict[str, list[str]] = {}
        for name, check in checks:
            if check.status == STATUS[answer]:
                priors_by_message.setdefault(check.message, []).append(name)
        sentences = [
            f"Under {abbreviate_labels(priors)}: {message}" if len(answers) > 1 else message
            for message, priors in list(priors_by_message.items())[:3]
        ]
    worst: dict[str, tuple[str, Check]] = {}
    for name, check in sorted(checks, key=lambda each: -SEVERITY.index(each[1].status)):
        worst.setdefault(check.name, (name, check))
    rows = [(c.name, str(c.status), name, c.message) for name, c in worst.values()]
    small = pd.DataFrame(rows, columns=["Check", "Worst result", "Under the prior", "Finding"])
    small = small if len(answers) > 1 else small.drop(columns="Under the prior")
    text = " ".join([ANSWERS[answer], *(sentences or ["The checks need draws."])])
    return inquiry.ask(question, text, STATUS[answer], small if rows else None)


def model_fit(inquiry: Inquiry) -> None:
    passed = f"{REPRODUCED} No prior that could be checked conflicts with the data."
    section, diagnoses = _ask(inquiry, Question.FIT, passed), inquiry.diagnoses
    checks = (check for each in diagnoses.values() for check in each.checks)
    if any(c.name == "predictive check" and c.status == Status.CAUTION for c in checks):
        section.answer += " Columns whose gaps depend on other columns were not checked."
    if inquiry.grid is not None:
        section.answer += " The grid's priors were not checked."
    name = min(diagnoses, key=lambda each: diagnoses[each].answers[Question.FIT] is not False)
    if hardest := diagnoses[name].hardest:
        title = f"The statistic that the model reproduces worst, under the prior {name}"
        section.figure("replication", title, figures.replication(hardest))
    scalings = {k: e.power_scaling for k, e in diagnoses.items() if e.power_scaling is not None}
    if scalings:
        caption = (
            "ArviZ's local sensitivity. It flags any informative prior; the diagnostics test for "
            "real conflict."
        )
        table = pd.concat(scalings, names=["prior"])
        section.table("power_scaling", "Power-scaling", table, caption, 12)


def trust(inquiry: Inquiry) -> None:
    sampled = [name for name, fit in inquiry.fits.items() if not fit.is_exact and fit.options.draws]
    passed = (
        "The chains agree, and have enough effective draws. The answers' digits stop above their "
        "Monte Carlo error."
        if sampled
        else "The posterior is in closed form or by quadrature, and needed no Markov chain."
    )
    section = _ask(inquiry, Question.TRUST, passed)
    if sampled:
        name = min(sampled, key=lambda each: not inquiry.fits[each].sampling_problems())
        title, element = next(iter(estimates.headline(inquiry, inquiry.fits[name]).items()))
        section.figure("trace", f"The chains under the prior {name}", figures.trace(title, element))
    tables = {name: each.table() for name, each in inquiry.diagnoses.items()}
    section.table("diagnostics", "Diagnostics", pd.concat(tables, names=["prior"]))
