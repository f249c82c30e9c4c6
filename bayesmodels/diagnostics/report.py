"""What ``diagnose`` returns."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import pandas as pd

from bayesmodels.console import printable
from bayesmodels.data.display import notebook_view


class Status(StrEnum):
    """The outcome of a check. Only ``PROBLEM`` makes a diagnosis fail."""

    OK = "ok"
    CAUTION = "caution"
    PROBLEM = "problem"
    UNKNOWN = "cannot judge"


@dataclass(frozen=True)
class Check:
    """One check's outcome, with a message that says what was found and what to try."""

    name: str
    status: Status
    message: str

    @property
    def is_problem(self) -> bool:
        return self.status == Status.PROBLEM


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The checks of one fit, from ``Fit.diagnose``. It prints as advice, and is true if ``ok``.

    Attributes
    ----------
    checks : tuple of Check
        Each has a ``name``, a ``status`` and a ``message``.
    power_scaling : DataFrame or None
        ArviZ's sensitivity of each element to the prior and to the likelihood.
    """

    checks: tuple[Check, ...]
    power_scaling: pd.DataFrame | None = None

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
            ``"cannot judge"``) and its ``message``.
        """
        rows = [(check.name, str(check.status), check.message) for check in self.checks]
        return pd.DataFrame(rows, columns=["check", "status", "message"]).set_index("check")

    @property
    def verdict(self) -> str:
        """One sentence that names the checks that found a problem."""
        problems = [check.name for check in self.checks if check.is_problem]
        return f"Problems: {', '.join(problems)}." if problems else "No check found a problem."

    def __repr__(self) -> str:
        lines = [printable(f"[{c.status}] {c.name}: {c.message}") for c in self.checks]
        wrapped = [textwrap.fill(line, 100, subsequent_indent="    ") for line in lines]
        return "\n".join([self.verdict, *wrapped])

    def _repr_html_(self) -> str:
        return notebook_view(self.verdict, self.table())


def abbreviate_labels(labels: Iterable[object], most: int = 4) -> str:
    """The first few labels for a message, and a count of the rest."""
    labels = [str(label) for label in labels]
    more = f" and {len(labels) - most} more" if len(labels) > most else ""
    return ", ".join(labels[:most]) + more
