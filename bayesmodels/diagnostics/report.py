"""What ``diagnose`` returns."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.console import printable
from bayesmodels.data.display import notebook_view


class Status(StrEnum):
    """The outcome of a check. Only ``PROBLEM`` makes a diagnosis fail."""

    OK = "ok"
    CAUTION = "caution"
    PROBLEM = "problem"
    UNKNOWN = "cannot judge"


class Question(StrEnum):
    """What the checks answer. A poor MAP says nothing against the posterior, or the model."""

    TRUST = "Can these numbers be trusted?"
    FIT = "Does the model fit?"
    POINT = "Is a point estimate enough?"


# Any other check is one of the computation.
QUESTIONS = {
    "prior-data conflict": Question.FIT,
    "predictive check": Question.FIT,
    "MAP as a summary": Question.POINT,
}
ANSWERS = {True: "Yes.", False: "No.", None: "That cannot be judged."}
SUPPORTING = ("prior-data conflict", "Pareto k")  # passing these alone answers no question


@dataclass(frozen=True)
class Check:
    """One check's outcome, with a message that says what was found and what to try."""

    name: str
    status: Status
    message: str

    @property
    def is_problem(self) -> bool:
        return self.status == Status.PROBLEM

    @property
    def question(self) -> Question:
        return QUESTIONS.get(self.name, Question.TRUST)

    @property
    def says_no(self) -> bool:
        """To its question. A point estimate is not enough even where it only needs caution."""
        return self.is_problem or (self.question, self.status) == (Question.POINT, Status.CAUTION)


class Replication(NamedTuple):
    """A statistic of the data, and its values in data that the posterior simulates."""

    name: str
    observed: float
    replicated: Array


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The checks of one fit, from ``Fit.diagnose``. It prints as advice, and is true if ``ok``.

    Attributes
    ----------
    checks : tuple of Check
        Each has a ``name``, a ``status`` and a ``message``.
    power_scaling : DataFrame or None
        ArviZ's sensitivity of each element to the prior and to the likelihood.
    hardest : Replication or None
        The statistic that the predictive check reproduces worst.
    """

    checks: tuple[Check, ...]
    power_scaling: pd.DataFrame | None = None
    hardest: Replication | None = None

    @property
    def ok(self) -> bool:
        """Whether no check found a problem."""
        return not any(check.is_problem for check in self.checks)

    def __bool__(self) -> bool:
        return self.ok

    def table(self) -> pd.DataFrame:
        """List the checks.

        Returns
        -------
        DataFrame
            By ``check``, its ``status`` (``"ok"``, ``"caution"``, ``"problem"`` or
            ``"cannot judge"``), its ``message``, and the ``question`` that it answers.
        """
        rows = [(c.name, str(c.question), str(c.status), c.message) for c in self.checks]
        table = pd.DataFrame(rows, columns=["check", "question", "status", "message"])
        return table.set_index("check")

    @property
    def answers(self) -> dict[str, bool | None]:
        """The answer to each of the three questions; None where no check could judge."""
        answers = {}
        for question in Question:
            own = [c for c in self.checks if c.question == question]
            decisive = [c for c in own if c.name not in SUPPORTING and c.status != Status.UNKNOWN]
            refuted = any(check.says_no for check in own)
            answers[str(question)] = False if refuted else True if decisive else None
        return answers

    @property
    def verdict(self) -> str:
        """One sentence that names the checks that found a problem."""
        problems = [check.name for check in self.checks if check.is_problem]
        return f"Problems: {', '.join(problems)}." if problems else "No check found a problem."

    def __repr__(self) -> str:
        lines = [self.verdict]
        for question, answer in self.answers.items():
            lines.append(f"{question} {ANSWERS[answer]}")
            own = (c for c in self.checks if c.question == question)
            texts = (printable(f"  [{c.status}] {c.name}: {c.message}") for c in own)
            lines += [textwrap.fill(text, 100, subsequent_indent="      ") for text in texts]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return notebook_view(self.verdict, self.table())


def abbreviate_labels(labels: Iterable[object], most: int = 4) -> str:
    """The first few labels for a message, and a count of the rest."""
    labels = [str(label) for label in labels]
    more = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(labels[:most]) + more
